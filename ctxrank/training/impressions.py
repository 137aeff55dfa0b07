"""Every result shown, clicked or not, as arrays of one row each."""

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ctxrank.context.terms import split_terms
from ctxrank.features.counts import Keys, marks, query_keys
from ctxrank.records import Search
from ctxrank.training.cases import Flags, Ints


@dataclass(frozen=True)
class Impressions:
    session: Ints
    search: Ints
    doc: Ints  # its mark
    rank: Ints
    position: Ints
    clicked: Flags
    # Not yet clicked in this session. After that, not clicking it says nothing against it.
    fresh: Flags
    query_keys: Keys  # of all searches, end to end
    key_counts: Ints  # per search

    def key_starts(self) -> Ints:
        return np.cumsum(self.key_counts) - self.key_counts


class ImpressionCollector:
    def __init__(self, window: int) -> None:
        self._window = window
        self._sessions, self._sizes, self._key_counts = array("q"), array("q"), array("q")
        self._docs, self._ranks, self._positions = array("q"), array("q"), array("q")
        self._keys = array("Q")
        self._clicked: list[int] = []
        self._stale: list[int] = []

    def add(self, session: int, search: Search, read: set[str]) -> dict[int, int]:
        """`read` is what the session has clicked so far. Returns each result's row, by index."""
        ids, ranks = search.ids, search.engine_ranks
        shown: Sequence[int] = [
            i for i in range(min(search.shown, len(ids))) if ranks[i] <= self._window
        ]
        if search.jumped:
            jumped = set(search.jumped)
            shown = [i for i in shown if ids[i] not in jumped]
        rows = {i: row for row, i in enumerate(shown, len(self._docs))}
        keys = query_keys(split_terms(search.query))
        self._sessions.append(session)
        self._sizes.append(len(shown))
        self._keys.extend(keys)
        self._key_counts.append(len(keys))
        self._docs.extend(marks([ids[i] for i in shown]))
        self._ranks.extend([ranks[i] for i in shown])
        self._positions.extend(shown)
        if clicked := {click.doc for click in search.clicks}:
            self._clicked += [row for i, row in rows.items() if ids[i] in clicked]
        if read:
            self._stale += [row for i, row in rows.items() if ids[i] in read]
        return rows

    def impressions(self) -> Impressions:
        def ints(values: Sequence[int]) -> Ints:
            return np.array(values, np.int64)

        clicked, stale = np.zeros((2, len(self._docs)), bool)
        clicked[self._clicked] = stale[self._stale] = True
        search = np.repeat(np.arange(len(self._sizes)), ints(self._sizes))
        return Impressions(
            session=ints(self._sessions)[search],
            search=search,
            doc=ints(self._docs),
            rank=ints(self._ranks),
            position=np.minimum(ints(self._positions) + 1, self._window),
            clicked=clicked,
            fresh=~stale,
            query_keys=np.array(self._keys, np.uint64),
            key_counts=ints(self._key_counts),
        )
