"""Why a search was ordered as it was."""

from collections.abc import Iterable

import numpy as np
from msgspec import Struct

from ctxrank.context.relations import Relation
from ctxrank.context.session import Context
from ctxrank.context.topics import nodes
from ctxrank.features.feature import Evidence, Feature, matrix
from ctxrank.features.signals import Docs, Nodes, Terms, term_bits
from ctxrank.models.ranker import Ranker
from ctxrank.records import Search

NOTICEABLE = 0.005  # smaller contributions are left out

_VERBS = {
    "clicked": "clicked for",
    "satisfied": "read for long after",
    "skipped": "skipped for",
    "passed": "passed over for",
    "shown": "already shown for",
}
_COUNTS = {
    "click_rate": "clicked by others {} often than its position predicts",
    "query_click_rate": "clicked {} often than expected for similar queries",
}


class Contribution(Struct, kw_only=True):
    feature: str
    group: str
    value: float  # of the feature
    effect: float  # on the score
    words: str


class Hit(Struct, kw_only=True):
    id: str
    before: int  # the engine's rank
    after: int
    score: float = 0.0
    contributions: list[Contribution] = []  # the largest first
    reason: str = ""  # empty if it did not move


class EarlierQuery(Struct, kw_only=True):
    query: str
    clicked: list[str]
    skipped: list[str]


class Explanation(Struct, kw_only=True):
    query: str
    model: str | None
    turns: list[EarlierQuery]  # oldest first
    relation: Relation | None
    hits: list[Hit]  # in the model's order


def explain(
    ranker: Ranker | None, context: Context, search: Search, window: int | None = None
) -> Explanation:
    """Without a `window`, that of the search if it has one, else all results may move."""
    ranks = search.engine_ranks
    evidence = ranker.evidence(context, search) if ranker else Evidence(context, search)
    window = window or search.window or len(ranks)
    by_rank = sorted(range(len(ranks)), key=ranks.__getitem__)
    order = ranker.order(context, search, window) if ranker else by_rank
    hits = {
        i: Hit(id=search.ids[i], before=ranks[i], after=ranks[place])
        for i, place in zip(order, by_rank, strict=True)
    }
    if ranker:
        _add_reasons(ranker, evidence, {i: hits[i] for i in order[:window]})
    return Explanation(
        query=search.query,
        model=ranker.model.name if ranker else None,
        turns=[
            EarlierQuery(query=turn.query, clicked=list(turn.clicked), skipped=turn.skipped)
            for turn in context.turns
        ],
        relation=evidence.relation,
        hits=list(hits.values()),
    )


def _add_reasons(ranker: Ranker, evidence: Evidence, hits: dict[int, Hit]) -> None:
    rows = matrix(ranker.features, evidence)
    scores, effects = ranker.scores(rows), ranker.contributions(rows)
    for i, hit in hits.items():
        hit.score = float(scores[i])
        hit.contributions = [
            Contribution(
                feature=feature.name,
                group=feature.group,
                value=float(rows[i, f]),
                effect=float(effects[i, f]),
                words=_words(feature, evidence, i, float(rows[i, f])),
            )
            for f in np.argsort(-np.abs(effects[i]), kind="stable").tolist()
            if abs(effects[i, f]) >= NOTICEABLE and (feature := ranker.features[f])
        ]
        if hit.after != hit.before:
            direction = 1 if hit.after < hit.before else -1
            # What all results have alike moves none of them.
            leads = direction * (effects[i] - effects[list(hits)].mean(axis=0))
            names = ranker.model.features
            hit.reason = _reason(hit, dict(zip(names, leads.tolist(), strict=True)), direction)


def _reason(hit: Hit, leads: dict[str, float], direction: int) -> str:
    own = [
        c
        for c in hit.contributions
        if c.group != "position"
        and c.value
        and min(c.effect * direction, leads[c.feature]) >= NOTICEABLE
    ]
    if own:
        return max(own, key=lambda contribution: leads[contribution.feature]).words
    return "results above it fell" if direction > 0 else "results below it rose"


def _words(feature: Feature, evidence: Evidence, i: int, value: float) -> str:
    """The feature as it applies to result `i`, naming the query, term or topic concerned."""
    search, signal = evidence.search, feature.signal(evidence)
    subject = feature.name.removeprefix("unrelated_").partition(":")[0].partition("_")[0]
    if feature.group == "position":
        return f"the engine ranked it {search.engine_ranks[i]}"
    if not value:
        return f"not so: {feature.words}"
    if feature.name in _COUNTS:
        return _COUNTS[feature.name].format("more" if value > 0 else "less")
    if isinstance(signal, Docs) and subject in _VERBS:
        return f"{_VERBS[subject]} {_quoted([_query_of(evidence.context, search.ids[i], subject)])}"
    if isinstance(signal, Terms):
        bits, mask = term_bits(tuple(search.terms)), search.matches[signal.field][i]
        terms = [term for term in signal.values if mask & bits.get(term, 0)]
        noun = "terms" if len(terms) > 1 else "term"
        return f"matches the {subject} {noun} {_quoted(terms)} in {signal.field}"
    if isinstance(signal, Nodes):
        topic = max(
            (node for node in nodes(search.categories[i]) if node in signal.values), key=len
        )
        whose = "a result clicked earlier" if subject == "clicked" else "earlier results"
        return f"shares the topic {_quoted([topic])} with {whose}"
    return feature.words


def _query_of(context: Context, doc: str, subject: str) -> str:
    """The latest query for which the document was clicked, skipped or shown."""
    for turn in reversed(context.turns):
        if subject == "shown":
            found = doc in turn.searches[0].on_pages()
        else:
            found = doc in (turn.skipped if subject in ("skipped", "passed") else turn.clicked)
        if found:
            return turn.query
    return ""


def _quoted(texts: Iterable[str]) -> str:
    return ", ".join(f"'{text}'" for text in texts)
