"""Text files, plain or gzipped, line by line."""

import gzip
import io
import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from ctxrank.errors import CtxrankError, InputError

MAX_LINE_LENGTH = 16_000_000

Lines = Iterator[tuple[int, str]]
Advance = Callable[[float], None]


def bad_line(source: object, number: int, problem: object) -> InputError:
    return InputError(f"{source}, line {number}: {str(problem).rstrip('.')}.")


def read_lines(path: Path, advance: Advance = lambda _: None) -> Lines:
    """Every line with its number. `advance` is told of the file's bytes as they are read."""
    number = done = 0
    try:
        with path.open("rb") as raw, _as_text(raw) as text:
            while line := text.readline(MAX_LINE_LENGTH + 1):
                number += 1
                if len(line) > MAX_LINE_LENGTH:
                    raise bad_line(path, number, f"longer than {MAX_LINE_LENGTH:,} characters")
                if number % 1024 == 0 and raw.seekable():
                    advance(raw.tell() - done)
                    done = raw.tell()
                yield number, line
            advance(path.stat().st_size - done)
    except UnicodeDecodeError as error:
        number += error.object.count(b"\n", 0, error.start) + 1
        raise bad_line(path, number, "this is not UTF-8 text. Save the file as UTF-8") from error
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {path}: {reason}.") from error


def _as_text(raw: io.BufferedReader) -> io.TextIOWrapper:
    zipped = raw.peek(2).startswith(b"\x1f\x8b")
    stream = cast(BinaryIO, gzip.GzipFile(fileobj=raw)) if zipped else raw
    return io.TextIOWrapper(stream, encoding="utf-8-sig")


def write_lines(path: Path, lines: Iterable[bytes]) -> None:
    """Gzipped if the name ends in .gz. The file appears whole or not at all."""
    try:
        with _replacing(path) as raw:
            if path.suffix.lower() == ".gz":
                with gzip.GzipFile("", "wb", compresslevel=3, fileobj=raw) as zipped:
                    zipped.writelines(lines)
            else:
                raw.writelines(lines)
    except OSError as error:
        wrong_path = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError)
        failure = InputError if wrong_path else CtxrankError
        raise failure(f"Cannot write {path}: {error.strerror}.") from error


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    if path.exists() and not path.is_file():  # a pipe or device must not be replaced
        with path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        draft.touch(mode=0o600)  # it holds what people searched for
        with draft.open("wb", buffering=1 << 20) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
