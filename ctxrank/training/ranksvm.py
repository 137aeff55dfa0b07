"""RankSVM: a linear SVM that tells which of two results of one search is preferred."""

from collections.abc import Sequence

import numpy as np
from sklearn.svm import LinearSVC

from ctxrank.features.catalog import SCORE
from ctxrank.features.counts import Floats
from ctxrank.features.feature import Feature, Matrix
from ctxrank.training.cases import Flags

MAX_PAIRS = 80_000
# A margin of 1 in the squared hinge loss is about 3 in log-odds, the unit that trees add to.
LOG_ODDS = 3.0
LEAST_EFFECT = 0.03


def fit_ranksvm(
    features: Sequence[Feature], values: Matrix, labels: Floats, credit: Floats, cost: float
) -> Floats:
    """`values` is cases * slots * features. A pair weighs what its better result is credited."""
    case, better, worse = np.nonzero(labels[:, :, None] > labels[:, None, :])
    weights = np.zeros(len(features))
    scale = np.array([feature.leeway for feature in features])
    if len(case):
        share = min(1.0, MAX_PAIRS / len(case))
        drawn = np.random.default_rng(0).random(len(case)) < share
        case, better, worse = case[drawn], better[drawn], worse[drawn]
        pairs = values[case, better].astype(np.float64) - values[case, worse]
        if features[0] is SCORE:  # the only feature whose unit is not ours
            scale[0] /= np.sqrt(np.mean(pairs[:, 0] ** 2)) or 1.0
        pairs *= scale
        signed = np.array([feature.never_lowers for feature in features])
        weights = _solve_signed(pairs, credit[case, better] / share, cost, signed) * LOG_ODDS
        # A feature that hardly moves a score even where it differs is not worth its time to serve.
        usual_gap = np.abs(pairs).sum(axis=0) / np.maximum(np.count_nonzero(pairs, axis=0), 1)
        weights[np.abs(weights) * usual_gap < LEAST_EFFECT] = 0
    if features[0] is SCORE:
        # The engine can only add to its first-pass score, and divides by this weight to do so.
        weights[0] = max(weights[0], LEAST_EFFECT / SCORE.leeway)
    return np.asarray(weights * scale)


def _solve_signed(pairs: Floats, weights: Floats, cost: float, signed: Flags) -> Floats:
    """Solve again without the `signed` features that came out negative, until none does."""
    solution = np.zeros(len(signed))
    active = np.asarray(pairs.any(axis=0))
    while active.any():
        solution[active] = _solve(pairs[:, active], weights, cost)
        if not (wrong := signed & (solution < 0)).any():
            break
        solution[wrong] = 0
        active &= ~wrong
    return solution


def _solve(pairs: Floats, weights: Floats, cost: float) -> Floats:
    # Without an intercept a pair and its mirror image are the same constraint. Mirroring every
    # other one gives the classifier the two classes that it wants.
    if len(pairs) == 1:
        pairs, weights = pairs.repeat(2, axis=0), weights.repeat(2) / 2
    signs = np.where(np.arange(len(pairs)) % 2, -1, 1)
    svm = LinearSVC(C=cost, fit_intercept=False, dual=False)
    svm.fit(pairs * signs[:, None], signs, sample_weight=np.maximum(weights, 1e-9))
    return np.asarray(svm.coef_[0])
