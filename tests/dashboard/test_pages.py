import re
from html import unescape

import pytest

from ctxrank.experiments.lifecycle import start_experiment
from ctxrank.experiments.plan import running_experiment
from ctxrank.records import Search

SECTIONS = {
    "/": "Waiting for the first search",
    "/sessions": "No sessions yet",
    "/principles": "No session has two queries yet",
    "/models": "No models yet",
    "/experiments": "Nothing to compare yet",
}


def text(response):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


@pytest.mark.parametrize(("path", "advice"), SECTIONS.items())
def test_an_empty_page_says_what_to_do(client, path, advice):
    assert advice in text(client.get(path))


def test_the_overview_sums_traffic_clicks_and_latency(client, filled):
    page = text(client.get("/"))
    for figure in ("Reranked 75.0%", "Click-through 66.7%", "position 1.50", "latency 1 ms"):
        assert figure in page
    assert "no_session The search had no session" in page


def test_a_log_that_is_all_old_is_shown_whole(client, stores):
    old = [
        Search(key=str(t), session="s", time=t, query="q", ids=[], shown=0) for t in (1e9, 1.5e9)
    ]
    stores.log.add(old)
    assert "Searches 2" in text(client.get("/"))
    assert "No searches in this period" in text(client.get("/?span=week"))


def test_paging_shows_every_session_once(client, filled):
    found, path = [], "/sessions"
    while path:
        page = client.get(path).text
        found += re.findall(r'href="/sessions/(h[^"]+)"', page)
        path = next(iter(re.findall(r'href="([^"]+)">Older', page)), None)
    assert len(found) == len(set(found)) == 30


@pytest.mark.parametrize(("wanted", "shown"), [(" u3 ", "3 searches"), ("u3/2", "Reranked by")])
def test_a_session_or_search_is_found_by_its_id(client, filled, wanted, shown):
    response = client.get("/sessions", query_string={"find": wanted}, follow_redirects=True)
    assert shown in text(response)


@pytest.mark.parametrize(
    "path",
    [
        "/searches/x",
        "/sessions/x",
        "/sessions/x/y",
        "/sessions?find=x",
        "/models/x",
        "/experiments/x",
    ],
)
def test_an_unknown_id_is_named_as_such(client, filled, path):
    response = client.get(path)
    assert (response.status_code, "Not found" in response.text) == (404, True)


@pytest.mark.parametrize("path", ["/?span=x", "/sessions?before=x", "/sessions?before=nan"])
def test_a_mistyped_parameter_breaks_nothing(client, filled, path):
    assert client.get(path).status_code == 200


def test_a_store_that_is_down_gets_a_page_that_says_so(client, settings):
    (settings.data / "log.db").write_text("not a database" * 100)
    response = client.get("/")
    assert response.status_code == 503
    assert "log.db" in response.text
    assert "ctxrank doctor" in response.text
    assert "log.db" in client.get("/api/searches/x").json["error"]


def test_a_damaged_model_hides_no_other_and_cannot_be_activated(client, filled, token):
    filled.shelf.put("models/bad", b"{")
    assert "bad is damaged" in client.get("/models").text
    client.post("/models/activate", data={"name": "bad", "csrf_token": token})
    assert filled.models.active("proxy") == "linear"


def test_pressing_roll_back_twice_goes_back_one_step(client, filled, token):
    form = {"name": "linear", "csrf_token": token}
    assert [client.post("/models/rollback", data=form).status_code for _ in "12"] == [303, 400]
    assert filled.models.active("proxy") == "trees"


@pytest.mark.parametrize("percent", ["0", "100", "half"])
def test_a_split_with_a_bad_share_does_not_start(client, filled, token, percent):
    form = {"kind": "split", "percent": percent, "csrf_token": token}
    assert "must be a percentage" in client.post("/experiments/start", data=form).text
    assert running_experiment(filled.shelf) is None


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/models/activate", "trees"),
        ("/models/rollback", "linear"),
        ("/experiments/start", "other"),
        ("/experiments/stop", "trial"),
    ],
)
def test_another_site_cannot_press_a_button(client, filled, token, path, name):
    start_experiment(filled, "split", 0, name="trial")
    form = {"name": name, "kind": "split"}
    foreign = {"Sec-Fetch-Site": "same-site"}
    refused = [
        client.post(path, data=form),
        client.post(path, data=form | {"csrf_token": "é"}),
        client.post(path, data=form | {"csrf_token": token}, headers=foreign),
    ]
    assert [response.status_code for response in refused] == [403] * 3
    assert filled.models.active("proxy") == "linear"
    assert running_experiment(filled.shelf).name == "trial"
    assert "frame-ancestors 'none'" in refused[0].headers["Content-Security-Policy"]
