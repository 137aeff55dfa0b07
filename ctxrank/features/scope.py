"""Some of a session's earlier queries, summed up once for all the features that look at them."""

from collections.abc import Collection, Iterable, Sequence
from itertools import islice

from ctxrank.context.topics import Topics
from ctxrank.context.turn import Turn
from ctxrank.features.signals import MAX_DOCS
from ctxrank.lazy import lazy

TOPIC_TURNS = 3  # topics cost the most to work out, and old ones say the least


class Scope:
    def __init__(self, turns: Sequence[Turn], terms: Collection[str]) -> None:
        self.turns = turns
        latest_first = turns[::-1]
        self.clicked = flags([doc for turn in latest_first for doc in turn.clicked])
        self.skipped = flags([doc for turn in latest_first for doc in turn.skipped])
        self.terms = {term: None for turn in latest_first for term in turn.terms}
        self.added = shares([term for term in terms if term not in self.terms] if turns else [])
        self.dropped = shares([term for term in self.terms if term not in terms])
        self.kept = shares([term for term in self.terms if term in terms])

    @lazy
    def topics(self) -> Topics:
        turns = self.turns[-TOPIC_TURNS:]
        if len(turns) == 1:
            return turns[0].topics
        topics: Topics = {}
        get, count = topics.get, len(turns)
        for turn in turns:
            for node, weight in turn.topics.items():
                topics[node] = get(node, 0.0) + weight / count
        return topics


def flags(docs: Iterable[str]) -> dict[str, float]:
    """1 for each document, up to the number that a query to the engine can carry."""
    found = dict.fromkeys(docs, 1.0)
    return found if len(found) <= MAX_DOCS else dict.fromkeys(islice(found, MAX_DOCS), 1.0)


def shares(terms: Collection[str]) -> dict[str, float]:
    return dict.fromkeys(terms, 1 / len(terms)) if terms else {}
