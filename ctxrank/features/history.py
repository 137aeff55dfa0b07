"""What else the session says about a result, beyond the four principles."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import islice
from math import log

from ctxrank.context.topics import average
from ctxrank.features.feature import Evidence, Feature
from ctxrank.features.principles import ECHO, TOPIC_LEEWAY
from ctxrank.features.scope import flags
from ctxrank.features.signals import Docs, Nodes, Values, strongest

SATISFIED_SECONDS = 30.0
SHOWN_TURNS = 6
LATEST_CLICKS = 10

_HEIGHTS = [1 / position for position in range(1, 11)]


def history_features() -> Iterator[Feature]:
    yield Feature("passed_over", "clicks", "was skipped in favour of another", _passed_over)
    yield Feature("shown_before", "clicks", "stood high for an earlier query", _shown_before)
    yield Feature(
        "satisfied", "clicks", "was read for long or led to a conversion", _satisfied, leeway=ECHO
    )
    yield Feature(
        "clicked_again", "clicks", "was clicked when this same query was asked", _clicked_again
    )
    yield Feature(
        "fresh_rank",
        "clicks",
        "stands below results that the user has already seen",
        _fresh_rank,
        in_engine=False,
    )
    yield Feature(
        "clicked_topic",
        "topics",
        "shares a topic with results clicked earlier",
        _clicked_topic,
        leeway=TOPIC_LEEWAY,
    )


def _passed_over(evidence: Evidence) -> Docs:
    """A skip says more when the user did find something on the page to click."""
    clicked = evidence.session.clicked
    turns = (turn for turn in reversed(evidence.context.turns) if turn.clicked)
    return Docs(flags(doc for turn in turns for doc in turn.skipped if doc not in clicked))


def _shown_before(evidence: Evidence) -> Docs:
    """1 / the best position that the result has had."""
    best: dict[str, float] = {}
    for turn in evidence.context.turns[-SHOWN_TURNS:]:
        search = turn.searches[0]
        for doc, height in zip(search.ids[: search.shown], _HEIGHTS, strict=False):
            if best.get(doc, 0.0) < height:
                best[doc] = height
    return Docs(best)


def _satisfied(evidence: Evidence) -> Docs:
    return Docs(
        flags(
            doc
            for turn in reversed(evidence.context.turns)
            for doc, click in turn.clicked.items()
            if (click.dwell or 0) >= SATISFIED_SECONDS or click.conversion_time is not None
        )
    )


def _clicked_again(evidence: Evidence) -> Docs:
    """People who come back to a query often want what they found the first time."""
    context = evidence.context
    same = (turn for turn in context.turns if turn.terms.keys() == context.terms.keys())
    return Docs(flags(doc for turn in same for doc in turn.clicked))


def _fresh_rank(evidence: Evidence) -> Values:
    """How far the result would rise, in log rank, if those already seen were taken out."""
    search, session = evidence.search, evidence.session
    seen = session.clicked.keys() | session.skipped.keys()
    if seen.isdisjoint(search.ids):
        return Values(())
    ranks = search.engine_ranks
    seen_ranks = sorted([rank for rank, doc in zip(ranks, search.ids, strict=True) if doc in seen])
    return Values([log(rank / max(rank - bisect_left(seen_ranks, rank), 1)) for rank in ranks])


def _clicked_topic(evidence: Evidence) -> Nodes:
    latest_first = (
        search.categories[search.ids.index(doc)]
        for turn in reversed(evidence.context.turns)
        for search in turn.searches
        if search.categories
        for doc in turn.clicked
        if doc in search.ids
    )
    return strongest(average(tuple(islice(latest_first, LATEST_CLICKS))))
