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
_NO_KEY = np.uint64(np.iinfo(np.uint64).max)


class Tally(NamedTuple):
    """Per result."""

    clicks: Floats
    expected: Floats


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
        # Ascending. A last entry without counts stands for every key that is missing.
        self._keys = np.append(keys, _NO_KEY)
        self._counts = np.zeros((len(self._keys), 2))
        self._counts[:-1] = np.array([clicks, expected], np.float32).T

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
        entries = np.empty(len(self._keys) - 1, _ENTRY)
        entries["key"] = self._keys[:-1]
        entries["clicks"], entries["expected"] = self._counts[:-1].T
        return entries.tobytes()

    def overall(self, docs: Keys) -> Tally:
        """Under any query. `docs` are marks."""
        counts = self._look_up(docs)
        return Tally(counts[:, 0], counts[:, 1])

    def similar(self, terms: Iterable[str], docs: Keys) -> Tally:
        """Under each query, weighted by its likeness to the one with these terms."""
        keys = np.array(query_keys(terms)[1:], np.uint64)[:, None] | docs
        counts = self._look_up(keys).sum(axis=0) / max(1, len(keys)) ** 0.5
        return Tally(counts[:, 0], counts[:, 1])

    def _look_up(self, keys: Keys) -> Floats:
        at = self._keys.searchsorted(keys)
        at[self._keys[at] != keys] = -1
        return self._counts.take(at, axis=0)
