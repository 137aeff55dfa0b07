"""A model made ready to order results."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from ctxrank.context.session import Context
from ctxrank.errors import StoreError
from ctxrank.features.catalog import catalog
from ctxrank.features.counts import CountTable
from ctxrank.features.feature import Evidence, Feature, Matrix, matrix
from ctxrank.models.forest import Forest
from ctxrank.models.model import Model
from ctxrank.records import Search


class Ranker:
    """Checks the whole model when built, so that a damaged one cannot fail in a search."""

    def __init__(self, model: Model) -> None:
        known = catalog(model.fields)
        if set(model.features) - set(known) or len(model.weights) != len(model.features):
            raise StoreError(f"Model {model.name} does not fit this release's features.")
        self.model = model
        self.features = [known[name] for name in model.features]
        self._weights = np.array(model.weights, np.float64)
        try:
            _check_numbers(model)
            self._forest = Forest(model.trees, len(model.features)) if model.trees else None
            self._counts = CountTable.decode(model.counts)
        except ValueError as error:
            message = f"Model {model.name} is damaged ({error}). Roll back or train again."
            raise StoreError(message) from error

    def evidence(self, context: Context, search: Search, early: Evidence | None = None) -> Evidence:
        return Evidence(context, search, self._counts, early)

    def foresee(
        self, context: Context, search: Search, only: Sequence[Feature] | None = None
    ) -> Evidence:
        """All that can be worked out while `search` has no results yet."""
        evidence = Evidence(context, search)
        evidence.foresee(self.features if only is None else only)
        return evidence

    def matrix(self, context: Context, search: Search, early: Evidence | None = None) -> Matrix:
        return matrix(self.features, self.evidence(context, search, early))

    def scores(self, rows: Matrix) -> NDArray[np.float64]:
        # Not a matrix product: BLAS can round equal rows differently, and so reorder ties.
        linear = np.asarray((rows * self._weights).sum(axis=1))
        return linear + self._forest.scores(rows) if self._forest else linear

    def contributions(self, rows: Matrix) -> NDArray[np.float64]:
        """Per result and feature. A row sums to its score, less a constant of the model."""
        linear = np.asarray(rows * self._weights)
        return linear + self._forest.contributions(rows) if self._forest else linear

    def best_first(self, scores: NDArray[np.float64]) -> NDArray[np.intp]:
        """Sort along the last axis, which must be in the engine's order. Ties keep that order."""
        order = (-scores).argsort(kind="stable")
        if (alpha := self.model.alpha) is None:
            return order
        fused = alpha / (order + 1) + (1 - alpha) / np.arange(1, scores.shape[-1] + 1)
        return np.take_along_axis(order, np.lexsort((order, -fused)), axis=-1)

    def order(
        self, context: Context, search: Search, window: int, early: Evidence | None = None
    ) -> list[int]:
        """Indices of all the search's results, best first. Only the engine's top `window` move."""
        scores = self.scores(self.matrix(context, search, early))
        if not search.ranks:
            return [*self.best_first(scores[:window]).tolist(), *range(window, len(scores))]
        by_rank = np.argsort(search.ranks, kind="stable")
        head = by_rank[:window]
        return [*head[self.best_first(scores[head])].tolist(), *by_rank[window:].tolist()]


def _check_numbers(model: Model) -> None:
    if not model.features:
        raise ValueError("it has no features")
    if not all(np.isfinite(n).all() for n in (model.weights, *(t.value for t in model.trees))):
        raise ValueError("a weight is not a number")
    if model.alpha is not None and not 0 <= model.alpha <= 1:
        raise ValueError("alpha is not between 0 and 1")
