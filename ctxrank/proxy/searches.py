"""`_search` and `_msearch`: carrying searches to the engine and their answers back."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import msgspec
from msgspec import Raw

from ctxrank.proxy.bodies import split_list, split_object
from ctxrank.proxy.filter_path import PathFilter, parse_filter_path
from ctxrank.proxy.job import Job
from ctxrank.proxy.messages import Request, Response, unchanged
from ctxrank.proxy.paging import DEEP_PAGE
from ctxrank.proxy.reply import ENGINE_ERROR, OUR_FAULT_STATUSES, REJECTED, add_key, encode_reply
from ctxrank.proxy.reranking import Answer, Reranking
from ctxrank.proxy.search_request import SearchRequest
from ctxrank.proxy.upstream import Upstream

# We apply these ourselves, once the page has been cut from the window.
_HANDLED_HERE = frozenset(("from", "size", "filter_path", "pretty"))


class Searches:
    def __init__(self, upstream: Upstream, reranking: Reranking) -> None:
        self._upstream = upstream
        self._reranking = reranking
        self._in_hand: set[SearchRequest] = set()

    def single(self, search: SearchRequest) -> Response:
        request = search.request
        self._in_hand.add(search)
        try:
            plan = self._reranking.plan(search) if _is_json(request) else "format"
            outcome = self._reranked(request, plan) if isinstance(plan, Job) else plan
        finally:
            self._in_hand.remove(search)
        if isinstance(outcome, Response):
            return outcome
        response = self._upstream.send(request, search.original())
        response.verdicts = (unchanged(outcome if response.status == 200 else ENGINE_ERROR),)
        return response

    def _reranked(self, request: Request, job: Job) -> Response | str:
        params, path_filter = _engine_params(request), parse_filter_path(request.params)
        # In a busy worker other searches fill the wait, and calls from libcurl would stall them.
        meanwhile = job.get_ahead if len(self._in_hand) == 1 else None
        first = self._upstream.send(request, job.body(), params, meanwhile)
        if first.status != 200 and first.status not in OUR_FAULT_STATUSES:
            return replace(first, verdicts=(unchanged(ENGINE_ERROR),))
        outcome = self._reranking.finish(
            job,
            first.body,
            lambda body: self._upstream.send(request, body, params).body,
            path_filter,
        )
        if isinstance(outcome, str):
            return outcome
        body = encode_reply(outcome.reply, _is_pretty(request))
        return Response(200, first.headers, body, (outcome.verdict,))

    def multi(self, request: Request, items: Sequence[tuple[bytes, SearchRequest]]) -> Response:
        """`items` pairs each search with its header line."""
        originals = [(header, search.original()) for header, search in items]
        if _is_json(request):
            # A document may hold what is not quite JSON, such as half an emoji.
            with suppress(msgspec.DecodeError):
                return self._reranked_batch(request, originals, [search for _, search in items])
        response = self._upstream.send(request, _ndjson(originals))
        return replace(response, verdicts=(unchanged("format"),) * len(items))

    def _reranked_batch(
        self, request: Request, originals: list[tuple[bytes, bytes]], searches: list[SearchRequest]
    ) -> Response:
        plans = [self._reranking.plan(search) for search in searches]
        path_filter = parse_filter_path(request.params)
        lines = [
            (header, plan.body() if isinstance(plan, Job) else body)
            for (header, body), plan in zip(originals, plans, strict=True)
        ]
        response = self._send(request, lines)
        if response.status in OUR_FAULT_STATUSES and lines != originals:
            # One clause that the engine cannot parse fails the whole request.
            plans = [REJECTED if isinstance(plan, Job) else plan for plan in plans]
            response = self._send(request, originals)
        if response.status != 200:
            return replace(response, verdicts=(unchanged(ENGINE_ERROR),) * len(plans))
        top: dict[str, Any] = split_object(response.body)
        item_filter = path_filter and path_filter.child("responses")
        finished: set[tuple[str, str]] = set()
        answers = [
            self._item(search, original, plan, data, item_filter, finished)
            for search, original, plan, data in zip(
                searches, originals, plans, _items(top), strict=True
            )
        ]
        if path_filter:
            top = path_filter.apply(top) or {}
        if "responses" in top:
            top["responses"] = [answer.reply for answer in answers]
        verdicts = tuple(answer.verdict for answer in answers)
        return Response(200, response.headers, encode_reply(top, _is_pretty(request)), verdicts)

    def _item(
        self,
        search: SearchRequest,
        original: tuple[bytes, bytes],
        plan: Job | str,
        data: bytes | Raw,
        path_filter: PathFilter | None,
        finished: set[tuple[str, str]],
    ) -> Answer:
        """A page of a search already `finished` in this batch must continue its order."""

        def ask(body: bytes) -> bytes | Raw:
            response = self._send(search.request, [(original[0], body)])
            return (
                _items(split_object(response.body))[0] if response.status == 200 else response.body
            )

        outcome: Answer | str
        if isinstance(plan, str):
            outcome = plan
            if plan == DEEP_PAGE and finished:
                outcome = self._reranking.finish_afresh(search, original[1], data, ask, path_filter)
        elif plan.identity in finished:
            outcome = self._reranking.finish_afresh(search, plan.body(), data, ask, path_filter)
        else:
            outcome = self._reranking.finish(plan, data, ask, path_filter)
            finished.add(plan.identity)
        if isinstance(outcome, str):
            # If it was a second request that failed, `data` is still our widened reply.
            if isinstance(plan, Job) and (outcome != ENGINE_ERROR or "hits" in split_object(data)):
                data = ask(original[1])
            reply: dict[str, Any] = split_object(data)
            failed = "error" in reply
            reply = (path_filter.apply(reply) or {}) if path_filter else reply
            if failed:
                return Answer(reply, unchanged(ENGINE_ERROR))
            outcome = Answer(reply, unchanged(outcome))
        add_key(outcome.reply, "ext", "ctxrank", outcome.verdict)
        return outcome

    def _send(self, request: Request, lines: Sequence[tuple[bytes, bytes]]) -> Response:
        return self._upstream.send(request, _ndjson(lines), _engine_params(request))


def _ndjson(lines: Sequence[tuple[bytes, bytes]]) -> bytes:
    return b"".join([b"%s\n%s\n" % pair for pair in lines])


def _items(top: dict[str, Any]) -> list[Raw]:
    return split_list(top["responses"])


def _engine_params(request: Request) -> dict[str, str]:
    return {name: value for name, value in request.params.items() if name not in _HANDLED_HERE}


def _is_pretty(request: Request) -> bool:
    return request.params.get("pretty", "false") != "false"


def _is_json(request: Request) -> bool:
    wanted = request.params.get("format") or request.headers.get("accept", "")
    return not ("yaml" in wanted or "cbor" in wanted or "smile" in wanted)
