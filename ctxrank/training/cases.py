"""Searches that can tell a good order from a bad one, as arrays of one row each.

A row's slots are the results on the search's first page, in the engine's order. Later pages are
left out: that they were opened at all gives away how the first page fared.
"""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import nan
from statistics import median_low

import numpy as np
from numpy.typing import NDArray

from ctxrank.features.counts import Floats
from ctxrank.records import Search

Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

LEAST_DEPTH = 10


@dataclass(frozen=True)
class Cases:
    session: Ints  # numbered in order of first search
    turn: Ints  # how many queries came before it in its session
    rank: Ints  # per slot: the engine's rank, or 0 where the page was shorter
    position: Ints  # per slot: where it was shown, from 1
    clicked: Flags
    grade: Floats  # NaN where unknown

    def __len__(self) -> int:
        return len(self.session)

    @cached_property
    def filled(self) -> Flags:
        return self.rank > 0

    @cached_property
    def has_click(self) -> Flags:
        return np.asarray(self.clicked.any(axis=1))

    @cached_property
    def engine_places(self) -> Ints:
        """Each slot's place, from 1, in the engine's order. Any order is given in this form."""
        return np.broadcast_to(np.arange(1, self.rank.shape[1] + 1), self.rank.shape)

    def headline(self, usable: Flags) -> Flags:
        """Of the usable cases, those with context; in a log that has none, all of them."""
        with_context = usable & (self.turn > 0)
        return with_context if with_context.any() else usable


class CaseCollector:
    def __init__(self, depth: int, window: int) -> None:
        self._depth = depth
        self._window = window
        self._heads = array("q")
        self._slots = array("f")

    def slots(self, search: Search) -> list[int]:
        """Indices into the search's results. Empty if it has neither a click nor a grade."""
        if not search.clicks and not any(search.grades):
            return []
        ranks, ids = search.engine_ranks, search.ids
        page = range(min(self._depth, search.shown, len(ids)))
        slots = [i for i in page if ranks[i] <= self._window and ids[i] not in search.jumped]
        clicked = {click.doc for click in search.clicks}
        grades = search.grades
        if not any(ids[i] in clicked or (grades and grades[i]) for i in slots):
            return []
        return sorted(slots, key=ranks.__getitem__)

    def add(self, session: int, turn: int, search: Search, slots: Sequence[int]) -> None:
        clicked = {click.doc for click in search.clicks}
        ranks = search.engine_ranks
        self._heads.extend((session, turn))
        for i in slots:
            grade = search.grades[i] if search.grades else None
            values = (ranks[i], i + 1, search.ids[i] in clicked, nan if grade is None else grade)
            self._slots.extend(values)
        self._slots.extend((0, 1, False, nan) * (self._depth - len(slots)))

    def cases(self) -> Cases:
        session, turn = np.array(self._heads, np.int64).reshape(-1, 2).T
        slots = np.frombuffer(self._slots, np.float32).reshape(-1, self._depth, 4)
        rank, position, clicked, grade = np.moveaxis(slots, 2, 0)
        whole = (rank.astype(np.int64), position.astype(np.int64))
        return Cases(session, turn, *whole, clicked > 0, grade.astype(np.float64))


def page_depth(shown: Iterable[int], window: int) -> int:
    """The length of the log's usual page."""
    return min(window, max(LEAST_DEPTH, median_low([*shown] or [0])))


def places_in(order: Sequence[int], slots: Sequence[int], depth: int) -> list[int]:
    """The places that the slots take among themselves when the search is put in `order`."""
    wanted = set(slots)
    place = {index: n for n, index in enumerate((i for i in order if i in wanted), 1)}
    return [*(place[slot] for slot in slots), *range(len(slots) + 1, depth + 1)]
