"""A feature, the evidence it may use, and the matrix of several."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ctxrank.context.session import Context
from ctxrank.context.topics import Topics, query_topics
from ctxrank.features.signals import Signal
from ctxrank.records import Search

Matrix = NDArray[np.float32]


class Evidence:
    """All that a feature may know. It must not read the search's clicks, grades or length."""

    def __init__(self, context: Context, search: Search) -> None:
        self.context = context
        self.search = search

    @cached_property
    def topics(self) -> Topics:
        return query_topics(self.search)


@dataclass(frozen=True)
class Feature:
    name: str
    group: str
    words: str  # completes "A result that ..."
    signal: Callable[[Evidence], Signal]
    in_engine: bool = True  # the signal is known before the engine answers


def matrix(features: Sequence[Feature], evidence: Evidence) -> Matrix:
    """One row per result of the search, in its order."""
    search = evidence.search
    columns = np.zeros((len(features), len(search.ids)), np.float32)
    for i, feature in enumerate(features):
        if column := feature.signal(evidence).column(search):
            columns[i] = column
    return columns.T
