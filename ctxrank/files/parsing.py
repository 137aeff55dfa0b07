"""Turning a session log into spooled searches, on several cores if it is large."""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from ctxrank.files.batches import batches
from ctxrank.files.line import decode_line
from ctxrank.files.lines import Lines, bad_line
from ctxrank.files.session_log import Notes, to_search
from ctxrank.files.staging import Staged, stage

CHUNK_LENGTH = 1 << 20
CHUNKS_BEFORE_WORKERS = 32  # a smaller file is read before they would have started
MAX_WORKERS = 4

_Chunk = list[tuple[int, str]]


class _Parsed(NamedTuple):
    searches: list[Staged]
    notes: Notes


def parse_log(texts: Lines, path: Path, secret: str, notes: Notes) -> Iterator[Staged]:
    """In the file's order."""
    parse = partial(_parse, path, secret)
    chunks = batches(texts, CHUNK_LENGTH, lambda entry: len(entry[1]))
    first = map(parse, islice(chunks, CHUNKS_BEFORE_WORKERS))
    for parsed in chain(first, _in_workers(parse, chunks)):
        notes.update(parsed.notes)
        yield from parsed.searches


def _parse(path: Path, secret: str, chunk: _Chunk) -> _Parsed:
    parsed = _Parsed([], Notes())
    for number, text in chunk:
        try:
            parsed.searches.append(stage(to_search(decode_line(text), secret, parsed.notes)))
        except ValueError as error:
            raise bad_line(path, number, error) from None
    return parsed


def _in_workers(parse: Callable[[_Chunk], _Parsed], chunks: Iterator[_Chunk]) -> Iterator[_Parsed]:
    workers = min(MAX_WORKERS, os.cpu_count() or 1)
    if workers == 1 or not (first := next(chunks, None)):
        yield from map(parse, chunks)
        return
    # Only a few chunks are under way at a time, which bounds memory.
    waiting: deque[Future[_Parsed]] = deque()
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start_worker) as pool:
        for chunk in chain([first], chunks):
            waiting.append(pool.submit(parse, chunk))
            if len(waiting) > 3 * workers:
                yield waiting.popleft().result()
        for future in waiting:
            yield future.result()


def _start_worker() -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""

    def outlive_nobody() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    gc.disable()  # parsing makes no cycles
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=outlive_nobody, daemon=True).start()
