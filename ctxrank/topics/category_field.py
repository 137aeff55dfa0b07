"""The category field of the user's indices: reading its labels, and filling in its gaps."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from ctxrank.engine.client import Engine, index_path
from ctxrank.engine.documents import Hit, bulk, scroll
from ctxrank.engine.schema import fetch_schema
from ctxrank.errors import InputError
from ctxrank.resources import resource
from ctxrank.settings import Settings
from ctxrank.topics.classifier import Example
from ctxrank.topics.examples import MAX_EXAMPLES, example_of, joined_text

DEFAULT_FIELD = "categories"
# Repeats each path that we wrote, so that a later run does not learn from our own guesses.
PREDICTED = "ctxrank_predicted"

_SEEDED = {"seed": 0, "field": "_seq_no"}


class CategoryField:
    def __init__(self, engine: Engine, settings: Settings) -> None:
        self._engine = engine
        self._indices = settings.require_index()
        schema = fetch_schema(engine, self._indices, settings.text_field, None)
        self._concrete = schema.indices
        name = settings.category_field or schema.category_field or DEFAULT_FIELD
        parent = name.rpartition(".")[0]
        self.name = parent if parent and self._mapped(parent) else name  # not a multi-field
        self._text_fields = [
            f for f in schema.text_fields if not f"{f}.".startswith(f"{self.name}.")
        ]
        if not self._text_fields:
            raise InputError("The index has no text field. Name one with --text-field.")
        self._labelled = {"exists": {"field": self.name}}
        self._unlabelled = {"bool": {"must_not": self._labelled}}

    def examples(self) -> list[Example]:
        """The labelled documents, or a random part of them, less those that we labelled."""
        guessed = {"exists": {"field": PREDICTED}}
        theirs = {"bool": {"filter": self._labelled, "must_not": guessed}}
        query = {
            "function_score": {"query": theirs, "random_score": _SEEDED, "boost_mode": "replace"}
        }
        found: list[Example] = []
        for page in scroll(self._engine, self._indices, self._body(query) | {"sort": ["_score"]}):
            labels = ((hit, _values(hit.get("_source"), self.name)) for hit in page)
            found += (example_of([text_of(hit)], map(str, paths)) for hit, paths in labels)
            if len(found) >= MAX_EXAMPLES:
                break
        return sorted(example for example in found if example.text and example.paths)

    def count_gaps(self) -> int:
        path = index_path(self._indices, "_count")
        return int(self._engine.request("POST", path, {"query": self._unlabelled})["count"])

    def gaps(self) -> Iterator[list[Hit]]:
        """Pages of the documents without a category."""
        body = self._body(self._unlabelled) | {"seq_no_primary_term": True}
        for page in scroll(self._engine, self._indices, body):
            # A value that the mapping ignores does not "exist", yet it is there.
            yield [hit for hit in page if _is_vacant(hit.get("_source", {}), self.name)]

    def check_writable(self) -> None:
        mappings = self._engine.request("GET", index_path(self._indices, "_mapping"))
        for index, mapping in mappings.items():
            source = mapping["mappings"].get("_source", {})
            if source.get("enabled") is False or source.get("includes") or source.get("excludes"):
                raise InputError(
                    f"{index} does not keep whole documents in _source, so an update would lose "
                    "fields. Add the categories where the documents are indexed."
                )
        for index, kind in self._mapped(self.name).items():
            if kind not in ("keyword", "text"):
                raise InputError(f"{self.name} is a {kind} in {index}. Use --category-field.")

    def add_to_mappings(self) -> None:
        template = json.loads(resource("es_mappings/category.json").read_bytes())
        specs = template["template"]["mappings"]["properties"]
        for name, spec in ((self.name, specs[DEFAULT_FIELD]), (PREDICTED, specs[PREDICTED])):
            for index in sorted(set(self._concrete) - self._mapped(name).keys()):
                path = index_path([index], "_mapping")
                self._engine.request("PUT", path, {"properties": {name: spec}})

    def write(self, labels: Sequence[tuple[Hit, str]]) -> int:
        """Label the documents that nobody has changed since they were read, and count them."""
        lines: list[Any] = []
        for hit, path in labels:
            target = {"_index": hit["_index"], "_id": hit["_id"], "if_seq_no": hit["_seq_no"]}
            target["if_primary_term"] = hit["_primary_term"]
            if "_routing" in hit:
                target["routing"] = hit["_routing"]
            value: Any = [path]
            for key in reversed(self.name.split(".")):
                value = {key: value}
            lines += {"update": target}, {"doc": value | {PREDICTED: path}}
        return bulk(self._engine, lines).count(200) if lines else 0

    def refresh(self) -> None:
        """Without the privilege, the index's own refresh interval does as well."""
        self._engine.request("POST", index_path(self._indices, "_refresh"), allow=[403])

    def _body(self, query: dict[str, Any]) -> dict[str, Any]:
        source = [self.name, self.name.partition(".")[0]]
        return {"query": query, "fields": self._text_fields, "_source": source}

    def _mapped(self, field: str) -> dict[str, str]:
        """The field's type in each index that has it."""
        reply = self._engine.request("GET", index_path(self._indices, "_mapping", "field", field))
        return {
            index: spec.get("type")
            for index, found in reply.items()
            for spec in found["mappings"].get(field, {}).get("mapping", {}).values()
        }


def text_of(hit: Hit) -> str:
    return joined_text(_strings(hit.get("fields", {})))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, reverse=True)]  # a title before its text
    if isinstance(value, list):
        for item in value:
            yield from _strings(item)
    else:
        yield str(value)


def _values(source: Any, field: str) -> list[Any]:
    """A field's values, whether the document spells its path with objects or with dots."""
    if isinstance(source, list):
        return [value for item in source for value in _values(item, field)]
    if not field:
        return [] if source is None else [source]
    return [
        value
        for key, inner in (source.items() if isinstance(source, dict) else ())
        if f"{field}.".startswith(f"{key}.")
        for value in _values(inner, field[len(key) + 1 :])
    ]


def _is_vacant(source: Any, field: str) -> bool:
    """Also false if the way to the field leads through a list, which an update would replace."""
    if not isinstance(source, dict):
        return source is None
    head, _, rest = field.partition(".")
    return not _values(source, field) and (not rest or _is_vacant(source.get(head), rest))
