"""Reading and writing many documents at a time."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ctxrank.engine.client import Engine, error_reason, index_path
from ctxrank.errors import EngineError

Hit = dict[str, Any]

_PAGE = 500
_KEEP_ALIVE = "10m"


def hits_of(reply: dict[str, Any]) -> list[Hit]:
    """Refuses a partial answer, which would pass for one with fewer hits."""
    failures = reply.get("_shards", {}).get("failures")
    if "error" in reply or failures or reply.get("timed_out"):
        cause = {"error": failures[0]["reason"]} if failures else reply
        reason = "it timed out" if reply.get("timed_out") else error_reason(cause)
        raise EngineError(f"The engine could not answer a search: {reason}")
    hits: list[Hit] = reply.get("hits", {}).get("hits", [])
    return hits


def scroll(engine: Engine, indices: Sequence[str], body: dict[str, Any]) -> Iterator[list[Hit]]:
    """Every hit, a page at a time, as the indices were at the start."""
    first = {"size": _PAGE, "sort": ["_doc"]} | body
    params = {"scroll": _KEEP_ALIVE}
    reply = engine.request("POST", index_path(indices, "_search"), first, params=params)
    try:
        while hits := hits_of(reply):
            yield hits
            onward = {"scroll": _KEEP_ALIVE, "scroll_id": reply["_scroll_id"]}
            reply = engine.request("POST", "/_search/scroll", onward)
    finally:
        with suppress(EngineError):  # it expires by itself
            engine.request("DELETE", "/_search/scroll", {"scroll_id": reply.get("_scroll_id")})


def bulk(engine: Engine, lines: list[Any], *, refresh: bool = False) -> list[int]:
    """The status of each action. Any failure but a conflict or a missing document raises."""
    params = {"filter_path": "items.*.status,items.*.error", "refresh": str(refresh).lower()}
    reply = engine.request("POST", "/_bulk", lines, params=params)
    outcomes = [outcome for item in reply["items"] for outcome in item.values()]
    for outcome in outcomes:
        if outcome["status"] >= 300 and outcome["status"] not in (404, 409):
            raise EngineError(f"The engine refused a document: {error_reason(outcome)}")
    return [outcome["status"] for outcome in outcomes]
