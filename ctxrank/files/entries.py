"""The JSON values in a file: one a line, or one document that spans the file."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from ctxrank.errors import InputError
from ctxrank.files.lines import Lines, bad_line

MAX_DOCUMENT_LENGTH = 100_000_000

_BETWEEN_VALUES = re.compile(r"[\s,\[\]]*")


def peek(lines: Lines) -> tuple[str, Lines]:
    """The first line that is not blank, stripped, and the lines from there on."""
    for number, line in lines:
        if not line.isspace():
            return line.strip(), chain([(number, line)], lines)
    return "", lines


def is_json(first_line: str) -> bool:
    return re.match(r"\{|\[\s*(\{|\]|$)", first_line) is not None


def json_texts(lines: Lines, path: Path) -> Lines:
    """The text of each object, with the line on which it starts."""
    first, lines = peek(lines)
    if first.startswith("[") or first == "{":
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
