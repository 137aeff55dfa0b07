"""The demo's documents, and the JSON Lines file that `--corpus` names."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError, model_validator

from ctxrank.errors import InputError
from ctxrank.files.line import Paths
from ctxrank.files.lines import bad_line, read_lines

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
    categories: Paths = ()

    @model_validator(mode="before")
    @classmethod
    def _tidy_keys(cls, line: Any) -> Any:
        if not isinstance(line, dict):
            return line
        return {key.strip().lower(): value for key, value in line.items() if value is not None}


def read_corpus(path: Path) -> list[Document]:
    """Read one document a line, plain or gzipped."""
    documents: list[Document] = []
    first_seen: dict[str, int] = {}
    for number, line in read_lines(path):
        if line.isspace():
            continue
        try:
            document = _document(line)
        except ValueError as error:
            raise bad_line(path, number, f"{error}. Each line should be like {_EXAMPLE}") from error
        if (first := first_seen.setdefault(document.id, number)) != number:
            problem = (
                f"id {document.id!r} is already on line {first}. Give each document its own id"
            )
            raise bad_line(path, number, problem)
        documents.append(document)
    if not documents:
        raise InputError(f"{path} holds no documents. Each line should be like {_EXAMPLE}")
    return documents


def _document(line: str) -> Document:
    try:
        fields = _Line.model_validate_json(line)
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
