"""The JSON values in a file: one a line, or one document that spans the file."""

import json
import re
from collections.abc import Iterator
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Literal

from ctxrank.errors import InputError
from ctxrank.files.lines import Lines, bad_line

MAX_DOCUMENT_LENGTH = 100_000_000

_OPENING = re.compile(r"\s*(\{|\[\s*(\{|\]|$))")
_BETWEEN_VALUES = re.compile(r"[\s,\[\]]*")


def sniff(lines: Lines) -> tuple[Literal["empty", "json", "table"], Lines]:
    """What the file holds, and its lines again. A bad first line does not make JSON a table."""
    start = list(islice(dropwhile(lambda entry: entry[1].isspace(), lines), 3))
    if not start:
        return "empty", lines
    is_json = _OPENING.match(start[0][1]) or any(line.startswith('{"') for _, line in start)
    return "json" if is_json else "table", chain(start, lines)


def json_texts(lines: Lines, path: Path) -> Lines:
    """The text of each object, with the line on which it starts. `lines` come from `sniff`."""
    first = next(lines)
    lines = chain([first], lines)
    if first[1].lstrip().startswith("[") or first[1].strip() == "{":
        return _objects(lines, path)
    return (entry for entry in lines if not entry[1].isspace())


def _objects(lines: Lines, path: Path) -> Iterator[tuple[int, str]]:
    """Of a JSON array, or of indented objects one after another."""
    number, text = _whole(lines, path)
    decoder = json.JSONDecoder()
    counted = end = 0
    while (start := _BETWEEN_VALUES.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        number += text.count("\n", counted, start)
        counted = start
        try:
            _, end = decoder.raw_decode(text, start)
        except (ValueError, RecursionError) as error:
            number += text.count("\n", start, getattr(error, "pos", start))
            reason = getattr(error, "msg", error)
            raise bad_line(path, number, f"not valid JSON ({reason})") from None
        yield number, text[start:end]
    if text.lstrip().startswith("[") and not text.rstrip().endswith("]"):
        raise InputError(f"{path} is cut short: its list does not end.")


def _whole(lines: Lines, path: Path) -> tuple[int, str]:
    start, first = next(lines)
    parts, length = [first], len(first)
    for _, line in lines:
        parts.append(line)
        if (length := length + len(line)) > MAX_DOCUMENT_LENGTH:
            raise InputError(
                f"{path} is too large to read as one JSON document. Write one object a line."
            )
    return start, "".join(parts)
