import numpy as np
import pytest
import requests

from ctxrank.context.session import context_at
from ctxrank.features.catalog import catalog
from ctxrank.models.ranker import Ranker
from ctxrank.records import hash_session
from tests.support import zoo
from tests.support.proxy import (
    event,
    eventually,
    ids,
    linear_model,
    new_session,
    query_id,
    running_proxy,
)

MATCH = {"match": {"text": "jaguar"}}


def test_a_click_sinks_that_result_in_the_very_next_query(proxy):
    for _ in range(10):  # new connections each time, so both workers take part
        session = new_session()
        best = ids(proxy.search("jaguar speed", None))[0]
        first = proxy.search("jaguar", session, size=75)
        proxy.click(query_id(first), best)
        second = proxy.search("jaguar speed", session, size=30)
        assert second["verdict"] == f"reranked; model={proxy.model.name}"
        assert ids(second).index(best) > 15
        scores = [hit["_score"] for hit in second["hits"]["hits"]]
        assert scores == sorted(scores, reverse=True)


def test_the_previous_querys_topic_rises(proxy):
    session = new_session()
    proxy.search("bird nest", session)
    hits = proxy.search("jaguar", session, size=3)["hits"]["hits"]
    assert {hit["_source"]["categories"][0] for hit in hits[1:]} == {"Science/Biology/Birds"}


def test_without_a_session_the_engine_answers_and_nothing_is_stamped(proxy, engine_url):
    response = proxy.post({"query": MATCH})
    direct = requests.post(f"{engine_url}/{proxy.index}/_search", json={"query": MATCH}).json()
    assert response.headers["X-Ctxrank"] == "unchanged; reason=no_session"
    assert response.json() | {"took": 0} == direct | {"took": 0}


@pytest.mark.parametrize(
    ("body", "query", "reason"),
    [
        ({"sort": [{"price": "asc"}]}, "", "sort"),
        ({"sort": ["_score", "price"]}, "", "sort"),
        ({"sort": {"_score": "asc"}}, "", "sort"),
        ({}, "?sort=price:asc", "sort"),
        ({}, "?scroll=10s", "scroll"),
        ({"sort": ["price"], "search_after": [3]}, "", "search_after"),
        ({"size": 0}, "", "size_0"),
        ({"size": 5}, "?size=0", "size_0"),
        ({"from": 5000}, "", "deep_page"),
        ({"from": 400}, "", "deep_page"),
        ({"rescore": {"window_size": 5, "query": {"rescore_query": MATCH}}}, "", "rescore"),
        ({"profile": True}, "", "profile"),
        ({"terminate_after": 2}, "", "terminate_after"),
        ({"stored_fields": "_none_"}, "", "no_ids"),
        ({"query": {"match_all": {}}}, "", "no_text"),
        ({}, "?format=yaml", "format"),
    ],
)
def test_what_cannot_be_reordered_passes_through_with_its_reason(proxy, body, query, reason):
    response = proxy.post({"query": MATCH} | body, new_session(), f"/{proxy.index}/_search{query}")
    assert response.status_code == 200
    assert response.headers["X-Ctxrank"] == f"unchanged; reason={reason}"
    assert "ctxrank" not in response.text


def test_pages_and_retries_share_an_id_and_a_facet_gets_a_new_one(proxy):
    session = new_session()
    first = proxy.search("jaguar", session)
    proxy.click(query_id(first), ids(first)[0])
    same = [proxy.search("jaguar", session, **more) for more in ({}, {"from": 10}, {"size": 1})]
    facet = proxy.search("Jaguar ", session, post_filter={"range": {"price": {"gte": 0}}})
    assert {query_id(reply) for reply in same} == {query_id(first)} != {query_id(facet)}
    assert ids(same[0]) == ids(facet) == ids(first)
    assert first["hits"]["hits"][0]["fields"] == {"ctxrank.query_id": [query_id(first)]}


