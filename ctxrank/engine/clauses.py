"""Each kind of signal as a query: scored clauses whose sum is the signal's value for a hit."""

from collections.abc import Sequence
from typing import NamedTuple

from ctxrank.context.terms import fold
from ctxrank.engine.probe import Query, term_query
from ctxrank.engine.schema import Schema
from ctxrank.features.signals import Docs, Nodes, Searchable, Terms
from ctxrank.records import split_doc

# Lucene refuses a query of more than 1,024 leaves. The rest is left for the probe, and for terms
# that an analyzer expands.
MAX_LEAVES = 900
# The most that one clause can count as: with a negation, and searched in both index and doc values.
_LEAVES = {Docs: 3, Terms: 2, Nodes: 5}


class Clause(NamedTuple):
    matching: Query
    value: float

    def scored(self) -> Query:
        """Engines refuse a negative boost, so a negative value goes, negated, to all other hits."""
        matching = self.matching if self.value >= 0 else {"bool": {"must_not": self.matching}}
        return {"constant_score": {"filter": matching, "boost": abs(self.value)}}


class Part(NamedTuple):
    signal: Searchable
    clauses: list[Clause]


def write_signals(
    signals: Sequence[Searchable], schema: Schema, terms: Sequence[str]
) -> list[Part]:
    """Each signal with its clauses. Past the clause limit, the smallest values count as zero."""
    spelled = {fold(term): term for term in terms}
    parts = [Part(signal, _clauses(signal, schema, spelled)) for signal in signals]
    room = MAX_LEAVES - len(parts)
    if sum(_LEAVES[type(signal)] * len(clauses) for signal, clauses in parts) <= room:
        return parts
    sizes = [(abs(c.value), _LEAVES[type(signal)]) for signal, clauses in parts for c in clauses]
    for size, leaves in sorted(sizes, reverse=True):
        room -= leaves
        if room < 0:
            return [_above(part, size) for part in parts]
    return parts


def _above(part: Part, floor: float) -> Part:
    values = {key: value for key, value in part.signal.values.items() if abs(value) > floor}
    return Part(
        part.signal._replace(values=values), [c for c in part.clauses if abs(c.value) > floor]
    )


def _clauses(signal: Searchable, schema: Schema, spelled: dict[str, str]) -> list[Clause]:
    if not signal.values:
        return []
    if isinstance(signal, Docs):
        return _docs(signal, schema)
    if isinstance(signal, Terms):
        # Only the probed terms count, since the model was trained on those alone.
        return [
            Clause(term_query(schema, signal.field, spelled[term]), value)
            for term, value in signal.values.items()
            if value and term in spelled
        ]
    return [Clause(_under(schema, node), value) for node, value in signal.values.items() if value]


def _docs(signal: Docs, schema: Schema) -> list[Clause]:
    """One clause for all the documents of an index that have the same value."""
    groups: dict[tuple[float, str | None], list[str]] = {}
    indexed = schema.ids_can_clash
    for name, value in signal.values.items():
        doc_id, index = split_doc(name)
        # A name from before the number of indices changed is no hit's name now.
        if value and doc_id and (index is not None) == indexed:
            groups.setdefault((value, index), []).append(doc_id)
    clauses = []
    for (value, index), ids in groups.items():
        matching: Query = {"ids": {"values": ids}}
        if index:
            matching = {"bool": {"filter": [matching, {"term": {"_index": index}}]}}
        clauses.append(Clause(matching, value))
    return clauses


def _under(schema: Schema, node: str) -> Query:
    field = schema.category_field
    return {"bool": {"should": [{"term": {field: node}}, {"prefix": {field: f"{node}/"}}]}}
