"""Embedded session state, shared by the workers of one machine."""

from collections.abc import Sequence
from pathlib import Path

from ctxrank.context.session import HORIZON_SECONDS, MAX_SEARCHES
from ctxrank.records import Search
from ctxrank.stores.encoding import LOG_FORMAT, Records, decode, encode
from ctxrank.stores.sqlite import Database

MAX_ROWS = 1_000_000
_DELETE_BATCH = 500

_SCHEMA = """
CREATE TABLE IF NOT EXISTS searches (session TEXT, time REAL, key TEXT, id TEXT, record BLOB);
CREATE UNIQUE INDEX IF NOT EXISTS by_session ON searches (session, time, key);
CREATE INDEX IF NOT EXISTS by_id ON searches (id)
"""
_INSERT = "INSERT OR IGNORE INTO searches VALUES (?, ?, ?, ?, ?)"
_ROW = "session = ? AND time = ? AND key = ?"


class SqliteState:
    def __init__(self, path: Path) -> None:
        # A search waits on this store, so it waits briefly and never for the disk.
        pragmas = "PRAGMA synchronous=NORMAL; PRAGMA wal_autocheckpoint=8000"
        self._db = Database(path, LOG_FORMAT, _SCHEMA, pragmas, wait=0.5)

    def add(self, search: Search) -> None:
        row = (search.session, search.time, search.key)
        if self._db.change(_INSERT, (*row, search.id, encode(search))):
            return
        with self._db.transaction() as db:
            for (record,) in db.execute(f"SELECT record FROM searches WHERE {_ROW}", row):
                merged = encode(decode(record).merged(search))
                db.execute(f"UPDATE searches SET record = ? WHERE {_ROW}", (merged, *row))

    def recent(self, session: str) -> Sequence[Search]:
        return Records(reversed(self._newest("session", session)))

    def find(self, search_id: str) -> list[Search]:
        return list(map(decode, self._newest("id", search_id)))

    def forget(self, session: str) -> None:
        self._db.rows("DELETE FROM searches WHERE session = ?", (session,))
        self._db.purge(session)

    def maintain(self, now: float) -> None:
        """Rows arrive in order of time, so the oldest go first, a few at a time."""
        while self._db.change(
            "DELETE FROM searches"
            " WHERE rowid IN (SELECT rowid FROM searches ORDER BY rowid LIMIT ?)"
            " AND (time < ? OR rowid <= (SELECT max(rowid) FROM searches) - ?)",
            (_DELETE_BATCH, now - HORIZON_SECONDS, MAX_ROWS),
        ):
            pass

    def _newest(self, column: str, value: str) -> list[bytes]:
        sql = f"SELECT record FROM searches WHERE {column} = ? ORDER BY time DESC LIMIT ?"
        return [record for (record,) in self._db.rows(sql, (value, MAX_SEARCHES))]
