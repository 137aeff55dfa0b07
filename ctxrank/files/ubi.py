"""Reading User Behavior Insights (UBI) queries and events."""

from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Annotated, Any, NamedTuple

import msgspec
from pydantic import (
    AfterValidator,
    AliasChoices,
    AliasPath,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
)

from ctxrank.actions import ACTIONS
from ctxrank.engine.client import Engine, EngineRefusal
from ctxrank.engine.documents import scroll
from ctxrank.errors import InputError
from ctxrank.files.line import Name, Seconds, Time, describe, tidy_keys
from ctxrank.files.session_log import Notes
from ctxrank.files.values import parse_time
from ctxrank.records import digest, doc_name

_QUERY_KEYS = ("user_query", "query_response_hit_ids", "query_response_object_ids")
STRAYS = "events name no logged query or none of its hits, and were left out"
UNRANKED = 0
_BULK_ACTIONS = ({"index"}, {"create"})


def _at(*paths: str) -> Any:
    return Field(None, validation_alias=AliasChoices(*(AliasPath(*p.split(".")) for p in paths)))


_Ordinal = Annotated[int | None, BeforeValidator(lambda value: None if value == "" else value)]


class _Request(msgspec.Struct):
    """Of the search's body, which the plugin logs as text."""

    start: Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)] = msgspec.field(name="from", default=0)
    sort: list[str | dict[str, Any]] = []
    search_after: list[Any] = []


class Unreadable(ValueError):
    """A UBI document with a value that makes no sense."""

    def __init__(self, error: ValidationError) -> None:
        super().__init__(describe(error))
        steps = takewhile(lambda step: isinstance(step, str), error.errors()[0]["loc"])
        self.key = ".".join(map(str, steps))  # without a place in a list


class _Document(BaseModel, coerce_numbers_to_str=True, allow_inf_nan=False):
    query_id: str = ""
    timestamp: Annotated[Time, AfterValidator(parse_time)] | None = None
    session: str | None = _at("query_attributes.session_id", "session_id")
    client_id: str | None = None
    user_query: str | None = None
    hits: list[Name | None] | None = _at("query_response_hit_ids", "query_response_object_ids")
    action_name: str = ""
    doc: str | None = _at("event_attributes.object.object_id")
    index: str | None = _at("event_attributes.object.index")
    ordinal: _Ordinal = _at("event_attributes.position.ordinal")
    dwell: Seconds | None = _at("event_attributes.dwell")
    assumed: bool | None = _at("event_attributes.assumed")
    indices: list[str] | None = _at("query_attributes.hit_indices")


class Entry(NamedTuple):
    """What we use of a query (which has no action) or an event."""

    action: str
    time: float | None
    session: str | None
    client: str | None
    query: str | None
    docs: list[str]
    ordinal: int | None  # a query's is its first hit's in the engine's ranking, or UNRANKED
    dwell: float | None


def is_ubi(value: Any) -> bool:
    document = _unwrapped(value)
    keys = document.keys()
    ours = "results" in keys
    return not ours and (
        keys in _BULK_ACTIONS or not keys.isdisjoint(("action_name", *_QUERY_KEYS))
    )


def _unwrapped(value: Any) -> dict[str, Any]:
    """Dumps of an index hold each document under `_source`."""
    document = value.get("_source", value) if isinstance(value, dict) else None
    return tidy_keys(document) if isinstance(document, dict) else {}


def to_entries(value: Any, notes: Notes) -> Iterator[tuple[str, float, Entry]]:
    """A document as a record for a spool, or nothing if it has no bearing on ranking."""
    fields = _unwrapped(value)
    if fields.keys() in _BULK_ACTIONS:
        return
    if not is_ubi(value):
        raise ValueError("neither a UBI query (user_query) nor an event (action_name)")
    action = str(fields.get("action_name", "")).strip().lower()
    if "action_name" in fields and action not in ACTIONS:
        notes["events are of kinds that say nothing about results, and were left out"] += 1
        return
    try:
        d = _Document.model_validate(fields)
    except ValidationError as error:
        raise Unreadable(error) from None
    if action:
        docs = [doc_name(d.doc, d.index)] if d.doc else []
    else:
        hits = [hit for hit in d.hits or () if hit]
        if len(hits) < len(d.hits or ()):
            notes["queries have a hit without an id (see object_id_field), and were left out"] += 1
            return
        indices = d.indices if d.indices and len(d.indices) == len(hits) else [""] * len(hits)
        docs = list(map(doc_name, hits, indices))
    time = None if d.timestamp is None else float(d.timestamp)
    entry = Entry(action, time, d.session, d.client_id, d.user_query, docs, d.ordinal, d.dwell)
    if action and not d.query_id:
        notes[STRAYS] += 1
    elif not d.assumed:
        query_id = d.query_id or digest(repr(entry))
        if not action:
            entry = entry._replace(ordinal=_first_ordinal(fields.get("query")))
        yield query_id, time or 0.0, entry


def _first_ordinal(body: Any) -> int | None:
    """None if the search's body was not logged."""
    try:
        request = msgspec.json.decode(body, type=_Request)
    except (msgspec.DecodeError, RecursionError, TypeError):
        return None
    by_score = not request.sort or request.sort[0] == "_score" or [*request.sort[0]] == ["_score"]
    return request.start + 1 if by_score and not request.search_after else UNRANKED


def index_entries(
    engine: Engine, indices: Sequence[str], notes: Notes
) -> Iterator[tuple[str, float, Entry]]:
    try:
        for page in scroll(engine, indices, {}):
            for hit in page:
                try:
                    yield from to_entries(hit, notes)
                except Unreadable as error:  # a live index cannot be mended as a file can
                    notes[f"documents have a bad {error.key}, and were left out"] += 1
                except ValueError as error:
                    raise InputError(f"{hit['_index']}, document {hit['_id']}: {error}.") from None
    except EngineRefusal as refusal:
        if refusal.status == 404:
            raise InputError(f"{refusal}. Check --ubi-index.") from refusal
        raise
