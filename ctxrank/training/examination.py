"""Position bias: how often each shown position is looked at, relative to the first."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import isotonic_regression

from ctxrank.features.counts import Floats
from ctxrank.training.cases import Flags, Ints
from ctxrank.training.impressions import Impressions

PRIOR_EXPONENT = 0.5  # the prior is 1 / position ** this
PRIOR_CLICKS = 5.0  # what the prior is worth at each position
LEAST = 0.1  # so no click weighs more than ten at the top
_ROUNDS = 100


class Examination(NamedTuple):
    chance: Floats  # by position; index 0 is not used
    clicks: int  # on results seen at several positions for one query: what the estimate rests on


def estimate_examination(shown: Impressions, use: Flags, window: int) -> Examination:
    """Fit clicks = appeal of (query, document) * chance of position, drawn toward the prior."""
    rows = np.flatnonzero(use & shown.fresh)
    position, clicked = shown.position[rows] - 1, shown.clicked[rows]
    # The order shown is taken to be no worse than random, so looking cannot fall off faster than
    # clicking does. Without this floor a wrong prior would make shuffling look like a gain.
    floor = _relative(falling_rate(position, clicked, np.ones(len(rows)), window))
    prior = np.maximum(np.arange(1.0, window + 1) ** -PRIOR_EXPONENT, floor)

    queries = np.add.reduceat(shown.query_keys, shown.key_starts())
    pairs = queries[shown.search[rows]] | shown.doc[rows].astype(np.uint64)
    pair, position, views, clicks = _moved(
        np.unique(pairs, return_inverse=True)[1], position, clicked, window
    )
    pair_clicks, position_clicks = np.bincount(pair, clicks), np.bincount(position, clicks, window)
    chance = prior
    for _ in range(_ROUNDS):
        appeal = pair_clicks / np.bincount(pair, views * chance[position])
        weight = np.bincount(position, views * appeal[pair], window) + PRIOR_CLICKS / prior
        chance = (position_clicks + PRIOR_CLICKS) / weight
        # Only ratios are observed, so the prior must be compared on the same scale.
        chance /= chance[0]
    chance = _relative(isotonic_regression(chance, weights=weight, increasing=False).x)
    return Examination(np.r_[1.0, np.maximum(chance, floor).clip(LEAST)], int(clicks.sum()))


def falling_rate(index: Ints, clicked: Flags, exposure: Floats, size: int) -> Floats:
    """Clicks per exposure at each index, made never to rise. Zero past the last index seen."""
    weight = np.bincount(index, exposure, size) + 1e-9
    rate = np.bincount(index, clicked, size) / weight
    return np.asarray(isotonic_regression(rate, weights=weight, increasing=False).x)


def _relative(curve: Floats) -> Floats:
    return np.asarray(curve / max(curve[0], 1e-9))


def _moved(
    pair: Ints, position: Ints, clicked: Flags, window: int
) -> tuple[Ints, Ints, Floats, Floats]:
    """Pair, position, views and clicks, for the pairs that were clicked and that moved."""
    cells, cell = np.unique(pair * window + position, return_inverse=True)
    views, clicks = np.bincount(cell).astype(float), np.bincount(cell, clicked).astype(float)
    pair, position = np.divmod(cells, window)
    keep = ((np.bincount(pair) > 1) & (np.bincount(pair, clicks) > 0))[pair]
    return np.unique(pair[keep], return_inverse=True)[1], position[keep], views[keep], clicks[keep]
