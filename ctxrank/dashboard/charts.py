"""Where a chart's marks go, in percent of its box, so that it fits any width."""

import math
from collections.abc import Callable, Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from ctxrank.dashboard.formats import moment

DAY = 24 * 60 * 60

Column = Sequence[float | None]


class Slot(NamedTuple):
    """One period: its place, and each series' value in words and as a height."""

    x: float
    when: str
    words: list[str]
    heights: list[float | None]


class Chart(NamedTuple):
    names: list[str]
    slots: list[Slot]
    width: float  # of a slot
    levels: list[tuple[float, str]]
    dates: list[tuple[float, str]]

    @property
    def empty(self) -> bool:
        return all(height is None for slot in self.slots for height in slot.heights)

    def path(self, series: int) -> str:
        """A line that breaks where there is no data. A lone value becomes a dot."""
        points = [(slot.x + self.width / 2, slot.heights[series]) for slot in self.slots]
        runs = (list(run) for _, run in groupby(points, lambda point: point[1] is None))
        drawn = ([f"{x:.2f} {100 - h:.2f}" for x, h in run if h is not None] for run in runs)
        return "".join(f"M{'L'.join(run)}h0" for run in drawn if run)


def time_chart(
    starts: range,
    series: Mapping[str, Column],
    in_words: Callable[[float | None], str],
    *,
    stacked: bool = False,
    floor: float = 0.0,
) -> Chart:
    rows = list(zip(*series.values(), strict=True))
    peak = max((sum if stacked else max)(value or 0 for value in row) for row in rows)
    # Counts have no fractions, so their scale must not either.
    step = _round_step(max(peak - floor, 4 * stacked) / 4)
    steps = max(math.ceil((peak - floor) / step - 1e-9), 1)
    width = 100 / len(starts)
    layout = "%d %b %Y" if starts.step >= DAY else "%d %b %H:%M"
    slots = [
        Slot(
            round(i * width, 3),
            moment(start, layout),
            [in_words(value) for value in row],
            [None if v is None else round((v - floor) / (step * steps) * 100, 2) for v in row],
        )
        for i, (start, row) in enumerate(zip(starts, rows, strict=True))
    ]
    levels = [(100 - 100 * i / steps, in_words(floor + i * step)) for i in range(steps + 1)]
    return Chart(list(series), slots, width, levels, _dates(starts))


def _round_step(least: float) -> float:
    if least <= 0:
        return 1.0
    power: float = 10 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _dates(starts: range) -> list[tuple[float, str]]:
    span = starts.step * len(starts)
    layout = "%H:%M" if span <= 2 * DAY else "%d %b" if span < 300 * DAY else "%b %Y"
    every = math.ceil(len(starts) / 4)
    chosen = range(every // 2, len(starts), every)
    return [((i + 0.5) / len(starts) * 100, moment(starts[i], layout)) for i in chosen]
