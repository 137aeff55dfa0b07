import pytest

from tests.support.proxy import event, ids, new_session, query_id


@pytest.fixture
def shown(tapped):
    reply = tapped.search("jaguar", new_session())
    return query_id(reply), ids(reply)


def test_events_are_in_the_log_once_accepted_and_count_once(tapped, shown):
    search_id, docs = shown
    batch = [
        event(search_id, docs[1]),
        event(search_id, docs[1], "dwell", dwell=12.5),
        event(search_id, docs[4], "add_to_cart"),
        event(search_id, docs[9], "impression"),
    ]
    assert tapped.send_events(batch).status_code == 202
    (once,) = tapped.stores.log.find(search_id)
    assert [(c.doc, c.dwell, bool(c.conversion_time)) for c in once.clicks] == [
        (docs[1], 12.5, False),
        (docs[4], None, True),
    ]
    assert list(once.seen) == [docs[9]]
    assert tapped.send_events(batch).status_code == 202
    assert tapped.stores.log.find(search_id) == [once]


def test_a_list_with_one_bad_event_stores_nothing(tapped, shown):
    search_id, docs = shown
    unshown = tapped.logged(search_id).ids[20]
    for bad in (
        event("no-such-search", docs[0]),
        event(search_id, "no-such-result"),
        event(search_id, unshown),
        event(search_id, docs[0], "dwell"),
        event(search_id, docs[0], "dwell", dwell=-1),
        event(search_id, docs[0], "hover"),
        {"action_name": "click"},
    ):
        response = tapped.send_events([event(search_id, docs[1]), bad])
        assert (response.status_code, response.json()["status"]) == (422, 422)
    assert tapped.logged(search_id).clicks == tapped.stores.state.find(search_id)[0].clicks == []


def test_a_late_conversion_finds_its_search_in_the_log(tapped, shown):
    search_id, docs = shown
    tapped.stores.state.forget(tapped.logged(search_id).session)
    assert tapped.send_events(event(search_id, docs[0], "purchase")).status_code == 202
    assert tapped.logged(search_id).clicks[0].conversion_time


def test_two_sessions_that_choose_one_id_keep_their_own_clicks(tapped):
    sessions, search_id = [new_session(), new_session()], new_session()
    for session in sessions:
        docs = ids(tapped.search("jaguar", session, ext={"ubi": {"query_id": search_id}}))
    tapped.send_events(event(search_id, docs[0]) | {"session_id": sessions[0]})
    assert [len(search.clicks) for search in tapped.stores.state.find(search_id)] == [0, 1]


def test_limits_on_size_batch_and_rate(tapped, shown):
    search_id, docs = shown
    one = event(search_id, docs[0], "impression")
    assert tapped.send_events([one] * 101).status_code == 413
    assert tapped.send_events(one | {"message": "x" * 300_000}).status_code == 413
    assert tapped.post(None, path="/_ctxrank/events", data="[" * 50_000).status_code == 400
    statuses = [tapped.send_events([one] * 100).status_code for _ in range(30)]
    assert set(statuses) == {202, 429}
    assert tapped.search("jaguar", new_session())["verdict"].startswith("reranked")
