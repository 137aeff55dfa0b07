import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxrank.context.session import Context
from ctxrank.errors import StoreError
from ctxrank.models.model import FORMAT, Model, Tree, decode_model
from ctxrank.models.ranker import Ranker
from tests.support.searches import START, make_search

CONTEXT = Context([make_search("before", clicks="a")], "q", START + 60)
TREE = Tree(
    [1, -1, 0, -1, -1], [0.5, 0, 0.75, 0, 0], [1, 0, 3, 0, 0], [2, 0, 4, 0, 0], [1, 2, -4, -3, -5]
)


def model(**changes):
    fields = {"features": ["rank", "clicked_previous"], "weights": [1.0, -2.0]} | changes
    return Model(name="m", kind="ranksvm", fields=[], **fields)


def order(ranker, search, window=30):
    return "".join(search.ids[i] for i in ranker.order(CONTEXT, search, window))


def test_only_the_window_moves():
    assert order(Ranker(model()), make_search(), window=3) == "bcad"


def test_ties_keep_the_engines_order_whatever_was_shown():
    assert order(Ranker(model(weights=[0.0, 0.0])), make_search().reordered([2, 0, 3, 1])) == "abcd"


@pytest.mark.parametrize(("alpha", "expected"), [(1.0, "abcd"), (0.5, "bacd"), (0.0, "bcda")])
def test_fusion_lies_between_the_engine_and_the_model(alpha, expected):
    assert order(Ranker(model(weights=[0.0, -1.0], alpha=alpha)), make_search()) == expected


def test_a_value_equal_to_the_threshold_goes_right():
    ranker = Ranker(model(weights=[0.0, 0.0], trees=[TREE, Tree([-1], [0], [0], [0], [10])]))
    rows = np.array([[0, 0], [0.5, 0.5], [0.75, 1]], np.float32)
    assert ranker.scores(rows).tolist() == [12, 7, 5]


@given(st.lists(st.tuples(st.floats(0, 1), st.floats(0, 1)), min_size=1))
def test_contributions_sum_to_the_score_less_the_trees_mean(rows):
    ranker, rows = Ranker(model(trees=[TREE])), np.array(rows, np.float32)
    assert ranker.contributions(rows).sum(axis=1) + 1 == pytest.approx(ranker.scores(rows))


def test_a_search_without_results_has_an_empty_order():
    assert order(Ranker(model(trees=[TREE], alpha=0.5)), make_search(ids="")) == ""


@pytest.mark.parametrize(
    "damage",
    [
        {"features": ["rank", "unknown"]},
        {"weights": [1.0]},
        {"weights": [1.0, float("nan")]},
        {"alpha": 2.0},
        {"counts": b"short"},
        {"counts": b"\xff" * 16},
        {"trees": [Tree([0], [0.5], [0], [0], [0])]},
        {"trees": [Tree([7, -1], [0, 0], [1, 0], [1, 0], [0, 0])]},
        {"trees": [Tree([-1], [], [], [], [])]},
    ],
)
def test_a_damaged_model_is_refused_before_it_scores(damage):
    with pytest.raises(StoreError, match="Model m"):
        Ranker(model(**damage))


def test_a_model_of_a_later_format_asks_for_an_upgrade():
    with pytest.raises(StoreError, match="upgrade"):
        decode_model(msgspec.json.encode({"format": FORMAT + 1}), "m")
