"""The result of one check."""

from typing import Literal

from msgspec import Struct


class Finding(Struct):
    check: str
    status: Literal["ok", "warning", "failed", "skipped"]
    detail: str
    advice: str | None = None
