"""Records set aside on disk, so that a file of any size can be checked and sorted."""

import sqlite3
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import groupby, starmap
from operator import itemgetter
from typing import Generic, TypeVar

import msgspec

from ctxrank.errors import StoreError
from ctxrank.files.batches import batches
from ctxrank.stores.encoding import encode

T = TypeVar("T")
Packed = tuple[str, float, bytes]

_ROW_OVERHEAD = 1000  # so that a batch of tiny records is bounded too


def pack(group: str, place: float, record: object) -> Packed:
    return group, place, encode(record)


class Spool(Generic[T]):
    """Each record has a group and a place in it. The file has no name and goes with the object."""

    def __init__(self, kind: type[T]) -> None:
        self._decode = msgspec.msgpack.Decoder(kind).decode
        self._size = 0
        self._db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.executescript(
            "PRAGMA page_size=32768; PRAGMA journal_mode=OFF; PRAGMA cache_size=-32000;"
            "PRAGMA secure_delete=OFF; CREATE TABLE records (bundle TEXT, place REAL, data BLOB)"
        )

    def __len__(self) -> int:
        return self._size

    def extend(self, records: Iterable[tuple[str, float, T]]) -> None:
        self.extend_packed(starmap(pack, records))

    def extend_packed(self, rows: Iterable[Packed]) -> None:
        with _disk_faults():
            self._size += self._db.executemany(
                "INSERT INTO records VALUES (?, ?, ?)", rows
            ).rowcount

    def replace(self, number: int, record: T) -> None:
        with _disk_faults():
            update = "UPDATE records SET data = ? WHERE rowid = ?"
            self._db.execute(update, (encode(record), number))

    def __iter__(self) -> Iterator[T]:
        """In order of arrival."""
        return map(self._decode, self._encoded())

    def batches(self, size: int) -> Iterator[list[bytes]]:
        """Encoded as the stores would, in order of arrival, about `size` bytes at a time."""
        return batches(self._encoded(), size, lambda data: len(data) + _ROW_OVERHEAD)

    def _encoded(self) -> Iterator[bytes]:
        with _disk_faults():
            yield from map(
                itemgetter(0), self._db.execute("SELECT data FROM records ORDER BY rowid")
            )

    def groups(self) -> Iterator[tuple[str, Iterator[tuple[int, T]]]]:
        """Groups in order of first arrival, each with its numbered records in order of place."""
        with _disk_faults():
            rows = self._db.execute(
                "SELECT bundle, number, data FROM"
                " (SELECT rowid AS number, min(rowid) OVER (PARTITION BY bundle) AS first"
                " FROM records) JOIN records ON records.rowid = number"
                " ORDER BY first, place, number"
            )
            for group, members in groupby(rows, itemgetter(0)):
                yield group, ((number, self._decode(data)) for _, number, data in members)


@contextmanager
def _disk_faults() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise StoreError(
            f"Cannot use a temporary file: {error}. Set TMPDIR to a folder with more room."
        ) from error
