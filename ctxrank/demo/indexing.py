"""The demo's index, which lasts as long as the demo."""

import json
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from ctxrank.demo.corpus import Document
from ctxrank.engine.client import Engine, EngineRefusal, index_path
from ctxrank.engine.documents import bulk
from ctxrank.errors import EngineError
from ctxrank.progress import progress

NAME = "ctxrank-demo"
_BATCH = 1000


def search_body(text: str) -> dict[str, Any]:
    """What the demo's page and its simulated users ask for."""
    return {"query": {"multi_match": {"query": text, "fields": ["title^2", "text"]}}}


@contextmanager
def demo_index(engine: Engine, documents: Sequence[Document]) -> Iterator[str]:
    """Yield the name of a new index. An index that already exists is never touched."""
    try:
        name = _create(engine, NAME)
    except EngineRefusal as refusal:
        if "resource_already_exists" not in json.dumps(refusal.body):
            raise
        name = _create(engine, f"{NAME}-{secrets.token_hex(3)}")
    try:
        _fill(engine, name, documents)
        yield name
    finally:
        with suppress(EngineError):
            engine.request("DELETE", index_path([name]))


def _create(engine: Engine, name: str) -> str:
    fields = {"title": "text", "text": "text", "categories": "keyword"}
    body = {
        "settings": {"number_of_shards": 1, "number_of_replicas": 0},
        "mappings": {"properties": {field: {"type": kind} for field, kind in fields.items()}},
    }
    engine.request("PUT", index_path([name]), body)
    return name


def _fill(engine: Engine, name: str, documents: Sequence[Document]) -> None:
    with progress(f"Indexing {len(documents):,} documents", len(documents)) as advance:
        for start in range(0, len(documents), _BATCH):
            lines: list[object] = []
            for doc in documents[start : start + _BATCH]:
                source = {"title": doc.title, "text": doc.text, "categories": doc.categories}
                lines += [{"index": {"_index": name, "_id": doc.id}}, source]
            bulk(engine, lines)
            advance(len(lines) // 2)
    engine.request("POST", index_path([name], "_refresh"))
