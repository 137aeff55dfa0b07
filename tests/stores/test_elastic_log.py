"""What is particular to the log in the engine: its indices, and faults on the way there."""

import signal
import subprocess
import sys
import time

import pytest
import requests

from ctxrank.errors import StoreError
from ctxrank.records import Arm, hash_session
from ctxrank.stores import Stores
from ctxrank.stores.spool import RETRY_SECONDS
from tests.stores.relay import BUSY
from tests.stores.samples import T0, folder_bytes, options, search

ANN = hash_session("ann")
THREE = [search(n) for n in range(3)]


@pytest.fixture(autouse=True)
def _short_pauses(monkeypatch):
    monkeypatch.setattr("ctxrank.stores.elastic_index.PAUSES", (0.01, 0.01, 0.01))


@pytest.fixture
def relayed(shared, relay):
    return shared(relay.upstream, log_url=relay.url)


@pytest.fixture
def log(relayed):
    return Stores(relayed).log


@pytest.mark.every_engine
def test_the_indices_are_hidden_even_if_deleted_while_in_use(shared, engine_url):
    settings = shared(engine_url)
    stores, ours = Stores(settings), f"{engine_url}/{settings.log_prefix}"
    stores.log.add([search(0)])
    requests.delete(f"{ours}-searches-1").raise_for_status()
    assert list(stores.log.scan()) == []
    stores.log.add([search(1)])
    stores.log.check_writable()
    stores.shelf.put("models/m", b"{}")
    assert list(stores.log.scan()) == [search(1)]
    assert requests.get(f"{ours}*/_mapping").json() == {}
    assert requests.get(f"{ours}*/_count").json()["count"] == 0
    indices = requests.get(f"{ours}*/_mapping?expand_wildcards=all").json()
    assert [index["mappings"]["_meta"] for index in indices.values()] == [{"ctxrank_format": 1}] * 4


@pytest.mark.parametrize(
    ("meta", "message"), [({"ctxrank_format": 2}, "upgrade ctxrank"), ({}, "is not ours")]
)
def test_a_newer_or_foreign_index_is_refused(shared, one_engine_url, meta, message):
    settings = shared(one_engine_url)
    name = f"{settings.log_prefix}-searches"
    body = {"aliases": {name: {}}, "mappings": {"_meta": meta}}
    requests.put(f"{one_engine_url}/{name}-1", json=body).raise_for_status()
    log = Stores(settings).log
    for use in (log.size, lambda: log.add(THREE), lambda: log.expire(T0)):
        with pytest.raises(StoreError, match=message):
            use()


def test_a_search_is_found_with_all_its_events_while_some_wait_in_the_spool(log):
    log.record([search(clicked="a")])
    assert log.find(search().id) == [search(clicked="a")]
    log.flush()
    log.record([search(clicked="b")])
    (found,) = log.find(search().id)
    assert {click.doc for click in found.clicks} == {"a", "b"}


def test_an_outage_loses_nothing(log, relay):
    relay.down = True
    log.record(THREE)
    log.add_tallies({(0, "reranked"): 3})
    with pytest.raises(StoreError, match="Cannot reach"):
        log.flush()
    assert log.spool.backlog().waiting == 3
    relay.down = False
    log.flush()
    assert list(log.scan()) == THREE
    assert log.tallies(0, 60) == {0: {"reranked": 3}}
    assert log.spool.backlog().waiting == 0


def test_a_worker_killed_while_sending_loses_nothing(relayed, log, relay):
    code = (
        "from ctxrank.settings import Settings; from ctxrank.stores import Stores;"
        "from tests.stores.samples import search;"
        "log = Stores(Settings()).log; log.record([search(n) for n in range(3)]); log.flush()"
    )
    relay.on_bulk = lambda *_: worker.kill()
    worker = subprocess.Popen([sys.executable, "-c", code], env=options(relayed))
    assert worker.wait(60) == -signal.SIGKILL
    relay.on_bulk = None
    log.flush()
    assert list(log.scan()) == THREE


