"""Searches, models and commands for the tests of the stores."""

import subprocess
import sys
import uuid

import requests

from ctxrank.models.model import Model
from ctxrank.records import Click, Search, digest, hash_session

T0 = 1_700_000_400.0  # a whole ten minutes


def search(n=0, session="ann", clicked=(), **fields):
    """The session's search number `n`, made `n` seconds after T0."""
    time = fields.pop("time", T0 + n)
    defaults = {"id": f"{session}-{n}", "query": f"query {n}", "ids": list("abcd"), "shown": 4}
    return Search(
        key=digest(session, str(n)),
        session=hash_session(session),
        time=time,
        clicks=[Click(doc, time + 1) for doc in clicked],
        **defaults | fields,
    )


def model(name, **fields):
    defaults = {"kind": "ranksvm", "fields": ["title"], "features": ["rank"], "weights": [1.0]}
    return Model(name=name, **defaults | fields)


def new_prefix():
    return f"test-{uuid.uuid4().hex[:12]}"


def delete_store_indices(url, prefix):
    names = ",".join(f"{prefix}-{r}-1" for r in ("searches", "tallies", "forgotten", "shelf"))
    requests.delete(f"{url}/{names}?ignore_unavailable=true", timeout=60)


def options(settings):
    """The environment that gives another process the same stores."""
    names = {"CTXRANK_DATA": str(settings.data), "CTXRANK_LOG_PREFIX": settings.log_prefix}
    urls = {"CTXRANK_LOG_URL": settings.log_url, "CTXRANK_REDIS_URL": settings.redis_url}
    return names | {name: url.get_secret_value() for name, url in urls.items() if url}


def ctxrank(settings, *arguments, **environment):
    command = [sys.executable, "-m", "ctxrank", *arguments]
    environment = options(settings) | environment
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def folder_bytes(folder):
    """Read by another process: closing a database's file here would drop SQLite's locks."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    return subprocess.run(["cat", *files], capture_output=True, check=True).stdout
