"""Reading User Behavior Insights (UBI) queries and events, and joining them into searches."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, AliasChoices, AliasPath, BaseModel, Field, ValidationError

from ctxrank.actions import ACTIONS, CONVERSIONS, IMPRESSIONS
from ctxrank.engine.client import Engine, EngineRefusal
from ctxrank.engine.documents import scroll
from ctxrank.errors import InputError
from ctxrank.files.completion import History
from ctxrank.files.line import Line, LineClick, Name, Seconds, Time, describe, tidy_keys
from ctxrank.files.session_log import Notes, key_of, to_search
from ctxrank.files.spool import Spool
from ctxrank.files.ubi_visits import Visits
from ctxrank.files.values import parse_time
from ctxrank.records import Search, digest, doc_name, stored_session

_QUERY_KEYS = ("user_query", "query_response_hit_ids", "query_response_object_ids")
_STRAYS = "events name no logged query or none of its hits, and were left out"
_SHARED = ("time", "session", "client", "query")
_BULK_ACTIONS = ({"index"}, {"create"})


def _at(*paths: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*(AliasPath(*p.split(".")) for p in paths)))


class _Document(BaseModel, coerce_numbers_to_str=True, allow_inf_nan=False):
    query_id: str = ""
    timestamp: Annotated[Time, AfterValidator(parse_time)] | None = None
    session: str | None = _at("query_attributes.session_id", "session_id")
    client_id: str | None = None
    user_query: str | None = None
    hits: list[Name] | None = _at("query_response_hit_ids", "query_response_object_ids")
    action_name: str = ""
    doc: str | None = _at("event_attributes.object.object_id")
    index: str | None = _at("event_attributes.object.index")
    ordinal: int | None = _at("event_attributes.position.ordinal")
    dwell: Seconds | None = _at("event_attributes.dwell")
    assumed: bool | None = _at("event_attributes.assumed")
    indices: list[str] | None = _at("query_attributes.hit_indices")


class Entry(NamedTuple):
    """What we use of a query (which has no action) or an event."""

    action: str
    time: float | None
    session: str | None
    client: str | None
    query: str | None
    docs: list[str]
    ordinal: int | None
    dwell: float | None


def is_ubi(value: Any) -> bool:
    document = _unwrapped(value)
    keys = document.keys()
    ours = "results" in keys
    return not ours and (
        keys in _BULK_ACTIONS or not keys.isdisjoint(("action_name", *_QUERY_KEYS))
    )


def _unwrapped(value: Any) -> dict[str, Any]:
    """Dumps of an index hold each document under `_source`."""
    document = value.get("_source", value) if isinstance(value, dict) else None
    return tidy_keys(document) if isinstance(document, dict) else {}


def to_entries(value: Any, notes: Notes) -> Iterator[tuple[str, float, Entry]]:
    """A document as a record for a spool, or nothing if it has no bearing on ranking."""
    fields = _unwrapped(value)
    if fields.keys() in _BULK_ACTIONS:
        return
    if not is_ubi(value):
        raise ValueError("neither a UBI query (user_query) nor an event (action_name)")
    action = str(fields.get("action_name", "")).strip().lower()
    if "action_name" in fields and action not in ACTIONS:
        notes["events are of kinds that say nothing about results, and were left out"] += 1
        return
    try:
        d = _Document.model_validate(fields)
    except ValidationError as error:
        raise ValueError(describe(error)) from None
    if action:
        docs = [doc_name(d.doc, d.index)] if d.doc else []
    else:
        hits = d.hits or []
        indices = d.indices if d.indices and len(d.indices) == len(hits) else [""] * len(hits)
        docs = list(map(doc_name, hits, indices))
    time = None if d.timestamp is None else float(d.timestamp)
    entry = Entry(action, time, d.session, d.client_id, d.user_query, docs, d.ordinal, d.dwell)
    if action and not d.query_id:
        notes[_STRAYS] += 1
    elif not d.assumed:
        yield d.query_id or digest(repr(entry)), time or 0.0, entry


def index_entries(
    engine: Engine, indices: Sequence[str], notes: Notes
) -> Iterator[tuple[str, float, Entry]]:
    try:
        for page in scroll(engine, indices, {"_source": {"excludes": ["query"]}}):
            for hit in page:
                try:
                    yield from to_entries(hit, notes)
                except ValueError as error:
                    raise InputError(f"{hit['_index']}, document {hit['_id']}: {error}.") from None
    except EngineRefusal as refusal:
        if refusal.status == 404:
            raise InputError(f"{refusal}. Check --ubi-index.") from refusal
        raise


def joined_searches(
    entries: Spool[Entry], secret: str, notes: Notes, history: History
) -> Iterator[Search]:
    @lru_cache(maxsize=4096)
    def logged_under(client: str) -> set[str]:
        """An import that did not yet know a query's session has put it there, and it must stay."""
        return {search.id for search in history(stored_session(client, secret), 0.0)}

    @cache  # a second pass, which only a query without a session calls for
    def visits() -> Visits:
        queries = (query for _, query, _ in _joined(entries, Notes()))
        return Visits(
            (q.client, q.time, q.session) for q in queries if q.client and q.time and q.session
        )

    for query_id, query, events in _joined(entries, notes):
        session = query.session
        if query.client and query_id in logged_under(query.client):
            session = query.client
        elif not session and query.client and query.time is not None:
            session = visits().session(query.client, query.time) or query.client
        if session and query.time is not None:
            yield _search(query_id, query, events, session, query.time, secret, notes)
        else:
            notes["queries have no session_id, client_id or timestamp, and were left out"] += 1


