"""Confidence intervals, by a bootstrap over sessions: a session's searches are not independent."""

from functools import lru_cache

import numpy as np
from msgspec import Struct

from ctxrank.features.counts import Floats
from ctxrank.training.cases import Flags, Ints

RESAMPLES = 2000
# Beyond this, sessions are drawn in bundles. That is as valid, and bounds the work.
MAX_BUNDLES = 1000


class Estimate(Struct, frozen=True):
    """A figure with its 95% interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:+.3f} ({self.low:+.3f} to {self.high:+.3f})"


def bundles(sessions: Ints) -> Ints:
    return np.unique(sessions, return_inverse=True)[1] % MAX_BUNDLES


@lru_cache(maxsize=4)
def draws(size: int) -> Floats:
    """How often each resample draws each bundle. Seeded, so that a report can be repeated."""
    chances = np.full(size, 1 / size)
    return np.random.default_rng(0).multinomial(size, chances, RESAMPLES).astype(np.float64)


def resampled_means(values: Floats, sessions: Ints) -> Floats:
    bundle = bundles(sessions)
    drawn = draws(int(bundle.max()) + 1)
    return np.asarray((drawn @ np.bincount(bundle, values)) / (drawn @ np.bincount(bundle)))


def around(value: float, resampled: Floats) -> Estimate:
    low, high = np.nanquantile(resampled, [0.025, 0.975])
    return Estimate(float(value), float(low), float(high))


def mean_of(values: Floats, sessions: Ints, chosen: Flags) -> Estimate:
    """For a paired interval, pass each search's difference."""
    return around(values[chosen].mean(), resampled_means(values[chosen], sessions[chosen]))
