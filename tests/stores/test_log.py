"""The contract of the log, embedded and in each engine."""

import pytest

from ctxrank.records import Arm, Click, Snippet, hash_session
from ctxrank.stores import Stores
from ctxrank.stores.contract import LogSize, Outcome, Period
from tests.stores.samples import T0, search
from tests.stores.workers import DOCS, WORKERS, click_in_log, together

ANN = hash_session("ann")
MINUTE = int(T0)


@pytest.fixture
def log(stores):
    return stores.log


def test_a_new_log_reads_as_empty(log):
    log.flush()
    assert log.add([]) == log.expire(T0) == 0
    assert log.size() == LogSize(0, 0, 0, None, None)
    assert [*log.scan(), *log.session(ANN), *log.find("x"), *log.latest(5)] == []
    assert [*log.timeline(0, 60), *log.outcomes("x"), *log.tallies(0, 60)] == []


def test_every_field_comes_back_but_the_serving_state(log):
    fields = {
        "id": "東" * 20_000,
        "time": T0 + 0.123456,
        "query": 'naïve "東京" \\ \n\x00',
        "ids": ["a", "b\x1fother-index"],
        "shown": 2,
        "ranks": [2, 1],
        "scores": [0.1 + 0.2, None],
        "terms": ["naïve"],
        "matches": {"title.en": [1 << 23, 0]},
        "categories": [("Science/Biology",), ()],
        "grades": [None, 2.0],
        "snippets": [Snippet("t", "x", "u"), Snippet()],
        "seen": {"a": T0 + 1},
        "arm": Arm("e", "interleave", teams="ab"),
    }
    log.add([search(**fields, shape="s", window=30, rescore=b"x")])
    assert list(log.scan()) == log.find(fields["id"]) == [search(**fields)]


def test_copies_of_a_search_merge_and_count_once(log):
    assert log.add([search(0), search(0, clicked="b"), search(1)]) == 2
    assert log.add([search(0, clicked="bc"), search(1), search(2)]) == 1
    assert list(log.scan()) == [search(0, clicked="bc"), search(1), search(2)]
    assert log.size() == LogSize(3, 1, 2, T0, T0 + 2)


def test_a_click_that_arrives_before_its_search_is_kept(log):
    log.record([search(clicked="b")])
    log.flush()
    log.record([search(terms=["x"], matches={"title": [1, 0, 0, 1]})])
    log.flush()
    (merged,) = log.scan()
    assert (merged.clicks, merged.terms) == ([Click("b", T0 + 1)], ["x"])


def test_a_long_scan_is_in_order_of_time_then_of_arrival(log):
    searches = [search(n, f"s{n % 7}", time=T0 + n % 2) for n in range(2200)]
    log.add(searches[:1200])
    log.add(searches[1200:])
    log.add([search(0, "s0", time=T0, clicked="a")])
    keys = [s.key for s in searches]
    assert [s.key for s in log.scan()] == keys[::2] + keys[1::2]
    assert [s.key for s in log.scan(T0 + 1)] == keys[1::2]
    assert [s.key for s in log.latest(1100)] == keys[1::2][::-1]


def test_searches_are_found_by_session_id_and_time(log):
    first, other, last = search(0, id="same"), search(1, "bob", id="same"), search(2, id="")
    log.add([last, other, first])
    assert log.session(ANN) == [first, last]
    assert log.find("same") == [other, first]
    assert log.find(last.key) == [last]
    assert log.latest(2) == [last, other]
    assert log.latest(5, before=other.time) == [first]
    assert log.latest(0) == []


def test_the_timeline_follows_clicks_that_come_later(log):
    log.add([search(0, clicked="bd"), search(30), search(61), search(700)])
    log.add([search(61, clicked="a")])
    late = Period(MINUTE + 60, 1, 1, 1.0)
    assert log.timeline(0, 600) == [Period(MINUTE, 3, 2, 4.0), Period(MINUTE + 600, 1, 0, 0.0)]
    assert log.timeline(T0 + 90, 60) == [late, Period(MINUTE + 660, 1, 0, 0.0)]


def test_outcomes_sum_each_session_of_one_experiment(log):
    arm = Arm("e", "interleave", teams="abab")
    crowd = [search(5, f"s{n}", arm=arm) for n in range(1100)]
    log.add([search(0, clicked="bd", arm=arm), search(1, arm=arm), *crowd])
    log.add([search(2, clicked="a", arm=Arm("other", "a")), search(3, clicked="a")])
    outcomes = {outcome.session: outcome for outcome in log.outcomes("e")}
    assert len(outcomes) == 1101
    assert outcomes[ANN] == Outcome(ANN, "interleave", T0, 2, 1, 3.0, 0.5, 2.0)


def test_tallies_add_up_over_calls_and_periods(log):
    for _ in range(2):
        log.add_tallies({(MINUTE, "reranked"): 2, (MINUTE + 60, "reranked"): 1})
        log.add_tallies({(MINUTE, "unchanged:no-session"): 1})
        log.flush()
    assert log.tallies(0, 600) == {MINUTE: {"reranked": 6, "unchanged:no-session": 2}}
    assert log.tallies(T0 + 61, 60) == {MINUTE + 60: {"reranked": 2}}


def test_a_forgotten_session_stays_erased_but_can_go_on(log):
    log.add([search(0, clicked="a"), search(0, "bob")])
    log.record([search(0), search(1)])
    assert log.forget(ANN, T0 + 10) == 2
    log.record([search(1, clicked="b"), search(11)])
    log.flush()
    assert list(log.scan()) == [search(0, "bob"), search(11)]
    assert log.size() == LogSize(2, 2, 0, T0, T0 + 11)


def test_expiry_erases_old_searches_and_counters(log):
    log.add([search(n, time=T0) for n in range(2100)] + [search(60, "bob")])
    log.add_tallies({(MINUTE, "reranked"): 1, (MINUTE + 60, "reranked"): 1})
    log.flush()
    log.record([search(1, "late")])
    assert log.expire(T0 + 60) >= 2100
    log.flush()
    assert list(log.scan()) == [search(60, "bob")]
    assert log.timeline(0, 60) == [Period(MINUTE + 60, 1, 0, 0.0)]
    assert list(log.tallies(0, 60)) == [MINUTE + 60]


def test_processes_that_start_together_lose_no_click_or_tally(settings):
    elsewhere = settings.model_copy(update={"data": settings.data / "other-machine"})
    last = elsewhere if settings.log_url else settings
    together(click_in_log, [settings] * (WORKERS - 1) + [last])
    log = Stores(settings).log
    log.flush()
    (merged,) = log.scan()
    assert sorted(click.doc for click in merged.clicks) == DOCS
    assert log.tallies(0, 60) == {0: {"reranked": len(DOCS)}}
