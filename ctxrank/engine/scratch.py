"""Matching searches against the text that they carry, in a temporary index."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from msgspec.structs import replace

from ctxrank.engine.client import Engine, EngineRefusal, index_path
from ctxrank.engine.documents import bulk
from ctxrank.engine.matching import IndexMatcher, Question
from ctxrank.engine.schema import Schema, fetch_schema
from ctxrank.errors import EngineError
from ctxrank.progress import say
from ctxrank.records import Search
from ctxrank.settings import Settings

_PARTS = ("title", "text")
_ANALYSIS_SETTINGS = ("analysis", "max_ngram_diff", "max_shingle_diff")
_ANALYZER_KEYS = ("analyzer", "search_analyzer", "search_quote_analyzer")
_TITLE_WORDS = ("title", "name", "headline")


class SnippetMatcher:
    """A snippet depends on its query, so each search gets documents of its own."""

    def __init__(self, engine: Engine, index: str, fields: Mapping[str, str]) -> None:
        """`fields` gives, for each field of the index, the name to store its matches under."""
        self._engine = engine
        self._index = index
        self._fields = fields
        self._matcher = IndexMatcher(engine, Schema((index,), tuple(fields)), [index])
        self._count = 0

    def match(self, questions: Sequence[Question]) -> list[Search]:
        lines: list[Any] = []
        stand_ins = []
        for search, terms in questions:
            self._count += 1
            ids = [f"{self._count}.{place}" for place in range(len(search.ids))]
            stand_ins.append(Question(replace(search, ids=ids), terms))
            for doc, snippet in zip(ids, search.snippets, strict=True):
                source: dict[str, Any] = {"title": snippet.title, "text": snippet.text}
                if len(self._fields) == 1:
                    source = {"text": list(source.values())}
                lines += {"index": {"_index": self._index, "_id": doc}}, source
        bulk(self._engine, lines, refresh=True)
        return [
            replace(
                matched,
                ids=question.search.ids,
                matches={self._fields[part]: masks for part, masks in matched.matches.items()},
            )
            for question, matched in zip(questions, self._matcher.match(stand_ins), strict=True)
        ]


@contextmanager
def snippet_matcher(engine: Engine, settings: Settings) -> Iterator[SnippetMatcher]:
    fields, definition = _layout(engine, settings)
    index = f"{settings.log_prefix}-tmp-{uuid.uuid4().hex[:16]}"
    try:
        engine.request("PUT", index_path([index]), definition)
    except EngineRefusal:
        raise
    except BaseException:  # the engine may have made the index all the same
        _delete(engine, index)
        raise
    try:
        yield SnippetMatcher(engine, index, fields)
    finally:
        _delete(engine, index)


def _delete(engine: Engine, index: str) -> None:
    try:
        engine.request("DELETE", index_path([index]), allow=[404])
    except EngineError:
        say(f"Could not delete the temporary index {index}. If it exists, delete it.")


def _layout(engine: Engine, settings: Settings) -> tuple[dict[str, str], dict[str, Any]]:
    """The user's field for each part of a snippet, and an index that analyses as those do."""
    fields = {part: part for part in _PARTS}
    analysis: dict[str, Any] = {}
    analyzers: dict[str, dict[str, str]] = {}
    if existing := _index_settings(engine, settings.index):
        index = min(existing)
        schema = fetch_schema(engine, [index], settings.text_field, settings.category_field)
        fields = _counterparts(schema.text_fields) or fields
        given = existing[index]["settings"]["index"]
        analysis = {key: given[key] for key in _ANALYSIS_SETTINGS if key in given}
        analyzers = {part: _analyzers(engine, index, field) for part, field in fields.items()}
    # BM25 would let the words of other searches, even later ones, into a result's score.
    text = {"type": "text", "similarity": "boolean"}
    own = {"hidden": True, "number_of_shards": 1, "number_of_replicas": 0, "refresh_interval": -1}
    return fields, {
        "settings": {"index": own | analysis | {"translog.durability": "async"}},
        "mappings": {"properties": {part: text | analyzers.get(part, {}) for part in fields}},
    }


def _index_settings(engine: Engine, indices: Sequence[str]) -> dict[str, Any]:
    params = {"ignore_unavailable": "true"}
    path = index_path(indices, "_settings")
    found: dict[str, Any] = engine.request("GET", path, params=params) if indices else {}
    if indices and not found:
        say(f"There is no index {', '.join(indices)}, so the standard analyzer is used.")
    return found


def _counterparts(fields: Sequence[str]) -> dict[str, str]:
    if len(fields) < 2:
        return dict(zip(["text"], fields, strict=False))
    title = next((f for f in fields if any(w in f.lower() for w in _TITLE_WORDS)), fields[0])
    others = [field for field in fields if field != title]
    bodies = [f for f in others if not any(word in f.lower() for word in _TITLE_WORDS)]
    return {"title": title, "text": (bodies or others)[0]}


def _analyzers(engine: Engine, index: str, field: str) -> dict[str, str]:
    reply = engine.request("GET", index_path([index], "_mapping", "field", field))
    specs = reply[index]["mappings"].get(field, {}).get("mapping", {}).values()
    return {key: spec[key] for spec in specs for key in _ANALYZER_KEYS if key in spec}
