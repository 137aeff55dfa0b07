"""Asking the engine, within a search, which terms each hit matches and what its categories are."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

from ctxrank.engine.schema import Schema

NAME_PREFIX = "ctxrank:"
MAX_CLAUSES = 48
MAX_TERMS = 24
MAX_CATEGORIES = 8

Query = dict[str, Any]


def term_query(schema: Schema, field: str, term: str, name: str = "") -> Query:
    """Matches if the field holds the term, as the field's own analyzer sees it.

    A phrase keeps the two characters of a CJK bigram together. Lenient, because a shard fails
    if the field is a number or date in one of several indices.
    """
    kind = "multi_match"
    clause = {"query": term, "fields": [field], "type": "phrase", "lenient": True}
    if field in schema.nested:
        clause = {"path": schema.nested[field], "query": {kind: clause}, "ignore_unmapped": True}
        kind = "nested"
    if name:
        clause["_name"] = name
    return {kind: clause}


class Probe:
    """One named clause per term and field. Terms beyond the clause budget are left out."""

    def __init__(self, schema: Schema, terms: Sequence[str]) -> None:
        self.schema = schema
        fields = schema.text_fields
        self.terms = list(terms[: min(MAX_TERMS, MAX_CLAUSES // len(fields))]) if fields else []
        self._cells = _cells(fields, len(self.terms))

    def query(self) -> Query:
        """Matches every document and, used as a filter, changes no score."""
        schema, terms, cells = self.schema, self.terms, self._cells.items()
        clauses = [term_query(schema, field, terms[t], name) for name, (field, t) in cells]
        # Under constant_score, Lucene drops the clauses from the search itself.
        optional = {"bool": {"filter": {"match_all": {}}, "should": clauses}}
        return {"constant_score": {"filter": optional}}

    @property
    def category_option(self) -> str:
        """The key of the search body under which to ask for the category field."""
        return "docvalue_fields" if self.schema.category_is_keyword else "fields"

    def matches(self, matched_queries: Sequence[Iterable[str]]) -> dict[str, list[int]]:
        """Turn each hit's matched names into `Search.matches`."""
        if not self.terms:
            return {}
        masks = {field: [0] * len(matched_queries) for field in self.schema.text_fields}
        cells = self._cells
        for hit, names in enumerate(matched_queries):
            for name in names:
                if cell := cells.get(name):
                    masks[cell[0]][hit] |= 1 << cell[1]
        return masks


@lru_cache(maxsize=256)
def _cells(fields: tuple[str, ...], terms: int) -> dict[str, tuple[str, int]]:
    """The field and term of each clause, by its name."""
    return {
        f"{NAME_PREFIX}{f}.{t}": (field, t) for f, field in enumerate(fields) for t in range(terms)
    }


def category_paths(values: Iterable[object]) -> tuple[str, ...]:
    """A hit's category values in one form, whether from doc values, `_source` or a file."""
    return tuple(sorted({str(value) for value in values})[:MAX_CATEGORIES])
