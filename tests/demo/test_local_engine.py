import os

import pytest
import requests

from ctxrank.demo.local_engine import NOBODY, Distribution, local_engine
from ctxrank.errors import CtxrankError
from tests.support.engines import own_engine_url


@pytest.mark.every_engine
def test_the_engine_indexes_and_searches(engine_url, make_index):
    index = make_index(engine_url, {"a": {"title": "sea bass"}, "b": {"title": "crane"}}, shards=3)
    hits = requests.get(f"{engine_url}/{index}/_search?q=bass").json()["hits"]["hits"]
    assert [hit["_id"] for hit in hits] == ["a"]


@pytest.mark.skipif(bool(own_engine_url()), reason="the engine is not one that we started")
def test_the_engine_listens_on_loopback_only(engine_url):
    [node] = requests.get(f"{engine_url}/_nodes/http,transport").json()["nodes"].values()
    addresses = node["http"]["bound_address"] + node["transport"]["bound_address"]
    assert {address.rpartition(":")[0] for address in addresses} == {"127.0.0.1"}


def test_a_private_cache_is_usable_and_stays_as_it_was(tmp_path):
    """A script stands in for the engine, to report who ran it and what it could do."""
    for folder in ("bin", "config", "lib/jvm"):
        (tmp_path / folder).mkdir(mode=0o700, parents=True)
    script = 'touch engine/data/x && cat "$OPENSEARCH_JAVA_HOME/release" && id -u'
    for name, content, mode in [
        ("bin/opensearch", f"#!/bin/sh\n{script}\n", 0o755),
        ("config/opensearch.yml", "as shipped", 0o644),
        ("lib/jvm/release", "run by ", 0o600),
    ]:
        (tmp_path / name).write_text(content)
        (tmp_path / name).chmod(mode)

    def state():
        found = {path: path.stat() for path in [tmp_path, *tmp_path.rglob("*")]}
        return {path: (s.st_uid, s.st_mode, s.st_mtime_ns) for path, s in found.items()}

    before = state()
    engine = local_engine(Distribution("opensearch", tmp_path, tmp_path))
    with pytest.raises(CtxrankError, match=f"run by {os.geteuid() or NOBODY}$"), engine:
        pass
    assert state() == before
