"""Adding what was read to the log."""

from msgspec import Struct

from ctxrank.context.session import HORIZON_SECONDS
from ctxrank.files.completion import History
from ctxrank.files.reading import LogReader
from ctxrank.progress import progress
from ctxrank.stores.contract import Log
from ctxrank.stores.encoding import Records

# A batch is one transaction, which a live proxy has to wait for.
_BATCH_BYTES = 100_000_000


class Imported(Struct):
    searches: int
    added: int
    already_logged: int
    without_matches: int
    missing_ids: int
    notes: dict[str, int]


def import_log(reader: LogReader, log: Log) -> Imported:
    """Nothing is written until everything has been checked and matched."""
    searches = reader.finish(_history(log), log.scan)
    added = 0
    with progress("Writing the log", len(searches)) as advance:
        for batch in searches.batches(_BATCH_BYTES):
            added += log.add(Records(batch))
            advance(len(batch))
    return Imported(
        searches=len(searches),
        added=added,
        already_logged=len(searches) - added,
        without_matches=reader.unmatched,
        missing_ids=reader.missing_ids,
        notes=dict(+reader.notes),
    )


def _history(log: Log) -> History:
    """A session may have begun in yesterday's file, but not if the log ends long before it."""
    end = max((search.time for search in log.latest(1)), default=float("-inf"))
    return lambda session, start: log.session(session) if start - end <= HORIZON_SECONDS else ()
