"""Click counts across sessions: what a document got, against what its positions would predict."""

from collections.abc import Iterable
from typing import NamedTuple
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Keys = NDArray[np.uint64]

_ENTRY = np.dtype([("key", "<u8"), ("clicks", "<f4"), ("expected", "<f4")])
_ANY_QUERY = 0


class Tally(NamedTuple):
    """Per result: under any query, and under each query weighted by its likeness to this one."""

    clicks: Floats
    expected: Floats
    similar_clicks: Floats
    similar_expected: Floats


def marks(texts: Iterable[str]) -> list[int]:
    """32-bit hashes, so that a model holds no query, document id or session in clear."""
    return [crc32(text.encode(errors="replace")) for text in texts]


def query_keys(terms: Iterable[str]) -> list[int]:
    """The upper halves of a query's keys, "any query" first. The lower is a document's mark."""
    return [_ANY_QUERY, *((mark or 1) << 32 for mark in marks(terms))]


class CountTable:
    """Clicks and expected clicks per document, and per term and document.

    A query of n terms counts 1/√n under each, when stored and when looked up, so the sum over
    its terms weights every past query by its cosine with this one.
    """

    def __init__(self, keys: Keys, clicks: Floats, expected: Floats) -> None:
        self._keys = keys  # ascending
        self._counts = np.array([clicks, expected], np.float32)

    @classmethod
    def decode(cls, data: bytes) -> "CountTable | None":
        if not data:
            return None
        entries = np.frombuffer(data, _ENTRY)
        keys, clicks, expected = (entries[name].copy() for name in ("key", "clicks", "expected"))
        counts = np.array([clicks, expected])
        if (keys[1:] <= keys[:-1]).any() or not (np.isfinite(counts) & (counts >= 0)).all():
            raise ValueError("its click counts are corrupt")
        return cls(keys, clicks, expected)

    def encode(self) -> bytes:
        entries = np.empty(len(self._keys), _ENTRY)
        entries["key"] = self._keys
        entries["clicks"], entries["expected"] = self._counts
        return entries.tobytes()

    def tally(self, terms: Iterable[str], docs: Iterable[str]) -> Tally:
        keys = np.array(query_keys(terms), np.uint64)[:, None] | np.array(marks(docs), np.uint64)
        at = self._keys.searchsorted(keys)
        found = self._keys.take(at, mode="clip") == keys
        counts = (self._counts.take(at, axis=1, mode="clip") * found).astype(np.float64)
        similar = counts[:, 1:].sum(axis=1) / max(1, len(keys) - 1) ** 0.5
        return Tally(counts[0, 0], counts[1, 0], similar[0], similar[1])
