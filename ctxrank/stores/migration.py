"""Copying the embedded log and shelf to the shared ones. The originals are left as they are."""

from collections.abc import Callable
from hashlib import blake2b
from itertools import islice
from uuid import uuid4

from msgspec import Struct

from ctxrank.errors import InputError
from ctxrank.records import digest
from ctxrank.settings import Settings
from ctxrank.stores import LOG_FILE, MIGRATION_MEMORY, Stores
from ctxrank.stores.contract import Log, Shelf
from ctxrank.stores.documents import read_document, write_document
from ctxrank.stores.elastic_log import ElasticLog
from ctxrank.stores.spool import Tally

# The pointers come last, so that they never name something that has yet to arrive.
FOLDERS = ("models", "uploads", "experiments", "active")
_BATCH = 5000


class Migrated(Struct, kw_only=True):
    searches: int = 0
    new_searches: int = 0
    counters: int = 0
    copied: list[str] = []
    kept: list[str] = []  # shared documents that differ from ours, and were left alone


class _Memory(Struct):
    """Kept in the data folder, so that a second run can recognise the work of the first."""

    source: str
    copied: dict[str, str] = {}  # document -> fingerprint


class Migration:
    def __init__(self, settings: Settings) -> None:
        stores = Stores(settings)
        if not stores.shared_log:
            raise InputError("Name the shared log's engine with --log-url or CTXRANK_LOG_URL.")
        self._source: Log = stores.embedded.log
        self._target: ElasticLog = stores.shared_log
        self._ours: Shelf = stores.embedded.shelf
        self._shared: Shelf = stores.shelf
        self._documents = [f"{f}/{name}" for f in FOLDERS for name in self._ours.names(f)]
        if not self._documents and not (settings.data / LOG_FILE).exists():
            raise InputError(f"{settings.data} has no log or models. Name the folder with --data.")
        self._memory = read_document(self._ours, MIGRATION_MEMORY, _Memory) or _Memory(uuid4().hex)
        self.searches = self._source.size().searches

    def run(self, advance: Callable[[float], None]) -> Migrated:
        self._remember()
        result = Migrated(counters=self._copy_counters())
        searches = self._source.scan(float("-inf"))
        while batch := list(islice(searches, _BATCH)):
            result.new_searches += self._target.add_unless_forgotten(batch)
            result.searches += len(batch)
            advance(len(batch))
        for name in self._documents:
            self._copy_document(name, result)
        return result

    def _copy_counters(self) -> int:
        tallies = [
            Tally(digest(self._memory.source, str(minute), name), minute, name, total)
            for minute, totals in self._source.tallies(0, 60).items()
            for name, total in totals.items()
        ]
        self._target.set_tallies(tallies)
        return len(tallies)

    def _copy_document(self, name: str, result: Migrated) -> None:
        """What was changed in the shared store, such as the active model, stays changed."""
        ours, shared = self._ours.get(name), self._shared.get(name)
        if ours is None or ours == shared:
            return
        if shared is not None and _fingerprint(shared) != self._memory.copied.get(name):
            result.kept.append(name)
            return
        self._shared.put(name, ours)
        self._memory.copied[name] = _fingerprint(ours)
        self._remember()
        result.copied.append(name)

    def _remember(self) -> None:
        write_document(self._ours, MIGRATION_MEMORY, self._memory)


def _fingerprint(data: bytes) -> str:
    return blake2b(data, digest_size=16).hexdigest()
