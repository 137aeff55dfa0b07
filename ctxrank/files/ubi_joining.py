"""Joining UBI queries and their events into searches."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import takewhile
from math import inf
from typing import Any

from ctxrank.actions import CONVERSIONS, IMPRESSIONS
from ctxrank.errors import InputError
from ctxrank.files.line import Line, LineClick
from ctxrank.files.session_log import Notes, key_of, to_search
from ctxrank.files.spool import Spool
from ctxrank.files.ubi import STRAYS, UNRANKED, Entry
from ctxrank.files.ubi_visits import Visits
from ctxrank.records import Search, stored_session

_SHARED = ("time", "session", "client", "query")

# The logged searches from a time on, in order.
Scan = Callable[[float], Iterable[Search]]


def joined_searches(
    entries: Spool[Entry], secret: str, notes: Notes, scan: Scan
) -> Iterator[Search]:
    logged = _logged_sessions(entries, scan)

    @cache  # a second pass, which only a query without a session calls for
    def visits() -> Visits:
        queries = (query for _, query, _ in _joined(entries, Notes()))
        return Visits(
            (q.client, q.time, q.session) for q in queries if q.client and q.time and q.session
        )

    for query_id, query, events in _joined(entries, notes):
        session = logged.get((query_id, query.time), query.session)
        if not session and query.client and query.time is not None:
            session = visits().session(query.client, query.time) or query.client
        if query.ordinal not in (None, 1):
            notes["queries are sorted, or a later page without its first, and were left out"] += 1
        elif session and query.time is not None:
            yield _search(query_id, query, events, session, query.time, secret, notes)
        else:
            notes["queries have no session_id, client_id or timestamp, and were left out"] += 1


def _logged_sessions(entries: Spool[Entry], scan: Scan) -> dict[tuple[str, float | None], str]:
    """By id and time. An earlier import, which knew less, chose them, and they must stay."""
    first, last = inf, -inf
    for entry in entries:
        if entry.time is not None:
            first, last = min(first, entry.time), max(last, entry.time)
    overlap = takewhile(lambda search: search.time <= last, scan(first) if first <= last else ())
    return {(search.id, search.time): search.session for search in overlap}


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
    joined: list[Entry] = []
    for query in queries:
        last = joined[-1] if joined else None
        if last and _continues(query, last):
            last.docs.extend(query.docs)
        else:
            joined.append(query)
    return joined


def _continues(query: Entry, last: Entry) -> bool:
    """Whether it is the next page, given that both have one id."""
    return (
        (last.query, last.session) == (query.query, query.session)
        and last.ordinal != UNRANKED
        and query.ordinal in (None, (last.ordinal or 1) + len(last.docs))
        and set(last.docs).isdisjoint(query.docs)
    )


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