def test_session_text_and_id_can_come_from_ubi_or_a_cookie(proxy):
    session = new_session()
    ubi = {
        "query_id": session,
        "user_query": "big cat",
        "query_attributes": {"session_id": session},
    }
    first = proxy.post({"query": MATCH, "ext": {"ubi": ubi}}).json()
    second = proxy.post({"query": MATCH}, cookies={"ctxrank_session": session}).json()
    logged = [proxy.logged(query_id(reply)) for reply in (first, second)]
    assert [(s.session, s.query) for s in logged] == [
        (hash_session(session), "big cat"),
        (hash_session(session), "jaguar"),
    ]
    assert query_id(first) == session


def test_a_caller_may_name_each_page_and_keeps_the_order(proxy):
    session = new_session()
    whole = ids(proxy.search("jaguar", session, size=20))
    page = proxy.search("jaguar", session, ext={"ubi": {"query_id": session}}, **{"from": 10})
    assert (query_id(page), ids(page)) == (session, whole[10:])
    assert proxy.send_events(event(session, whole[12])).status_code == 202
    assert proxy.send_events(event(session, whole[2])).status_code == 422


def test_keystrokes_leave_no_skips_behind(proxy):
    session = new_session()
    for typed in ("jaguar", "jaguar s", "jaguar sp", "jaguar spee"):
        proxy.search(typed, session)
    assert ids(proxy.search("jaguar speed", session)) == ids(proxy.search("jaguar speed", None))


def test_chinese_terms_match_as_phrases(proxy):
    logged = proxy.logged(query_id(proxy.search("北京", new_session())))
    assert logged.terms == ["北京"]
    assert dict(zip(logged.ids, logged.matches["text"], strict=True)) == {"beijing": 1, "tokyo": 0}


def test_one_engine_request_per_search(tapped):
    session = new_session()
    for text, page in [("jaguar", 0), ("jaguar cat", 0), ("jaguar cat", 25), ("jaguar cat", 50)]:
        assert tapped.search(text, session, **{"from": page})["verdict"].startswith("reranked")
    assert len(tapped.tap.searches()) == 4


def test_a_long_session_stays_within_the_clause_budget(tapped):
    session = new_session()
    for i in range(40):
        reply = tapped.search("jaguar " + " ".join(f"w{i}x{j}" for j in range(30)), session)
    assert reply["verdict"].startswith("reranked")
    assert tapped.tap.searches()[-1].body.count(b'"_name"') == 48


def test_training_sees_the_vectors_that_were_served(one_engine_url, zoo_index, tmp_path):
    """The proxy runs in a process of its own, so it is made to write down what it scored."""
    (tmp_path / "sitecustomize.py").write_text(
        "import numpy, ctxrank.models.ranker as r\n"
        "matrix = r.matrix\n"
        "def spy(features, evidence):\n"
        "    rows, search = matrix(features, evidence), evidence.search\n"
        f"    numpy.save(f'{tmp_path}/{{search.id}}.npy', rows)\n"
        "    return rows\n"
        "r.matrix = spy\n"
    )
    index, session = zoo_index(one_engine_url), new_session()
    model = linear_model(
        {name: (-1) ** i * 0.3 for i, name in enumerate(catalog(["title", "text"]))}
    )
    with running_proxy(one_engine_url, index, tmp_path, env={"PYTHONPATH": str(tmp_path)}) as proxy:
        proxy.activate(model)
        replies = []
        for text in ("jaguar", "jaguar speed car", "jaguar car", "bird nest", "jaguar spots"):
            replies.append(reply := proxy.search(text, session))
            proxy.search(text, session, **{"from": 25})
            docs, search_id = ids(reply), query_id(reply)
            batch = [
                event(search_id, docs[2], "dwell", dwell=45),
                event(search_id, docs[7], "view"),
            ]
            # A late event for the first search must not change the vectors of those since.
            batch.append(event(query_id(replies[0]), ids(replies[0])[len(replies)], "purchase"))
            assert proxy.send_events(batch).status_code == 202
        logged = proxy.stores.log.session(hash_session(session))
    assert len(logged) == 5
    for i, search in enumerate(logged):
        served = np.load(tmp_path / f"{search.id}.npy")
        rows = Ranker(model).matrix(context_at(logged, i), search)
        assert np.array_equal(rows[np.argsort(search.ranks)][: len(served)], served)
    assert (served != 0).any(axis=0).sum() > 8


