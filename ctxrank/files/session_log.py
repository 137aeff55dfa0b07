"""The session-log format: a line as a Search, and a Search as a line."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import repeat
from operator import attrgetter
from typing import Any

import msgspec
from msgspec.structs import replace

from ctxrank.engine.probe import category_paths
from ctxrank.files.line import FORMAT, MAX_RESULTS, Line, LineClick, Result, Stored
from ctxrank.files.values import format_time, parse_time
from ctxrank.records import (
    Arm,
    Click,
    Search,
    Snippet,
    doc_name,
    merge_clicks,
    search_key,
    split_doc,
    stored_session,
)

# How many of something a reader met, keyed by the words that follow the number in the report.
Notes = Counter[str]

_COLUMNS = ("ranks", "scores", "categories", "grades", "snippets")
_columns_of = attrgetter(*_COLUMNS)
_SNIPPET_KEYS = frozenset(Snippet.__struct_fields__)
_NOTHING_STORED: Stored = {"format": FORMAT}

_session = lru_cache(maxsize=4096)(stored_session)


def key_of(session: str, time: float, query: str, search_id: str, ids: Sequence[str]) -> str:
    return search_key(session, time, query, search_id or "\n".join(ids))


def to_search(line: Line, secret: str, notes: Notes) -> Search:
    """Raises ValueError if the parts of the line disagree."""
    stored = line.get("ctxrank", _NOTHING_STORED)
    columns = _columns(line["results"], stored)
    session, time = _session(line["session"], secret), parse_time(line["time"])
    query, search_id, task = line["query"], line.get("id", ""), line.get("task")
    ids = columns.pop("ids")
    search = Search(
        key=stored.get("key") or key_of(session, time, query, search_id, ids),
        id=search_id,
        session=session,
        time=time,
        query=query,
        ids=ids,
        shown=len(line["results"]),
        jumped=stored.get("jumped", []),
        terms=stored.get("terms", []),
        matches=stored.get("matches", {}),
        model=line.get("model"),
        arm=Arm(**stored["arm"]) if "arm" in stored else None,
        task=str(task) if isinstance(task, (str, int)) else None,
    )
    for name, column in columns.items():  # far quicker than passing them as **columns
        setattr(search, name, column)
    if "seen" in stored:
        search.seen = {doc: parse_time(seen) for doc, seen in stored["seen"].items()}
    if search.model and stored is _NOTHING_STORED:
        # A search with a model and no ranks would pass for one that the engine rescored.
        search.ranks = list(search.engine_ranks)
    _check_lengths(search)
    if clicks := line.get("clicks"):
        search.clicks = [_click(click, search) for click in clicks]
        if len(clicks) > 1:
            search.clicks = merge_clicks(search.clicks)
    if len(set(search.ids)) < len(search.ids):
        notes["searches list a result twice; its first place counts"] += 1
        return _without_repeats(search)
    return search


def _columns(results: list[Result], stored: Stored) -> dict[str, Any]:
    keys: set[str] = set().union(*results)
    unshown: Any = stored.get("unshown", {})
    columns: dict[str, Any] = {"ids": [result["id"] for result in results]}
    if "_index" in keys:
        columns["ids"] = [doc_name(r["id"], r.get("_index")) for r in results]
    if "engine_rank" in keys:
        ranks = [r.get("engine_rank", place) for place, r in enumerate(results, start=1)]
        if "ranks" in unshown or ranks != [*range(1, len(ranks) + 1)]:
            columns["ranks"] = ranks
    if "score" in keys or "scores" in unshown:
        columns["scores"] = [r.get("score") for r in results]
    if "categories" in keys:
        paths = [r.get("categories", ()) for r in results]
        columns["categories"] = [p if len(p) < 2 else category_paths(p) for p in paths]
    if "grade" in keys or "grades" in unshown:
        columns["grades"] = [r.get("grade") for r in results]
    if not keys.isdisjoint(_SNIPPET_KEYS) or "snippets" in unshown:
        columns["snippets"] = [
            Snippet(r.get("title"), r.get("text"), r.get("url")) for r in results
        ]
    for name, rest in unshown.items():
        rest = [Snippet(*parts) for parts in rest] if name == "snippets" else rest
        columns[name] = columns.get(name, []) + rest
    return columns


def _check_lengths(search: Search) -> None:
    size = len(search.ids)
    if size > MAX_RESULTS:
        raise ValueError(f"more than {MAX_RESULTS:,} results")
    if not {*map(len, _columns_of(search)), *map(len, search.matches.values())} <= {0, size}:
        raise ValueError(
            "the stored data does not fit the results. If you edited them, remove the key ctxrank"
        )


def _click(click: LineClick, search: Search) -> Click:
    doc = doc_name(click["id"], click.get("_index"))
    if doc not in search.ids:
        raise ValueError(f"the clicked id {click['id'][:100]!r} is not among the results")
    return Click(
        doc,
        parse_time(click["time"]) if "time" in click else search.time,
        click.get("dwell"),
        parse_time(click["dwell_time"]) if "dwell_time" in click else None,
        parse_time(click["conversion_time"]) if "conversion_time" in click else None,
    )


def _without_repeats(search: Search) -> Search:
    first: dict[str, int] = {}
    for place, doc in enumerate(search.ids):
        first.setdefault(doc, place)
    places = list(first.values())
    unique = search.reordered(places)
    shown = sum(place < search.shown for place in places)
    return replace(unique, shown=shown, ranks=unique.ranks if search.ranks else [])


def session_log_lines(searches: Iterable[Search]) -> Iterator[bytes]:
    encode = msgspec.json.Encoder().encode
    for search in searches:
        yield encode(_line(search)) + b"\n"


def _line(search: Search) -> dict[str, Any]:
    return _present(
        id=search.id or None,
        session=search.session,
        time=format_time(search.time),
        query=search.query,
        model=search.model,
        task=search.task,
        results=_results(search),
        clicks=[_line_click(click) for click in search.clicks],
        ctxrank=_stored(search),
    )


def _results(search: Search) -> list[dict[str, Any]]:
    results = [_named(doc) for doc in search.ids[: search.shown]]
    for key, column in (
        ("engine_rank", search.ranks if search.model else search.engine_ranks),
        ("score", search.scores),
        ("categories", search.categories),
    ):
        for result, value in zip(results, column, strict=False):
            result[key] = value
    if search.grades or search.snippets:
        grades, snippets = search.grades or repeat(None), search.snippets or repeat(Snippet())
        for result, grade, snippet in zip(results, grades, snippets, strict=False):
            result |= _present(**msgspec.structs.asdict(snippet), grade=grade)
    return results


def _line_click(click: Click) -> dict[str, Any]:
    times = _present(
        time=click.time, dwell_time=click.dwell_time, conversion_time=click.conversion_time
    )
    spelled = {key: format_time(time) for key, time in times.items()}
    return _named(click.doc) | spelled | _present(dwell=click.dwell)


def _stored(search: Search) -> dict[str, Any]:
    usual_key = key_of(search.session, search.time, search.query, search.id, search.ids)
    columns = {name: getattr(search, name) for name in ("ids", *_COLUMNS)}
    stored = {
        "format": FORMAT,
        "key": search.key if search.key != usual_key else None,
        "unshown": {name: column[search.shown :] for name, column in columns.items() if column},
        "jumped": search.jumped,
        "seen": {doc: format_time(time) for doc, time in search.seen.items()},
        "terms": search.terms,
        "matches": search.matches,
        "arm": search.arm,
    }
    return {key: value for key, value in stored.items() if value}


def _named(doc: str) -> dict[str, Any]:
    doc_id, index = split_doc(doc)
    return {"id": doc_id, "_index": index} if index else {"id": doc_id}


def _present(**values: Any) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
