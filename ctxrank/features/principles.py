"""The four principles of Xiang et al., against the previous query and the whole session."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from operator import attrgetter

from ctxrank.context.topics import common
from ctxrank.features.feature import Evidence, Feature
from ctxrank.features.scope import Scope
from ctxrank.features.signals import Docs, Nodes, Terms, strongest

Pick = Callable[[Evidence], Scope]

SCOPES = {"previous": "the previous query", "session": "the session's earlier queries"}
TERM_CHANGES = {"added": "added since", "dropped": "dropped from", "kept": "kept from"}
# For a signal that mostly repeats another, and so mostly adds noise on a small log.
ECHO = 0.3
# Topic values are shares of shares, and so small.
TOPIC_LEEWAY = 2.0


def principle_features(fields: Sequence[str]) -> Iterator[Feature]:
    previous = list(_within("previous", fields))
    yield from previous
    for feature, twin in zip(_within("session", fields), previous, strict=True):
        yield replace(feature, twin=twin.name)


def _within(name: str, fields: Sequence[str]) -> Iterator[Feature]:
    words = SCOPES[name]
    yield from _reformulation(name, words, attrgetter(name))
    for field in fields:
        yield from (_term_change(name, words, change, field) for change in TERM_CHANGES)
    yield from _association(name, words, attrgetter(name))


def _reformulation(name: str, words: str, scope: Pick) -> Iterator[Feature]:
    """Principle 1."""
    yield Feature(
        f"clicked_{name}",
        "clicks",
        f"was clicked for {words}",
        lambda evidence: Docs(scope(evidence).clicked),
    )
    yield Feature(
        f"skipped_{name}",
        "clicks",
        f"was skipped for {words}",
        lambda evidence: Docs(scope(evidence).skipped),
        leeway=ECHO,
    )


def _term_change(name: str, words: str, change: str, field: str) -> Feature:
    """Principles 2 (added), 3 (dropped) and the terms of 4 (kept)."""
    terms = attrgetter(f"{name}.{change}")
    return Feature(
        f"{change}_{name}:{field}",
        "terms",
        f"matches, in {field}, the terms {TERM_CHANGES[change]} {words}",
        lambda evidence: Terms(field, terms(evidence)),
        leeway=1.0 if name == "previous" else ECHO,
    )


def _association(name: str, words: str, scope: Pick) -> Iterator[Feature]:
    """The topics of principle 4."""
    yield Feature(
        f"topic_{name}",
        "topics",
        f"shares a topic with {words}",
        lambda evidence: strongest(scope(evidence).topics),
        leeway=TOPIC_LEEWAY,
    )
    yield Feature(
        f"common_topic_{name}",
        "topics",
        f"has a topic common to this query and {words}",
        lambda evidence: Nodes(common(evidence.topics, scope(evidence).topics)),
        in_engine=False,
        leeway=TOPIC_LEEWAY,
    )