def test_with_no_model_searches_are_logged_until_one_is_activated(
    one_engine_url, make_index, tmp_path
):
    plain = {f"d{i}": {"title": "jaguar " + "x " * i, "text": "cat"} for i in range(12)}
    with running_proxy(one_engine_url, make_index(one_engine_url, plain), tmp_path) as proxy:
        reply = proxy.search("jaguar", new_session())
        assert reply["verdict"] == "unchanged; reason=no_model"
        assert ids(reply) == ids(proxy.search("jaguar", None))
        logged = proxy.logged(query_id(reply))
        assert (logged.shown, len(logged.ids), logged.categories) == (10, 12, [])
        proxy.activate(zoo.reversing_model())
        assert ids(proxy.search("jaguar", new_session()))[0] == "d11"
        proxy.stores.models.rollback("proxy")
        eventually(lambda: "no_model" in proxy.search("jaguar", new_session())["verdict"])


def test_pinned_results_stay_put(proxy):
    """The test engines lack the `pinned` query, so this gives its score by other means."""
    pin = {"constant_score": {"filter": {"ids": {"values": ["d5"]}}, "boost": 1.7e38}}
    session = new_session()
    for text in ("jaguar", "jaguar cat"):
        query = {"dis_max": {"queries": [{"match": {"text": text}}, pin]}}
        reply = proxy.post({"query": query}, session).json()
        assert ids(reply)[0] == "d5"
        proxy.click(query_id(reply), "d5")


def test_clashing_ids_of_two_indices_are_told_apart(one_engine_url, make_index, tmp_path):
    docs = {f"d{i}": {"title": "jaguar " + "x " * i, "text": "cat"} for i in range(3)}
    first = make_index(one_engine_url, docs)
    # In the second index `text` is a number, which must not fail its shard.
    second = make_index(one_engine_url, {d: s | {"text": 7} for d, s in docs.items()})
    alias = f"{first}-both"
    requests.put(f"{one_engine_url}/{first},{second}/_alias/{alias}").raise_for_status()
    with running_proxy(one_engine_url, alias, tmp_path) as proxy:
        proxy.activate(linear_model({"rank": 1.0, "clicked_previous": -9.0}))
        session = new_session()
        reply = proxy.post({"query": {"match": {"title": "jaguar"}}}, session).json()
        click = event(query_id(reply), "d0")
        click["event_attributes"]["object"]["index"] = second
        assert proxy.send_events(click).status_code == 202
        reply = proxy.post({"query": {"match": {"title": "jaguar cat"}}}, session).json()
    order = [(hit["_index"], hit["_id"]) for hit in reply["hits"]["hits"]]
    assert (len(set(order)), order[0], order[-1]) == (6, (first, "d0"), (second, "d0"))


def test_terms_are_matched_inside_nested_fields(engine_url, make_index, tmp_path):
    parts = {"type": "nested", "properties": {"text": {"type": "text"}}}
    mappings = {"properties": {"title": {"type": "text"}, "parts": parts}}
    docs = {word: {"title": "jaguar", "parts": [{"text": word}]} for word in ("cat", "car")}
    with running_proxy(engine_url, make_index(engine_url, docs, mappings), tmp_path) as proxy:
        reply = proxy.post({"query": {"match": {"title": "jaguar car"}}}, new_session()).json()
        logged = proxy.logged(query_id(reply))
    assert dict(zip(logged.ids, logged.matches["parts.text"], strict=True)) == {"cat": 0, "car": 2}


def test_terms_are_stemmed_once_and_source_may_be_disabled(one_engine_url, make_index, tmp_path):
    """Stemming "agreed" gives "agre", and stemming that again gives "agr"."""
    fields = {"title": {"type": "text", "analyzer": "english"}, "category": {"type": "text"}}
    mappings = {"_source": {"enabled": False}, "properties": fields}
    index = make_index(one_engine_url, {"d": {"title": "agreeing", "category": "A/B"}}, mappings)
    with running_proxy(one_engine_url, index, tmp_path) as proxy:
        logged = proxy.logged(query_id(proxy.search("agreed", new_session())))
    assert logged.matches == {"title": [1]}
