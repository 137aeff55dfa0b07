"""A SQLite file that every thread and worker can use."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ctxrank.errors import StoreError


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

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Run one statement in a transaction of its own."""
        with self._connected() as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self._connected() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        # Threads queue on the lock, which is far cheaper than SQLite's sleep-and-retry.
        if not self._lock.acquire(timeout=self._wait):
            raise StoreError(f"Cannot use {self.path}: database is locked")
        try:
            if self._connection is None:
                self._connection = self._open()
            yield self._connection
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"Cannot use {self.path}: {error}") from error
        finally:
            self._lock.release()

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
                raise StoreError(f"{self.path} has format {found}: upgrade ctxrank to open it.")
            if not found:
                connection.executescript(
                    f"PRAGMA journal_mode=WAL; BEGIN IMMEDIATE; {self._schema};"
                    f"PRAGMA user_version={self._version}; COMMIT"
                )
            # Erased sessions must not linger in free pages.
            connection.executescript(
                f"PRAGMA secure_delete=ON; PRAGMA journal_size_limit=33554432; {self._pragmas}"
            )
        except BaseException:
            connection.close()
            raise
        return connection

    def scrub(self) -> None:
        """Empty the write-ahead log, which still holds rows that were just erased."""
        self.rows("PRAGMA wal_checkpoint(TRUNCATE)")
