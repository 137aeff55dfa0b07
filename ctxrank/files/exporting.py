"""Writing the log to a file."""

from collections.abc import Iterator
from pathlib import Path

from ctxrank.files.lines import write_lines
from ctxrank.files.session_log import session_log_lines
from ctxrank.files.svmrank import svmrank_lines
from ctxrank.files.ubi_export import ubi_lines
from ctxrank.progress import progress
from ctxrank.records import Search
from ctxrank.stores.contract import Log

_WRITERS = {"sessions": session_log_lines, "ubi": ubi_lines, "svmrank": svmrank_lines}


def export_log(log: Log, path: Path, file_format: str = "sessions") -> int:
    """Returns the number of searches read from the log."""
    count = 0

    def searches() -> Iterator[Search]:
        nonlocal count
        with progress("Reading the log", log.size().searches) as advance:
            for count, search in enumerate(log.scan(), start=1):
                if count % 1000 == 0:
                    advance(1000)
                yield search
            advance(count % 1000)

    write_lines(path, _WRITERS[file_format](searches()))
    return count
