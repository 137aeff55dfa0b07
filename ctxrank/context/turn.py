"""One query of a session, with what the user did on all its pages and facets."""

from collections.abc import Collection, Sequence

from ctxrank.context.terms import split_terms
from ctxrank.context.topics import Topics, query_topics
from ctxrank.lazy import lazy
from ctxrank.records import Click, Search

ALWAYS_VIEWED = 2


def viewed(search: Search, clicked: Collection[str], now: float = float("inf")) -> list[str]:
    """The top two, all above the lowest click, the one just below it, and all seen on screen."""
    depth = ALWAYS_VIEWED
    for doc in clicked:
        if doc in search.ids:
            depth = max(depth, search.ids.index(doc) + 2)
    docs = search.ids[: min(depth, search.shown)]
    if search.jumped:
        docs = [doc for doc in docs if doc not in search.jumped]
    return docs + [doc for doc, time in search.seen.items() if time <= now and doc not in docs]


class Turn:
    """Consecutive searches for the same text, as they were known at the time `now`."""

    def __init__(self, searches: Sequence[Search], now: float) -> None:
        self.searches = searches
        self.query = searches[0].query
        self.terms = split_terms(self.query)
        self._now = now

    @lazy
    def clicked(self) -> dict[str, Click]:
        now = self._now
        return {c.doc: c.as_of(now) for s in self.searches for c in s.clicks if c.time <= now}

    @lazy
    def skipped(self) -> list[str]:
        now, clicked = self._now, self.clicked
        looked_at: list[str] = []
        for search in self.searches:
            looked_at += viewed(search, [c.doc for c in search.clicks if c.time <= now], now)
        return [doc for doc in dict.fromkeys(looked_at) if doc not in clicked]

    @lazy
    def topics(self) -> Topics:
        return query_topics(self.searches[0])
