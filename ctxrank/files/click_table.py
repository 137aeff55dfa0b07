"""Click logs in CSV, with one row for each result shown."""

import re
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Any, NamedTuple

from ctxrank.context.terms import fold
from ctxrank.errors import InputError
from ctxrank.files.line import validate_line
from ctxrank.files.lines import Lines, bad_line
from ctxrank.files.session_log import Notes, to_search
from ctxrank.files.spool import Spool
from ctxrank.files.tables import DOC_ID_ALIASES, table_rows
from ctxrank.files.values import parse_number, parse_time, split_paths
from ctxrank.records import Search

COLUMNS = {
    "session": ["session_id", "sid", "visit_id", "visit"],
    "time": ["timestamp", "search_time", "query_time", "datetime", "ts", "date"],
    "query": ["user_query", "query_text", "search_query", "search_term", "keywords", "q"],
    "doc_id": DOC_ID_ALIASES,
    "id": [],
    "clicked": ["click", "is_clicked", "is_click", "was_clicked", "clicks"],
    "position": ["rank", "pos", "ordinal", "result_position", "result_rank"],
    "search_id": ["query_id", "qid", "request_id", "serp_id"],
    "date": ["day"],
    "click_time": ["clicked_at", "click_timestamp"],
    "dwell": ["dwell_time", "dwell_seconds", "dwell_sec", "dwell_s", "dwell_time_s"],
    "dwell_ms": ["dwell_time_ms"],
    "converted": ["conversion", "purchased", "purchase"],
    "grade": ["relevance", "judgment", "judgement"],
    "engine_rank": [],
    "score": [],
    "title": [],
    "text": ["snippet"],
    "url": [],
    "categories": ["category"],
    "task": [],
}
_OPTIONAL = COLUMNS.keys() - {"session", "time", "query"}
_YES = {"true", "yes", "y", "t", "x", "wahr", "vrai", "verdadero"}
_NO = {"false", "no", "n", "f", "falsch", "faux", "falso"}
_UNKNOWN = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"}
_MISSING_ID = {"", "NULL", "\\N", "#N/A"}
_DAY = 24 * 60 * 60
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d+")


class _Row(NamedTuple):
    number: int
    line: dict[str, Any]  # of the session log, with this row's result alone


def read_click_table(
    lines: Lines, path: Path, secret: str, notes: Notes, day_first: bool | None
) -> Iterator[Search]:
    """The rows of a search may be anywhere in the file, in any order."""
    rows = Spool(_Row)
    rows.extend(_rows(lines, path, day_first))
    searches = 0
    for _, group in rows.groups():
        members = [row for _, row in group]
        try:
            search = to_search(validate_line(_joined(members)), secret, notes)
        except ValueError as error:
            raise bad_line(path, members[0].number, error) from None
        searches += 1
        yield search
    if searches == len(rows) > 2:
        raise InputError(
            f"Each row of {path} is a search of its own. Give a row for every result shown, "
            "clicked or not, and the rows of a search the same time or the same search_id."
        )


def _rows(lines: Lines, path: Path, day_first: bool | None) -> Iterator[tuple[str, float, _Row]]:
    for number, cells in table_rows(lines, path, COLUMNS, _OPTIONAL):
        if "clicked" not in cells and "click_time" not in cells:
            raise InputError(f"{path} has no column clicked, or click_time.")
        try:
            line = _line(cells | {"doc_id": cells[_id_column(cells, path)]}, day_first)
        except ValueError as error:
            raise bad_line(path, number, error) from None
        group = f"{line['session']}\n{fold(line['query'])}\n{line['id'] or line['time']}"
        yield group, inf if line["position"] is None else line["position"], _Row(number, line)


def _id_column(cells: dict[str, str], path: Path) -> str:
    if "doc_id" in cells:
        return "doc_id"
    if "id" in cells and "url" in cells:  # id is as likely to number the rows
        raise InputError(f"{path} has both id and url. Rename the one with documents' ids doc_id.")
    if "id" not in cells and "url" not in cells:
        raise InputError(f"{path} has no column doc_id, or product_id, id or url.")
    return "id" if "id" in cells else "url"


