"""Search keeps answering whenever the engine does."""

import json
import os
import resource
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress

import psutil
import pytest
import requests

from ctxrank.settings import load_settings
from ctxrank.stores import Stores
from tests.support import zoo
from tests.support.proxy import event, eventually, ids, new_session, query_id, running_proxy
from tests.support.services import free_port, is_listening
from tests.support.wiretap import wiretap

BODY = {"query": {"match": {"text": "jaguar"}}}


@pytest.fixture
def own(one_engine_url, zoo_index, tmp_path):
    with running_proxy(one_engine_url, zoo_index(one_engine_url), tmp_path) as proxy:
        proxy.activate(zoo.model())
        yield proxy


@contextmanager
def locked(path):
    with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


def test_an_engine_that_is_down_gives_502_and_is_not_ready(tmp_path):
    with running_proxy(f"http://ours:s3cret@127.0.0.1:{free_port()}", "zoo", tmp_path) as proxy:
        response = proxy.post(BODY, new_session())
        assert (response.status_code, response.json()["error"]["type"]) == (
            502,
            "connect_exception",
        )
        assert requests.get(f"{proxy.url}/_ctxrank/health").status_code == 200
        assert requests.get(f"{proxy.url}/_ctxrank/ready").status_code == 503
        assert "s3cret" not in response.text + proxy.output()


def test_a_slow_engine_gives_504(tapped):
    tapped.tap.fault = lambda seen, forward: time.sleep(4) if "search" in seen.path else None
    assert tapped.post(BODY, new_session()).status_code == 504
    assert len(tapped.tap.searches()) == 1


def test_an_overloaded_engine_is_not_asked_twice(tapped):
    refusal = b'{"error":{"type":"rejected_execution_exception"},"status":429}'
    tapped.tap.fault = lambda seen, forward: (429, refusal) if "search" in seen.path else None
    response = tapped.post(BODY, new_session())
    assert (response.status_code, response.content) == (429, refusal)
    assert len(tapped.tap.searches()) == 1


def rejecting(seen, forward):
    return (400, b'{"error":"no","status":400}') if b"ctxrank:" in seen.body else None


def losing_a_shard(seen, forward):
    status, data = forward()
    return status, data.replace(b'"failed":0', b'"failed":1') if b"ctxrank:" in seen.body else data


@pytest.mark.parametrize(
    ("fault", "reason"), [(rejecting, "additions_rejected"), (losing_a_shard, "shard_failure")]
)
def test_the_original_is_sent_when_our_form_of_it_fails(tapped, fault, reason):
    engine = ids(tapped.post(BODY).json())
    tapped.tap.fault = fault
    response = tapped.post(BODY, new_session())
    assert response.headers["X-Ctxrank"] == f"unchanged; reason={reason}"
    assert (ids(response.json()), json.loads(tapped.tap.searches()[-1].body)) == (engine, BODY)
    lines, path = f"{{}}\n{json.dumps(BODY)}\n" * 2, f"/{tapped.index}/_msearch"
    for item in tapped.post(None, new_session(), path, data=lines).json()["responses"]:
        assert (ids(item), item["ext"]) == (engine, {"ctxrank": f"unchanged; reason={reason}"})


def test_text_cut_in_the_middle_of_an_emoji_is_left_to_the_engine(tapped, one_engine_url):
    body = {"query": {"match": {"text": "jaguar \ud83d"}}}
    direct = requests.post(f"{one_engine_url}/{tapped.index}/_search", json=body)
    for more in ({}, {"ext": {"ubi": {"user_query": "jaguar"}}}):
        assert ids(tapped.post(body | more, new_session()).json()) == ids(direct.json())


def test_locked_state_gives_the_engines_order_until_it_is_free(own, tmp_path):
    own.search("jaguar", new_session())
    with locked(tmp_path / "state.db"):
        reply = own.search("jaguar", new_session())
    assert reply["verdict"] == "unchanged; reason=state_unavailable"
    assert ids(reply) == ids(own.search("jaguar", None))
    eventually(lambda: own.search("jaguar", new_session())["verdict"].startswith("reranked"))


def test_a_locked_log_refuses_events_and_gets_the_searches_later(own, tmp_path):
    own.logged(query_id(own.search("jaguar", new_session())))
    with locked(tmp_path / "log.db"):
        reply = own.search("jaguar", new_session())
        assert reply["verdict"].startswith("reranked")
        assert own.send_events(event(query_id(reply), ids(reply)[0])).status_code == 503
    assert own.logged(query_id(reply)).query == "jaguar"


def test_a_full_disk_leaves_search_working(own):
    reply = own.search("jaguar", new_session())
    own.logged(query_id(reply))
    for worker in psutil.Process(own.process.pid).children():
        worker.rlimit(resource.RLIMIT_FSIZE, (1, 1))
    assert own.search("jaguar", new_session())["verdict"] == "unchanged; reason=state_unavailable"
    assert own.send_events(event(query_id(reply), ids(reply)[0])).status_code == 503
    # Until the worker that failed is the one that answers.
    assert eventually(lambda: not requests.get(f"{own.url}/_ctxrank/ready").json()["state"])


