"""95% confidence sequences: intervals that hold at every look at once, however many there are.

The boundary is Robbins's normal mixture. It is exact for wins and losses. With an estimated
variance it is asymptotic, which is why means wait for a minimum of data.
"""

import math

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

ALPHA = 0.05
MIXTURE = 100  # the boundary is tightest at about eight times this many sessions
MIN_SESSIONS = 50
MIN_INFORMATIVE = 30  # sessions whose value is not zero: with rare clicks, most are

Values = NDArray[np.float64]


class Interval(Struct, frozen=True):
    estimate: float
    low: float
    high: float


def win_share(wins: int, losses: int) -> Interval | None:
    if not (count := wins + losses):
        return None
    # A half is the largest deviation that a coin can have, so nothing is estimated.
    found = _around(wins / count, 0.5 / math.sqrt(count), count)
    return Interval(found.estimate, max(found.low, 0.0), min(found.high, 1.0))


def mean(values: Values) -> Interval | None:
    if len(values) < MIN_SESSIONS or np.count_nonzero(values) < MIN_INFORMATIVE:
        return None
    return _around(float(values.mean()), math.sqrt(values.var(ddof=1) / len(values)), len(values))


def difference(a: Values, b: Values) -> Interval | None:
    """The mean of `b` less the mean of `a`."""
    both = np.concatenate([a, b])
    if min(len(a), len(b)) < MIN_SESSIONS or np.count_nonzero(both) < MIN_INFORMATIVE:
        return None
    # A small arm that has had no click yet shows no variance of its own: the pooled one guards it.
    pooled = both.var(ddof=1) * (1 / len(a) + 1 / len(b))
    separate = a.var(ddof=1) / len(a) + b.var(ddof=1) / len(b)
    return _around(float(b.mean() - a.mean()), math.sqrt(max(pooled, separate)), len(both))


def _around(estimate: float, error: float, count: int) -> Interval:
    growth = 1 + count / MIXTURE
    radius = error * math.sqrt(growth / (growth - 1) * math.log(growth / ALPHA**2))
    return Interval(estimate, estimate - radius, estimate + radius)
