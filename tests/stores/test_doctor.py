import json
import time
from types import SimpleNamespace

import pytest
import requests
import trustme

from ctxrank.doctor import examine
from ctxrank.records import Arm
from ctxrank.settings import load_settings
from ctxrank.stores import Stores
from tests.stores.samples import ctxrank, model, search
from tests.support.canned import canned_server
from tests.support.services import free_port

BOOK = {"title": "Jaguar", "text": "A cat", "categories": ["Science/Biology"]}


@pytest.fixture(scope="module")
def index(one_engine_url, make_index):
    return make_index(one_engine_url, {"1": BOOK})


@pytest.fixture
def site(tmp_path, one_engine_url, index):
    working = {"data": tmp_path / "data", "upstream": one_engine_url, "index": [index]}
    return lambda **changes: load_settings(**working | changes)


def trouble(settings, status="failed"):
    """The words of each check with this status, all of which must come with advice."""
    findings = [finding for finding in examine(settings) if finding.status == status]
    assert all(finding.advice for finding in findings)
    return {finding.check: f"{finding.detail} {finding.advice}" for finding in findings}


def activate(settings, active):
    models = Stores(settings).models
    models.save(active)
    models.activate(active.name)


def test_a_working_shared_set_up_passes_and_is_left_as_it_was(
    shared, engine_url, make_index, redis_url
):
    settings = shared(engine_url, redis_url=redis_url)
    log, clicked = Stores(settings).log, search(time=time.time(), clicked="a")
    log.add([clicked])
    activate(settings, model("m"))
    name = make_index(engine_url, {"1": BOOK})
    result = ctxrank(settings, "doctor", "--upstream", engine_url, "--index", name, "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["ok"]) == (0, True)
    checks = "engine credentials index fields categories disk state log spool clicks model"
    assert {c["check"]: c["status"] for c in report["checks"]} == dict.fromkeys(
        checks.split(), "ok"
    )
    assert list(log.scan()) == [clicked]


def test_servers_that_are_down_fail_without_showing_a_password(embedded):
    address = f"me:hunter2@127.0.0.1:{free_port()}"
    urls = {"upstream": "http", "log-url": "http", "redis-url": "redis"}
    result = ctxrank(embedded, "doctor", *(f"--{o}={s}://{address}" for o, s in urls.items()))
    failed = [line.split()[1] for line in result.stdout.splitlines() if line.startswith("failed")]
    assert (result.returncode, failed) == (1, ["engine", "state", "log"])
    assert "hunter2" not in result.stdout + result.stderr


def test_a_new_site_has_only_warnings_that_follow_its_progress(site):
    assert trouble(site()) == {}
    warnings = trouble(site(), "warning")
    assert set(warnings) == {"clicks", "model"} and "X-Ctxrank-Session" in warnings["clicks"]
    Stores(site()).log.add([search(time=time.time())])
    assert "client.js" in trouble(site(), "warning")["clicks"]


@pytest.mark.parametrize(
    ("changes", "check", "words"),
    [
        ({"index": []}, "index", "Name the index"),
        ({"index": ["absent"]}, "index", "has no index absent"),
        ({"text_field": ["titel"]}, "index", "no field 'titel'"),
        ({"scoring": "ltr"}, "ltr", "Install"),
    ],
)
def test_a_wrong_setting_fails_its_check(site, one_engine_url, changes, check, words):
    if check == "ltr" and requests.get(f"{one_engine_url}/_ltr").ok:
        pytest.skip("This engine has the plugin.")
    failures = trouble(site(**changes))
    assert list(failures) == [check] and words in failures[check]


def test_an_index_without_text_or_categories_is_noticed(site, one_engine_url, make_index):
    settings = site(index=[make_index(one_engine_url, {"1": {"price": 1}})])
    assert "--text-field" in trouble(settings)["fields"]
    assert "--category-field" in trouble(settings, "warning")["categories"]


@pytest.mark.parametrize(
    ("reply", "check", "words"),
    [
        ({"status": 401}, "credentials", "CTXRANK_API_KEY"),
        ({"status": 403, "body": b'{"error": "unauthorized"}'}, "index", "view_index_metadata"),
        ({"body": b"<h1>Kibana</h1>", "content_type": "text/html"}, "engine", "is not Elastic"),
        ({"body": b'{"status": "up"}'}, "engine", "is not Elastic"),
        ({"authority": trustme.CA()}, "tls", "--ca-cert"),
    ],
)
def test_a_server_that_is_not_usable_is_diagnosed(site, reply, check, words):
    with canned_server(**reply) as (url, _):
        assert words in trouble(site(upstream=url))[check]


def test_a_folder_that_is_unusable_or_nearly_full_fails(site, monkeypatch):
    assert set(trouble(site(data=__file__))) == {"disk", "state", "log"}
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1000))
    assert "--retention-days" in trouble(site())["disk"]


def test_a_model_that_is_damaged_or_does_not_fit_fails(site):
    activate(site(), model("m", fields=["summary"]))
    assert "trained on summary" in trouble(site())["model"]
    Stores(site()).shelf.put("models/m", b"{")
    assert "rollback" in trouble(site())["model"]
    activate(site(), model("l", scoring="ltr", features=["score"]))
    assert "ctxrank upload" in trouble(site(scoring="ltr"))["model"]


def test_trouble_with_the_shared_log_is_reported(shared, one_engine_url):
    settings = shared(one_engine_url, upstream=one_engine_url)
    stores = Stores(settings)
    stores.embedded.log.add([search()])
    stores.log.record([search(arm=Arm("x" * 40_000, "a"))])
    warnings = trouble(settings, "warning")
    assert "migrate" in warnings["log"] and "1 writes are waiting" in warnings["spool"]
    stores.log.flush()
    assert "rejected 1" in trouble(settings)["spool"]
    for role in ("tallies", "shelf"):
        url = f"{one_engine_url}/{settings.log_prefix}-{role}/_settings"
        requests.put(url, json={"index.blocks.write": True}).raise_for_status()
        assert "blocked" in trouble(settings)["log"]
        requests.put(url, json={"index.blocks.write": False}).raise_for_status()
