import numpy as np
import pytest

from benchmarks.experiments import false_alarms, sessions_needed, simulate_pool
from ctxrank.experiments import sequences


@pytest.mark.parametrize(
    ("kind", "noise", "traffic"),
    [
        ("split", {"a": 0.5}, {}),
        ("split", {"a": 0.5}, {"share": 0.1, "eagerness": 0.05}),
        ("interleave", {"a": 0.5, "b": 0.5}, {}),
    ],
)
def test_equal_arms_are_rarely_called_different_despite_a_look_every_day(kind, noise, traffic):
    pool = simulate_pool(kind, noise, 10_000 if kind == "interleave" else 2000, **traffic)
    assert false_alarms(*pool, per_day=50, days=30, runs=200) <= 0.05


def test_interleaving_finds_the_better_arm_with_less_traffic_than_a_split():
    noise = {"a": 1.0, "b": 0.1}
    split, mixed = (
        sessions_needed(*simulate_pool(kind, noise, 4000), most=20_000, runs=21)
        for kind in ("split", "interleave")
    )
    assert mixed * 2 < split < 20_000


def test_the_interval_holds_the_true_difference_at_every_look():
    rng = np.random.default_rng(0)
    missed = 0
    for _ in range(200):
        a, b = rng.random(3000) ** 3, rng.random(3000) ** 3 + 0.1
        looks = [sequences.difference(a[:n], b[:n]) for n in range(100, 3001, 100)]
        missed += any(not look.low <= 0.1 <= look.high for look in looks)
    assert missed <= 10


def test_a_handful_of_sessions_decides_nothing():
    assert sequences.difference(np.zeros(10), np.ones(10)) is None
    assert sequences.mean(np.ones(10)) is None
    assert sequences.win_share(10, 0).low < 0.5
    assert sequences.win_share(0, 0) is None


def test_an_arm_that_gets_no_clicks_at_all_loses():
    assert sequences.difference(np.tile([0.0, 1.0], 100), np.zeros(200)).high < 0
