"""Searches whose results cannot be reordered safely, and why."""

from typing import Any

from ctxrank.proxy.bodies import as_list
from ctxrank.proxy.search_request import SearchRequest

_BY_SCORE: tuple[object, ...] = (
    "_score",
    "_score:desc",
    {"_score": "desc"},
    {"_score": {"order": "desc"}},
    {"_score": "DESC"},
    {"_score": {"order": "DESC"}},
    {"_score": {}},
)
# The engine fuses or cuts these by the size asked for, so a wider request has other hits.
_FUSED = {"rank", "retriever", "sub_searches", "search_pipeline", "hybrid", "neural"}


def obstacle(search: SearchRequest, window: int) -> str | None:
    """The reason to pass a search through, as it appears in the `X-Ctxrank` header."""
    body, page = search.body, search.page
    if page is None or not isinstance(body.get("post_filter", {}), dict):
        return "invalid_request"
    if not page:
        return "size_0"
    if "scroll" in search.options:
        return "scroll"
    if body.get("search_after"):
        return "search_after"
    if not _sorted_by_score(search):
        return "sort"
    used = {*body, *search.options, *dict(search.clauses)}
    if used & _FUSED:
        return "hybrid"
    if "knn" in used and _knn_depends_on_size(search):
        return "knn_without_k"
    if not all(_covers(rescorer, window) for rescorer in as_list(body.get("rescore"))):
        return "rescore"
    if body.get("profile"):
        return "profile"
    if search.setting("terminate_after") not in (None, 0, "0"):
        return "terminate_after"
    if "_none_" in as_list(search.setting("stored_fields")):
        return "no_ids"
    return None


def _sorted_by_score(search: SearchRequest) -> bool:
    """A tie-breaker counts as a sort: a client may page by the `sort` values that it brings."""
    keys = as_list(search.body.get("sort")) + as_list(search.options.get("sort"))
    return not keys or (len(keys) == 1 and keys[0] in _BY_SCORE)


def _knn_depends_on_size(search: SearchRequest) -> bool:
    """Elasticsearch's forms, which have `field`, take a missing `k` from `size`."""
    knn = as_list(search.body.get("knn")) + [c for kind, c in search.clauses if kind == "knn"]
    return any(isinstance(k, dict) and "field" in k and "k" not in k for k in knn)


def _covers(rescorer: Any, window: int) -> bool:
    size = rescorer.get("window_size") if isinstance(rescorer, dict) else None
    return isinstance(size, int) and size >= window
