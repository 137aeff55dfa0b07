"""Numbers, times and messages as the pages show them."""

from collections.abc import Callable
from datetime import UTC, datetime

import msgspec
from flask import Response
from markupsafe import Markup, escape

from ctxrank.records import split_doc

NOTHING = "\u2013"


def whole(value: float | None) -> str:
    return NOTHING if value is None else f"{value:,.0f}"


def plural(value: int, one: str, many: str = "") -> str:
    return f"{value:,} {one if value == 1 else many or one + 's'}"


def percent(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.1%}"


def decimal(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.2f}"


def signed(value: float | None, places: int = 2) -> str:
    return NOTHING if value is None else f"{value:+z.{places}f}".replace("-", "\u2212")


def milliseconds(value: float | None) -> str:
    return NOTHING if value is None else f"{value:.3g} ms" if value < 100 else "100+ ms"


def moment(seconds: float, layout: str = "%Y-%m-%d %H:%M") -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime(layout)


def duration(seconds: float) -> str:
    units = ((86400, "day"), (3600, "hour"), (60, "minute"), (1, "second"))
    length, unit = next((pair for pair in units if seconds >= pair[0]), units[-1])
    return plural(round(seconds / length), unit)


def doc_id(name: str) -> str:
    return "/".join(filter(None, reversed(split_doc(name))))


def prose(message: str) -> Markup:
    """Messages are written for the terminal, with commands in backticks."""
    parts = enumerate(message.split("`"))
    return Markup().join(Markup("<code>%s</code>") % p if i % 2 else escape(p) for i, p in parts)


def as_json(value: object) -> Response:
    return Response(msgspec.json.encode(value), mimetype="application/json")


FILTERS: tuple[Callable[..., str], ...] = (
    whole,
    plural,
    percent,
    decimal,
    signed,
    milliseconds,
    moment,
    duration,
    doc_id,
    prose,
)
