from ctxrank.dashboard.titles import find_titles
from ctxrank.records import Search, Snippet, doc_name
from ctxrank.settings import load_settings
from tests.support.services import free_port

LOGGED = Search(
    key="k", session="s", time=0, query="q", ids=["2"], shown=1, snippets=[Snippet("Old")]
)


def test_titles_come_from_the_log_or_else_the_right_index(engine_url, make_index):
    cats = make_index(
        engine_url, {"1": {"title": "Jaguar", "text": "A cat"}, "2": {"title": "New"}}
    )
    cars = make_index(engine_url, {"1": {"title": "E-Type", "text": "A car"}})
    settings = load_settings(upstream=engine_url, index=[cats, cars])
    expected = {doc_name("1", cats): "Jaguar", doc_name("1", cars): "E-Type", "2": "Old"}
    assert find_titles(settings, [LOGGED], {*expected, "deleted"}) == expected


def test_an_engine_that_is_down_only_costs_the_titles():
    settings = load_settings(upstream=f"http://127.0.0.1:{free_port()}", index=["any"])
    assert find_titles(settings, [LOGGED], {"1", "2"}) == {"2": "Old"}
