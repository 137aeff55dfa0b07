"""What every store promises. All methods are thread-safe, and fail with StoreError."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from ctxrank.records import Search


class LogSize(NamedTuple):
    searches: int
    sessions: int
    clicks: int
    first: float | None
    last: float | None


class Period(NamedTuple):
    """The logged searches of one stretch of time."""

    start: int
    searches: int
    clicked: int  # searches with a click
    position_sum: float  # of each clicked search's mean click position


class Outcome(NamedTuple):
    """A session's searches in one arm of an experiment."""

    session: str
    arm: str
    start: float
    searches: int
    clicked: int
    position_sum: float
    reciprocal_sum: float  # of 1 / position of each search's highest click
    credit: float  # see Summary


class State(Protocol):
    """Recent searches, for context, paging and events. Losing it loses only context."""

    def add(self, search: Search) -> None:
        """Store the search, or merge it into the one with its key, atomically."""

    def recent(self, session: str) -> Sequence[Search]:
        """The session's last MAX_SEARCHES searches, oldest first."""

    def find(self, search_id: str) -> list[Search]:
        """Searches with this public id, newest first."""

    def forget(self, session: str) -> None: ...

    def maintain(self, now: float) -> None:
        """Drop what is too old to be context. Called about once a minute."""


class Log(Protocol):
    def add(self, searches: Sequence[Search]) -> int:
        """Import searches, merging each into any with its key. Returns how many were new."""

    def record(self, searches: Sequence[Search]) -> None:
        """Like `add`, for live traffic: durable on return, and blind to forgotten searches."""

    def scan(self, since: float = 0.0) -> Iterator[Search]:
        """All searches from `since` on, streamed in order of time, then of arrival."""

    def session(self, session: str) -> list[Search]:
        """One session's searches, oldest first."""

    def find(self, search_id: str) -> list[Search]:
        """Searches with this public id (or, lacking one, this key), newest first."""

    def latest(self, limit: int, before: float = float("inf")) -> list[Search]:
        """Newest first."""

    def size(self) -> LogSize: ...

    def timeline(self, since: float, step: int) -> list[Period]:
        """The periods of `step` seconds that have searches, oldest first."""

    def outcomes(self, experiment: str) -> Iterable[Outcome]: ...

    def add_tallies(self, tallies: Mapping[tuple[int, str], int]) -> None:
        """Add to traffic counters, keyed by the start of a minute and a name."""

    def tallies(self, since: float, step: int) -> dict[int, dict[str, int]]:
        """The counters summed over periods of `step` seconds, keyed by their start."""

    def forget(self, session: str, now: float) -> int:
        """Erase a session, and any of its searches up to `now` that are still on their way."""

    def expire(self, before: float) -> int:
        """Erase searches and counters older than `before`. Returns the number of searches."""

    def flush(self) -> None:
        """Pass on whatever is held locally. Called about once a second."""

    def finish(self) -> None:
        """Called on a clean stop, after the last write."""


class Shelf(Protocol):
    """Named JSON documents, such as `models/NAME`."""

    def get(self, name: str) -> bytes | None: ...

    def put(self, name: str, data: bytes) -> None: ...

    def names(self, folder: str) -> list[str]:
        """The documents in a folder, without the folder's name."""
