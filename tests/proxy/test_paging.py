import pytest
import requests
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import zoo
from tests.support.proxy import ids, new_session, query_id, running_proxy


def page_of(proxy, session, start, size, text="jaguar"):
    return proxy.search(text, session, size=size, **{"from": start})


@pytest.mark.every_engine
@settings(max_examples=15)
@given(size=st.integers(3, 45), rng=st.randoms(use_true_random=False), shuffled=st.booleans())
def test_pages_hold_every_hit_once_despite_clicks_and_other_queries(proxy, size, rng, shuffled):
    session = new_session()
    earlier = proxy.search("bird nest", session)
    proxy.click(query_id(earlier), ids(earlier)[4])
    starts = list(range(0, zoo.JAGUARS + size, size))
    if shuffled:
        rng.shuffle(starts)
    pages = {}
    for start in starts:
        pages[start] = reply = page_of(proxy, session, start, size)
        if ids(reply) and rng.random() < 0.5:
            proxy.click(query_id(reply), rng.choice(ids(reply)))
        if not shuffled and rng.random() < 0.2:
            proxy.search("car dealer", session)
    hits = [hit for start in sorted(pages) for hit in pages[start]["hits"]["hits"]]
    served, engine = [hit["_id"] for hit in hits], page_of(proxy, None, 0, 100)
    assert sorted(served[:30]) == sorted(ids(engine)[:30])
    assert served[30:] == ids(engine)[30:]
    assert served != ids(engine)
    assert [hit["_score"] for hit in hits] == [hit["_score"] for hit in engine["hits"]["hits"]]
    assert len({query_id(reply) for reply in pages.values()}) == 1


def test_a_refreshed_token_keeps_the_order(proxy):
    session, body = new_session(), {"query": {"match": {"text": "jaguar"}}}
    first = proxy.post(body, session, headers={"Authorization": "Bearer old"}).json()
    second = proxy.post(
        body | {"from": 10}, session, headers={"Authorization": "Bearer new"}
    ).json()
    assert query_id(first) == query_id(second)


def test_a_later_page_continues_the_search_that_it_names(proxy):
    session, names = new_session(), [new_session(), new_session()]

    def page(name, start):
        return proxy.search("jaguar", session, ext={"ubi": {"query_id": name}}, **{"from": start})

    served = ids(page(names[0], 0))
    for doc in served[:6]:
        proxy.click(names[0], doc)
    proxy.search("bird nest", session)
    assert set(ids(page(names[1], 0))) != set(served)
    served += ids(page(names[0], 10)) + ids(page(names[0], 20))
    assert sorted(served) == sorted(ids(page_of(proxy, None, 0, 30)))


def test_a_new_model_waits_for_the_next_search(proxy):
    sessions = {size: new_session() for size in (1, 7, 20, 29)}
    served = {size: ids(page_of(proxy, session, 0, size)) for size, session in sessions.items()}
    proxy.activate(zoo.reversing_model())
    try:
        engine = ids(page_of(proxy, None, 0, 100))
        assert ids(page_of(proxy, new_session(), 0, 1)) == [engine[29]]
        for size, session in sessions.items():
            for start in range(size, 35, size):
                served[size] += ids(page_of(proxy, session, start, size))
            assert served[size] == engine[: len(served[size])]
    finally:
        proxy.activate(proxy.model)


@pytest.fixture(scope="module")
def ties(one_engine_url, make_index, tmp_path_factory):
    docs = {f"d{i}": {"title": "jaguar", "text": "cat"} for i in range(420)}
    index = make_index(one_engine_url, docs, zoo.MAPPINGS)
    with running_proxy(one_engine_url, index, tmp_path_factory.mktemp("d")) as proxy:
        proxy.activate(zoo.reversing_model())
        proxy.documents = f"{one_engine_url}/{index}/_doc"
        yield proxy


def test_a_hit_reindexed_out_of_the_window_keeps_its_place(ties):
    session, engine = new_session(), ids(page_of(ties, None, 0, 420))
    served = ids(page_of(ties, session, 0, 10))
    for doc in (engine[25], engine[15]):  # one on the page seen, one on the next
        requests.put(f"{ties.documents}/{doc}?refresh", json={"title": "jaguar", "text": "cat"})
    assert engine[15] not in ids(page_of(ties, None, 0, 40))
    for start in range(10, 60, 10):
        served += ids(page_of(ties, session, start, 10))
    assert served == engine[29::-1] + engine[30:60]


def test_deep_pages_continue_the_search_and_take_clicks(ties):
    session = new_session()
    first, deep = page_of(ties, session, 0, 10), page_of(ties, session, 400, 10)
    assert (query_id(deep), ids(deep)) == (query_id(first), ids(page_of(ties, None, 400, 10)))
    ties.click(query_id(deep), ids(deep)[3])
    assert ids(page_of(ties, session, 30, 10)) == ids(page_of(ties, None, 30, 10))


@pytest.mark.parametrize("starts", [(0, 10, 20, 30), (10, 0, 30, 20)])
def test_pages_in_one_batch_are_one_search(ties, starts):
    bodies = [{"query": {"match": {"title": "jaguar"}}, "from": start} for start in starts]
    replies = ties.batch(bodies, new_session())
    served = [doc for reply in replies for doc in ids(reply)]
    assert sorted(served) == sorted(ids(page_of(ties, None, 0, 40)))
    assert len(set(map(query_id, replies))) == 1


def test_searching_again_shows_what_has_been_indexed_since(ties):
    session = new_session()
    before = page_of(ties, session, 0, 30)
    requests.put(f"{ties.documents}/new?refresh", json={"title": "jaguar jaguar jaguar"})
    try:
        assert "new" in set(ids(page_of(ties, session, 0, 30))) - set(ids(before))
    finally:
        requests.delete(f"{ties.documents}/new?refresh")


def test_a_session_that_begins_on_page_two_continues_the_engines_order(ties):
    session = new_session()
    for start in (10, 20):
        reply = page_of(ties, session, start, 10)
        assert reply["verdict"] == "unchanged; reason=earlier_page"
        assert ids(reply) == ids(page_of(ties, None, start, 10))
