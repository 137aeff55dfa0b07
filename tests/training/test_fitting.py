import numpy as np
import pytest
import xgboost
from msgspec.structs import replace

from ctxrank.models.ranker import Ranker
from ctxrank.records import Click
from ctxrank.training import tallies
from ctxrank.training.dataset import Dataset
from ctxrank.training.fitting import Fitting
from ctxrank.training.holdout import hold_out
from ctxrank.training.recipes import recipes
from ctxrank.training.splits import outer_splits, task_splits
from tests.support.clicks import Site, no_position_bias, retraining_rounds, without_grades
from tests.support.searches import replay


def fitted(sessions, train, kind="ranksvm"):
    dataset = Dataset(sessions, 30)
    fitting = Fitting(dataset, train)
    model = replace(fitting.fit(recipes(kind, dataset)[0]), counts=fitting.counts)
    return dataset, fitting, Ranker(model)


@pytest.mark.parametrize("entries", [100, tallies.MAX_ENTRIES])
def test_training_and_serving_get_the_same_vectors_and_orders(sessions, monkeypatch, entries):
    monkeypatch.setattr(tallies, "MAX_ENTRIES", entries)
    dataset, fitting, ranker = fitted(sessions, np.arange(150) < 120, "lambdamart")
    held_out = dataset.cases.session >= 120
    served = [ranker.matrix(c, s) for one in sessions[120:] for c, s in replay(one) if s.clicks]
    assert len(ranker.model.counts) <= 16 * entries
    assert np.array(served)[..., -4:].any(axis=(0, 1)).all()
    np.testing.assert_allclose(
        fitting.values_of(ranker.model.features, held_out), served, atol=1e-5
    )
    places = dataset.places_served(ranker, held_out)[held_out]
    assert (fitting.places(ranker.model, held_out) == places).all()


def test_a_training_row_does_not_count_its_own_session(sessions):
    def counts_of_first_session(train):
        dataset, fitting, _ = fitted(sessions, train)
        return fitting.values_of(["query_clicks"], dataset.cases.session == 0)

    within, without = (counts_of_first_session(np.arange(150) >= n) for n in (0, 1))
    assert within.any()
    np.testing.assert_allclose(within, without, atol=1e-6)


def test_changing_the_future_changes_no_order(sessions):
    def orders_of_second_queries():
        dataset = Dataset(sessions, 30)
        split = outer_splits(dataset)[0]
        places = hold_out(dataset, [split], {"auto": recipes("auto", dataset)}).places["auto"]
        return places[split.test[dataset.cases.session] & (dataset.cases.turn == 1)]

    def click(doc_at):
        for first, second, third in sessions[::5]:
            late = Click(first.ids[doc_at], second.time + 5)
            first.clicks = [*(c for c in first.clicks if c.time < second.time), late]
            second.clicks = [Click(second.ids[doc_at], second.time + 1)]
            third.clicks = [Click(third.ids[doc_at], third.time + 1)]
            second.grades = [float(i == doc_at) for i in range(10)]

    click(0)
    before = orders_of_second_queries()
    click(9)
    assert (before != np.arange(1, 11)).any()
    assert (orders_of_second_queries() == before).all()


def test_a_session_that_repeats_itself_counts_once(sessions):
    spam = [replace(sessions[0][0], session="bot", ids=["x", "y"], shown=2) for _ in range(200)]
    for n, search in enumerate(spam):
        search.time += n * 20
        search.clicks, search.scores, search.matches = [Click("y", search.time)], [], {}
        search.categories = []
    ranker = fitted([*sessions, spam], np.ones(151, bool))[2]
    tally = ranker.evidence(*next(replay(spam))).overall
    assert tally.clicks.tolist() == [0, 1]
    assert tally.expected.max() <= 1


def test_our_trees_score_as_xgboost_does(sessions, monkeypatch):
    boosters, train = [], xgboost.train
    monkeypatch.setattr(xgboost, "train", lambda *a: boosters.append(train(*a)) or boosters[-1])
    dataset, fitting, ranker = fitted(sessions, np.ones(150, bool), "lambdamart")
    rows = fitting.values_of(ranker.model.features, dataset.usable)[:, 0]
    data = xgboost.DMatrix(rows, base_margin=rows @ np.array(ranker.model.weights))
    expected = boosters[0].predict(data, output_margin=True)
    assert any(len(tree.feature) > 1 for tree in ranker.model.trees)
    np.testing.assert_allclose(ranker.scores(rows), expected, atol=1e-4)


def test_folds_by_task_share_no_task(sessions):
    for n, session in enumerate(sessions):
        session[0].task = str(n % 7)
    tasks = np.arange(150) % 7
    splits = task_splits(Dataset(sessions, 30))
    assert len(splits) == 5
    assert not any(set(tasks[split.train]) & set(tasks[split.test]) for split in splits)


def test_a_large_log_is_split_by_time(sessions, monkeypatch):
    monkeypatch.setattr("ctxrank.training.splits.LARGE_LOG", 100)
    [split] = outer_splits(Dataset(sessions, 30))
    assert np.flatnonzero(split.train).max() < np.flatnonzero(split.test).min()


@pytest.mark.parametrize("bias", [0.2, 1.0])
def test_position_bias_is_recovered_from_results_that_moved(bias):
    class Shuffler:
        def order(self, context, search, window):
            return site.random.sample(range(window), window)

    site = Site(subjects=5, bias=bias, signal=False)
    dataset = Dataset(without_grades(site.sessions(800, Shuffler())), 10)
    chance = Fitting(dataset, np.ones(800, bool)).examination.chance
    np.testing.assert_allclose(chance[1:], np.arange(1, 11) ** -bias, atol=0.1)


def test_with_no_result_moved_the_prior_stands():
    dataset = Dataset(without_grades(Site(bias=1.5).sessions(300)), 10)
    examination = Fitting(dataset, np.ones(300, bool)).examination
    assert examination.clicks == 0
    np.testing.assert_allclose(examination.chance[1:], np.arange(1, 11) ** -0.5)


def test_five_rounds_of_retraining_do_not_degrade_and_beat_the_unweighted_learner():
    weighted = np.mean([retraining_rounds(seed) for seed in range(2)], axis=0)
    with no_position_bias():
        unweighted = np.mean([retraining_rounds(seed) for seed in range(2)], axis=0)
    assert np.diff(weighted).min() > -0.005
    assert weighted[-1] > unweighted[-1] > weighted[0]