def _line(cells: dict[str, str], day_first: bool | None) -> dict[str, Any]:
    for name in ("session", "time", "doc_id"):
        if cells[name] in _MISSING_ID or (name == "session" and not _cell(cells, name)):
            raise ValueError(f"{name} is empty")
        if _ROUNDED_ID.fullmatch(cells[name]):
            raise ValueError(f"a spreadsheet has rounded {name} to {cells[name]}. Save it as text")
    time = parse_time(_dated(cells["time"], cells), day_first)
    result: dict[str, Any] = {key: cells[key] for key in ("title", "text", "url") if cells.get(key)}
    for name in ("grade", "score", "engine_rank"):
        result[name] = _number(cells, name)
    if paths := cells.get("categories"):
        result["categories"] = split_paths(paths)
    return {
        "session": cells["session"],
        "time": time,
        "query": cells["query"],
        "id": cells.get("search_id", ""),
        "task": cells.get("task") or None,
        "position": _number(cells, "position"),
        "results": [result | {"id": cells["doc_id"]}],
        "clicks": _clicks(cells, time, day_first),
    }


def _dated(time: str, cells: dict[str, str]) -> str:
    """Spreadsheets often keep the day in a column of its own."""
    of_day = re.fullmatch(r"\d{1,2}:[\d:.]+ ?([ap]m)?", time, re.IGNORECASE)
    return f"{cells.get('date', '')} {time}" if of_day else time


def _clicks(cells: dict[str, str], time: float, day_first: bool | None) -> list[dict[str, Any]]:
    click_time = _click_time(cells, time, day_first)
    converted = _flag(cells, "converted")
    clicked = _flag(cells, "clicked") if _cell(cells, "clicked") else click_time is not None
    if not (clicked or converted):
        return []
    dwell, milliseconds = _number(cells, "dwell"), _number(cells, "dwell_ms")
    if dwell is None and milliseconds is not None:
        dwell = milliseconds / 1000
    if dwell is not None and dwell < 0:
        raise ValueError("dwell is negative")
    time = click_time or time
    conversion = time if converted else None
    return [{"id": cells["doc_id"], "time": time, "dwell": dwell, "conversion_time": conversion}]


def _click_time(cells: dict[str, str], searched: float, day_first: bool | None) -> float | None:
    """Databases write the time of what has not happened as zeros, or as the start of 1970."""
    stated = _cell(cells, "click_time")
    if not stated or stated.startswith("0000-00-00"):
        return None
    dated = _dated(stated, cells)
    time = parse_time(dated, day_first)
    is_past_midnight = dated != stated and searched - time > _DAY / 2
    return (time + _DAY if is_past_midnight else time) or None


def _cell(cells: dict[str, str], name: str) -> str:
    text = cells.get(name, "")
    return "" if text.lower() in _UNKNOWN else text


def _number(cells: dict[str, str], name: str) -> float | None:
    text = _cell(cells, name)
    try:
        return parse_number(text) if text else None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _flag(cells: dict[str, str], name: str) -> bool:
    word = cells.get(name, "").lower()
    return word in _YES or (word not in _NO and (_number(cells, name) or 0) > 0)


def _joined(rows: list[_Row]) -> dict[str, Any]:
    """One line from a search's rows. A result has several rows if it was clicked several times."""
    results: dict[str, dict[str, Any]] = {}
    at_position: dict[float, tuple[int, str]] = {}
    for number, line in rows:
        (result,) = line["results"]
        results.setdefault(result["id"], result)
        if (position := line["position"]) is not None:
            other, doc = at_position.setdefault(position, (number, result["id"]))
            if doc != result["id"]:
                raise ValueError(
                    f"lines {other} and {number} put different results at position {position:g} "
                    "of one search. If these are two searches, give them a search_id"
                )
    return rows[0].line | {
        "time": min(line["time"] for _, line in rows),
        "results": list(results.values()),
        "clicks": [click for _, line in rows for click in line["clicks"]],
    }
