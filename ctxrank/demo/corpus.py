"""The demo's documents, and the JSON Lines file that `--corpus` names."""

import gzip
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError, field_validator, model_validator

from ctxrank.errors import InputError

MAX_LINE_BYTES = 10_000_000

_EXAMPLE = '{"id": "1", "title": "Bass", "text": "A fish.", "categories": ["Nature/Fish"]}'


@dataclass(frozen=True)
class Document:
    id: str
    title: str
    text: str
    categories: tuple[str, ...]


def words(text: str) -> list[str]:
    """The words that a person might search for."""
    return re.findall(r"\w{3,}", text.lower())


class _Line(BaseModel, coerce_numbers_to_str=True, str_strip_whitespace=True):
    id: str
    title: str = ""
    text: str = ""
    categories: tuple[str, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, line: Any) -> Any:
        if not isinstance(line, dict):
            return line
        return {key.strip().lower(): value for key, value in line.items() if value is not None}

    @field_validator("categories", mode="before")
    @classmethod
    def _one_or_many(cls, categories: Any) -> Any:
        return [categories] if isinstance(categories, str) else categories


def read_corpus(path: Path) -> list[Document]:
    """Read one document a line, gzipped if the name ends in .gz."""
    documents: list[Document] = []
    first_seen: dict[str, int] = {}
    for number, line in _lines(path):
        try:
            document = _document(line)
        except ValueError as error:
            raise InputError(
                f"{path}, line {number}: {error}. Each line should be UTF-8 JSON like {_EXAMPLE}"
            ) from error
        if first_seen.setdefault(document.id, number) != number:
            raise InputError(
                f"{path}, line {number}: id {document.id!r} is already on line "
                f"{first_seen[document.id]}. Give each document its own id."
            )
        documents.append(document)
    if not documents:
        raise InputError(f"{path} holds no documents. Each line should be like {_EXAMPLE}")
    return documents


def _lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            lines = iter(lambda: file.readline(MAX_LINE_BYTES + 1), b"")
            yield from ((n, line) for n, line in enumerate(lines, start=1) if not line.isspace())
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(
            f"Cannot read {path}: {reason}. Check the file given to --corpus."
        ) from error


def _document(line: bytes) -> Document:
    if len(line) > MAX_LINE_BYTES:
        raise ValueError(f"longer than {MAX_LINE_BYTES:,} bytes")
    try:
        fields = _Line.model_validate_json(line.decode("utf-8-sig"))
    except ValidationError as error:
        first = error.errors()[0]
        # The parser saw this line alone, so its own line number would mislead.
        message = re.sub(r" at line \d+ column", " at column", first["msg"])
        raise ValueError(": ".join([*map(str, first["loc"][:1]), message])) from error
    if not 0 < len(fields.id.encode()) <= 512:
        raise ValueError("id must be 1 to 512 bytes long")
    if not (fields.title or fields.text):
        raise ValueError("there is neither a title nor a text")
    return Document(fields.id, fields.title, fields.text, tuple(filter(None, fields.categories)))
