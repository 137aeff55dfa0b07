"""The contract of session state, embedded and in Redis."""

import pytest
from msgspec.structs import replace

from ctxrank.context.session import MAX_SEARCHES
from ctxrank.records import hash_session
from ctxrank.stores import Stores
from tests.stores.samples import T0, search
from tests.stores.workers import DOCS, WORKERS, click_in_state, together

ANN = hash_session("ann")


@pytest.fixture
def state(state_settings):
    return Stores(state_settings).state


def test_unknown_sessions_and_ids_have_no_searches(state):
    assert list(state.recent(ANN)) == state.find("ann-0") == []


def test_a_session_has_its_own_searches_in_order_of_time(state):
    for added in (search(2), search(0), search(1, "bob"), search(1)):
        state.add(added)
    assert list(state.recent(ANN)) == [search(0), search(1), search(2)]


def test_what_later_pages_need_is_kept(state):
    served = search(shape="s", window=30, rescore=b"\xff\x00", time=T0 + 0.000001)
    state.add(served)
    state.add(replace(served, ids=list("abcdef"), shown=6))
    assert list(state.recent(ANN)) == [
        replace(served, ids=list("abcdef"), shown=6, ranks=[1, 2, 3, 4, 5, 6])
    ]


def test_a_repeated_click_counts_once(state):
    for clicked in ("", "b", "b", "c"):
        state.add(search(clicked=clicked))
    assert list(state.recent(ANN)) == state.find("ann-0") == [search(clicked="bc")]


def test_an_id_that_callers_share_finds_each_search_newest_first(state):
    odd_id = "a b:*\n東京" * 1000
    searches = [search(n, session, id=odd_id) for n, session in enumerate(["ann", "bob", "ann"])]
    for added in searches:
        state.add(added)
    assert state.find(odd_id) == searches[::-1]


def test_only_the_latest_searches_are_recent(state):
    searches = [search(n, id="same") for n in range(MAX_SEARCHES + 5)]
    for added in [*searches, searches[0]]:
        state.add(added)
    assert list(state.recent(ANN)) == state.find("same")[::-1] == searches[5:]


def test_forget_erases_one_session(state):
    state.add(search(0, "ann", id="same"))
    state.add(search(1, "bob", id="same"))
    state.forget(ANN)
    assert list(state.recent(ANN)) == []
    assert state.find("same") == [search(1, "bob", id="same")]


def test_maintenance_keeps_what_can_be_context(state):
    state.add(search())
    state.maintain(T0 + 60)
    assert list(state.recent(ANN)) == [search()]


def test_clicks_merged_by_several_processes_are_all_kept(state_settings, state):
    together(click_in_state, [state_settings] * WORKERS)
    (merged,) = state.recent(ANN)
    assert sorted(click.doc for click in merged.clicks) == DOCS
