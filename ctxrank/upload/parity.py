"""Scoring logged searches in the engine and here, to see whether the two agree."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ctxrank.context.session import Context, context_at
from ctxrank.engine.client import Engine, index_path
from ctxrank.engine.documents import Hit, hits_of
from ctxrank.engine.matching import MAX_HITS
from ctxrank.engine.probe import Probe, term_query
from ctxrank.engine.rescore import Plan, Rescoring
from ctxrank.features.signals import Docs
from ctxrank.records import Search, doc_name, split_doc
from ctxrank.stores.contract import Log

TOLERANCE = 1e-4
MAX_LOOKED_AT = 2000
ENOUGH_SEARCHES = 50
ENOUGH_PER_FEATURE = 5

# A constant first-pass score lets one request hold both sides of a comparison, so that no write to
# the index can fall between them.
_FIRST_PASS = 1.0


class Parity(Struct, kw_only=True):
    searches: int = 0  # only those in which some result has a feature that is not zero
    results: int = 0
    error: float = 0.0  # the largest, relative
    worst: str = ""  # the key of the search that has it
    untested: list[str] = []  # features that were zero for every result compared

    @property
    def holds(self) -> bool:
        return self.searches > 0 and self.error <= TOLERANCE


def logged_cases(log: Log) -> Iterator[tuple[Context, Search]]:
    """The latest searches, each with the context that it had."""
    session_of = cache(log.session)
    for search in log.latest(MAX_LOOKED_AT):
        session = session_of(search.session)
        for index in (i for i, logged in enumerate(session) if logged.key == search.key):
            yield context_at(session, index), search


class ParityCheck:
    """Compares on the indices as they are now: the logged term matches may no longer be true."""

    def __init__(self, engine: Engine, indices: Sequence[str], rescoring: Rescoring) -> None:
        self._engine = engine
        self._path = index_path(indices, "_search")
        self._rescoring = rescoring
        self._schema = rescoring.schema

    def run(self, cases: Iterable[tuple[Context, Search]]) -> Parity:
        parity = Parity()
        ranker, used = self._rescoring.ranker, self._rescoring.used
        untested = set(used)
        for context, search, plan in self._telling(cases, parity):
            now, there = self._ask(search, plan)
            if not now.ids:
                continue
            rows = ranker.matrix(context, now)
            here = ranker.scores(rows) / self._rescoring.score_weight + plan.shift
            # Where a demotion cancels the shift, float32 has only the shift's precision left.
            error = float((np.abs(there - here) / np.maximum(here, plan.shift)).max())
            if error > parity.error:
                parity.error, parity.worst = error, search.key
            if rows[:, used].any():
                parity.searches += 1
                parity.results += len(rows)
                untested -= set(np.flatnonzero(rows.any(axis=0)).tolist())
        parity.untested = [ranker.features[i].name for i in sorted(untested)]
        return parity

    def _telling(
        self, cases: Iterable[tuple[Context, Search]], so_far: Parity
    ) -> Iterator[tuple[Context, Search, Plan]]:
        """Those with a context; once there are enough, only those with a rare feature."""
        tried: Counter[int] = Counter()
        for context, logged in cases:
            search = replace(logged, terms=Probe(self._schema, context.terms_to_match()).terms)
            plan = self._rescoring.plan(context, search)
            present = [i for i, part in enumerate(plan.parts) if part.clauses]
            rare = any(tried[i] < ENOUGH_PER_FEATURE for i in present)
            if rare or (present and so_far.searches < ENOUGH_SEARCHES):
                tried.update(present)
                yield context, search, plan

    def _candidates(self, search: Search, plan: Plan) -> list[str]:
        """Ids: logged results, some that the context names, and some that match the terms now."""
        schema = self._schema
        named = [part.signal.values for part in plan.parts if isinstance(part.signal, Docs)]
        names = search.ids[:30] + [name for values in named for name in islice(values, 5)]
        terms = [term_query(schema, field, t) for field in schema.text_fields for t in search.terms]
        query = {"bool": {"should": [*terms, {"match_none": {}}]}}
        matching = [hit["_id"] for hit in self._search({"query": query, "size": 10})]
        return list(dict.fromkeys([split_doc(name)[0] for name in names] + matching))

    def _ask(self, search: Search, plan: Plan) -> tuple[Search, list[float]]:
        """The search with its candidates as they are now, and the engine's scores for them."""
        schema, field = self._schema, self._schema.category_field
        ids, probe = self._candidates(search, plan), Probe(schema, search.terms)
        # Room for them all, or those that the model demotes would escape the check.
        size = min(max(1, len(ids) * len(schema.indices)), MAX_HITS)
        body = {
            "query": {"constant_score": {"filter": {"ids": {"values": ids}}, "boost": _FIRST_PASS}},
            "post_filter": probe.query(),
            "rescore": self._rescoring.rescorers(plan, size),
            "size": size,
        }
        if schema.category_is_keyword:
            body[probe.category_option] = [field]
        hits = self._search(body)
        now = replace(
            search,
            ids=[doc_name(h["_id"], h["_index"] if schema.ids_can_clash else None) for h in hits],
            ranks=[],
            scores=[_FIRST_PASS] * len(hits),
            matches=probe.matches([hit.get("matched_queries", ()) for hit in hits]),
            # All of them, as the engine sees them, though the log keeps only the first few.
            categories=[tuple(hit.get("fields", {}).get(field, ())) for hit in hits],
        )
        return now, [hit["_score"] for hit in hits]

    def _search(self, body: dict[str, Any]) -> list[Hit]:
        lean = {"_source": False, "track_total_hits": False}
        return hits_of(self._engine.request("POST", self._path, body | lean))
