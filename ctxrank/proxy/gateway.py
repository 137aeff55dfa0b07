"""Deciding what a request to the engine is, and whether it may pass."""

import re
from dataclasses import replace
from typing import Any

from msgspec import Raw

from ctxrank.proxy.bodies import parse_object
from ctxrank.proxy.guard import Guard, wildcards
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
from ctxrank.proxy.search_request import SearchRequest, as_list, encode, split_object
from ctxrank.proxy.searches import Searches
from ctxrank.proxy.upstream import Upstream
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


class _Relayed(Exception):
    """The engine's error, from a request that we made on the caller's behalf."""

    def __init__(self, response: Response) -> None:
        self.response = response


class Gateway:
    def __init__(
        self, settings: Settings, live: Live, upstream: Upstream, searches: Searches
    ) -> None:
        self._guard = Guard(settings.index, settings.log_prefix)
        self._also_allowed = wildcards(settings.allow)
        self._live = live
        self._upstream = upstream
        self._searches = searches

    def handle(self, request: Request) -> Response:
        if "." in request.path or ".." in request.path:
            raise forbidden("its path has a dot segment.")
        try:
            return self._route(request)
        except _Relayed as relayed:
            return relayed.response
        except Refusal as refusal:
            if refusal.status == 403 and self._also_allowed.fullmatch(_request_line(request)):
                return self._upstream.send(request)
            raise

    def _route(self, request: Request) -> Response:
        method, path = request.method, request.path
        if not path and method in ("GET", "HEAD"):
            return self._upstream.send(request)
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
        if "source" in request.params and not request.body:
            request.body = request.params.pop("source").encode()
            request.headers["content-type"] = request.params.pop("source_content_type", "")
        self._guard.check_options(request.params)
        target = target or request.params.get("index")
        templated = action[1:] == ("template",)
        if templated:
            request.path = path[:-1]
        try:
            if action[:1] == ("_msearch",):
                return self._multi(request, target, templated)
            data = self._render(request, request.body) if templated else request.body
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
        items = []
        for header, data in zip(lines[::2], lines[1::2], strict=True):
            options = parse_object(header)
            self._guard.check_options(options)
            item_target = options.get("index", options.get("indices", target))
            data = self._render(request, data) if templated else data
            search = self._checked(request, item_target, options, data)
            # Never a blank line, which engines skip or not according to their version.
            items.append((header if options else b"{}", search))
            if not data.strip():
                raise bad_request("a search of _msearch has an empty body line")
        return self._searches.multi(request, items)

    def _render(self, request: Request, template: bytes) -> bytes:
        """Have the engine fill in a template, so that we can check and rerank what it means."""
        asked = parse_object(template)
        headers = request.headers | {"content-type": "application/json"}
        headers["accept"] = "application/json"
        render = Request("POST", ["_render", "template"], {}, headers, template)
        response = self._upstream.send(render)
        request.waited += render.waited
        if response.status != 200:
            raise _Relayed(response)
        body: dict[str, Raw | bool] = {
            **split_object(split_object(response.body)["template_output"])
        }
        return encode(body | {key: True for key in ("explain", "profile") if asked.get(key)})

    def _scroll(self, request: Request) -> Response:
        ids = [*request.path[2:], *as_list(request.params.get("scroll_id"))]
        ids += as_list(parse_object(request.body).get("scroll_id"))
        parts = [part for value in ids for part in str(value).split(",")]
        if request.method not in ("GET", "POST", "DELETE") or not (
            parts and all(map(_SCROLL_ID.fullmatch, parts))
        ):
            raise forbidden("a scroll must be named by its id (setting: allow).")
        response = self._upstream.send(request)
        if request.method != "DELETE" and response.status == 200:
            # An id does not tell which index it reads, but the hits do.
            schema = self._live.schema
            for hit in parse_object(response.body).get("hits", {}).get("hits", ()):
                if not (schema and hit.get("_index") in schema.indices):
                    self._guard.check_target(hit.get("_index"))
        return replace(response, verdicts=(unchanged("scroll"),))


def _request_line(request: Request) -> str:
    return f"{request.method} /{'/'.join(request.path)}"
