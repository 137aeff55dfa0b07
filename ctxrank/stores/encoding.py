"""A search as the stores hold it: the record itself, and figures to aggregate without it."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from ctxrank.errors import StoreError
from ctxrank.records import Arm, Click, Search, digest

LOG_FORMAT = 1

encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Search).decode


def decode(record: bytes) -> Search:
    try:
        return _decode(record)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise StoreError(f"A stored search is damaged: {error}") from error


def tombstone(session: str) -> str:
    """Marks a forgotten session without keeping its id."""
    return digest("forgotten", session)


class Records(Sequence[Search]):
    """Searches that are decoded when first read: of a long session or an import, most never are."""

    def __init__(self, records: Iterable[bytes]) -> None:
        self.encoded = list(records)
        self._items: list[bytes | Search] = [*self.encoded]

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, place: Any) -> Any:
        if isinstance(place, slice):
            return [self[i] for i in range(*place.indices(len(self._items)))]
        item = self._items[place]
        if isinstance(item, bytes):
            item = self._items[place] = decode(item)
        return item


class Outline(msgspec.Struct, gc=False):
    """As much of a search as the log needs to file it, which is quicker to decode."""

    key: str
    session: str
    time: float
    ids: list[str]
    id: str = ""
    clicks: list[Click] = []
    arm: Arm | None = None


decode_outline = msgspec.msgpack.Decoder(Outline).decode


def for_log(search: Search) -> Search:
    return replace(search, shape="", window=0, rescore=b"") if search.shape else search


class Summary(NamedTuple):
    clicks: int
    position: float | None  # the mean click position
    reciprocal: float | None  # 1 / position of the highest click
    experiment: str | None
    arm: str | None
    # Interleaving: clicks on b's picks less clicks on a's.
    # Shadow mode: the positions that the clicked results would have gained, on average.
    credit: float


def summarise(search: Search | Outline) -> Summary:
    arm = search.arm
    experiment, name = (arm.experiment, arm.name) if arm else (None, None)
    places = [search.ids.index(c.doc) for c in search.clicks if c.doc in search.ids]
    if not places:
        return Summary(0, None, None, experiment, name, 0.0)
    credit = 0.0
    if arm and arm.teams:
        teams = [arm.teams[place : place + 1] for place in places]
        credit = teams.count("b") - teams.count("a")
    elif arm and arm.proposed:
        moved = [place for place in places if place < len(arm.proposed)]
        credit = sum(place + 1 - arm.proposed[place] for place in moved) / len(places)
    position = sum(places) / len(places) + 1
    return Summary(len(places), position, 1 / (min(places) + 1), experiment, name, credit)
