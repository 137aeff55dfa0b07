"""What the sessions of an experiment say. Each session counts once, however much it searched."""

from collections.abc import Iterable
from typing import Literal

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from ctxrank.experiments import sequences
from ctxrank.experiments.sequences import Interval, Values
from ctxrank.stores.contract import Outcome

Sessions = NDArray[np.void]
Side = Literal["a", "b"]

_COLUMNS = [("in_b", "?"), *((name, "f8") for name in Outcome._fields[2:])]


class Measure(Struct, frozen=True):
    """`b` against `a`. Above `even` favours `b`."""

    name: str
    interval: Interval | None  # None until there is enough data
    even: float = 0.0
    percent: bool = False

    @property
    def leader(self) -> Side | None:
        if self.interval and self.interval.low > self.even:
            return "b"
        return "a" if self.interval and self.interval.high < self.even else None

    def in_words(self) -> str:
        if not (found := self.interval):
            return "too few sessions yet"
        spec = ("" if self.even else "+") + (".1%" if self.percent else ".3f")
        return f"{found.estimate:{spec}} ({found.low:{spec}} to {found.high:{spec}})"


def tabulate(outcomes: Iterable[Outcome]) -> Sessions:
    return np.fromiter(((row.arm == "b", *row[2:]) for row in outcomes), _COLUMNS)


def deciding_measure(kind: str, sessions: Sessions) -> Measure:
    """One measure decides: trying several would multiply the false alarms."""
    if kind == "interleave":
        share = sequences.win_share(*wins_and_losses(sessions))
        return Measure("Share of decided sessions won by B", share, even=0.5, percent=True)
    if kind == "shadow":
        gains = _ratio(sessions, "credit", "clicked")
        return Measure("Places that B would have raised a click", sequences.mean(gains))
    # Unlike click position, this cannot be improved by losing the low clicks altogether.
    change = _change(sessions, "reciprocal_sum", "searches")
    return Measure("Change in reciprocal rank of the top click", change)


def supporting_measures(kind: str, sessions: Sessions) -> list[Measure]:
    if kind != "split":
        return []
    clicks = _change(sessions, "clicked", "searches")
    lower = _change(sessions, "position_sum", "clicked")
    higher = lower and Interval(-lower.estimate, -lower.high, -lower.low)
    return [
        Measure("Change in click-through", clicks, percent=True),
        Measure("Places gained in mean click position", higher),
    ]


def wins_and_losses(sessions: Sessions) -> tuple[int, int]:
    """Interleaving: sessions that clicked more of B's picks, and those that clicked more of A's."""
    credit = sessions["credit"]
    return int((credit > 0).sum()), int((credit < 0).sum())


def session_mean(sessions: Sessions, total: str, count: str) -> float | None:
    values = _ratio(sessions, total, count)
    return float(values.mean()) if len(values) else None


def _change(sessions: Sessions, total: str, count: str) -> Interval | None:
    in_b = sessions["in_b"]
    a, b = (_ratio(sessions[chosen], total, count) for chosen in (~in_b, in_b))
    return sequences.difference(a, b)


def _ratio(sessions: Sessions, total: str, count: str) -> Values:
    defined = sessions[count] > 0
    return np.asarray(sessions[total][defined] / sessions[count][defined], np.float64)
