"""Named documents in an index, so that every machine sees the same models."""

import zlib
from base64 import b64decode
from uuid import uuid4

from ctxrank.engine.client import Engine
from ctxrank.errors import StoreError
from ctxrank.records import digest
from ctxrank.stores.elastic_index import Index, Json, action

# In base64 this still fits the 10 MB that the smallest hosted engines accept.
PART_BYTES = 3 << 20


class ElasticShelf:
    """A document holds its first part, and the ids of any further parts."""

    def __init__(self, engine: Engine, prefix: str) -> None:
        self._index = Index(engine, prefix, "shelf")

    def get(self, name: str) -> bytes | None:
        head = self._head(name)
        while head:
            parts = self._index.get(head["parts"])
            sources = [head, *(parts[i]["_source"] for i in head["parts"] if i in parts)]
            try:
                return zlib.decompress(b"".join(b64decode(source["data"]) for source in sources))
            except zlib.error as error:
                # Its parts are gone if it was replaced while we read.
                before, head = head, self._head(name)
                if head == before:
                    raise StoreError(f"The stored document {name} is damaged: {error}") from error
        return None

    def put(self, name: str, data: bytes) -> None:
        """The head is written last, so readers see the old document or the new one."""
        packed = zlib.compress(data)
        first, *rest = (packed[i : i + PART_BYTES] for i in range(0, len(packed), PART_BYTES))
        parts = {uuid4().hex: part for part in rest}
        folder, _, short_name = name.partition("/")
        head = {"folder": folder, "name": short_name, "data": first, "parts": list(parts)}
        replaced = self._head(name)
        self._index.write_all([action("index", i, {"data": part}) for i, part in parts.items()])
        self._index.write_all([action("index", digest(name), head)])
        self._index.delete(replaced["parts"] if replaced else [])

    def names(self, folder: str) -> list[str]:
        body = {"query": {"term": {"folder": folder}}, "sort": "name", "_source": False}
        return [hit["sort"][0] for hit in self._index.all_hits(body)]

    def _head(self, name: str) -> Json | None:
        document = self._index.get([digest(name)]).get(digest(name))
        return document["_source"] if document else None
