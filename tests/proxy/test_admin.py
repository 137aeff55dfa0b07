import subprocess
import sys
import time

import pytest
import requests
from prometheus_client.parser import text_string_to_metric_families

from ctxrank.records import Search
from ctxrank.stores.sqlite_log import SqliteLog
from tests.support.proxy import eventually, new_session, query_id, running_proxy
from tests.support.services import is_listening


def tallied(log, name):
    return sum(period.get(name, 0) for period in log.tallies(0, 60).values())


def test_metrics_sum_over_workers_and_old_searches_expire(one_engine_url, zoo_index, tmp_path):
    ages = {"old": 3 * 86400, "new": 86400}
    SqliteLog(tmp_path / "log.db").add(
        [
            Search(key=key, session="s", time=time.time() - age, query="q", ids=[], shown=0)
            for key, age in ages.items()
        ]
    )
    index, token = zoo_index(one_engine_url), {"CTXRANK_ADMIN_TOKEN": "sesame"}
    with running_proxy(one_engine_url, index, tmp_path, "--retention-days", 2, env=token) as proxy:
        for _ in range(20):
            proxy.search("jaguar", None)
        eventually(lambda: is_listening(proxy.port + 1))
        log, url = proxy.stores.log, f"{proxy.admin_url}/metrics"
        eventually(lambda: tallied(log, "unchanged:no_session") == 20)
        assert requests.get(url).status_code == requests.get(url, auth=("", "x")).status_code == 401
        assert requests.get(proxy.admin_url, auth=("", "sesame")).status_code == 200
        text = requests.get(url, headers={"Authorization": "Bearer sesame"}).text
        samples = [s for family in text_string_to_metric_families(text) for s in family.samples]
        (searches,) = (s for s in samples if s.name == "ctxrank_searches_total")
        assert (searches.labels["reason"], searches.value) == ("no_session", 20)
        assert requests.get(f"{proxy.url}/metrics").status_code == 403
        eventually(lambda: [search.key for search in log.scan()] == ["new"])


def test_the_admin_port_answers_only_to_a_loopback_name(tapped):
    eventually(lambda: is_listening(tapped.port + 1))
    assert requests.get(tapped.admin_url).status_code == 200
    assert requests.get(tapped.admin_url, headers={"Host": "other.example"}).status_code == 403


def test_neither_session_ids_nor_addresses_are_stored(one_engine_url, zoo_index, tmp_path):
    session = new_session()
    with running_proxy(one_engine_url, zoo_index(one_engine_url), tmp_path) as proxy:
        proxy.logged(query_id(proxy.search("jaguar", session)))
        stored = b"".join(path.read_bytes() for path in tmp_path.glob("*.db*"))
        assert session not in proxy.output()
    assert b"jaguar" in stored and session.encode() not in stored and b"127.0.0.1" not in stored


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ([], 2, "--index"),
        (["--index", "a", "--admin-host", "0.0.0.0"], 2, "CTXRANK_ADMIN_TOKEN"),
        (["--index", "a", "--cors-origin", "*"], 2, "not an origin"),
        (["--index", "a", "--scoring", "magic"], 2, "scoring"),
        (["--index", "a"], 1, "Cannot listen"),
    ],
)
def test_serve_refuses_a_wrong_call_in_one_line(tapped, tmp_path, options, status, words):
    command = [sys.executable, "-m", "ctxrank", "serve", "--port", str(tapped.port), *options]
    command += ["--upstream", tapped.tap.url, "--data", tmp_path]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (result.returncode, result.stderr.count("\n")) == (status, 1)
    assert words in result.stderr
