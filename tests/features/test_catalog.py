import math

import numpy as np
import pytest
from msgspec.structs import replace

from ctxrank.context.session import Context
from ctxrank.features.catalog import catalog
from ctxrank.features.feature import Evidence, matrix
from ctxrank.features.signals import MAX_DOCS, MAX_NODES, Docs, Nodes, Terms
from ctxrank.records import Click
from tests.support.searches import START, make_search

FEATURES = catalog(["title"])
CATS, DOGS, CARS = ("Animals/Cats",), ("Animals/Dogs",), ("Cars",)
EARLIER = [
    make_search("old", "axy", clicks=[Click("a", START + 1, 45)], categories=[DOGS] * 3),
    make_search("jaguar car", "bcz", time=START + 60, clicks="c", categories=[CATS] * 3),
]
SEARCH = make_search(
    "jaguar speed",
    "abcd",
    time=START + 120,
    terms=["Speed", "car", "jaguar", "old"],
    matches={"title": [0b0001, 0b0010, 0b0100, 0b1010]},
    categories=[CATS, DOGS, CARS, ()],
)


def values(search=SEARCH, earlier=EARLIER):
    evidence = Evidence(Context(earlier, search.query, search.time), search)
    return dict(zip(FEATURES, matrix(list(FEATURES.values()), evidence).T.tolist(), strict=True))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("clicked_previous", [0, 0, 1, 0]),
        ("clicked_session", [1, 0, 1, 0]),
        ("skipped_previous", [0, 1, 0, 0]),
        ("added_previous:title", [1, 0, 0, 0]),
        ("dropped_previous:title", [0, 1, 0, 1]),
        ("dropped_session:title", [0, 0.5, 0, 1]),
        ("kept_previous:title", [0, 0, 1, 0]),
        ("topic_previous", [1, 0.5, 0, 0]),
        ("common_topic_previous", [0.375, 0.25, 0, 0]),
        ("clicked_topic", [0.75, 0.75, 0, 0]),
        ("passed_over", [0, 1, 0, 0]),
        ("shown_before", [1, 1, 0.5, 0]),
        ("satisfied", [1, 0, 0, 0]),
        ("clicked_again", [0, 0, 0, 0]),
        ("fresh_rank", [0, math.log(2), math.log(3), math.log(4)]),
        ("relation:reformulation", [1, 1, 1, 1]),
        ("unrelated_topic_previous", [0, 0, 0, 0]),
        ("earlier_terms:title", [0, 1 / 3, 1 / 3, 2 / 3]),
    ],
)
def test_each_feature_says_what_its_words_say(name, expected):
    assert values()[name] == pytest.approx(expected)


def test_context_is_repeated_for_an_unrelated_query_so_that_a_weight_can_cancel_it():
    found = values(replace(SEARCH, query="tax", categories=[CARS] * 4))
    assert found["unrelated_dropped_previous:title"] == [0, 0.5, 0.5, 0.5]


def test_returning_to_a_query_marks_what_it_found():
    assert values(replace(SEARCH, query="old"))["clicked_again"] == [1, 0, 0, 0]


def test_a_first_query_has_only_its_position():
    found = values(earlier=[])
    assert {name for name, column in found.items() if any(column)} == {"rank", "log_rank"}


def test_features_are_blind_to_the_searchs_own_outcome():
    outcome = {"clicks": [Click("d", SEARCH.time)], "grades": [0, 1, 2, 3], "shown": 2}
    assert values(replace(SEARCH, **outcome, seen={"d": SEARCH.time})) == values()


def test_features_do_not_depend_on_the_order_shown():
    shuffled = values(SEARCH.reordered([3, 2, 1, 0]))
    assert {name: column[::-1] for name, column in shuffled.items()} == values()


def test_in_engine_signals_stay_small_and_need_no_results():
    earlier = []
    for n in range(30):
        ids = [f"{n}-{i}" for i in range(20)]
        paths = [(f"A/{doc}",) for doc in ids]
        time = START + n * 20
        earlier.append(make_search(f"{n} x", ids, time=time, clicks=ids[::2], categories=paths))
    evidence = Evidence(Context(earlier, "new", START + 700), make_search("new", ""))
    for feature in FEATURES.values():
        if feature.in_engine and feature.name != "score":
            signal = feature.signal(evidence)
            assert len(signal.values) <= {Docs: MAX_DOCS, Nodes: MAX_NODES, Terms: 64}[type(signal)]
            assert np.all(np.array(list(signal.values.values())) >= 0)


@pytest.mark.parametrize("turns", range(len(EARLIER) + 1))
def test_what_is_worked_out_before_the_engine_answers_changes_no_value(turns):
    context, features = Context(EARLIER[:turns], SEARCH.query, SEARCH.time), FEATURES.values()
    search = replace(SEARCH, scores=[4.0, 3.0, 2.0, 1.0])
    early = Evidence(context, make_search(SEARCH.query, ""))
    early.foresee(features)
    rows = matrix(list(features), Evidence(context, search, early=early))
    assert early.foreseen.keys() == {f.name for f in features if f.in_engine} - {"score"}
    assert rows.T.tolist() == list(values(search, EARLIER[:turns]).values())


def test_terms_of_unequal_value_add_up():
    column = Terms("title", {"car": 1.0, "old": 0.25}).column(SEARCH)
    assert list(column) == [0, 1, 0, 1.25]
