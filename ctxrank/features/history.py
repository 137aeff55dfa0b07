"""What else the session says about a result, beyond the four principles."""

from collections.abc import Iterator
from math import log

from ctxrank.context.topics import average
from ctxrank.features.feature import Evidence, Feature
from ctxrank.features.principles import ECHO, TOPIC_LEEWAY
from ctxrank.features.scope import flags
from ctxrank.features.signals import MAX_DOCS, Docs, Nodes, Values, strongest

SATISFIED_SECONDS = 30.0
FIRST_PAGE = 10
LATEST_CLICKS = 10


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
    for turn in evidence.context.turns[-MAX_DOCS // FIRST_PAGE :]:
        search = turn.searches[0]
        for position, doc in enumerate(search.ids[: min(FIRST_PAGE, search.shown)], 1):
            if doc not in best or best[doc] < 1 / position:
                best[doc] = 1 / position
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
    rises = [0.0] * len(ranks)
    above = 0
    for i in sorted(range(len(ranks)), key=ranks.__getitem__):
        rises[i] = log(ranks[i] / max(1, ranks[i] - above))
        above += search.ids[i] in seen
    return Values(rises)


def _clicked_topic(evidence: Evidence) -> Nodes:
    clicked = [
        search.categories[search.ids.index(doc)]
        for turn in evidence.context.turns
        for search in turn.searches
        if search.categories
        for doc in turn.clicked
        if doc in search.ids
    ]
    return strongest(average(tuple(clicked[-LATEST_CLICKS:])))
