"""Asking the engine afterwards what the proxy asks it during a search."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ctxrank.engine.client import Engine, index_path
from ctxrank.engine.documents import Hit, hits_of
from ctxrank.engine.probe import Probe, Query, category_paths
from ctxrank.engine.schema import Schema
from ctxrank.records import Search, doc_name, split_doc

MAX_HITS = 10_000
_MAX_SCORED_LENGTH = 200  # characters; each can be a clause, and an engine allows 1,024
_HIT_KEYS = ("_id", "_index", "_score", "matched_queries", "fields")
_REPLY_PARTS = ("status", "error", "timed_out", "_shards.failures")
_FILTER = ",".join(
    f"responses.{part}" for part in (*_REPLY_PARTS, *(f"hits.hits.{key}" for key in _HIT_KEYS))
)


class Question(NamedTuple):
    search: Search
    terms: list[str]  # as its context gives them


class IndexMatcher:
    """Fills in term matches, categories and scores from the documents in an index."""

    def __init__(self, engine: Engine, schema: Schema, indices: Sequence[str]) -> None:
        self._engine = engine
        self._schema = schema
        self._path = index_path(indices, "_msearch")
        self.missing: set[str] = set()

    def match(self, questions: Sequence[Question]) -> list[Search]:
        """All in one request."""
        probes = [Probe(self._schema, question.terms) for question in questions]
        searches = [question.search for question in questions]
        lines: list[bytes] = []
        for search, probe in zip(searches, probes, strict=True):
            lines += b"{}", msgspec.json.encode(self._body(search, probe))
        reply = self._engine.request("POST", self._path, lines, params={"filter_path": _FILTER})
        return [
            self._filled(search, probe, hits_of(answer))
            for search, probe, answer in zip(searches, probes, reply["responses"], strict=True)
        ]

    def _body(self, search: Search, probe: Probe) -> dict[str, Any]:
        schema = self._schema
        wanted = {"ids": {"values": [split_doc(doc)[0] for doc in search.ids]}}
        body = {
            "size": min(len(search.ids) * len(schema.indices), MAX_HITS),
            "_source": False,
            "track_total_hits": False,
            "query": {"bool": {"filter": wanted, "should": _first_pass(schema, search.query)}},
            "post_filter": probe.query(),
        }
        if schema.category_field:
            body[probe.category_option] = [schema.category_field]
        return body

    def _filled(self, search: Search, probe: Probe, hits: list[Hit]) -> Search:
        # A bare id that is in several indices stands for its best hit.
        found = {hit["_id"]: hit for hit in reversed(hits)}
        found |= {doc_name(hit["_id"], hit["_index"]): hit for hit in hits}
        self.missing.update(doc for doc in search.ids if doc not in found)
        ordered = [found.get(doc, {}) for doc in search.ids]
        scores = search.scores
        if all(score is None for score in scores):
            scores = [hit.get("_score") for hit in ordered]
        return replace(
            search,
            terms=probe.terms,
            matches=probe.matches([hit.get("matched_queries", ()) for hit in ordered]),
            scores=scores,
            categories=self._categories(search, ordered),
        )

    def _categories(self, search: Search, hits: list[Hit]) -> list[tuple[str, ...]]:
        """The index's, as the proxy would see them; the file's where the index has none."""
        if not (field := self._schema.category_field):
            return search.categories
        given = search.categories or [()] * len(hits)
        return [
            category_paths(hit.get("fields", {}).get(field, ())) or paths
            for hit, paths in zip(hits, given, strict=True)
        ]


def _first_pass(schema: Schema, text: str) -> Query:
    """Stands in for the client's query, which a log does not hold: the best field's score."""
    by_path: dict[str | None, list[str]] = {}
    for field in schema.text_fields:
        by_path.setdefault(schema.nested.get(field), []).append(field)
    queries = []
    for path, fields in by_path.items():
        match = {"query": text[:_MAX_SCORED_LENGTH], "fields": fields, "lenient": True}
        query: Query = {"multi_match": match}
        nested = {"nested": {"path": path, "query": query, "ignore_unmapped": True}}
        queries.append(nested if path else query)
    return {"dis_max": {"queries": queries}} if queries else {"match_none": {}}