def _joined(entries: Spool[Entry], notes: Notes) -> Iterator[tuple[str, Entry, list[Entry]]]:
    """Each query under its id, with its events, which also fill in what it does not say."""
    for query_id, group in entries.groups():
        members = [entry for _, entry in group]
        queries = _with_pages_joined(entry for entry in members if not entry.action)
        events = [entry for entry in members if entry.action]
        shares = _shared_out(queries, events)
        notes[_STRAYS] += len(events) - sum(map(len, shares))
        for query, own in zip(queries, shares, strict=True):
            told = {name: _first(getattr(e, name) for e in (query, *own)) for name in _SHARED}
            yield query_id, query._replace(**told), own


def _with_pages_joined(queries: Iterable[Entry]) -> list[Entry]:
    """A query that repeats an id and a text with all new hits is the next page."""
    joined: list[Entry] = []
    for query in queries:
        last = joined[-1] if joined else None
        same = last and (last.query, last.session) == (query.query, query.session)
        if last and same and set(last.docs).isdisjoint(query.docs):
            last.docs.extend(query.docs)
        else:
            joined.append(query)
    return joined


def _shared_out(queries: list[Entry], events: list[Entry]) -> list[list[Entry]]:
    """An event belongs to the last query before it that had its result, else to the first."""
    shares: list[list[Entry]] = [[] for _ in queries]
    holders: dict[str, list[int]] = {}
    for place, query in enumerate(queries):
        for doc in query.docs or [""]:
            holders.setdefault(doc, []).append(place)
    for event in events:
        if event.docs and (places := holders.get(event.docs[0]) or holders.get("")):
            before = bisect_right(places, event.time or 0.0, key=lambda p: queries[p].time or 0.0)
            shares[places[max(before - 1, 0)]].append(event)
    return shares


def _search(
    query_id: str,
    query: Entry,
    events: list[Entry],
    session: str,
    time: float,
    secret: str,
    notes: Notes,
) -> Search:
    docs, text = query.docs or _impressed(events), query.query or ""
    # A search without an id is exported under its key.
    exported_key = key_of(stored_session(session, secret), time, text, "", docs)
    known = set(docs)
    notes[_STRAYS] += sum(event.docs[0] not in known for event in events)
    events = [event for event in events if event.docs[0] in known]
    line: Line = {
        "id": "" if query_id == exported_key else query_id,
        "session": session,
        "time": time,
        "query": text,
        "results": [{"id": doc} for doc in docs],
        "clicks": [_click(e, e.time or time) for e in events if e.action not in IMPRESSIONS],
    }
    try:
        search = to_search(line, secret, notes)
    except ValueError as error:
        raise InputError(f"UBI query {query_id}: {error}.") from None
    search.seen = {e.docs[0]: e.time or time for e in reversed(events) if e.action in IMPRESSIONS}
    return search


def _first(values: Iterable[Any]) -> Any:
    return next((value for value in values if value not in (None, "")), None)


def _impressed(events: list[Entry]) -> list[str]:
    """The hits of a query that logged none, if impressions tell their order."""
    placed = [e for e in events if e.ordinal is not None]
    if not any(event.action in IMPRESSIONS for event in placed):
        return []
    return list(dict.fromkeys(e.docs[0] for e in sorted(placed, key=lambda e: e.ordinal or 0)))


def _click(event: Entry, time: float) -> LineClick:
    """A dwell or a conversion implies a click; the earliest event times it."""
    click: LineClick = {"id": event.docs[0], "time": time, "dwell": event.dwell}
    if event.action == "dwell":
        click["dwell_time"] = time
    if event.action in CONVERSIONS:
        click["conversion_time"] = time
    return click
