"""A sample of the log as cases with features, computed by the code that serves."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctxrank.context.keystrokes import meant
from ctxrank.context.session import Context, context_at
from ctxrank.errors import InputError
from ctxrank.features.catalog import catalog
from ctxrank.features.counts import Floats
from ctxrank.features.feature import Evidence, matrix
from ctxrank.models.model import Scoring
from ctxrank.models.ranker import Ranker
from ctxrank.progress import progress
from ctxrank.records import Search
from ctxrank.training.cases import CaseCollector, Flags, Ints, page_depth, places_in
from ctxrank.training.impressions import ImpressionCollector
from ctxrank.training.readiness import is_enough, shortfall
from ctxrank.training.tallies import Counter

MAX_CASES = 20_000
MAX_VALUES = 25_000_000  # cases * results * features


class _Source(NamedTuple):
    session: int
    number: int  # within the session
    search: Search
    slots: list[int]
    rows: list[int]  # of the slots, among the impressions


class Dataset:
    """Raises InputError if there is too little to learn from."""

    def __init__(
        self,
        sessions: Sequence[Sequence[Search]],
        window: int,
        scoring: Scoring = "proxy",
        use_grades: bool = False,
    ) -> None:
        self.sessions = sessions
        self.window = window
        self.scoring = scoring
        searches = [search for session in sessions for search in session]
        self.fields = sorted({field for search in searches for field in search.matches})
        features = catalog(self.fields).values()
        self.features = [f for f in features if f.in_engine or scoring == "proxy"]
        self.column = {feature.name: i for i, feature in enumerate(self.features)}
        self.depth = page_depth((search.shown for search in searches), window)
        if scoring != "proxy" and searches and not any(any(s.scores) for s in searches):
            raise InputError(
                f"A model for {scoring} scoring needs the engine's scores, and the log has none."
                " Log searches through `ctxrank serve`, or import the log again with --index."
            )
        collector, shown = CaseCollector(self.depth, window), ImpressionCollector(window)
        most = min(MAX_CASES, MAX_VALUES // (self.depth * len(self.features)))
        self._sources = list(self._walk(collector, shown))[-most:]
        self.impressions = shown.impressions()
        self._describe(collector)
        self.cases = collector.cases()
        self.from_grades = use_grades or (
            not self._enough(self.cases.has_click) and self._enough(self._graded)
        )
        self.usable = self._graded if self.from_grades else self.cases.has_click
        if not self._enough(self.usable):
            raise InputError(shortfall(*self._size(self.usable), self.from_grades))

    @cached_property
    def labels(self) -> Floats:
        """Per slot: higher is better, and NaN takes no part in any pair."""
        cases = self.cases
        return cases.grade if self.from_grades else np.where(cases.filled, cases.clicked, np.nan)

    @cached_property
    def counter(self) -> Counter:
        return Counter(self.impressions)

    def context(self, case: int) -> Context:
        source = self._sources[case]
        return context_at(self.sessions[source.session], source.number)

    def places_served(self, ranker: Ranker, chosen: Flags) -> Ints:
        """The places that a saved model gives, and the engine's for cases not chosen."""
        places = self.cases.engine_places.copy()
        for case in np.flatnonzero(chosen).tolist():
            source = self._sources[case]
            order = ranker.order(self.context(case), source.search, self.window)
            places[case] = places_in(order, source.slots, self.depth)
        return places

    def _walk(self, collector: CaseCollector, shown: ImpressionCollector) -> Iterator[_Source]:
        with progress("Counting clicks", len(self.sessions)) as advance:
            for s, session in enumerate(self.sessions):
                read: set[str] = set()
                for number in meant(session):
                    search = _with_engine_ranks(session[number])
                    rows = shown.add(s, search, read)
                    read.update(click.doc for click in search.clicks)
                    slots = collector.slots(search)
                    if slots and (self.scoring == "proxy" or any(search.scores)):
                        yield _Source(s, number, search, slots, [rows[i] for i in slots])
                advance(1)

    def _describe(self, collector: CaseCollector) -> None:
        """Click counts stay zero here: they depend on which sessions are trained on."""
        shape = (len(self._sources), self.depth)
        self.values = np.zeros((*shape, len(self.features)), np.float32)
        self.impression_rows = np.zeros(shape, np.int64)
        self.relations = []
        with progress("Computing features", len(self._sources)) as advance:
            for case, (session, _, search, slots, rows) in enumerate(self._sources):
                evidence = Evidence(self.context(case), search)
                self.values[case, : len(slots)] = matrix(self.features, evidence)[slots]
                self.impression_rows[case, : len(slots)] = rows
                self.relations.append(evidence.relation)
                collector.add(session, len(evidence.context.turns), search, slots)
                advance(1)

    @cached_property
    def _graded(self) -> Flags:
        grade = self.cases.grade
        return np.asarray(np.fmax.reduce(grade, axis=1) > np.fmin.reduce(grade, axis=1))

    def _size(self, usable: Flags) -> tuple[int, int]:
        return int(usable.sum()), len(np.unique(self.cases.session[usable]))

    def _enough(self, usable: Flags) -> bool:
        return is_enough(*self._size(usable))


def _with_engine_ranks(search: Search) -> Search:
    is_reordered = search.model and any(search.scores)
    return search.ranked_by_score() if is_reordered and not search.ranks else search
