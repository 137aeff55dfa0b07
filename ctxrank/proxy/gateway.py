"""Deciding what a request to the engine is, and whether it may pass."""

import re
from dataclasses import replace
from typing import Any

from ctxrank.proxy.bodies import as_list, encode, parse_object, split_object
from ctxrank.proxy.filter_path import parse_filter_path
from ctxrank.proxy.guard import Guard
from ctxrank.proxy.live import Live
from ctxrank.proxy.messages import (
    Refusal,
    Request,
    Response,
    bad_request,
    forbidden,
    too_large,
    unchanged,
)
from ctxrank.proxy.search_request import SearchRequest
from ctxrank.proxy.searches import Searches
from ctxrank.proxy.templates import TemplateFailed, render, with_failures
from ctxrank.proxy.upstream import Upstream
from ctxrank.proxy.wildcards import any_matches
from ctxrank.settings import Settings

MAX_BATCH = 100

_READS = {
    (): ("HEAD",),
    ("_mapping",): ("GET",),
    ("_count",): ("GET", "POST"),
    ("_field_caps",): ("GET", "POST"),
}
_SEARCHES = (("_search",), ("_msearch",), ("_search", "template"), ("_msearch", "template"))
_SCROLL_ID = re.compile(r"[A-Za-z0-9][\w=+/-]{8,}")


class Gateway:
    def __init__(
        self, settings: Settings, live: Live, upstream: Upstream, searches: Searches
    ) -> None:
        self._guard = Guard(settings.index, settings.log_prefix)
        self._also_allowed = settings.allow
        self._live = live
        self._upstream = upstream
        self._searches = searches

    def handle(self, request: Request) -> Response:
        if "." in request.path or ".." in request.path:
            raise forbidden("its path has a dot segment.")
        try:
            return self._route(request)
        except TemplateFailed as failure:
            return failure.response
        except Refusal as refusal:
            if refusal.status == 403 and any_matches(self._also_allowed, _request_line(request)):
                return self._upstream.send(request)
            raise

    def _route(self, request: Request) -> Response:
        method, path = request.method, request.path
        if not path and method in ("GET", "HEAD"):
            return self._upstream.send(request)
        if "source" in request.params:
            # A body in the URL. It must be JSON like any other, whatever type it claims.
            request.params.pop("source_content_type", None)
            source = request.params.pop("source").encode()
            request.body = request.body or source
        if path[:2] == ["_search", "scroll"] and len(path) <= 3:
            return self._scroll(request)
        target = path[0] if path and (path[0] == "_all" or path[0][0] != "_") else None
        action = tuple(path[1:] if target else path)
        is_search = action in _SEARCHES and method in ("GET", "POST")
        if not is_search and method not in _READS.get(action, ()):
            line = _request_line(request)[:200]
            raise forbidden(
                f"it forwards only searches. To forward this too, use --allow '{line}' "
                "(setting: allow)."
            )
        self._guard.check_options(request.params)
        target = target or request.params.get("index")
        templated = action[1:] == ("template",)
        if templated:
            request.path = path[:-1]
        try:
            if action[:1] == ("_msearch",):
                return self._multi(request, target, templated)
            data = render(self._upstream, request, request.body) if templated else request.body
            search = self._checked(request, target, request.params, data)
        except Refusal:
            request.path = path
            raise
        return self._searches.single(search) if is_search else self._upstream.send(request)

    def _checked(
        self, request: Request, target: object, options: dict[str, Any], data: bytes
    ) -> SearchRequest:
        body = parse_object(data)
        self._guard.check_body(body)
        self._guard.check_target(target)
        return SearchRequest(request, target, options, data, body)

    def _multi(self, request: Request, target: str | None, templated: bool) -> Response:
        lines = request.body.rstrip().split(b"\n", 2 * MAX_BATCH)
        if len(lines) > 2 * MAX_BATCH:
            raise too_large(f"it holds more than {MAX_BATCH} searches")
        if len(lines) % 2:
            raise bad_request("_msearch takes a header line and a body line for each search")
        if target:
            self._guard.check_target(target)
        items, failures = [], {}
        for place, (header, data) in enumerate(zip(lines[::2], lines[1::2], strict=True)):
            if not data.strip():
                raise bad_request("a search of _msearch has an empty body line")
            options = parse_object(header)
            self._guard.check_options(options)
            item_target = options.get("index", options.get("indices", target))
            try:
                data = render(self._upstream, request, data) if templated else data
            except TemplateFailed as failure:
                failures[place] = failure.response
                continue
            search = self._checked(request, item_target, options, data)
            # Never a blank line, which engines skip or not according to their version.
            items.append((header if options else b"{}", search))
        if not items:
            return failures[0]
        return with_failures(self._searches.multi(request, items), failures)

    def _scroll(self, request: Request) -> Response:
        ids = [*request.path[2:], *as_list(request.params.get("scroll_id"))]
        ids += as_list(parse_object(request.body).get("scroll_id"))
        parts = [part for value in ids for part in str(value).split(",")]
        if request.method not in ("GET", "POST", "DELETE") or not (
            parts and all(map(_SCROLL_ID.fullmatch, parts))
        ):
            raise forbidden("a scroll must be named by its id (setting: allow).")
        path_filter = parse_filter_path(request.params)
        whole = {name: value for name, value in request.params.items() if name != "filter_path"}
        response = self._upstream.send(request, params=whole)
        if response.status == 200:
            # An id does not tell which index it reads, but the hits do.
            schema = self._live.schema
            for hit in parse_object(response.body).get("hits", {}).get("hits", ()):
                if not (schema and hit.get("_index") in schema.indices):
                    self._guard.check_target(hit.get("_index"))
            if path_filter:
                response.body = encode(path_filter.apply(split_object(response.body)) or {})
        return replace(response, verdicts=(unchanged("scroll"),))


def _request_line(request: Request) -> str:
    return f"{request.method} /{'/'.join(request.path)}"
