"""LambdaMART with XGBoost, boosted from scores that are already known."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import xgboost

from ctxrank.features.counts import Floats
from ctxrank.features.feature import Feature, Matrix
from ctxrank.models.model import Tree
from ctxrank.training.recipes import Boosting


def fit_trees(
    features: Sequence[Feature],
    values: Matrix,
    labels: Floats,
    credit: Floats,
    margin: Floats,
    boosting: Boosting,
) -> list[Tree]:
    known = ~np.isnan(labels)
    data = xgboost.DMatrix(
        values[known],
        labels[known] - labels[known].min(),
        group=known.sum(axis=1),
        weight=credit.sum(axis=1),  # XGBoost weighs whole searches, not results
        base_margin=margin[known],
        nthread=1,
    )
    parameters = {
        "objective": "rank:pairwise",
        "eta": boosting.rate,
        "max_depth": boosting.depth,
        "min_child_weight": 5,
        "reg_lambda": 10,
        "subsample": 0.7,
        "colsample_bynode": 0.5,
        "max_bin": 64,
        "monotone_constraints": tuple(int(f.never_lowers) for f in features),
        "nthread": 1,  # the same trees on any machine
    }
    booster = xgboost.train(parameters, data, boosting.rounds)
    saved = msgspec.json.decode(booster.save_raw("json"))
    return [_tree(tree) for tree in saved["learner"]["gradient_booster"]["model"]["trees"]]


def _tree(saved: dict[str, Any]) -> Tree:
    left, right, cover = saved["left_children"], saved["right_children"], saved["sum_hessian"]
    numbers = [float(number) for number in saved["split_conditions"]]  # at a leaf, its output
    value = numbers.copy()
    for node in reversed(range(len(left))):
        if (a := left[node]) >= 0:
            b = right[node]
            value[node] = (value[a] * cover[a] + value[b] * cover[b]) / (cover[a] + cover[b])
    return Tree(
        feature=[f if a >= 0 else -1 for f, a in zip(saved["split_indices"], left, strict=True)],
        threshold=[n if a >= 0 else 0.0 for n, a in zip(numbers, left, strict=True)],
        left=left,
        right=right,
        value=value,
    )
