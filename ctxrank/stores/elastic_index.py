"""One of our own indices in Elasticsearch or OpenSearch.

It is hidden, so that no wildcard reaches it. Writes name an alias and require it, so that the
engine can never create the index by itself, visible and without our mapping.
"""

import json
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from msgspec.json import encode

from ctxrank.engine.client import Engine, EngineRefusal, error_reason
from ctxrank.errors import EngineError, StoreError
from ctxrank.resources import resource

INDEX_FORMAT = 1
PAGE = 1000
PAUSES = (0.05, 0.2, 0.5, 1.0, 2.0, 4.0)
MAX_BULK_BYTES = 5 << 20

_BUSY = (429, 502, 503, 504)
# Faults of the document. Other errors with status 400, such as a closed index, will pass.
_REJECTIONS = (
    "document_parsing_exception",
    "mapper_parsing_exception",
    "illegal_argument_exception",
)
_BULK = {"require_alias": "true", "refresh": "true", "filter_path": "items.*.status,items.*.error"}

Json = dict[str, Any]


class Written(NamedTuple):
    status: int
    rejection: str | None = None  # why the engine will never take this document


def action(verb: str, document_id: str, source: Json | None = None, **conditions: Any) -> bytes:
    """The lines of one bulk item."""
    head = encode({verb: {"_id": document_id, **conditions}}) + b"\n"
    return head if source is None else head + encode(source) + b"\n"


