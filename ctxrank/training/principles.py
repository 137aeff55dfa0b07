"""Does each principle hold? Δ = P(click | it ranks the result higher) - P(click | it does not)."""

from array import array
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from ctxrank.context.keystrokes import meant
from ctxrank.context.relations import Relation
from ctxrank.context.session import context_at
from ctxrank.context.topics import common
from ctxrank.context.turn import viewed
from ctxrank.features.counts import Floats
from ctxrank.features.feature import Evidence
from ctxrank.features.signals import Docs, Nodes, Signal, Terms
from ctxrank.progress import progress
from ctxrank.records import Search
from ctxrank.stores import Stores
from ctxrank.training.cases import Ints
from ctxrank.training.intervals import Estimate, around, bundles, draws
from ctxrank.training.judgments import RelationLabels, labelled
from ctxrank.training.sample import MAX_SEARCHES, Sample, read_sample

_POSITIONS = 20  # lower positions are adjusted for as one
_RELATIONS = list(Relation)


class Principle(NamedTuple):
    number: int
    relation: Relation
    words: str
    promotes: bool
    signals: Callable[[Evidence], Sequence[Signal]]  # none where it has nothing to say


def _terms(change: str) -> Callable[[Evidence], Sequence[Signal]]:
    def signals(evidence: Evidence) -> Sequence[Signal]:
        terms = getattr(evidence.previous, change)
        return [Terms(field, terms) for field in evidence.search.matches if terms]

    return signals


def _topics(evidence: Evidence) -> Sequence[Signal]:
    shared = common(evidence.topics, evidence.previous.topics)
    return [Nodes(shared)] if shared else []


def _clicked(evidence: Evidence) -> Sequence[Signal]:
    return [Docs(evidence.previous.clicked)]


def _skipped(evidence: Evidence) -> Sequence[Signal]:
    return [Docs(evidence.previous.skipped)]


PRINCIPLES = (
    Principle(1, Relation.REFORMULATION, "demote what was clicked", False, _clicked),
    Principle(1, Relation.REFORMULATION, "demote what was skipped", False, _skipped),
    Principle(2, Relation.SPECIALIZATION, "promote the added terms", True, _terms("added")),
    Principle(3, Relation.GENERALIZATION, "demote the dropped terms", False, _terms("dropped")),
    Principle(4, Relation.ASSOCIATION, "promote the common topics", True, _topics),
    Principle(4, Relation.ASSOCIATION, "promote the kept terms", True, _terms("kept")),
)


class Delta(Struct, kw_only=True):
    """None where there are not both kinds of result to compare."""

    pairs: int  # of queries
    higher: int  # viewed results that the principle would rank higher
    lower: int
    raw: Estimate | None = None
    adjusted: Estimate | None = None  # compared at equal positions


class Finding(Struct, kw_only=True):
    principle: int
    relation: Relation
    words: str
    own: Delta  # over pairs of queries with the principle's relation
    overall: Delta


class Findings(Struct, kw_only=True):
    searches: int  # that were read...
    logged: int  # ...of these
    relations: dict[str, int]  # pairs of consecutive queries
    labelled: int  # of those, the pairs whose relation was supplied
    principles: list[Finding]


def measure_principles(
    stores: Stores, max_searches: int = MAX_SEARCHES, labels: RelationLabels | None = None
) -> Findings:
    return principles_in(read_sample(stores.log, max_searches), labels)


def principles_in(sample: Sample, labels: RelationLabels | None = None) -> Findings:
    # Per principle, a row for each viewed result: pair, session, relation and cell.
    rows = [array("i") for _ in PRINCIPLES]
    relations = dict.fromkeys(map(str, Relation), 0)
    supplied = 0
    for pair, (session, evidence) in enumerate(_query_pairs(sample.sessions)):
        label = labelled(evidence.context, labels) if labels else None
        relation = label or evidence.relation
        assert relation
        supplied += label is not None
        relations[relation] += 1
        head = (pair, session, _RELATIONS.index(relation))
        for number, cell in _cells(evidence):
            rows[number].extend((*head, cell))
    findings = []
    for principle, values in zip(PRINCIPLES, rows, strict=True):
        table = np.array(values, np.int64).reshape(-1, 4)
        own = table[table[:, 2] == _RELATIONS.index(principle.relation)]
        findings.append(
            Finding(
                principle=principle.number,
                relation=principle.relation,
                words=principle.words,
                own=_delta(own),
                overall=_delta(table),
            )
        )
    return Findings(
        searches=sample.searches,
        logged=sample.logged,
        relations=relations,
        labelled=supplied,
        principles=findings,
    )


def _query_pairs(sessions: Sequence[Sequence[Search]]) -> Iterator[tuple[int, Evidence]]:
    with progress("Measuring", len(sessions)) as advance:
        for number, session in enumerate(sessions):
            for index in meant(session):
                if (context := context_at(session, index)).previous:
                    yield number, Evidence(context, session[index])
            advance(1)


def _cells(evidence: Evidence) -> Iterator[tuple[int, int]]:
    """For each principle and viewed result, its cell in a table of position * higher * clicked."""
    search = evidence.search
    clicked = {click.doc for click in search.clicks}
    looked_at = set(viewed(search, clicked))
    results = [(i, doc in clicked) for i, doc in enumerate(search.ids) if doc in looked_at]
    for number, principle in enumerate(PRINCIPLES):
        signals = principle.signals(evidence)
        columns = [column for signal in signals if len(column := signal.column(search))]
        for i, click in results if signals else ():
            higher = any(column[i] for column in columns) == principle.promotes
            yield number, min(i, _POSITIONS - 1) * 4 + higher * 2 + click


def _delta(rows: Ints) -> Delta:
    pair, session, _, cell = rows.T
    higher = int((cell & 2 > 0).sum())
    delta = Delta(pairs=len(np.unique(pair)), higher=higher, lower=len(cell) - higher)
    if delta.higher and delta.lower:
        bundle = bundles(session)
        tables = np.zeros((bundle.max() + 1, _POSITIONS * 4))
        np.add.at(tables, (bundle, cell), 1)
        # The log itself, then each resample.
        stack = np.vstack([tables.sum(axis=0), draws(len(tables)) @ tables])
        stack = stack.reshape(-1, _POSITIONS, 2, 2)
        delta.raw = _difference(stack.sum(axis=1, keepdims=True))
        delta.adjusted = _difference(stack)
    return delta


def _difference(tables: Floats) -> Estimate | None:
    """The Mantel-Haenszel difference in click rate, over the strata of the second axis."""
    views, clicks = tables.sum(axis=3), tables[..., 1]
    total = np.maximum(views.sum(axis=2), 1)
    lead = (clicks[..., 1] * views[..., 0] - clicks[..., 0] * views[..., 1]) / total
    weight = (views.prod(axis=2) / total).sum(axis=1)
    if not weight[0]:
        return None
    differences = lead.sum(axis=1)[weight > 0] / weight[weight > 0]
    return around(differences[0], differences)
