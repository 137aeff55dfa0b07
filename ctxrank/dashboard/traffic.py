"""Traffic, clicks and latency over a stretch of time."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from ctxrank.dashboard import formats
from ctxrank.dashboard.charts import DAY, Chart, time_chart
from ctxrank.proxy.metrics import ADDED_MS
from ctxrank.stores.contract import Log, Period

HOUR = 60 * 60
MAX_PERIODS = 72
# name: (label, seconds)
SPANS = {
    "hour": ("Hour", HOUR),
    "day": ("Day", DAY),
    "week": ("Week", 7 * DAY),
    "month": ("30 days", 30 * DAY),
    "all": ("All", math.inf),
}
_STEPS = (60, 300, 900, 1800, HOUR, 3 * HOUR, 6 * HOUR, DAY)


class Figures(NamedTuple):
    """Of one period, or of them all. Imported searches were logged, but never served."""

    logged: int
    click_through: float | None
    click_position: float | None
    reranked: int
    reasons: Counter[str]
    median_ms: float | None
    p95_ms: float | None

    @property
    def served(self) -> int:
        return self.reranked + self.reasons.total()

    @property
    def imported(self) -> int:
        """Not `logged - served`: a live search can be logged and counted in adjacent periods."""
        return 0 if self.served else self.logged

    @property
    def share_reranked(self) -> float | None:
        return self.reranked / self.served if self.served else None


class Traffic(NamedTuple):
    total: Figures
    imported: int
    charts: dict[str, Chart]
    step: int


def natural_span(first: float, last: float, now: float) -> str:
    """The shortest that shows all recent traffic. A log that is all old is shown whole."""
    if now - last > SPANS["month"][1]:
        return "all"
    return next((s for s in ("hour", "day", "week") if now - first <= SPANS[s][1]), "month")


def measure_traffic(log: Log, since: float, until: float) -> Traffic:
    least = (until - since) / MAX_PERIODS
    step = next((step for step in _STEPS if step >= least), math.ceil(least / DAY) * DAY)
    starts = range(int(since // step * step), int(until) + 1, step)
    periods = {period.start: period for period in log.timeline(starts[0], step)}
    tallies = log.tallies(starts[0], step)
    logged = [periods.get(start, Period(start, 0, 0, 0.0)) for start in starts]
    counted = [tallies.get(start, {}) for start in starts]
    each = [_figures([period], counts) for period, counts in zip(logged, counted, strict=True)]
    total = _figures(logged, sum(map(Counter, counted), Counter[str]()))
    return Traffic(total, sum(f.imported for f in each), _charts(starts, each), step)


def _figures(periods: Iterable[Period], tallies: Mapping[str, int]) -> Figures:
    _, searches, clicked, positions = map(sum, zip(*periods, strict=True))
    buckets = {float(bound): count for bound, count in _named(tallies, "added_ms:").items()}
    return Figures(
        logged=searches,
        click_through=clicked / searches if searches else None,
        click_position=positions / clicked if clicked else None,
        reranked=tallies.get("reranked", 0),
        reasons=Counter(_named(tallies, "unchanged:")),
        median_ms=quantile(buckets, 0.5),
        p95_ms=quantile(buckets, 0.95),
    )


def _named(tallies: Mapping[str, int], prefix: str) -> dict[str, int]:
    return {name[len(prefix) :]: n for name, n in tallies.items() if name.startswith(prefix)}


def quantile(buckets: Mapping[float, int], share: float) -> float | None:
    """Interpolated within its bucket. In the last, open one, that bucket's lower bound."""
    left, low = share * sum(buckets.values()), 0.0
    for high in ADDED_MS:
        inside = buckets.get(high, 0)
        if inside and inside >= left:
            return low if math.isinf(high) else low + (high - low) * left / inside
        left, low = left - inside, high
    return None


def _charts(starts: range, each: list[Figures]) -> dict[str, Chart]:
    searches = {
        "Reranked": [f.reranked for f in each],
        "Unchanged": [f.reasons.total() for f in each],
        "Imported": [f.imported for f in each],
    }
    if not any(searches["Imported"]):
        del searches["Imported"]
    share = {"Reranked": [f.share_reranked for f in each]}
    clicks = {"Click-through": [f.click_through for f in each]}
    position = {"Position": [f.click_position for f in each]}
    latency = {"Median": [f.median_ms for f in each], "95th percentile": [f.p95_ms for f in each]}
    return {
        "searches": time_chart(starts, searches, formats.whole, stacked=True),
        "share": time_chart(starts, share, formats.percent),
        "clicks": time_chart(starts, clicks, formats.percent),
        "position": time_chart(starts, position, formats.decimal, floor=1.0),
        "latency": time_chart(starts, latency, formats.milliseconds),
    }
