"""Clicks, impressions, dwell and conversions, as User Behavior Insights (UBI) events."""

import threading
import time
from collections import Counter
from functools import partial
from typing import Annotated

from msgspec.structs import replace
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from ctxrank.actions import CONVERSIONS, IMPRESSIONS, Action
from ctxrank.errors import StoreError
from ctxrank.proxy.logs import warn
from ctxrank.proxy.messages import Refusal, too_large
from ctxrank.proxy.metrics import Metrics
from ctxrank.proxy.periodic import attempt
from ctxrank.records import Click, Search, hash_session, merge_clicks, split_doc
from ctxrank.settings import Settings
from ctxrank.stores import Stores

MAX_BATCH = 100
MAX_BYTES = 256 * 1024
MAX_DWELL_SECONDS = 24 * 60 * 60
_QUEUE_SECONDS = 1.0
_MAX_SESSIONS_COUNTED = 100_000

_Seconds = Annotated[
    float, Field(ge=0, allow_inf_nan=False), AfterValidator(lambda s: min(s, MAX_DWELL_SECONDS))
]


class _Part(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Object(_Part):
    object_id: str
    index: str | None = None


class _Attributes(_Part):
    object: _Object
    dwell: _Seconds | None = None


class Event(_Part):
    action_name: Action
    query_id: str
    session_id: str | None = None
    event_attributes: _Attributes


_EVENTS = TypeAdapter(Annotated[list[Event], Field(max_length=MAX_BATCH, fail_fast=True)])


def parse_events(data: bytes) -> list[Event]:
    try:
        is_list = data.lstrip().startswith(b"[")
        return _EVENTS.validate_json(data) if is_list else [Event.model_validate_json(data)]
    except ValidationError as error:
        problem = error.errors()[0]
        if problem["type"] == "too_long":
            raise too_large(f"it holds more than {MAX_BATCH} events") from None
        status = 400 if problem["type"] == "json_invalid" else 422
        place = ".".join(map(str, problem["loc"])) or "body"
        raise Refusal(status, "invalid_event", f"{place}: {problem['msg']}") from None


class Events:
    def __init__(self, settings: Settings, stores: Stores, metrics: Metrics) -> None:
        self._settings = settings
        self._state, self._log = stores.state, stores.log
        self._metrics = metrics
        # Events wait for the disk. However slow that gets, they leave threads for searches.
        self._slots = threading.BoundedSemaphore(max(1, settings.threads // 2))
        self._stalled = False  # a burst may queue for a slot, but not behind a stuck log
        self._lock = threading.Lock()
        self._minute = 0
        self._rates: Counter[str] = Counter()

    def accept(self, events: list[Event]) -> None:
        """Store all the events, or raise a Refusal."""
        admitted = self._slots.acquire(timeout=0 if self._stalled else _QUEUE_SECONDS)
        self._stalled = not admitted
        if not admitted:
            raise Refusal(503, "events_unavailable", "Too many events are waiting to be stored.")
        try:
            self._store(events)
        except StoreError as error:
            warn("events", error)
            raise Refusal(503, "events_unavailable", "The log is unavailable.") from error
        finally:
            self._slots.release()
        for event in events:
            self._metrics.events.labels(event.action_name).inc()

    def _store(self, events: list[Event]) -> None:
        found = {query_id: self._find(query_id) for query_id in {e.query_id for e in events}}
        updated: dict[str, Search] = {}
        sessions: Counter[str] = Counter()
        for event in events:
            search, doc = self._subject(event, found[event.query_id])
            updated[search.key] = _with_event(updated.get(search.key, search), doc, event)
            sessions[search.session] += 1
        self._check_rate(sessions)
        # State first: the session's next query may be on its way already.
        for search in updated.values():
            if not attempt("state", partial(self._state.add, search)):
                break
        self._log.record(list(updated.values()))

    def _find(self, query_id: str) -> list[Search]:
        try:
            recent = self._state.find(query_id)
        except StoreError:
            # The search may not have reached the log yet, so not finding it proves nothing.
            if logged := self._log.find(query_id):
                return logged
            raise
        return recent or self._log.find(query_id)

    def _subject(self, event: Event, searches: list[Search]) -> tuple[Search, str]:
        """Callers may choose search ids, so several searches can share one."""
        if not searches:
            raise Refusal(422, "unknown_search", f"No search has the id {event.query_id[:100]!r}.")
        if event.session_id:
            session = hash_session(event.session_id, self._settings.secret)
            searches = [search for search in searches if search.session == session] or searches
        wanted = event.event_attributes.object
        for search in searches:
            for doc in search.on_pages():
                doc_id, index = split_doc(doc)
                if doc_id == wanted.object_id and (not index or wanted.index in (None, index)):
                    return search, doc
        raise Refusal(
            422, "unknown_result", f"That search did not show {wanted.object_id[:100]!r}."
        )

    def _check_rate(self, sessions: Counter[str]) -> None:
        limit, minute = self._settings.event_rate, int(time.monotonic() // 60)
        with self._lock:
            if minute != self._minute or len(self._rates) > _MAX_SESSIONS_COUNTED:
                self._minute, self._rates = minute, Counter()
            if any(self._rates[session] + count > limit for session, count in sessions.items()):
                reason = f"A session may send {limit} events a minute (setting: event_rate)."
                raise Refusal(429, "too_many_events", reason)
            self._rates.update(sessions)


def _with_event(search: Search, doc: str, event: Event) -> Search:
    """Timed by our clock, not the browser's. Dwell or a conversion implies the click."""
    now = round(max(time.time(), search.time), 6)
    action, dwell = event.action_name, event.event_attributes.dwell
    if action in IMPRESSIONS:
        return replace(search, seen={doc: now} | search.seen)
    if action == "dwell" and dwell is None:
        raise Refusal(
            422, "invalid_event", "A dwell event needs event_attributes.dwell, in seconds."
        )
    converted = now if action in CONVERSIONS else None
    click = Click(doc, now, dwell, None if dwell is None else now, converted)
    return replace(search, clicks=merge_clicks([*search.clicks, click]))
