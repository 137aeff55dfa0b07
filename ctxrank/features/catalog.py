"""Every feature by name. Saved models refer to these names, so a name never changes meaning."""

from collections.abc import Sequence

from ctxrank.features.feature import Feature
from ctxrank.features.principles import principle_features
from ctxrank.features.signals import Values

RANK = Feature(
    "rank",
    "position",
    "stands higher in the engine's order",
    lambda evidence: Values([1 / rank for rank in evidence.search.engine_ranks]),
    in_engine=False,
)
# The engine adds this one itself, through the rescorer's query_weight.
SCORE = Feature(
    "score",
    "position",
    "has a higher engine score",
    lambda evidence: Values([score or 0.0 for score in evidence.search.scores]),
)


def catalog(fields: Sequence[str]) -> dict[str, Feature]:
    return {feature.name: feature for feature in (RANK, SCORE, *principle_features(fields))}
