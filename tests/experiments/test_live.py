"""Experiments through a real proxy with two workers, read back from its dashboard."""

import time

import pytest
import requests

from ctxrank.experiments.lifecycle import start_experiment, stop_experiment
from tests.support.proxy import (
    eventually,
    ids,
    linear_model,
    new_session,
    query_id,
    running_proxy,
)

# Longer titles score lower.
DOCUMENTS = {f"d{n}": {"title": "jaguar" + " x" * n, "text": "cat"} for n in range(6)}
ENGINE_ORDER = list(DOCUMENTS)
REVERSER = linear_model({"rank": -1.0})


@pytest.fixture(scope="module")
def proxy(one_engine_url, make_index, tmp_path_factory):
    index, data = make_index(one_engine_url, DOCUMENTS), tmp_path_factory.mktemp("data")
    with running_proxy(one_engine_url, index, data, "--scoring", "engine") as running:
        running.stores.models.save(REVERSER)
        yield running


@pytest.mark.parametrize("kind", ["shadow", "split", "interleave"])
def test_sessions_keep_their_order_across_pages_and_the_better_arm_wins(proxy, kind):
    def joined():
        searches = [query_id(proxy.search("jaguar", new_session())) for _ in range(8)]
        return all(proxy.logged(search_id).arm for search_id in searches)

    name = start_experiment(proxy.stores, kind, time.time()).name
    eventually(joined)
    orders = set()
    for _ in range(170 if kind == "split" else 70):
        session = new_session()
        pages = [proxy.search("jaguar", session, size=3, **{"from": start}) for start in (0, 3)]
        orders.add(order := (*ids(pages[0]), *ids(pages[1])))
        assert sorted(order) == ENGINE_ORDER
        proxy.click(query_id(pages[0]), "d5")
    stop_experiment(proxy.stores.shelf, time.time())
    eventually(
        lambda: all("no_model" in proxy.search("cat", new_session())["verdict"] for _ in range(16))
    )
    if kind != "interleave":
        expected = [ENGINE_ORDER] if kind == "shadow" else [ENGINE_ORDER, ENGINE_ORDER[::-1]]
        assert orders == set(map(tuple, expected))
    report = requests.get(f"{proxy.admin_url}/api/experiments/{name}", timeout=60).json()
    assert report["winner"] == "b", report
