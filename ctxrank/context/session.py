"""The context of a search, built the same way when serving and when replaying the log."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from ctxrank.context.keystrokes import without_keystrokes
from ctxrank.context.terms import fold, split_terms
from ctxrank.context.turn import Turn
from ctxrank.records import Search

IDLE_SECONDS = 30 * 60
HORIZON_SECONDS = 4 * 60 * 60
MAX_SEARCHES = 64
MAX_TURNS = 20


class Context:
    """What a session's earlier searches (oldest first) say at time `now` about a new query."""

    def __init__(self, earlier: Sequence[Search], query: str, now: float) -> None:
        self.query = query
        self.now = now
        self.terms = split_terms(query)
        searches = without_keystrokes(current_sitting(earlier, now), query, now)
        groups = [(text, list(same)) for text, same in groupby(searches, lambda s: fold(s.query))]
        # Another page, facet or count of this text is this query, not context for it.
        self.same_query = groups.pop()[1] if groups and groups[-1][0] == fold(query) else []
        self.turns = [Turn(same, now) for _, same in groups[-MAX_TURNS:]]
        self.previous = self.turns[-1] if self.turns else None

    def terms_to_match(self) -> list[str]:
        """Terms for the engine to match, in the user's spelling, the most telling first."""
        before = self.previous.terms if self.previous else {}
        terms = {key: term for key, term in self.terms.items() if key not in before}
        terms |= {key: term for key, term in before.items() if key not in self.terms}
        terms |= self.terms
        for turn in reversed(self.turns):
            for key, term in turn.terms.items():
                terms.setdefault(key, term)
        return list(terms.values())


def current_sitting(earlier: Sequence[Search], now: float) -> Sequence[Search]:
    """The latest searches, back to the last time that the user was idle for 30 minutes."""
    earlier = earlier[-MAX_SEARCHES:]
    resumed = now
    for i in range(len(earlier) - 1, -1, -1):
        search = earlier[i]
        if now - search.time > HORIZON_SECONDS or (
            resumed - search.time > IDLE_SECONDS
            and not any(resumed - IDLE_SECONDS <= c.time <= now for c in search.clicks)
        ):
            return earlier[i + 1 :]
        resumed = search.time
    return earlier


def context_at(session: Sequence[Search], index: int) -> Context:
    """The context that a logged search had when it was served."""
    search = session[index]
    return Context(session[max(0, index - MAX_SEARCHES) : index], search.query, search.time)


def replay(session: Sequence[Search]) -> Iterator[tuple[Context, Search]]:
    for index, search in enumerate(session):
        yield context_at(session, index), search