def test_unreadable_stores_leave_search_working(one_engine_url, zoo_index, tmp_path):
    for name in ("state.db", "log.db"):
        (tmp_path / name).write_bytes(b"not a database" * 100)
    with running_proxy(one_engine_url, zoo_index(one_engine_url), tmp_path) as proxy:
        assert proxy.search("jaguar", new_session())["verdict"].endswith("state_unavailable")
        assert proxy.send_events(event("a", "b")).status_code == 503


def test_a_corrupt_model_gives_the_engines_order_and_still_logs(own, tmp_path):
    (tmp_path / "models" / "bad.json").write_text('{"format":1,"name":"bad","weig')
    own.stores.shelf.put("active/proxy", b'{"history":["bad"]}')
    own.await_model("bad")
    reply = own.search("jaguar", new_session())
    assert reply["verdict"] == "unchanged; reason=model_unavailable"
    assert own.logged(query_id(reply)).ids[:10] == ids(own.search("jaguar", None))
    warnings = [json.loads(line) for line in own.output().splitlines() if "damaged" in line]
    assert warnings[0]["event"] == "model"


def under_load(proxy, stop):
    """Search and click from several threads, call `stop`, and return what was acknowledged."""
    searches, clicks, done = [], [], threading.Event()

    def user():
        while not done.is_set():
            with suppress(requests.RequestException):
                reply = proxy.search("jaguar", new_session())
                searches.append(query_id(reply))
                if (
                    len(searches) % 2
                    and proxy.send_events(event(query_id(reply), ids(reply)[0])).ok
                ):
                    clicks.append(query_id(reply))

    with ThreadPoolExecutor(4) as pool:
        users = [pool.submit(user) for _ in range(4)]
        try:
            eventually(lambda: len(clicks) > 40)
            stop()
        finally:
            done.set()
    assert [user.exception() for user in users] == [None] * 4
    return searches, clicks


def test_kill_9_loses_no_accepted_event(own):
    _, clicks = under_load(own, own.kill)
    assert {search.id for search in own.stores.log.scan() if search.clicks} >= set(clicks)


def test_sigterm_leaves_everything_in_the_logs_main_file(own, tmp_path):
    searches, _ = under_load(own, own.stop)
    assert own.process.returncode == 0
    copy = tmp_path / "copy"
    copy.mkdir()
    shutil.copy(tmp_path / "log.db", copy)
    assert {search.id for search in Stores(load_settings(data=copy)).log.scan()} >= set(searches)


def test_sigterm_lets_a_search_in_hand_finish(one_engine_url, zoo_index, tmp_path):
    index = zoo_index(one_engine_url)
    with wiretap(one_engine_url) as tap, running_proxy(tap.url, index, tmp_path) as proxy:
        proxy.await_model(None)
        tap.fault = lambda seen, forward: (proxy.process.terminate(), time.sleep(1))[1]
        reply = proxy.search("jaguar", new_session())
        assert proxy.process.wait(60) == 0
        assert proxy.stores.log.find(query_id(reply))


def test_a_killed_admin_process_is_replaced_and_stops_with_the_server(own):
    def admins():
        children = psutil.Process(own.process.pid).children()
        return [child for child in children if child.children()]

    eventually(lambda: is_listening(own.port + 1))
    (admin,) = admins()
    (worker,) = admin.children()
    admin.kill()
    eventually(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    eventually(lambda: admins() and is_listening(own.port + 1))
    assert requests.get(f"{own.admin_url}/metrics", timeout=60).status_code == 200
    assert own.stop() == 0
    assert not is_listening(own.port + 1)


def test_workers_leave_with_a_killed_server(own):
    eventually(lambda: is_listening(own.port + 1))
    os.kill(own.process.pid, 9)
    assert eventually(lambda: not is_listening(own.port) and not is_listening(own.port + 1))


def test_when_the_second_request_of_a_batch_item_fails_the_original_is_sent(
    one_engine_url, make_index, tmp_path
):
    documents = {f"d{i}": {"title": "jaguar", "text": "large " * 20_000} for i in range(20)}
    index = make_index(one_engine_url, documents, zoo.MAPPINGS)
    body = {"query": {"match": {"title": "jaguar"}}, "highlight": {"fields": {"title": {}}}}
    with (
        wiretap(one_engine_url) as tap,
        running_proxy(tap.url, index, tmp_path, "--workers", 1) as proxy,
    ):
        proxy.batch([body], new_session())  # shows that the documents are large
        tap.fault = lambda seen, _: (429, b'{"status":429}') if b'"ids"' in seen.body else None
        (item,) = proxy.batch([body], new_session())
    assert item["ext"]["ctxrank"] == "unchanged; reason=engine_error"
    assert [("highlight" in hit, "fields" in hit) for hit in item["hits"]["hits"]] == [
        (True, False)
    ] * 10
