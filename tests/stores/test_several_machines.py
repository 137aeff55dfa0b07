"""Two proxies with a data folder each, sharing a real Valkey and a log in the engine."""

import json
import random
import time
from contextlib import ExitStack
from itertools import cycle

import pytest

from ctxrank.records import hash_session
from ctxrank.settings import load_settings
from ctxrank.stores import Stores
from tests.stores.relay import faulty_relay
from tests.stores.samples import (
    ctxrank,
    delete_store_indices,
    folder_bytes,
    options,
    search,
)
from tests.support.proxy import (
    eventually,
    ids,
    linear_model,
    new_session,
    query_id,
    running_proxy,
)
from tests.support.services import free_port, redis_server

# Each is longer than the last, so the engine ranks them in this order.
DOCUMENTS = {f"d{n}": {"title": "jaguar", "text": "jaguar cat" + " pad" * n} for n in range(45)}


class Site:
    def __init__(self, relay):
        self.relay = relay
        self.redis = ExitStack()
        self.redis_port = free_port()
        self.proxies = []

    def start_redis(self):
        return self.redis.enter_context(redis_server(port=self.redis_port))

    def activate(self, model):
        self.proxies[0].activate(model)
        self.proxies[1].await_model(model.name)

    def await_reranking(self):
        for proxy in self.proxies:
            eventually(lambda p=proxy: "reranked" in p.search("cat", new_session())["verdict"])


@pytest.fixture(scope="module")
def running(one_engine_url, make_index, tmp_path_factory):
    # The proxies are given a pattern that the log's indices match too.
    prefix = make_index(one_engine_url, DOCUMENTS)
    index = f"{prefix}*"
    with faulty_relay(one_engine_url) as relay, ExitStack() as stack:
        site = Site(relay)
        stack.callback(delete_store_indices, one_engine_url, prefix)
        stack.callback(site.redis.close)
        # Of a third machine, which runs the commands.
        site.settings = load_settings(
            data=tmp_path_factory.mktemp("third"),
            redis_url=site.start_redis(),
            log_url=relay.url,
            log_prefix=prefix,
        )
        site.log = Stores(site.settings).log
        env = options(site.settings)
        del env["CTXRANK_DATA"]
        site.folders = [tmp_path_factory.mktemp("machine") for _ in range(2)]
        for folder in site.folders:
            proxy = running_proxy(one_engine_url, index, folder, "--workers", "1", env=env)
            site.proxies.append(stack.enter_context(proxy))
        yield site


@pytest.fixture
def site(running):
    running.activate(linear_model({"rank": 1.0, "clicked_previous": -10.0}))
    running.await_reranking()
    return running


def await_spool(site, proxy):
    """Until all that the proxy has logged so far is in the shared log."""
    latest = query_id(proxy.search("jaguar", new_session()))
    eventually(lambda: site.log.find(latest))


def logged_clicks(site, reply):
    return [click.doc for s in site.log.find(query_id(reply)) for click in s.clicks]


def test_a_click_on_one_changes_the_next_search_on_the_other(site):
    one, other = site.proxies
    session = new_session()
    first = one.search("jaguar", session)
    other.click(query_id(first), "d0")
    one.click(query_id(first), "d1")
    assert ids(first)[:3] == ["d0", "d1", "d2"]
    assert ids(other.search("jaguar cat", session)) == [f"d{n}" for n in range(2, 12)]
    eventually(lambda: logged_clicks(site, first) == ["d0", "d1"])


def test_pages_from_either_are_one_search_with_each_hit_once(site):
    turn, session = cycle(site.proxies), new_session()
    first = next(turn).search("jaguar", session)
    next(turn).click(query_id(first), "d0")
    pages = [next(turn).search("jaguar cat", session, **{"from": n}) for n in range(0, 50, 10)]
    served = [doc for page in pages for doc in ids(page)]
    assert served == [f"d{n}" for n in (*range(1, 30), 0, *range(30, 45))]
    (search_id,) = {query_id(page) for page in pages}
    eventually(lambda: [s.on_pages() for s in site.log.find(search_id)] == [served])


def test_searches_and_clicks_go_on_while_valkey_is_down_and_reranking_returns(site):
    one, other = site.proxies
    before = one.search("jaguar", new_session())
    eventually(lambda: site.log.find(query_id(before)))
    site.redis.close()
    try:
        for proxy in site.proxies:
            during = proxy.search("jaguar", new_session())
            assert (ids(during), during["verdict"]) == (
                ids(before),
                "unchanged; reason=state_unavailable",
            )
        other.click(query_id(before), "d3")
    finally:
        site.start_redis()
    site.await_reranking()
    one.click(query_id(before), "d4")
    eventually(lambda: logged_clicks(site, before) == ["d3", "d4"])


def test_nothing_is_lost_and_reranking_goes_on_while_the_log_is_down(site):
    one, other = site.proxies
    session = new_session()
    site.relay.down = True
    try:
        first = one.search("jaguar", session)
        other.click(query_id(first), "d0")
        eventually(lambda: all("Cannot reach" in proxy.output() for proxy in site.proxies))
        assert ids(one.search("jaguar cat", session))[0] == "d1"
    finally:
        site.relay.down = False
    eventually(lambda: len(one.stores.log.session(hash_session(session))) == 2)
    eventually(lambda: logged_clicks(site, first) == ["d0"])


def test_a_third_machine_forgets_a_session_for_both(site):
    one, other = site.proxies
    session = new_session()
    first = one.search("jaguar", session)
    other.click(query_id(first), "d0")
    assert ctxrank(site.settings, "forget", session).returncode == 0
    for proxy in site.proxies:  # what it logs now is queued behind the forgotten search
        await_spool(site, proxy)
    assert one.stores.log.session(hash_session(session)) == []
    for folder in site.folders:
        eventually(lambda f=folder: hash_session(session).encode() not in folder_bytes(f))
    assert ids(other.search("jaguar cat", session))[0] == "d0"


def test_no_wildcard_reaches_the_log_through_a_proxy(site):
    proxy = site.proxies[0]
    await_spool(site, proxy)
    prefix = site.settings.log_prefix
    assert proxy.post({}).json()["hits"]["total"]["value"] == len(DOCUMENTS)
    for path in (f"/{prefix}-searches/_search", f"/{prefix}*/_search?expand_wildcards=all"):
        assert proxy.post({}, path=path).status_code == 403


def test_both_serve_a_model_that_a_third_process_trains(site):
    """The simulated users always want the result that comes right after their last click."""
    draw, searches = random.Random(0), []
    docs = list(DOCUMENTS)[:10]
    for n in range(40):
        first, start = draw.choice(docs[:3]), time.time() - 3600 + n
        wanted = docs[docs.index(first) + 1]
        for step, (query, doc) in enumerate([("jaguar", first), ("jaguar cat", wanted)]):
            fields = {"time": start + 30 * step, "query": query, "ids": docs, "shown": 10}
            searches.append(search(step, f"simulated-{n}", clicked=[doc], **fields))
    site.proxies[0].stores.log.add(searches)
    result = ctxrank(site.settings, "train", "--model", "ranksvm", "--force", "--json")
    assert result.returncode == 0, result.stderr
    name = json.loads(result.stdout)["model"]
    for proxy in site.proxies:
        proxy.await_model(name)
        assert proxy.search("jaguar", new_session())["verdict"] == f"reranked; model={name}"
