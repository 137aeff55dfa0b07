"""The session browser, and the explanation of one search."""

import math
from typing import NamedTuple

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ctxrank.context.keystrokes import meant
from ctxrank.context.relations import Relation
from ctxrank.context.session import context_at
from ctxrank.dashboard.formats import as_json
from ctxrank.dashboard.story import find_search, tell
from ctxrank.dashboard.titles import find_titles
from ctxrank.errors import InputError
from ctxrank.features.feature import Evidence
from ctxrank.records import Search, stored_session
from ctxrank.settings import Settings
from ctxrank.stores import Stores
from ctxrank.stores.contract import Log

SESSIONS_A_PAGE = 25
SEARCHES_A_PAGE = 20
_LOOKED_AT = 1000


class Move(NamedTuple):
    id: str
    before: int
    after: int
    clicked: bool


class Step(NamedTuple):
    search: Search
    relation: Relation | None
    moves: list[Move]


def add_pages(pages: Blueprint, settings: Settings, stores: Stores) -> None:
    @pages.get("/sessions")
    def sessions() -> ResponseReturnValue:
        if wanted := request.args.get("find", "").strip():
            return redirect(_address_of(wanted, settings, stores.log))
        found, older = _latest_sessions(stores.log, request.args.get("before", math.inf, float))
        return render_template("sessions.html", sessions=found, older=older)

    @pages.get("/sessions/<session_id>")
    def session(session_id: str) -> str:
        searches = stores.log.session(session_id)
        if not searches:
            raise InputError("That session is not in the log. It may have been forgotten.")
        indices, start = meant(searches), max(request.args.get("from", 0, int), 0)
        end = start + SEARCHES_A_PAGE
        steps = [_step(searches, index) for index in indices[start:end]]
        docs = {move.id for step in steps for move in step.moves}
        return render_template(
            "session.html",
            searches=searches,
            keystrokes=len(searches) - len(indices),
            steps=steps,
            later=end if end < len(indices) else None,
            titles=find_titles(settings, searches, docs),
        )

    @pages.get("/sessions/<session_id>/<key>")
    def search(session_id: str, key: str) -> str:
        story = tell(settings, stores, session_id, key)
        reach = max((abs(size) for hit in story.hits for _, size in hit.effects()), default=0)
        return render_template("search.html", story=story, key=key, reach=reach)

    @pages.get("/api/sessions/<session_id>/<key>")
    def search_json(session_id: str, key: str) -> Response:
        return as_json(tell(settings, stores, session_id, key))

    @pages.get("/searches/<path:search_id>")
    def search_by_id(search_id: str) -> str:
        found = find_search(stores.log, search_id)
        return search(found.session, found.key)

    @pages.get("/api/searches/<path:search_id>")
    def search_json_by_id(search_id: str) -> Response:
        found = find_search(stores.log, search_id)
        return search_json(found.session, found.key)


def _address_of(wanted: str, settings: Settings, log: Log) -> str:
    if log.session(session := stored_session(wanted, settings.secret)):
        return url_for(".session", session_id=session)
    if found := log.find(wanted):
        return url_for(".search", session_id=found[0].session, key=found[0].key)
    raise InputError(f"No logged session or search has the id {wanted[:100]!r}.")


def _latest_sessions(log: Log, before: float) -> tuple[list[list[Search]], float | None]:
    """A page of sessions by their last search, less keystrokes, and where the next one starts."""
    start, recent = before, log.latest(_LOOKED_AT, before)
    sessions: list[list[Search]] = []
    met: set[str] = set()
    for search in recent:
        # A page never ends among equal times, which the next would skip.
        if len(sessions) >= SESSIONS_A_PAGE and search.time < before:
            return sessions, before
        before = search.time
        if search.session not in met:
            met.add(search.session)
            whole = log.session(search.session)
            if whole and whole[-1].time < start:
                sessions.append([whole[i] for i in meant(whole)])
    return sessions, before if len(recent) == _LOOKED_AT else None


def _step(session: list[Search], index: int) -> Step:
    search = session[index]
    clicked = {click.doc for click in search.clicks}
    results = enumerate(zip(search.ids, search.engine_ranks, strict=True), 1)
    moves = [Move(doc, rank, place, doc in clicked) for place, (doc, rank) in results]
    return Step(search, Evidence(context_at(session, index), search).relation, moves)
