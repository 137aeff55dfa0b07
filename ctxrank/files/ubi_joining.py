"""Joining UBI queries and their events into searches."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import Any

from ctxrank.actions import CONVERSIONS, IMPRESSIONS
from ctxrank.errors import InputError
from ctxrank.files.completion import History
from ctxrank.files.line import Line, LineClick
from ctxrank.files.session_log import Notes, key_of, to_search
from ctxrank.files.spool import Spool
from ctxrank.files.ubi import STRAYS, Entry
from ctxrank.files.ubi_visits import Visits
from ctxrank.records import Search, stored_session

_HOUR = 60 * 60
_SHARED = ("time", "session", "client", "query")


def joined_searches(
    entries: Spool[Entry], secret: str, notes: Notes, history: History
) -> Iterator[Search]:
    @lru_cache(maxsize=4096)
    def logged_under(client: str, hour: float) -> set[str]:
        """An import that did not yet know a query's session has put it there, and it must stay."""
        return {search.id for search in history(stored_session(client, secret), hour * _HOUR)}

    @cache  # a second pass, which only a query without a session calls for
    def visits() -> Visits:
        queries = (query for _, query, _ in _joined(entries, Notes()))
        return Visits(
            (q.client, q.time, q.session) for q in queries if q.client and q.time and q.session
        )

    for query_id, query, events in _joined(entries, notes):
        session = query.session
        if query.client and query.time is not None:
            if query_id in logged_under(query.client, query.time // _HOUR):
                session = query.client
            elif not session:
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
        notes[STRAYS] += len(events) - sum(map(len, shares))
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
    notes[STRAYS] += sum(event.docs[0] not in known for event in events)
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
