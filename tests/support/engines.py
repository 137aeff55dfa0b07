"""The engines that the tests run against. Each is fetched once and cached."""

import json
import os
import shutil
import tempfile
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import requests

from ctxrank.demo.downloads import cache_dir, cache_entry, conda_prefix, download
from ctxrank.demo.local_engine import Distribution, local_engine, opensearch

MAVEN = "https://repo1.maven.org/maven2/org/elasticsearch/distribution/integ-test-zip/elasticsearch"
SHA256 = {
    "9.2.0": "bf44938a0490ba2a303d39c9cb64b38963dd08c812ce93e10816e878585bcb6b",
    "8.19.4": "553088b4c0f60f04d7c63da609aaeae372c483159f4fb8013599e91233aab0de",
}


def elasticsearch(version):
    """The real server with few modules: no `GET /`, Painless, Mustache, reindex or analyzers
    beyond the standard ones.
    """
    home = cache_dir() / f"elasticsearch-{version}"
    if not home.exists():
        archive = download(f"{MAVEN}/{version}/elasticsearch-{version}.zip", SHA256[version])
        with cache_entry(home) as unpacked, zipfile.ZipFile(archive) as files:
            files.extractall(unpacked.parent)
            for script in (unpacked / "bin").iterdir():
                script.chmod(0o755)
    return Distribution("elasticsearch", home, conda_prefix("openjdk=21"))


@contextmanager
def secured_elasticsearch(user, password):
    """Yield the URL of a private Elasticsearch 9 with real security and this one superuser.

    It cannot issue API keys: the index that keeps them needs an analyzer that this build lacks.
    """
    stock = elasticsearch("9.2.0")
    with tempfile.TemporaryDirectory() as folder:
        home = shutil.copytree(stock.home, Path(folder, "home"))
        (home / "config" / "users").write_text(f"{user}:{password}\n")
        (home / "config" / "users_roles").write_text(f"superuser:{user}\n")
        with local_engine(
            replace(stock, home=home), settings={"xpack.security.enabled": True}
        ) as url:
            yield url


def _local_elasticsearch(version):
    return local_engine(elasticsearch(version), settings={"xpack.security.enabled": False})


def _local_opensearch(version):
    return local_engine(opensearch(version))


ENGINES = {
    "elasticsearch-9": partial(_local_elasticsearch, "9.2.0"),
    "opensearch-3": partial(_local_opensearch, "3.5.0"),
    "elasticsearch-8": partial(_local_elasticsearch, "8.19.4"),
    "opensearch-2.19": partial(_local_opensearch, "2.19.1"),
}
DEFAULT_ENGINES = ["elasticsearch-9", "opensearch-3"]


def own_engine_url():
    return os.environ.get("CTXRANK_TEST_URL", "").rstrip("/")


def chosen_engines(every):
    """Names of the engines that a test should run on."""
    if own_engine_url():
        return ["own-engine"]
    named = os.environ.get("CTXRANK_TEST_ENGINES", "").replace(",", " ").split()
    return named or (list(ENGINES) if every else DEFAULT_ENGINES)


def create_index(url, name, documents, mappings, shards):
    body = {"settings": {"number_of_shards": shards, "number_of_replicas": 0}}
    if mappings:
        body["mappings"] = mappings
    reply = requests.put(f"{url}/{name}", json=body, timeout=120)
    assert reply.ok, reply.text
    if not documents:
        return
    lines = (
        json.dumps(line) + "\n"
        for document_id, source in documents.items()
        for line in ({"index": {"_id": str(document_id)}}, source)
    )
    reply = requests.post(
        f"{url}/{name}/_bulk?refresh=true&filter_path=error,items.*.error",
        data="".join(lines).encode(),
        headers={"Content-Type": "application/x-ndjson"},
        timeout=120,
    )
    assert reply.ok and not reply.json(), reply.text[:2000]
