"""Features from other sessions' clicks. Training calls the same formulas on its own tallies."""

from collections.abc import Callable, Iterator

import numpy as np

from ctxrank.features.counts import Floats, Tally
from ctxrank.features.feature import Evidence, Feature
from ctxrank.features.signals import Values

# Takes the tally and the logarithm of the engine's rank. The constants are imagined clicks,
# exactly as many as expected, which keep a document with little history near zero.
Formula = Callable[[Tally, Floats], Floats]

FORMULAS: dict[str, tuple[str, Formula]] = {
    "click_rate": (
        "is clicked by others more than its position predicts",
        lambda tally, _: np.log((tally.clicks + 1) / (tally.expected + 1)),
    ),
    "query_click_rate": (
        "is clicked for similar queries more than its position predicts",
        lambda tally, _: np.log((tally.similar_clicks + 0.5) / (tally.similar_expected + 0.5)),
    ),
    "query_clicks": (
        "has many clicks for similar queries",
        lambda tally, _: np.log1p(tally.similar_clicks),
    ),
    "familiar_but_low": (
        "is often shown to others, yet stands low here",
        lambda tally, log_rank: np.log1p(tally.expected) * log_rank,
    ),
}


def popularity_features() -> Iterator[Feature]:
    for name, (words, formula) in FORMULAS.items():

        def signal(evidence: Evidence, formula: Formula = formula) -> Values:
            tally = evidence.tally
            return Values(() if tally is None else formula(tally, evidence.log_ranks))

        good = name != "familiar_but_low"
        yield Feature(name, "counts", words, signal, in_engine=False, never_lowers=good)
