"""The context of a search, built the same way when serving and when replaying the log."""

from collections.abc import Iterator, Sequence
from itertools import groupby, islice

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
        self.same_query: list[Search] = []
        self.turns: list[Turn] = []
        # From the latest back, so that a long session is read only as far as it counts.
        searches = without_keystrokes(_current_sitting(earlier, now), query, now)
        for text, same in groupby(searches, lambda search: fold(search.query)):
            if self.turns or text != fold(query):
                self.turns.append(Turn(list(same)[::-1], now))
            else:  # another page, facet or count of this text is this query, not context for it
                self.same_query = list(same)[::-1]
            if len(self.turns) == MAX_TURNS:
                break
        self.turns.reverse()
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


def _current_sitting(earlier: Sequence[Search], now: float) -> Iterator[Search]:
    """The latest searches, back to the last time that the user was idle for 30 minutes."""
    resumed = now
    for search in islice(reversed(earlier), MAX_SEARCHES):
        if now - search.time > HORIZON_SECONDS or (
            resumed - search.time > IDLE_SECONDS
            and not any(resumed - IDLE_SECONDS <= c.time <= now for c in search.clicks)
        ):
            return
        yield search
        resumed = search.time


def context_at(session: Sequence[Search], index: int) -> Context:
    """The context that a logged search had when it was served."""
    search = session[index]
    return Context(session[max(0, index - MAX_SEARCHES) : index], search.query, search.time)
