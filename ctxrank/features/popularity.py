"""Features from other sessions' clicks. Training calls the same formulas on its own tallies."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ctxrank.features.counts import Floats, Tally
from ctxrank.features.feature import Evidence, Feature
from ctxrank.features.signals import Values


class Popularity(NamedTuple):
    words: str
    formula: Callable[[Tally, Floats], Floats]  # of the tally and the log of the engine's rank
    by_query: bool = False  # the tally is of similar queries, not of all
    never_lowers: bool = True

    def signal(self, evidence: Evidence) -> Values:
        tally = evidence.similar if self.by_query else evidence.overall
        return Values(() if tally is None else self.formula(tally, evidence.log_ranks))


# The constants are imagined clicks, exactly as many as expected, which keep a document with
# little history near zero.
POPULARITIES = {
    "click_rate": Popularity(
        "is clicked by others more than its position predicts",
        lambda tally, _: np.log((tally.clicks + 1.0) / (tally.expected + 1.0)),
    ),
    "query_click_rate": Popularity(
        "is clicked for similar queries more than its position predicts",
        lambda tally, _: np.log((tally.clicks + 0.5) / (tally.expected + 0.5)),
        by_query=True,
    ),
    "query_clicks": Popularity(
        "has many clicks for similar queries",
        lambda tally, _: np.log1p(tally.clicks),
        by_query=True,
    ),
    "familiar_but_low": Popularity(
        "is often shown to others, yet stands low here",
        lambda tally, log_rank: np.log1p(tally.expected) * log_rank,
        never_lowers=False,
    ),
}


def popularity_features() -> Iterator[Feature]:
    for name, kind in POPULARITIES.items():
        yield Feature(
            name, "counts", kind.words, kind.signal, in_engine=False, never_lowers=kind.never_lowers
        )