class Index:
    """Created by its first write. Until then it reads as empty."""

    def __init__(self, engine: Engine, prefix: str, role: str) -> None:
        self.name = f"{prefix}-{role}"
        self._engine = engine
        self._role = role
        self._checked = False

    def search(self, body: Json) -> Json | None:
        return self._read("_search", body, allow_partial_search_results="false")

    def hits(self, body: Json) -> list[Json]:
        reply = self.search({"size": PAGE, "track_total_hits": False, **body})
        return reply["hits"]["hits"] if reply else []

    def all_hits(self, body: Json, size: int = PAGE) -> Iterator[Json]:
        """The body's `sort` must leave no ties."""
        after: Json = {}
        while True:
            page = self.hits({**body, **after, "size": size})
            yield from page
            if len(page) < size:
                return
            after = {"search_after": page[-1]["sort"]}

    def groups(self, query: Json, keys: Json, figures: Json) -> Iterator[Json]:
        """For each combination of the keys, in their order: keys, figures and `documents`."""
        composite: Json = {"size": PAGE, "sources": [{name: key} for name, key in keys.items()]}
        aggregations = {"groups": {"composite": composite, "aggs": figures}}
        while reply := self.search({"size": 0, "query": query, "aggs": aggregations}):
            page = reply["aggregations"]["groups"]
            for bucket in page["buckets"]:
                values = {name: bucket[name]["value"] for name in figures}
                yield {**bucket["key"], **values, "documents": bucket["doc_count"]}
            if len(page["buckets"]) < PAGE:
                return
            composite["after"] = page["after_key"]

    def get(self, ids: Collection[str]) -> dict[str, Json]:
        """The documents that exist, as they are this moment."""
        reply = self._read("_mget", {"ids": list(ids)}) if ids else None
        found = {}
        for document in reply["docs"] if reply else []:
            if "error" in document and document["error"]["type"] != "index_not_found_exception":
                raise self._failure(error_reason(document))
            if document.get("found"):
                found[document["_id"]] = document
        return found

    def write(self, actions: Sequence[bytes]) -> list[Written]:
        """Run bulk items, visibly on return. Conflicts and rejections are left to the caller."""
        results: dict[int, Written] = {}
        pauses = iter(PAUSES)
        while pending := [i for i in range(len(actions)) if i not in results]:
            if not self._exists():
                self._create()
            for i, item in zip(pending, self._bulk([actions[i] for i in pending]), strict=True):
                if written := self._settled(item):
                    results[i] = written
                    pauses = iter(PAUSES)
                else:
                    reason = error_reason(item)
            if len(results) < len(actions):
                self._pause(pauses, reason)
        return [results[i] for i in range(len(actions))]

    def write_all(self, actions: Sequence[bytes]) -> list[Written]:
        results = self.write(actions)
        for written in results:
            if written.rejection:
                raise self._failure(written.rejection)
        return results

    def delete(self, ids: Iterable[str]) -> int:
        results = self.write_all([action("delete", document_id) for document_id in ids])
        return sum(written.status == 200 for written in results)

    def delete_matching(self, query: Json) -> int:
        """Not `_delete_by_query`, which is a module that an engine may lack."""
        deleted = 0
        while hits := self.hits({"query": query, "_source": False, "sort": "_doc"}):
            deleted += self.delete(hit["_id"] for hit in hits)
        return deleted

    def check_writable(self) -> None:
        self.delete(["no-such-document"])

    def _bulk(self, actions: list[bytes]) -> list[Json]:
        if len(actions) == 1 or sum(map(len, actions)) <= MAX_BULK_BYTES:
            reply = self._request("POST", f"/{self.name}/_bulk", actions, _BULK, passing=413)
            if reply:
                return [next(iter(item.values())) for item in reply["items"]]
            if len(actions) == 1:
                return [{"status": 413, "error": {"reason": "larger than the engine accepts"}}]
        half = len(actions) // 2
        return self._bulk(actions[:half]) + self._bulk(actions[half:])

    def _settled(self, item: Json) -> Written | None:
        """None if the item is worth sending again."""
        status, error = item["status"], item.get("error")
        if not error or status == 409:
            return Written(status)
        if status == 413 or error["type"] in _REJECTIONS:
            return Written(status, error_reason(item))
        if error["type"] == "index_not_found_exception":
            self._checked = False
        elif status not in _BUSY:
            raise self._failure(error_reason(item))
        return None

    def _read(self, endpoint: str, body: Json, **params: str) -> Json | None:
        if not self._exists():
            return None
        return self._request("POST", f"/{self.name}/{endpoint}", body, params, passing=404)

    def _exists(self) -> bool:
        if not self._checked:
            reply = self._request("GET", f"/{self.name}/_mapping", passing=404) or {}
            for name, index in reply.items():
                found = index["mappings"].get("_meta", {}).get("ctxrank_format")
                if found is None:
                    raise self._failure(f"{name} is not ours. Choose another CTXRANK_LOG_PREFIX.")
                if found > INDEX_FORMAT:
                    raise self._failure(f"it has format {found}: upgrade ctxrank to open it.")
            self._checked = bool(reply)
        return self._checked

    def _create(self) -> None:
        template = json.loads(resource(f"es_mappings/store-{self._role}.json").read_bytes())
        body = {**template["template"], "aliases": {self.name: {"is_hidden": True}}}
        try:
            self._request("PUT", f"/{self.name}-{INDEX_FORMAT}", body)
        except StoreError:
            if not self._exists():  # else another worker was quicker
                raise

    def _request(
        self, method: str, path: str, body: Any = None, params: Json | None = None, passing: int = 0
    ) -> Json | None:
        """Waits for a busy engine. None if it answers with the status `passing`."""
        pauses = iter(PAUSES)
        while True:
            try:
                reply = self._engine.request(method, path, body, params=params)
            except EngineRefusal as refusal:
                reason = f"the engine answered {refusal.status}: {error_reason(refusal.body)}"
                if refusal.status == passing:
                    return None
                if refusal.status in (401, 403):
                    reason += ". Check CTXRANK_LOG_API_KEY, or user:password in CTXRANK_LOG_URL."
                if refusal.status not in _BUSY:
                    raise self._failure(reason) from refusal
                self._pause(pauses, reason)
            except EngineError as error:
                raise self._failure(str(error)) from error
            else:
                if not isinstance(reply, dict):
                    raise self._failure(f"{self._engine.url} is not an engine. Check --log-url.")
                return reply

    def _pause(self, pauses: Iterator[float], reason: str) -> None:
        seconds = next(pauses, None)
        if seconds is None:
            raise self._failure(reason)
        time.sleep(seconds)

    def _failure(self, reason: str) -> StoreError:
        return StoreError(f"Cannot use the index {self.name}: {reason}")
