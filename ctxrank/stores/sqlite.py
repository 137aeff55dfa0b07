"""A SQLite file that every thread and worker can use."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ctxrank.errors import DatabaseError

_SCRUB_SECONDS = 10.0
_SCAN_BYTES = 1 << 20


class Database:
    """One connection per process, opened on first use. `schema` must be safe to run twice."""

    def __init__(self, path: Path, version: int, schema: str, pragmas: str, wait: float) -> None:
        self.path = path
        self._version = version
        self._schema = schema
        self._pragmas = pragmas
        self._wait = wait
        self._lock = threading.Lock()
        self._connection: sqlite3.Connection | None = None
        self._descriptor: int | None = None
        self._checkpointing: threading.Thread | None = None

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Run one statement in a transaction of its own."""
        with self as connection:
            return connection.execute(sql, parameters).fetchall()

    def change(self, sql: str, parameters: Sequence[Any]) -> int:
        """Like `rows`, but returns the number of rows changed."""
        with self as connection:
            return connection.execute(sql, parameters).rowcount

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def large_transaction(self) -> Iterator[sqlite3.Connection]:
        """Durable on return, but copied to the main file while the caller prepares the next."""

        def checkpoint() -> None:
            # If this fails, the rows stay in the write-ahead log for a later checkpoint.
            with suppress(DatabaseError), self as connection:
                connection.executescript(
                    f"PRAGMA wal_autocheckpoint={usual}; PRAGMA wal_checkpoint"
                )

        if self._checkpointing:
            self._checkpointing.join()
        with self.transaction() as connection:
            (usual,) = connection.execute("PRAGMA wal_autocheckpoint").fetchone()
            # Room for all the index pages that the rows touch, so each is written once.
            connection.execute("PRAGMA cache_size=-256000")
            connection.execute("PRAGMA journal_size_limit=268435456")
            yield connection
            connection.execute("PRAGMA wal_autocheckpoint=0")
        self._checkpointing = threading.Thread(target=checkpoint, daemon=False)
        self._checkpointing.start()

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds rows that were just erased."""
        for _ in attempts(_SCRUB_SECONDS):
            ((busy, _pages, _moved),) = self.rows("PRAGMA wal_checkpoint(TRUNCATE)")
            if not busy:
                return
        raise DatabaseError(
            f"Cannot wipe erased rows from {self.path} while another program reads it."
        )

    def purge(self, session: str) -> None:
        """Leave no bytes of a session whose rows were just deleted.

        About one session in a hundred has stale copies in the unused parts of pages. Only then
        is the file rebuilt, which keeps writers waiting.
        """
        self.scrub()
        if self._holds(session):
            self.rows("VACUUM")
            self.scrub()

    def __enter__(self) -> sqlite3.Connection:
        # Threads queue on the lock, which is far cheaper than SQLite's sleep-and-retry.
        if not self._lock.acquire(timeout=self._wait):
            raise DatabaseError(f"Cannot use {self.path}: database is locked")
        if self._connection is None:
            try:
                self._connection = self._open()
            except BaseException as error:
                self.__exit__(type(error), error, None)
                raise
        return self._connection

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self._lock.release()
        if isinstance(error, sqlite3.Error | OSError):
            raise DatabaseError(f"Cannot use {self.path}: {error}") from error

    def _open(self) -> sqlite3.Connection:
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(mode=0o600)
        connection = sqlite3.connect(
            self.path, timeout=self._wait, isolation_level=None, check_same_thread=False
        )
        try:
            (found,) = connection.execute("PRAGMA user_version").fetchone()
            if found > self._version:
                raise DatabaseError(f"{self.path} has format {found}: upgrade ctxrank to open it.")
            # Erased sessions must not linger in free pages.
            connection.executescript(
                f"PRAGMA secure_delete=ON; PRAGMA journal_size_limit=33554432; {self._pragmas}"
            )
            if not found:
                self._create(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _create(self, connection: sqlite3.Connection) -> None:
        # SQLite does not wait for its turn to change the journal mode.
        for _ in attempts(self._wait):
            with suppress(sqlite3.OperationalError):
                connection.execute("PRAGMA journal_mode=WAL")
                break
        connection.executescript(
            f"PRAGMA journal_mode=WAL; BEGIN IMMEDIATE; {self._schema};"
            f"PRAGMA user_version={self._version}; COMMIT"
        )

    def _holds(self, text: str) -> bool:
        # Never closed: closing any descriptor of a file drops the locks that SQLite holds on it.
        if self._descriptor is None:
            self._descriptor = os.open(self.path, os.O_RDONLY)
        needle = text.encode()
        return any(
            needle in os.pread(self._descriptor, _SCAN_BYTES + len(needle), offset)
            for offset in range(0, self.path.stat().st_size, _SCAN_BYTES)
        )


def attempts(seconds: float) -> Iterator[None]:
    """Yields at once, then every few milliseconds until the time is up."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        yield
        time.sleep(0.01)
