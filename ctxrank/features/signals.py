"""What a feature looks for in a result.

A feature turns a context into one of these signals. A signal is evaluated here against logged
results, and `ctxrank.engine` writes the same signal as a query.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ctxrank.context.terms import fold
from ctxrank.context.topics import nodes
from ctxrank.records import Search


class Docs(NamedTuple):
    """A value for each of some documents, and 0 for all others."""

    values: Mapping[str, float]

    def column(self, search: Search) -> Sequence[float]:
        get = self.values.get
        return [get(doc, 0.0) for doc in search.ids] if self.values else ()


class Terms(NamedTuple):
    """The summed values of the (folded) terms that a result matches in one text field."""

    field: str
    values: Mapping[str, float]

    def column(self, search: Search) -> Sequence[float]:
        masks = search.matches.get(self.field)
        if not masks or not self.values:
            return ()
        bits = [
            (1 << bit, value)
            for bit, term in enumerate(search.terms)
            if (value := self.values.get(fold(term)))
        ]
        sums = {mask: sum([value for bit, value in bits if mask & bit]) for mask in set(masks)}
        return [sums[mask] for mask in masks]


class Nodes(NamedTuple):
    """The summed values of the topic nodes that a result's categories lie under."""

    values: Mapping[str, float]

    def column(self, search: Search) -> Sequence[float]:
        if not self.values:
            return ()
        get = self.values.get
        sums = {p: sum([get(node, 0.0) for node in nodes(p)]) for p in set(search.categories)}
        return [sums[paths] for paths in search.categories]


class Values(NamedTuple):
    """A value per result, from what only the engine's answer can tell."""

    values: Sequence[float]

    def column(self, search: Search) -> Sequence[float]:
        return self.values


# An empty column stands for all zeros.
Signal = Docs | Terms | Nodes | Values
