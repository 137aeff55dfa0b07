"""How a query relates to the one before it, inferred from terms and topics."""

from enum import StrEnum

from ctxrank.context.session import Context
from ctxrank.context.topics import Topics, common

REFORMULATION_SHARE = 0.5
ASSOCIATION_OVERLAP = 0.25


class Relation(StrEnum):
    REFORMULATION = "reformulation"
    SPECIALIZATION = "specialization"
    GENERALIZATION = "generalization"
    ASSOCIATION = "association"
    UNRELATED = "unrelated"


def infer_relation(context: Context, topics: Topics) -> Relation | None:
    """`topics` are the new query's. A session's first query has no relation."""
    if context.previous is None:
        return None
    now, before = context.terms.keys(), context.previous.terms.keys()
    kept = len(now & before)
    if kept and now > before:
        return Relation.SPECIALIZATION
    if kept and now < before:
        return Relation.GENERALIZATION
    if kept and kept >= REFORMULATION_SHARE * max(len(now), len(before)):
        return Relation.REFORMULATION
    if kept or sum(common(topics, context.previous.topics).values()) >= ASSOCIATION_OVERLAP:
        return Relation.ASSOCIATION
    return Relation.UNRELATED