def test_a_lost_reply_counts_nothing_twice(log, relay):
    def lose_reply(path, body, send):
        send(body)

    log.record([search(clicked="a")])
    for _ in range(2):  # once for the search, once for the counter
        relay.on_bulk = lose_reply
        with pytest.raises(StoreError):
            log.flush()
        relay.on_bulk = None
        log.flush()
        log.add_tallies({(0, "reranked"): 3})
    log.flush()
    assert log.size()[:3] == (1, 1, 1)
    assert log.tallies(0, 60) == {0: {"reranked": 6}}


def test_a_busy_engine_is_sent_again_only_what_it_refused(log, relay):
    sizes = []

    def take_one(path, body, send):
        lines = body.splitlines(keepends=True)
        sizes.append(len(lines) // 2)
        if len(sizes) == 1:
            return 429, {"error": BUSY}
        status, reply = send(b"".join(lines[:2]))
        reply["items"] += [{"create": {"status": 429, "error": BUSY}}] * (sizes[-1] - 1)
        return status, reply

    relay.on_bulk = take_one
    assert log.add(THREE) == 3
    assert sizes == [3, 3, 2, 1]
    assert list(log.scan()) == THREE


def test_an_engine_that_stays_busy_leaves_the_spool_alone(log, relay):
    relay.on_bulk = lambda *_: (429, {"error": BUSY})
    log.record(THREE)
    with pytest.raises(StoreError, match="429: the queue is full"):
        log.flush()
    assert log.spool.backlog()[:2] == (3, 0)


def test_a_batch_that_is_too_large_is_split(log, relay):
    relay.on_bulk = lambda path, body, send: (413, {}) if len(body) > 1000 else send(body)
    with pytest.raises(StoreError, match=r"rejected 1 .*larger than"):
        log.add([search(9, query="x" * 2000), *THREE])
    assert list(log.scan()) == THREE


def test_a_locked_index_loses_nothing(shared, engine_url):
    settings = shared(engine_url)
    log, url = Stores(settings).log, f"{engine_url}/{settings.log_prefix}-searches/_settings"
    log.add(THREE[:1])
    log.record(THREE)
    requests.put(url, json={"index.blocks.write": True}).raise_for_status()
    with pytest.raises(StoreError, match="blocked"):
        log.flush()
    requests.put(url, json={"index.blocks.write": None}).raise_for_status()
    log.flush()
    assert list(log.scan()) == THREE


def test_a_rejected_search_is_kept_and_reported_and_blocks_nothing(shared, engine_url, caplog):
    log = Stores(shared(engine_url)).log
    too_long = search(9, arm=Arm("x" * 40_000, "a"))
    log.record([too_long, *THREE])
    log.flush()
    log.flush()
    assert list(log.scan()) == THREE
    assert caplog.text.count("rejected 1 of our searches") == 1
    backlog = log.spool.backlog()
    assert backlog[:2] == (0, 1) and "experiment" in backlog.rejection
    assert list(log.spool.due(time.time() + RETRY_SECONDS, 10).values()) == [too_long]


def test_a_full_spool_refuses_more_until_it_is_drained(log, monkeypatch):
    monkeypatch.setattr("ctxrank.stores.spool.MAX_BYTES", 100_000)
    log.record([search(n, query="x" * 50_000) for n in range(3)])
    with pytest.raises(StoreError, match="is full"):
        log.record([search(3)])
    log.flush()
    log.record([search(4)])
    log.flush()
    assert log.size().searches == 4


def test_forget_reaches_the_spool_of_another_machine(shared, one_engine_url):
    here, there = shared(one_engine_url), shared(one_engine_url, "two")
    log = Stores(there).log
    log.record([*THREE, search(0, "bob")])
    Stores(here).log.forget(ANN, T0 + 10)
    log.flush()
    assert list(log.scan()) == [search(0, "bob")]
    assert ANN.encode() not in folder_bytes(there.data)


def test_forget_during_another_machines_write_still_erases(shared, log, relay):
    def forget_first(path, body, send):
        relay.on_bulk = None
        Stores(shared(relay.upstream, "two")).log.forget(ANN, T0 + 10)
        return send(body)

    relay.on_bulk = forget_first
    log.record([*THREE, search(0, "bob")])
    log.flush()
    assert list(log.scan()) == [search(0, "bob")]
