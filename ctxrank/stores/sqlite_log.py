"""The embedded log."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ctxrank.records import Search
from ctxrank.stores.contract import LogSize, Outcome, Period
from ctxrank.stores.encoding import (
    LOG_FORMAT,
    Outline,
    Records,
    decode,
    decode_outline,
    encode,
    for_log,
    summarise,
    tombstone,
)
from ctxrank.stores.sqlite import Database

TOMBSTONE_SECONDS = 7 * 24 * 60 * 60
_BATCH = 2000
_LARGE_ADD = 2000  # rows

_SCHEMA = """
CREATE TABLE IF NOT EXISTS searches (
    session TEXT, time REAL, key TEXT, id TEXT, clicks INTEGER, position REAL, reciprocal REAL,
    experiment TEXT, arm TEXT, credit REAL, record BLOB);
CREATE UNIQUE INDEX IF NOT EXISTS by_session ON searches (session, key);
CREATE INDEX IF NOT EXISTS by_time ON searches (time);
CREATE INDEX IF NOT EXISTS by_id ON searches (id);
CREATE INDEX IF NOT EXISTS by_experiment
    ON searches (experiment, session, arm, time, position, reciprocal, credit)
    WHERE experiment IS NOT NULL;
CREATE TABLE IF NOT EXISTS tallies (
    minute INTEGER, name TEXT, count INTEGER, PRIMARY KEY (minute, name)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS forgotten (mark TEXT PRIMARY KEY, time REAL) WITHOUT ROWID;

-- Running totals, so that reports on a large log read a few rows.
CREATE TABLE IF NOT EXISTS minutes (
    minute INTEGER PRIMARY KEY, searches INTEGER, clicks INTEGER, clicked INTEGER, position REAL);
CREATE TRIGGER IF NOT EXISTS count_in AFTER INSERT ON searches BEGIN {plus} END;
CREATE TRIGGER IF NOT EXISTS count_out AFTER DELETE ON searches BEGIN {minus} END;
CREATE TRIGGER IF NOT EXISTS recount AFTER UPDATE ON searches BEGIN {minus} {plus} END
"""
_COUNT = """
INSERT INTO minutes VALUES (CAST({row}.time / 60 AS INTEGER) * 60, {sign}, {sign} * {row}.clicks,
    {sign} * ({row}.clicks > 0), {sign} * coalesce({row}.position, 0))
ON CONFLICT (minute) DO UPDATE SET searches = searches + excluded.searches,
    clicks = clicks + excluded.clicks, clicked = clicked + excluded.clicked,
    position = position + excluded.position;
"""
_INSERT = "INSERT INTO searches VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING"
_UPDATE = (
    "UPDATE searches SET (clicks, position, reciprocal, experiment, arm, credit, record)"
    " = (?, ?, ?, ?, ?, ?, ?) WHERE rowid = ?"
)


class SqliteLog:
    def __init__(self, path: Path) -> None:
        schema = _SCHEMA.format(
            plus=_COUNT.format(row="NEW", sign=1), minus=_COUNT.format(row="OLD", sign=-1)
        )
        pragmas = "PRAGMA page_size=16384; PRAGMA synchronous=FULL; PRAGMA cache_size=-16000"
        self._db = Database(path, LOG_FORMAT, schema, pragmas, wait=5.0)

    def add(self, searches: Sequence[Search]) -> int:
        rows = _rows(searches)
        is_large = len(rows) > _LARGE_ADD
        with self._db.large_transaction() if is_large else self._db.transaction() as db:
            return _upsert(db, rows)

    def record(self, searches: Sequence[Search]) -> None:
        rows = _rows(searches)
        with self._db.transaction() as db:
            if db.execute("SELECT 1 FROM forgotten LIMIT 1").fetchone():
                erased = "SELECT 1 FROM forgotten WHERE mark = ? AND time >= ?"
                rows = [
                    r for r in rows if not db.execute(erased, (tombstone(r[0]), r[1])).fetchone()
                ]
            _upsert(db, rows)

    def scan(self, since: float = 0.0) -> Iterator[Search]:
        # In short reads: a long one would keep the write-ahead log from ever being reset.
        after = (since, 0)
        while rows := self._db.rows(
            "SELECT time, rowid, record FROM searches WHERE (time, rowid) > (?, ?)"
            " ORDER BY time, rowid LIMIT ?",
            (*after, _BATCH),
        ):
            yield from (decode(row[2]) for row in rows)
            after = rows[-1][:2]

    def session(self, session: str) -> list[Search]:
        return self._select("session = ? ORDER BY time, rowid", session)

    def find(self, search_id: str) -> list[Search]:
        return self._select("id = ? ORDER BY time DESC LIMIT 64", search_id)

    def latest(self, limit: int, before: float = float("inf")) -> list[Search]:
        return self._select("time < ? ORDER BY time DESC, rowid DESC LIMIT ?", before, limit)

    def size(self) -> LogSize:
        (row,) = self._db.rows(
            "SELECT coalesce(sum(searches), 0), (SELECT count(DISTINCT session) FROM searches),"
            " coalesce(sum(clicks), 0), (SELECT min(time) FROM searches),"
            " (SELECT max(time) FROM searches) FROM minutes"
        )
        return LogSize(*row)

    def timeline(self, since: float, step: int) -> list[Period]:
        rows = self._db.rows(
            "SELECT minute / ?1 * ?1 AS start, sum(searches), sum(clicked), sum(position)"
            " FROM minutes WHERE minute >= ?2 AND searches > 0 GROUP BY start ORDER BY start",
            (step, since // 60 * 60),
        )
        return [Period(*row) for row in rows]

    def outcomes(self, experiment: str) -> Iterable[Outcome]:
        rows = self._db.rows(
            "SELECT session, arm, min(time), count(*), count(position), total(position),"
            " total(reciprocal), total(credit) FROM searches WHERE experiment = ?"
            " GROUP BY session, arm",
            (experiment,),
        )
        return [Outcome(*row) for row in rows]

    def add_tallies(self, tallies: Mapping[tuple[int, str], int]) -> None:
        with self._db.transaction() as db:
            db.executemany(
                "INSERT INTO tallies VALUES (?, ?, ?)"
                " ON CONFLICT DO UPDATE SET count = count + excluded.count",
                [(*key, count) for key, count in tallies.items()],
            )

    def tallies(self, since: float, step: int) -> dict[int, dict[str, int]]:
        periods: dict[int, dict[str, int]] = {}
        for start, name, count in self._db.rows(
            "SELECT minute / ?1 * ?1 AS start, name, sum(count) FROM tallies WHERE minute >= ?2"
            " GROUP BY start, name ORDER BY start",
            (step, since // 60 * 60),
        ):
            periods.setdefault(start, {})[name] = count
        return periods

    def forget(self, session: str, now: float) -> int:
        with self._db.transaction() as db:
            db.execute("DELETE FROM forgotten WHERE time < ?", (now - TOMBSTONE_SECONDS,))
            db.execute("INSERT OR REPLACE INTO forgotten VALUES (?, ?)", (tombstone(session), now))
            erased = db.execute("DELETE FROM searches WHERE session = ?", (session,)).rowcount
        self._db.purge(session)
        return erased

    def expire(self, before: float) -> int:
        erased = 0
        while count := self._db.change(
            "DELETE FROM searches WHERE rowid IN"
            " (SELECT rowid FROM searches WHERE time < ? LIMIT ?)",
            (before, _BATCH),
        ):
            erased += count
        self._db.rows("DELETE FROM minutes WHERE minute < ? AND searches = 0", (before,))
        self._db.rows("DELETE FROM tallies WHERE minute < ?", (before,))
        if erased:
            self._db.scrub()
        return erased

    def flush(self) -> None:
        """Every write is already on disk."""

    def finish(self) -> None:
        """Leave everything in the main file, which is the one that people copy."""
        self._db.rows("PRAGMA wal_checkpoint(FULL)")

    def _select(self, condition: str, *values: object) -> list[Search]:
        rows = self._db.rows(f"SELECT record FROM searches WHERE {condition}", values)
        return [decode(record) for (record,) in rows]


def _rows(searches: Sequence[Search]) -> list[tuple[Any, ...]]:
    if isinstance(searches, Records):  # an import's, which hold no serving state
        return [_row(decode_outline(record), record) for record in searches.encoded]
    return [_row(search, encode(for_log(search))) for search in searches]


def _row(search: Search | Outline, record: bytes) -> tuple[Any, ...]:
    identity = (search.session, search.time, search.key, search.id or search.key)
    return (*identity, *summarise(search), record)


def _upsert(db: sqlite3.Connection, rows: Sequence[tuple[Any, ...]]) -> int:
    new = db.executemany(_INSERT, rows).rowcount if rows else 0
    if new < len(rows):
        for session, _, key, *_, record in rows:
            rowid, stored = db.execute(
                "SELECT rowid, record FROM searches WHERE session = ? AND key = ?", (session, key)
            ).fetchone()
            if stored != record:
                merged = decode(stored).merged(decode(record))
                db.execute(_UPDATE, (*summarise(merged), encode(merged), rowid))
    return new
