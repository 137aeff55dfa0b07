"""Labelled examples from a file."""

import random
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, ValidationError

from ctxrank.context.terms import fold
from ctxrank.files.entries import json_texts, sniff
from ctxrank.files.line import Paths, describe, parse_json, tidy_keys
from ctxrank.files.lines import Lines, bad_line, read_lines
from ctxrank.files.tables import table_rows
from ctxrank.files.values import split_paths
from ctxrank.topics.classifier import MAX_TEXT_LENGTH, Example

MAX_EXAMPLES = 20_000

_COLUMNS = {
    "text": ["body", "content", "description", "snippet"],
    "categories": ["category", "path", "paths", "topic", "topics", "label", "category_path"],
    "title": ["name", "headline"],
}


def _named(name: str) -> AliasChoices:
    return AliasChoices(name, *_COLUMNS[name])


class _Labelled(BaseModel, coerce_numbers_to_str=True):
    title: str = Field("", validation_alias=_named("title"))
    text: str = Field("", validation_alias=_named("text"))
    categories: Paths = Field((), validation_alias=_named("categories"))


def read_examples(path: Path) -> list[Example]:
    """From JSON Lines or CSV. Entries without a text or a path are not examples."""
    kind, lines = sniff(read_lines(path))
    entries = _json_entries(lines, path) if kind == "json" else _table_entries(lines, path)
    examples = (
        example_of([entry.title, entry.text], (p.replace(" > ", "/") for p in entry.categories))
        for entry in entries
    )
    return _one_spelling(sample(example for example in examples if example.text and example.paths))


def _one_spelling(examples: list[Example]) -> list[Example]:
    """Paths that people typed differ in case and spacing. The commonest form stands for all."""
    uses = Counter(path for example in examples for path in example.paths)
    usual = {fold(path): path for path, _ in reversed(uses.most_common())}
    return [Example(text, tuple(usual[fold(path)] for path in paths)) for text, paths in examples]


def example_of(texts: Iterable[str], paths: Iterable[str]) -> Example:
    tidy = ("/".join(filter(None, map(str.strip, path.split("/")))) for path in paths)
    return Example(joined_text(texts), tuple(dict.fromkeys(filter(None, tidy))))


def joined_text(texts: Iterable[str]) -> str:
    return " ".join(texts).strip()[:MAX_TEXT_LENGTH]


def sample(examples: Iterable[Example]) -> list[Example]:
    """Evenly from the whole source, which may well be sorted by topic."""
    chance = random.Random(0)
    kept: list[Example] = []
    for seen, example in enumerate(examples):
        if seen < MAX_EXAMPLES:
            kept.append(example)
        elif (place := chance.randint(0, seen)) < MAX_EXAMPLES:
            kept[place] = example
    return kept


def _json_entries(lines: Lines, path: Path) -> Iterator[_Labelled]:
    for number, text in json_texts(lines, path):
        try:
            value: Any = parse_json(text)
            if not isinstance(value, dict):
                raise ValueError("an example should be a JSON object")
            yield _Labelled.model_validate(tidy_keys(value))
        except ValidationError as error:
            raise bad_line(path, number, describe(error)) from None
        except ValueError as error:
            raise bad_line(path, number, error) from None


def _table_entries(lines: Lines, path: Path) -> Iterator[_Labelled]:
    for _, cells in table_rows(lines, path, _COLUMNS, optional=["title"]):
        yield _Labelled.model_validate(cells | {"categories": split_paths(cells["categories"])})
