"""The request that we send in place of the client's: wider, and with our probe."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw

from ctxrank.engine.probe import Probe
from ctxrank.proxy.bodies import as_list, encode, objects
from ctxrank.proxy.search_request import SearchRequest
from ctxrank.proxy.wildcards import any_matches
from ctxrank.records import split_doc


def widened(
    search: SearchRequest, positions: range, probe: Probe, borrowed: str | None, rescore: bytes
) -> dict[str, Any]:
    body = search.parts()
    body["from"], body["size"] = positions.start, len(positions)
    if probe.terms and _counts_every_hit(search):
        body["query"] = {"bool": {"must": body["query"], "filter": probe.query()}}
    elif probe.terms:
        # In the query itself our clauses would be highlighted, and `?q=` would discard them.
        _add_post_filter(body, probe.query())
    if borrowed:
        option = probe.category_option
        body[option] = [*as_list(search.body.get(option)), borrowed]
    if rescore[1:-1]:
        theirs = [bytes(body["rescore"]).strip(b"[] \r\n\t")] if search.body.get("rescore") else []
        body["rescore"] = Raw(b"[%s]" % b",".join([*theirs, rescore[1:-1]]))
    return body


def can_rescore(search: SearchRequest) -> bool:
    """Engines refuse a rescorer with `collapse`, apply it to `top_hits`, and explain it."""
    body = search.body
    if "collapse" in body or search.setting("explain") not in (None, False, "false"):
        return False
    aggregations = body.get("aggs") or body.get("aggregations")
    return not aggregations or not any("top_hits" in node for node in objects({"": aggregations}))


def can_thin(search: SearchRequest) -> bool:
    """Whether the window could be fetched without highlights, and then the page with them."""
    return "highlight" in search.body and not {"collapse", "suggest"} & search.body.keys()


def thinned(body: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in body.items() if key != "highlight"} | {"_source": False}


def narrowed(body: dict[str, Any], docs: Sequence[str], copies: int) -> bytes:
    """A widened body, for only these documents. `copies` indices may hold each id."""
    body = {k: v for k, v in body.items() if k not in ("aggs", "aggregations", "suggest")}
    body["from"], body["size"] = 0, len(docs) * copies
    _add_post_filter(body, {"ids": {"values": [split_doc(doc)[0] for doc in docs]}})
    return encode(body)


def borrowed_field(search: SearchRequest, probe: Probe) -> str | None:
    """The category field, unless the client's own request already brings it back."""
    field = probe.schema.category_field
    scripted = search.body.get("script_fields")
    if field is None or (isinstance(scripted, dict) and field in scripted):
        return None
    asked = as_list(search.body.get("fields")) + as_list(search.body.get("docvalue_fields"))
    asked += as_list(search.body.get("collapse"))
    asked += as_list(search.options.get("docvalue_fields"))
    if probe.schema.category_is_stored:
        asked += as_list(search.setting("stored_fields"))
    if not asked:
        return field
    names = [str(item.get("field") if isinstance(item, dict) else item) for item in asked]
    return None if any_matches(",".join(names).split(","), field) else field


def _counts_every_hit(search: SearchRequest) -> bool:
    """Then a post_filter would be run on every hit, and our clauses are cheaper in the query."""
    shows_query = {"highlight", "explain", "q", "knn"} & {*search.body, *search.options}
    counts = search.setting("track_total_hits") in (True, "true")
    return counts and not shows_query and isinstance(search.body.get("query"), dict)


def _add_post_filter(body: dict[str, Any], query: dict[str, Any]) -> None:
    theirs = body.get("post_filter")
    body["post_filter"] = query if theirs is None else {"bool": {"filter": [theirs, query]}}
