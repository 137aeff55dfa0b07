"""How good an order is, per case. An order is given as each slot's place, from 1."""

from dataclasses import replace

import numpy as np

from ctxrank.features.counts import Floats
from ctxrank.training.cases import Cases, Flags, Ints

NDCG_DEPTH = 5


def credit(labels: Floats | Flags) -> Floats:
    """Each result's share of its search's clicks, or of its grades."""
    good = np.nan_to_num(np.asarray(labels, np.float64)).clip(0)
    return np.asarray(good / np.maximum(good.sum(axis=1, keepdims=True), 1e-9))


def reweighted(shares: Floats, weights: Floats) -> Floats:
    """Weights rescaled so that the total credit, and with it the unit of a gain, is kept."""
    weighted = shares * weights
    return np.asarray(weighted * (shares.sum() / max(weighted.sum(), 1e-9)))


def mean_position(shares: Floats, places: Ints) -> Floats:
    return np.asarray((shares * places).sum(axis=1))


def gain(shares: Floats, before: Ints, after: Ints) -> Floats:
    """The positions by which the credited results rise. Rounded, so that no change is zero."""
    return mean_position(shares, before - after).round(12)


def reciprocal_rank(cases: Cases, places: Ints) -> Floats:
    return np.asarray((cases.clicked / places).max(axis=1))


def ndcg_of_top(cases: Cases, places: Ints) -> Floats:
    """Of the first five results shown, among themselves.

    Where only those were graded, plain NDCG counts any result brought up from below as useless.
    """
    top = cases.filled & (cases.position <= NDCG_DEPTH)
    among_top = np.argsort(np.argsort(np.where(top, places, places + places.shape[1]))) + 1
    return ndcg(replace(cases, grade=np.where(top, cases.grade, np.nan)), among_top)


def ndcg(cases: Cases, places: Ints) -> Floats:
    """With the grade as the gain and 0 for no grade, as in trec_eval."""
    grades = np.nan_to_num(cases.grade).clip(0)

    def dcg(gains: Floats, at: Ints) -> Floats:
        return np.asarray((gains * (at <= NDCG_DEPTH) / np.log2(at + 1)).sum(axis=1))

    ideal = dcg(-np.sort(-grades, axis=1), cases.engine_places)
    return np.asarray(dcg(grades, places) / np.maximum(ideal, 1e-9))
