"""The four principles of Xiang et al., against the previous query and the whole session."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from ctxrank.context.topics import Topics, common
from ctxrank.context.turn import Turn
from ctxrank.features.feature import Evidence, Feature
from ctxrank.features.signals import Docs, Nodes, Terms

Scope = Callable[[Evidence], Sequence[Turn]]

SCOPES: list[tuple[str, str, Scope]] = [
    ("previous", "the previous query", lambda evidence: evidence.context.turns[-1:]),
    ("session", "the session's earlier queries", lambda evidence: evidence.context.turns),
]


def principle_features(fields: Sequence[str]) -> Iterator[Feature]:
    for name, words, scope in SCOPES:
        yield from _reformulation(name, words, scope)
        for field in fields:
            yield from _term_changes(name, words, scope, field)
        yield from _association(name, words, scope)


def _reformulation(name: str, words: str, scope: Scope) -> Iterator[Feature]:
    """Principle 1."""

    def clicked(evidence: Evidence) -> Docs:
        return Docs({doc: 1.0 for turn in scope(evidence) for doc in turn.clicked})

    def skipped(evidence: Evidence) -> Docs:
        return Docs({doc: 1.0 for turn in scope(evidence) for doc in turn.skipped})

    yield Feature(f"clicked_{name}", "clicks", f"was clicked for {words}", clicked)
    yield Feature(f"skipped_{name}", "clicks", f"was skipped for {words}", skipped)


def _term_changes(name: str, words: str, scope: Scope, field: str) -> Iterator[Feature]:
    """Principles 2 (added), 3 (dropped) and the terms of 4 (kept)."""

    def share(terms: Iterable[str]) -> Terms:
        chosen = list(terms)
        return Terms(field, {term: 1 / len(chosen) for term in chosen})

    def before(evidence: Evidence) -> dict[str, None]:
        return {term: None for turn in scope(evidence) for term in turn.terms}

    def added(evidence: Evidence) -> Terms:
        earlier = before(evidence)
        return share(term for term in evidence.context.terms if earlier and term not in earlier)

    def dropped(evidence: Evidence) -> Terms:
        return share(term for term in before(evidence) if term not in evidence.context.terms)

    def kept(evidence: Evidence) -> Terms:
        return share(term for term in before(evidence) if term in evidence.context.terms)

    for signal, how in ((added, "added since"), (dropped, "dropped from"), (kept, "kept from")):
        yield Feature(
            f"{signal.__name__}_{name}:{field}",
            "terms",
            f"matches, in {field}, the terms {how} {words}",
            signal,
        )


def _association(name: str, words: str, scope: Scope) -> Iterator[Feature]:
    """The topics of principle 4."""

    def before(evidence: Evidence) -> Topics:
        turns = scope(evidence)
        topics: Topics = {}
        for turn in turns:
            for node, weight in turn.topics.items():
                topics[node] = topics.get(node, 0.0) + weight / len(turns)
        return topics

    yield Feature(
        f"topic_{name}",
        "topics",
        f"shares a topic with {words}",
        lambda evidence: Nodes(before(evidence)),
    )
    yield Feature(
        f"common_topic_{name}",
        "topics",
        f"has a topic common to this query and {words}",
        lambda evidence: Nodes(common(evidence.topics, before(evidence))),
        in_engine=False,
    )
