"""RankSVM: a linear SVM that tells which of two results of one search is preferred."""

from collections.abc import Sequence

import numpy as np
from sklearn.svm import LinearSVC

from ctxrank.features.catalog import SCORE
from ctxrank.features.counts import Floats
from ctxrank.features.feature import Feature, Matrix

MAX_PAIRS = 120_000
# A margin of 1 in the squared hinge loss is about 3 in log-odds, the unit that trees add to.
LOG_ODDS = 3.0
LEAST_SCORE_EFFECT = 0.05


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
        weights = _solve(pairs * scale, credit[case, better] / share, cost) * LOG_ODDS
    if features[0] is SCORE:
        # The engine can only add to its first-pass score, and divides by this weight to do so.
        weights[0] = max(weights[0], LEAST_SCORE_EFFECT / SCORE.leeway)
    return np.asarray(weights * scale)


def _solve(pairs: Floats, weights: Floats, cost: float) -> Floats:
    # Without an intercept a pair and its mirror image are the same constraint. Mirroring every
    # other one gives the classifier the two classes that it wants.
    if len(pairs) == 1:
        pairs, weights = pairs.repeat(2, axis=0), weights.repeat(2) / 2
    signs = np.where(np.arange(len(pairs)) % 2, -1, 1)
    svm = LinearSVC(C=cost, fit_intercept=False, dual=False)
    svm.fit(pairs * signs[:, None], signs, sample_weight=np.maximum(weights, 1e-9))
    return np.asarray(svm.coef_[0])
