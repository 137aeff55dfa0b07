"""Reranking one search, and giving it up for the engine's own answer when anything goes wrong."""

import os
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec import DecodeError, Raw

from ctxrank.errors import StoreError
from ctxrank.proxy.filter_path import PathFilter
from ctxrank.proxy.job import OLD_RESCORERS, Ask, Job
from ctxrank.proxy.live import Live
from ctxrank.proxy.logs import warn
from ctxrank.proxy.messages import PassThrough, Refusal, reranked, unchanged
from ctxrank.proxy.obstacles import obstacle
from ctxrank.proxy.recorder import Recorder
from ctxrank.proxy.reply import REJECTED, SHARD_FAILURE
from ctxrank.proxy.search_request import SearchRequest
from ctxrank.proxy.sessions import Sessions
from ctxrank.records import Search, hash_session, search_key
from ctxrank.settings import Settings

# For documents this large, highlighting the whole window costs more than a second request.
THIN_FROM_BYTES = 16_000


class Answer(NamedTuple):
    reply: dict[str, Any]
    verdict: str


class Reranking:
    """Both steps return a string, the reason, for a search that must be sent as it came."""

    def __init__(
        self, settings: Settings, live: Live, sessions: Sessions, recorder: Recorder
    ) -> None:
        self._window = settings.window
        self._secret = settings.secret
        self._live = live
        self._sessions = sessions
        self._recorder = recorder
        self._highlighted_bytes = 0.0  # of a document, on average over the last few pages

    def plan(self, request: SearchRequest, try_in_engine: bool = True) -> Job | str:
        try:
            return self._plan(request, try_in_engine)
        except Exception as error:
            return _reason(error)

    def finish(
        self, job: Job, data: bytes | Raw, ask: Ask, path_filter: PathFilter | None
    ) -> Answer | str:
        """`data` is the engine's reply to `job.body()`; `ask` sends it another body."""
        try:
            return self._finish(job, data, ask, path_filter)
        except Refusal:
            raise
        except Exception as error:
            reason = _reason(error)
        if not job.in_engine or reason not in (REJECTED, SHARD_FAILURE, OLD_RESCORERS):
            return reason
        sent = job.body()
        outcome = self.finish_afresh(job.request, sent, data, ask, path_filter, try_in_engine=False)
        if isinstance(outcome, Answer) and reason != OLD_RESCORERS:
            warn("rescore", "The engine could not rescore, so the proxy scored. Is it uploaded?")
        return outcome

    def finish_afresh(
        self,
        request: SearchRequest,
        sent: bytes,
        data: bytes | Raw,
        ask: Ask,
        path_filter: PathFilter | None,
        try_in_engine: bool = True,
    ) -> Answer | str:
        """Like `finish`, but plans the search again, and asks again unless its body was `sent`."""
        again = self.plan(request, try_in_engine)
        if isinstance(again, str):
            return again
        body = again.body()
        return self.finish(again, data if body == sent else ask(body), ask, path_filter)

    def _plan(self, request: SearchRequest, try_in_engine: bool) -> Job | str:
        if reason := obstacle(request, self._window):
            return reason
        if not request.session:
            return "no_session"
        schema, page = self._live.schema, request.page
        if schema is None or page is None:
            return "no_mapping"
        if not (text := request.text(schema.text_fields)):
            return "no_text"
        session = hash_session(request.session, self._secret)
        history = self._sessions.recent(session)
        now = _time_after(history)
        search_id = request.query_id or _new_id(now)
        blank = Search(
            key=search_key(session, now, text, search_id),
            id=search_id,
            session=session,
            time=now,
            query=text,
            ids=[],
            shown=0,
            shape=request.shape(text),
            window=self._window,
        )
        job = Job(request, page, blank, history, schema, self._live.lineup, try_in_engine)
        job.thin = job.may_thin and self._highlighted_bytes > THIN_FROM_BYTES
        return job

    def _finish(
        self, job: Job, data: bytes | Raw, ask: Ask, path_filter: PathFilter | None
    ) -> Answer:
        reply = job.parse(data)
        search, page = job.arrange(reply)
        hits = job.hits(reply, page, ask)
        if job.may_thin and hits:
            size = sum(len(hit.get("_source", b"")) for hit in hits) / len(hits)
            self._highlighted_bytes += (size - self._highlighted_bytes) / 4
        rendered = reply.render(hits, search.id, job.borrowed_field, path_filter)
        # Before the reply leaves, so that any worker can accept a click or serve the next page.
        self._sessions.add(search)
        self._recorder.log(search)
        return Answer(rendered, _verdict(search, job))


def _new_id(now: float) -> str:
    """Ids that begin with the time fill the stores' indices in order. 96 bits are random."""
    return f"{int(now):08x}{os.urandom(12).hex()}"


def _time_after(history: Sequence[Search]) -> float:
    """Now, unless another machine's clock has put part of the session later than that."""
    times = [click.time for search in history[-2:] for click in search.clicks]
    times += [search.time for search in history[-1:]]
    return round(max(time.time(), max(times, default=0.0) + 1e-5), 6)


def _verdict(search: Search, job: Job) -> str:
    if search.model:
        return reranked(search.model)
    if search.arm:
        return unchanged("shadow" if search.arm.name == "shadow" else "control")
    active = job.lineup.active
    if job.joined_late or active in job.lineup.rankers:
        return unchanged("earlier_page")
    return unchanged("model_unavailable" if active else "no_model")


def _reason(error: Exception) -> str:
    if isinstance(error, PassThrough):
        return error.reason
    if isinstance(error, DecodeError):
        return "format"
    if isinstance(error, StoreError):
        return "state_unavailable"
    warn("internal_error", error, bug=True)
    return "internal_error"
