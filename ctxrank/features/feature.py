"""A feature, the evidence it may use, and the matrix of several."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ctxrank.context.relations import Relation, infer_relation
from ctxrank.context.session import Context
from ctxrank.context.topics import Topics, query_topics
from ctxrank.features.counts import CountTable, Floats, Keys, Tally, marks
from ctxrank.features.scope import Scope
from ctxrank.features.signals import Searchable, Signal, Values
from ctxrank.lazy import lazy
from ctxrank.records import Search

Matrix = NDArray[np.float32]

# On the search path, where results come in the engine's order, each call of NumPy counts.
_RANKS = np.arange(1.0, 501)
_LOG_RANKS = np.log(_RANKS)


class Evidence:
    """All that a feature may know. It must not read the search's clicks, grades or length.

    `early` is the same search's evidence from before the engine answered, whose work is kept.
    """

    def __init__(
        self,
        context: Context,
        search: Search,
        counts: CountTable | None = None,
        early: "Evidence | None" = None,
    ) -> None:
        self.context = context
        self.search = search
        self._counts = counts
        self.ranks, self.log_ranks = _with_logarithms(search.engine_ranks)
        self.previous: Scope
        self.session: Scope
        self.foreseen: dict[str, Searchable]
        if early:
            self.previous, self.session = early.previous, early.session
            self.foreseen = early.foreseen
        else:
            turns = context.turns
            self.previous = Scope(turns[-1:], context.terms)
            self.session = Scope(turns, context.terms) if len(turns) > 1 else self.previous
            self.foreseen = {}

    def foresee(self, features: Iterable["Feature"]) -> None:
        """Work out the signals that need no results, into `foreseen` by the feature's name."""
        foreseen, has_twins = self.foreseen, self.session is self.previous
        for feature in features:
            if has_twins and feature.twin and feature.twin in foreseen:
                foreseen[feature.name] = foreseen[feature.twin]
            elif feature.in_engine and not isinstance(signal := feature.signal(self), Values):
                foreseen[feature.name] = signal

    @lazy
    def topics(self) -> Topics:
        return query_topics(self.search) if self.context.turns else {}

    @lazy
    def relation(self) -> Relation | None:
        return infer_relation(self.context, self.topics)

    @lazy
    def overall(self) -> Tally | None:
        return self._counts.overall(self._marks) if self._counts else None

    @lazy
    def similar(self) -> Tally | None:
        return self._counts.similar(self.context.terms, self._marks) if self._counts else None

    @lazy
    def _marks(self) -> Keys:
        return np.array(marks(self.search.ids), np.uint64)


def _with_logarithms(ranks: Sequence[int]) -> tuple[Floats, Floats]:
    if isinstance(ranks, range) and len(ranks) <= len(_RANKS):
        return _RANKS[: len(ranks)], _LOG_RANKS[: len(ranks)]
    numbers = np.array(ranks, np.float64)
    return numbers, np.log(numbers)


@dataclass(frozen=True)
class Feature:
    name: str
    group: str
    words: str  # completes "A result that ..."
    signal: Callable[[Evidence], Signal]
    in_engine: bool = True  # the signal is known before the engine answers
    leeway: float = 1.0  # how large a weight to expect; training shrinks less where it is more
    twin: str | None = None  # the feature that this one equals while only one query came before
    never_lowers: bool = False  # training may ignore it, but not count it against a result


def matrix(features: Sequence[Feature], evidence: Evidence) -> Matrix:
    """One row per result of the search, in its order."""
    search, foreseen = evidence.search, evidence.foreseen
    columns = np.zeros((len(features), len(search.ids)), np.float32)
    done: dict[str | None, int] = {}
    has_twins = evidence.session is evidence.previous
    for i, feature in enumerate(features):
        if has_twins and feature.twin in done:
            columns[i] = columns[done[feature.twin]]
        else:
            signal = foreseen.get(feature.name) or feature.signal(evidence)
            if len(column := signal.column(search)):
                columns[i] = column
        done[feature.name] = i
    return columns.T
