"""One order's measures, each paired with the engine's on the same searches."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from ctxrank.context.relations import Relation
from ctxrank.features.counts import Floats
from ctxrank.training import metrics
from ctxrank.training.cases import Cases, Flags, Ints
from ctxrank.training.intervals import Estimate, mean_of

_DEPTHS = {"query 1": (0, 0), "query 2": (1, 1), "query 3": (2, 2), "query 4+": (3, np.inf)}


class Scorecard(Struct, kw_only=True):
    """Gains are over the engine's order. A measure is None where the log cannot give it."""

    name: str
    mean_click_position: float | None = None
    gain: Estimate | None = None
    corrected_gain: Estimate | None = None  # weighted for position bias
    better: float | None = None  # share of searches
    worse: float | None = None
    mrr: float | None = None
    mrr_gain: Estimate | None = None
    ndcg: float | None = None
    ndcg_gain: Estimate | None = None
    top_ndcg_gain: Estimate | None = None  # the first five shown, among themselves
    by_relation: dict[str, Estimate] = {}
    by_depth: dict[str, Estimate] = {}


class Scorer:
    def __init__(
        self,
        cases: Cases,
        relations: Sequence[Relation | None],
        tested: Flags,
        corrected: Floats | None = None,
    ) -> None:
        self._cases = cases
        self._shares = metrics.credit(cases.clicked)
        self._corrected = corrected
        clicked = tested & cases.has_click
        self.clicked = cases.headline(clicked)
        self.graded = cases.headline(tested & (cases.grade > 0).any(axis=1))
        kinds = np.array([relation or "" for relation in relations], object)
        self._relations = _occupied({str(r): clicked & (kinds == str(r)) for r in Relation})
        self._depths = _occupied(
            {n: clicked & (a <= cases.turn) & (cases.turn <= b) for n, (a, b) in _DEPTHS.items()}
        )

    def slice_sizes(self) -> dict[str, int]:
        return {name: int(part.sum()) for name, part in (self._relations | self._depths).items()}

    def lead(self, places: Ints, over: Ints) -> Estimate | None:
        gains = metrics.gain(self._shares, over, places)
        return self._mean(gains, self.clicked) if self.clicked.any() else None

    def score(self, name: str, places: Ints) -> Scorecard:
        cases, engine, card = self._cases, self._cases.engine_places, Scorecard(name=name)
        if self.graded.any():
            ndcg = metrics.ndcg(cases, places)
            card.ndcg = float(ndcg[self.graded].mean())
            card.ndcg_gain = self._mean(ndcg - metrics.ndcg(cases, engine), self.graded)
            lead = metrics.ndcg_of_top(cases, places) - metrics.ndcg_of_top(cases, engine)
            card.top_ndcg_gain = self._mean(lead, self.graded)
        if not (chosen := self.clicked).any():
            return card
        gains = metrics.gain(self._shares, engine, places)
        reciprocal = metrics.reciprocal_rank(cases, places)
        card.mean_click_position = float(metrics.mean_position(self._shares, places)[chosen].mean())
        card.gain = self._mean(gains, chosen)
        card.better = float((gains[chosen] > 0).mean())
        card.worse = float((gains[chosen] < 0).mean())
        card.mrr = float(reciprocal[chosen].mean())
        card.mrr_gain = self._mean(reciprocal - metrics.reciprocal_rank(cases, engine), chosen)
        if self._corrected is not None:
            card.corrected_gain = self._mean(metrics.gain(self._corrected, engine, places), chosen)
        card.by_relation = {n: self._mean(gains, part) for n, part in self._relations.items()}
        card.by_depth = {n: self._mean(gains, part) for n, part in self._depths.items()}
        return card

    def _mean(self, values: Floats, chosen: Flags) -> Estimate:
        return mean_of(values, self._cases.session, chosen)


def _occupied(slices: dict[str, Flags]) -> dict[str, Flags]:
    return {name: part for name, part in slices.items() if part.any()}
