"""What a machine's workers have logged and the shared log has yet to take."""

import fcntl
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ctxrank.errors import DatabaseError
from ctxrank.records import Search
from ctxrank.stores.encoding import LOG_FORMAT, decode, encode, for_log
from ctxrank.stores.sqlite import Database, attempts

MAX_BYTES = 1 << 30
RETRY_SECONDS = 60 * 60
_TURN_SECONDS = 2.0
_OPEN_MINUTE_SECONDS = 5 * 60

# AUTOINCREMENT: a row that is being sent may be forgotten, and its number must not be reused.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS searches (
    number INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT, time REAL, id TEXT,
    due REAL DEFAULT 0, rejection TEXT, record BLOB);
CREATE INDEX IF NOT EXISTS by_due ON searches (due);
CREATE INDEX IF NOT EXISTS by_id ON searches (id);
CREATE TABLE IF NOT EXISTS tallies (
    id TEXT DEFAULT (hex(randomblob(12))), minute INTEGER, name TEXT, count INTEGER,
    sent INTEGER DEFAULT 0, PRIMARY KEY (minute, name)) WITHOUT ROWID
"""
_USED_BYTES = (
    "SELECT (page_count - freelist_count) * page_size"
    " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


class Tally(NamedTuple):
    """One source's running total. Sending it twice does no harm."""

    id: str
    minute: int
    name: str
    total: int


class Backlog(NamedTuple):
    waiting: int
    rejected: int
    rejection: str | None  # one of the reasons
    oldest: float | None


class Spool:
    def __init__(self, path: Path) -> None:
        self._db = Database(path, LOG_FORMAT, _SCHEMA, "PRAGMA synchronous=FULL", wait=5.0)

    def add(self, searches: Sequence[Search]) -> None:
        rows = [(s.session, s.time, s.id or s.key, encode(for_log(s))) for s in searches]
        with self._db.transaction() as db:
            if db.execute(_USED_BYTES).fetchone()[0] >= MAX_BYTES:
                raise DatabaseError(
                    f"{self._db.path} is full: the log's engine is not taking searches."
                    " Run `ctxrank doctor`."
                )
            insert = "INSERT INTO searches (session, time, id, record) VALUES (?, ?, ?, ?)"
            db.executemany(insert, rows)

    def find(self, search_id: str, limit: int) -> list[Search]:
        """A search waits here once for each time that it changed."""
        sql = "SELECT record FROM searches WHERE id = ? ORDER BY number DESC LIMIT ?"
        return [decode(record) for (record,) in self._db.rows(sql, (search_id, limit))]

    def due(self, now: float, limit: int) -> dict[int, Search]:
        sql = "SELECT number, record FROM searches WHERE due <= ? ORDER BY due, number LIMIT ?"
        return {number: decode(record) for number, record in self._db.rows(sql, (now, limit))}

    def settle(self, sent: Iterable[int], rejections: Mapping[int, str], now: float) -> None:
        """Drop what was sent. What was rejected steps aside, to be tried again much later."""
        with self._db.transaction() as db:
            db.executemany(
                "DELETE FROM searches WHERE number = ?",
                [(number,) for number in sent if number not in rejections],
            )
            db.executemany(
                "UPDATE searches SET due = ?, rejection = ? WHERE number = ?",
                [(now + RETRY_SECONDS, reason, number) for number, reason in rejections.items()],
            )

    def add_tallies(self, tallies: Mapping[tuple[int, str], int]) -> None:
        with self._db.transaction() as db:
            db.executemany(
                "INSERT INTO tallies (minute, name, count) VALUES (?, ?, ?)"
                " ON CONFLICT DO UPDATE SET count = count + excluded.count",
                [(*key, count) for key, count in tallies.items()],
            )

    def unsent_tallies(self) -> list[Tally]:
        rows = self._db.rows("SELECT id, minute, name, count FROM tallies WHERE count > sent")
        return [Tally(*row) for row in rows]

    def settle_tallies(self, sent: Iterable[Tally], now: float) -> None:
        with self._db.transaction() as db:
            db.executemany(
                "UPDATE tallies SET sent = ?4 WHERE (id, minute, name) = (?1, ?2, ?3)", sent
            )
            closed = now - _OPEN_MINUTE_SECONDS
            db.execute("DELETE FROM tallies WHERE sent = count AND minute < ?", (closed,))

    def backlog(self) -> Backlog:
        (row,) = self._db.rows(
            "SELECT count(*) - count(rejection), count(rejection), max(rejection),"
            " min(time) FILTER (WHERE rejection IS NULL) FROM searches"
        )
        return Backlog(*row)

    def forget(self, session: str) -> list[Search]:
        rows = self._db.rows("DELETE FROM searches WHERE session = ? RETURNING record", (session,))
        self._db.purge(session)
        return [decode(record) for (record,) in rows]

    def expire(self, before: float) -> None:
        self._db.rows("DELETE FROM tallies WHERE minute < ?", (before,))
        if self._db.change("DELETE FROM searches WHERE time < ?", (before,)):
            self.scrub()

    def scrub(self) -> None:
        self._db.scrub()

    @contextmanager
    def turn(self) -> Iterator[bool]:
        """Whether this worker may send. One at a time does, and a kill frees the turn."""
        path = self._db.path.with_suffix(".lock")
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = path.open("ab")
        except OSError as error:
            raise DatabaseError(f"Cannot use {path}: {error.strerror}") from error
        with file:
            yield _lock(file.fileno())


def _lock(descriptor: int) -> bool:
    for _ in attempts(_TURN_SECONDS):
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
    return False
