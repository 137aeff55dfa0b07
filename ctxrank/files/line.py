"""A line of the session log: its keys, and checking them."""

import math
import re
from typing import Annotated, Any, Required

import msgspec
from msgspec import Meta
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
)
from pydantic_core import core_schema, from_json
from typing_extensions import TypedDict

from ctxrank.engine.probe import MAX_TERMS

FORMAT = 1
MAX_RESULTS = 10_000  # the most that an engine returns


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


# Each limit is stated to msgspec, which reads clean lines, and to pydantic, which reads the rest.
Name = Annotated[str, Meta(min_length=1), Field(min_length=1)]
Rank = Annotated[int, Meta(ge=1, le=1 << 31), Field(ge=1, le=1 << 31)]
Mask = Annotated[int, Meta(ge=0, lt=1 << MAX_TERMS), Field(ge=0, lt=1 << MAX_TERMS)]
Seconds = Annotated[float, Meta(ge=0), Field(ge=0)]
Paths = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Time = Annotated[
    str | float,
    GetPydanticSchema(
        lambda *_: core_schema.union_schema(
            [core_schema.str_schema(strict=True), core_schema.float_schema(strict=True)],
            custom_error_type="time",
            custom_error_message="Input should be a time such as 2024-01-31T10:00:00Z",
        )
    ),
]


class Result(TypedDict, total=False):
    id: Required[Name]
    _index: str | None
    engine_rank: Rank
    score: float | None
    categories: Paths
    grade: float | None
    title: str | None
    text: str | None
    url: str | None


class LineClick(TypedDict, total=False):
    id: Required[Name]
    _index: str | None
    time: Time
    dwell: Seconds | None
    dwell_time: Time
    conversion_time: Time


class Unshown(TypedDict, total=False):
    """The rest of the window. It has each of the columns that the stored search has."""

    ids: list[Name]
    ranks: list[Rank]
    scores: list[float | None]
    categories: list[Paths]
    grades: list[float | None]
    snippets: list[tuple[str | None, str | None, str | None]]


class LineArm(TypedDict, total=False):
    experiment: Required[str]
    name: Required[str]
    teams: str
    proposed: list[Rank]


class Stored(TypedDict, total=False):
    """What only `export` writes, under one key so that no key of a user's can be taken for it."""

    format: Required[int]
    key: Name
    unshown: Unshown
    jumped: list[str]
    seen: dict[str, Time]
    terms: list[str]
    matches: dict[str, list[Mask]]
    arm: LineArm


class Line(TypedDict, total=False):
    id: str
    session: Required[Name]
    time: Required[Time]
    query: Required[str]
    model: str
    task: Any
    results: Required[list[Result]]
    clicks: list[LineClick]
    ctxrank: Stored


_UNTIDY_KEY = re.compile(r'"[a-z_]*+[A-Z ][\w ]*+"\s*:')
_decode_clean = msgspec.json.Decoder(Line).decode
_lenient = TypeAdapter(
    list[Line], config=ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)
)


def decode_line(text: str) -> Line:
    """Raises ValueError, naming the key at fault."""
    try:
        line = _decode_clean(text)
    except (msgspec.DecodeError, RecursionError):
        return validate_line(parse_json(text))
    # A key in another spelling was skipped. In our own exports, look only for added clicks.
    suspect = "ctxrank" not in line or ("clicks" not in line and "clicks" in text.lower())
    if suspect and _UNTIDY_KEY.search(text):
        return validate_line(parse_json(text))
    _check_format(line.get("ctxrank"))
    return line


def parse_json(text: str) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        # The parser saw this line alone, so its own line number would mislead.
        reason = re.sub(r" at line \d+ column", " at column", str(error))
        raise ValueError(f"not valid JSON ({reason})") from None


def validate_line(value: Any) -> Line:
    """Takes numbers for ids, keys in any case, and null or NaN for what is unknown."""
    if not isinstance(value, dict):
        raise ValueError("a search should be a JSON object")
    line = tidy_keys(value)
    _check_format(line.get("ctxrank"))
    for key in ("results", "clicks"):
        if isinstance(line.get(key), list):
            line[key] = [tidy_keys(item) if isinstance(item, dict) else item for item in line[key]]
    try:
        return _lenient.validate_python([line])[0]
    except ValidationError as error:
        raise ValueError(describe(error, skip=1)) from None


def tidy_keys(entry: dict[str, Any]) -> dict[str, Any]:
    return {key.strip().lower(): _known(value) for key, value in entry.items() if _is_known(value)}


def _is_known(value: object) -> bool:
    return value is not None and not (isinstance(value, float) and math.isnan(value))


def _known(value: object) -> object:
    """Data frames turn the id 7 into 7.0, which must still name the same document."""
    whole = isinstance(value, float) and value.is_integer() and abs(value) < 1 << 53
    return int(value) if whole else value  # type: ignore[call-overload]


def describe(error: ValidationError, skip: int = 0) -> str:
    problem = error.errors()[0]
    steps = (f"[{s}]" if isinstance(s, int) else f".{s}" for s in problem["loc"][skip:])
    place = "".join(steps).lstrip(".")
    return f"{place} is missing" if problem["type"] == "missing" else f"{place}: {problem['msg']}"


def _check_format(stored: object) -> None:
    version = stored.get("format") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise ValueError(f"it has format {version}: upgrade ctxrank to read it")
