import pytest

from ctxrank.errors import InputError, StoreError
from ctxrank.experiments.lifecycle import (
    find_experiment,
    list_experiments,
    start_experiment,
    stop_experiment,
)
from ctxrank.experiments.plan import running_experiment


@pytest.mark.parametrize(("active", "a"), [(None, None), ("old", "old"), ("new", None)])
def test_the_newest_model_meets_the_active_one_or_else_the_engine(stores, active, a):
    if active:
        stores.models.activate(active)
    experiment = start_experiment(stores, "split", 0)
    assert (experiment.a, experiment.b) == (a, "new")
    assert running_experiment(stores.shelf) == experiment


def test_past_experiments_stay_listed_and_never_share_a_name(stores):
    for now in (10, 20):
        start_experiment(stores, "split", now)
        stop_experiment(stores.shelf, now + 5)
    assert running_experiment(stores.shelf) is None
    with pytest.raises(InputError, match="already been"):
        start_experiment(stores, "split", 30, name="Split-19700101")
    start_experiment(stores, "Shadow", 30, name="third")
    assert [(e.name, e.stopped) for e in list_experiments(stores.shelf)] == [
        ("third", None),
        ("split-19700101-2", 25),
        ("split-19700101", 15),
    ]
    assert find_experiment(stores.shelf, None).name == "third"


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("ab", {}, "shadow, split, interleave"),
        ("split", {"share": 10}, "such as 0.1"),
        ("split", {"share": float("nan")}, "between 0 and 1"),
        ("shadow", {"share": 0.1}, "Only a split"),
        ("split", {"model": "absent"}, "no model 'absent'"),
        ("split", {"name": "../x"}, "letters, digits"),
    ],
)
def test_a_wrong_start_names_its_cause_and_starts_nothing(stores, kind, options, message):
    with pytest.raises(InputError, match=message):
        start_experiment(stores, kind, 0, **options)
    assert list_experiments(stores.shelf) == []


def test_a_damaged_model_cannot_be_an_arm(stores):
    stores.shelf.put("models/bad", b"{")
    with pytest.raises(StoreError, match="damaged"):
        start_experiment(stores, "split", 0, model="bad")


def test_only_one_experiment_runs_and_only_a_running_one_stops(stores):
    with pytest.raises(InputError, match="No experiment is running"):
        stop_experiment(stores.shelf, 0)
    start_experiment(stores, "split", 0, name="first")
    with pytest.raises(InputError, match="first is still running"):
        start_experiment(stores, "interleave", 1)
