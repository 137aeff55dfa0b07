"""What a feature looks for in a result.

A feature turns a context into one of these signals. A signal is evaluated here against logged
results, and `ctxrank.engine` writes the same signal as a query.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache, reduce
from itertools import repeat
from operator import or_
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctxrank.context.terms import fold
from ctxrank.context.topics import Topics, nodes
from ctxrank.records import Search

# One value per result. An empty column stands for all zeros.
Column = Sequence[float] | NDArray[np.float64]

# Each document and node of a signal is a clause or a value in a query to the engine.
MAX_DOCS = 100
MAX_NODES = 12


class Docs(NamedTuple):
    """A value for each of some documents, and 0 for all others."""

    values: Mapping[str, float]

    def column(self, search: Search) -> Column:
        if self.values.keys().isdisjoint(search.ids):
            return ()
        return list(map(self.values.get, search.ids, repeat(0.0)))


class Terms(NamedTuple):
    """The summed values of the (folded) terms that a result matches in one text field."""

    field: str
    values: Mapping[str, float]

    def column(self, search: Search) -> Column:
        masks = search.matches.get(self.field)
        if not masks or not self.values:
            return ()
        bits = term_bits(tuple(search.terms))
        # Few of the possible sets of terms occur, so each is summed once.
        sums = dict.fromkeys(masks, 0.0)
        matched = reduce(or_, sums)
        for term, value in self.values.items():
            if bit := bits.get(term, 0) & matched:
                for mask in sums:
                    if mask & bit:
                        sums[mask] += value
        return list(map(sums.__getitem__, masks))


class Nodes(NamedTuple):
    """The summed values of the topic nodes that a result's categories lie under."""

    values: Mapping[str, float]

    def column(self, search: Search) -> Column:
        if not (values := self.values):
            return ()
        column = []
        for lineage in _lineages(tuple(search.categories)):
            total = 0.0
            for node in lineage:
                if node in values:
                    total += values[node]
            column.append(total)
        return column


class Values(NamedTuple):
    """A value per result, from what only the engine's answer can tell."""

    values: Column

    def column(self, search: Search) -> Column:
        return self.values


Searchable = Docs | Terms | Nodes
Signal = Searchable | Values


@lru_cache(maxsize=256)
def term_bits(terms: tuple[str, ...]) -> dict[str, int]:
    """The bit in `Search.matches` of each folded term. Do not mutate."""
    return {fold(term): 1 << bit for bit, term in enumerate(terms)}


@lru_cache(maxsize=4)
def _lineages(categories: tuple[tuple[str, ...], ...]) -> list[Topics]:
    return list(map(nodes, categories))


def strongest(topics: Mapping[str, float]) -> Nodes:
    if len(topics) <= MAX_NODES:
        return Nodes(topics)
    kept = sorted(topics, key=topics.__getitem__, reverse=True)[:MAX_NODES]
    return Nodes({node: topics[node] for node in kept})
