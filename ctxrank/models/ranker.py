"""A model made ready to order results."""

import numpy as np
from numpy.typing import NDArray

from ctxrank.context.session import Context
from ctxrank.errors import StoreError
from ctxrank.features.catalog import catalog
from ctxrank.features.feature import Evidence, Matrix, matrix
from ctxrank.features.signals import Signal
from ctxrank.models.model import Model
from ctxrank.records import Search


class Ranker:
    def __init__(self, model: Model) -> None:
        known = catalog(model.fields)
        if set(model.features) - set(known) or len(model.weights) != len(model.features):
            raise StoreError(f"Model {model.name} does not fit this release's features.")
        self.model = model
        self.features = [known[name] for name in model.features]
        self._weights = np.array(model.weights)

    def signals(self, context: Context, search: Search) -> list[Signal]:
        """One per feature. For an in-engine model, `search` need not have results yet."""
        evidence = Evidence(context, search)
        return [feature.signal(evidence) for feature in self.features]

    def matrix(self, context: Context, search: Search) -> Matrix:
        return matrix(self.features, Evidence(context, search))

    def scores(self, rows: Matrix) -> NDArray[np.float64]:
        return np.asarray(rows @ self._weights)

    def order(self, context: Context, search: Search, window: int) -> list[int]:
        """Indices of all the search's results, best first. Only the engine's top `window` move."""
        by_rank = np.argsort(search.engine_ranks, kind="stable")
        head = by_rank[:window]
        scores = self.scores(self.matrix(context, search)[head])
        best_first = np.argsort(-scores, kind="stable")
        if (alpha := self.model.alpha) is not None:
            fused = alpha / (best_first + 1) + (1 - alpha) / np.arange(1, len(head) + 1)
            best_first = best_first[np.lexsort((best_first, -fused))]
        return [*head[best_first].tolist(), *by_rank[window:].tolist()]
