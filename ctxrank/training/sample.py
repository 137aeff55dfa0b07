"""The part of the log that training and evaluation read."""

import gc
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from ctxrank.context.terms import split_terms
from ctxrank.progress import progress
from ctxrank.records import Search
from ctxrank.stores.contract import Log

# These bound time and memory on any log. The newest searches are the ones kept.
MAX_SEARCHES = 100_000
MAX_CELLS = 4_000_000  # results shown, times query terms

_PERIODS = 1000
_MOST_SHARED = 500_000


class Sample(NamedTuple):
    sessions: list[list[Search]]  # in order of first search
    logged: int  # searches in the whole log

    @property
    def searches(self) -> int:
        return sum(map(len, self.sessions))


def read_sample(log: Log, max_searches: int = MAX_SEARCHES) -> Sample:
    size = log.size()
    if size.first is None or size.last is None:
        return Sample([], 0)
    since, to_read = min(size.first, 0.0), size.searches
    if size.searches > max_searches:
        to_read = 0
        step = 60 * (1 + int(size.last - size.first) // (60 * _PERIODS))
        for period in reversed(log.timeline(size.first, step)):
            since, to_read = period.start, to_read + period.searches
            if to_read >= max_searches:
                break
    newest: deque[Search] = deque()
    shared: dict[Any, Any] = {}
    cells = 0
    with progress("Reading the log", to_read) as advance, _no_cycle_collection():
        for count, search in enumerate(log.scan(since), 1):
            # Equal ids and paths are kept once, which halves the memory.
            search.ids = list(map(shared.setdefault, search.ids, search.ids))
            search.categories = list(map(shared.setdefault, search.categories, search.categories))
            search.snippets = []
            newest.append(search)
            cells += _cells(search)
            while len(newest) > max_searches or cells > MAX_CELLS:
                cells -= _cells(newest.popleft())
            if count % 1000 == 0:
                advance(1000)
                if len(shared) > _MOST_SHARED:
                    shared.clear()
    return Sample(by_session(newest), size.searches)


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """Searches hold no cycles, and looking for them again and again doubles the time to read."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def by_session(searches: Iterable[Search]) -> list[list[Search]]:
    sessions: dict[str, list[Search]] = {}
    for search in searches:
        sessions.setdefault(search.session, []).append(search)
    return list(sessions.values())


def _cells(search: Search) -> int:
    return max(len(search.ids), search.shown * (1 + len(split_terms(search.query))))
