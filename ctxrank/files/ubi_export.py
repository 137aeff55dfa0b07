"""Searches as UBI queries, each followed by its events."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from ctxrank.files.values import format_time
from ctxrank.records import Search, split_doc


def ubi_lines(searches: Iterable[Search]) -> Iterator[bytes]:
    encode = msgspec.json.Encoder().encode
    for search in searches:
        shared = {
            "application": "ctxrank",
            "query_id": search.id or search.key,
            "client_id": search.session,
            "user_query": search.query,
        }
        for document in (_query(search), *_events(search)):
            yield encode(shared | document) + b"\n"


def _query(search: Search) -> dict[str, Any]:
    hits = [split_doc(doc) for doc in search.ids[: search.shown]]
    attributes: dict[str, Any] = {"session_id": search.session}
    if any(index for _, index in hits):
        attributes["hit_indices"] = [index or "" for _, index in hits]
    return {
        "timestamp": format_time(search.time),
        "query_attributes": attributes,
        "query_response_hit_ids": [doc_id for doc_id, _ in hits],
    }


def _events(search: Search) -> Iterator[dict[str, Any]]:
    ordinals = {doc: place for place, doc in enumerate(search.ids, start=1)}

    def event(action: str, doc: str, time: float, **attributes: Any) -> dict[str, Any]:
        doc_id, index = split_doc(doc)
        attributes["object"] = {"object_id": doc_id} | ({"index": index} if index else {})
        attributes["position"] = {"ordinal": ordinals[doc]}
        return {
            "action_name": action,
            "session_id": search.session,
            "timestamp": format_time(time),
            "event_attributes": attributes,
        }

    # Click models need impressions. Those that the page did not report are marked, so that an
    # import does not take them for results that the user saw and skipped.
    for doc in dict.fromkeys([*search.on_pages(), *search.seen]):
        if doc in search.seen:
            yield event("impression", doc, search.seen[doc])
        else:
            yield event("impression", doc, search.time, assumed=True)
    for click in search.clicks:
        dwell = {} if click.dwell is None else {"dwell": click.dwell}
        if click.dwell_time is None:
            yield event("click", click.doc, click.time, **dwell)
        else:
            yield event("click", click.doc, click.time)
            yield event("dwell", click.doc, click.dwell_time, **dwell)
        if click.conversion_time is not None:
            yield event("conversion", click.doc, click.conversion_time)
