import ir_measures
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxrank.training import metrics
from ctxrank.training.cases import CaseCollector, places_in
from ctxrank.training.intervals import mean_of
from tests.support.searches import make_search

IDS = "abcdefgh"


def case_of(search, order):
    collector = CaseCollector(10, 30)
    slots = collector.slots(search)
    collector.add(0, 1, search, slots)
    return collector.cases(), np.array([places_in(order, slots, 10)])


@settings(max_examples=40)
@given(
    st.lists(st.none() | st.integers(0, 4), min_size=8, max_size=8).filter(any),
    st.sets(st.sampled_from(IDS), min_size=1),
    st.permutations(range(8)),
)
def test_ndcg_and_mrr_agree_with_ir_measures(grades, clicked, order):
    cases, places = case_of(make_search(ids=IDS, grades=grades, clicks=clicked), order)
    run = {"q": {IDS[i]: -float(place) for place, i in enumerate(order)}}
    graded = {doc: grade for doc, grade in zip(IDS, grades, strict=True) if grade is not None}
    for ours, measure, qrels in (
        (metrics.ndcg, ir_measures.nDCG @ 5, graded),
        (metrics.reciprocal_rank, ir_measures.RR, dict.fromkeys(clicked, 1)),
    ):
        expected = ir_measures.calc_aggregate([measure], {"q": qrels}, run)[measure]
        assert ours(cases, places)[0] == pytest.approx(expected)


def test_gain_is_over_the_engines_order_and_averaged_within_a_search():
    cases, places = case_of(make_search(clicks="cd", ranks=[2, 1, 4, 3]), [2, 3, 0, 1])
    assert metrics.gain(metrics.credit(cases.clicked), cases.engine_places, places) == [2]


def test_a_result_brought_up_from_below_does_not_count_within_the_first_five():
    search = make_search(ids=IDS, grades=[3, 2, 2, 1, 1, None, None, None])
    cases, places = case_of(search, [7, 0, 1, 2, 3, 4, 5, 6])
    assert metrics.ndcg(cases, places) < metrics.ndcg_of_top(cases, places) == 1


def test_repeats_within_a_session_do_not_narrow_an_interval():
    values = np.random.default_rng(1).normal(size=200)
    once = mean_of(values, np.arange(200), np.ones(200, bool))
    tenfold = mean_of(values.repeat(10), np.arange(200).repeat(10), np.ones(2000, bool))
    assert once.high - once.low == pytest.approx(2 * 1.96 * values.std() / 200**0.5, rel=0.1)
    assert (tenfold.low, tenfold.high) == pytest.approx((once.low, once.high))
