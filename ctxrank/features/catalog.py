"""Every feature by name. Saved models refer to these names, so a name never changes meaning."""

from collections.abc import Sequence

from ctxrank.features.baseline import baseline_features
from ctxrank.features.feature import Feature
from ctxrank.features.history import history_features
from ctxrank.features.popularity import popularity_features
from ctxrank.features.principles import principle_features
from ctxrank.features.relations import relation_features
from ctxrank.features.signals import Values

# Position is barely shrunk while all else is, so with little evidence the engine's order stands.
POSITION_LEEWAY = 5.0

RANK = Feature(
    "rank",
    "position",
    "stands higher in the engine's order",
    lambda evidence: Values(1 / evidence.ranks),
    in_engine=False,
)
LOG_RANK = Feature(
    "log_rank",
    "position",
    "stands higher in the engine's order",
    lambda evidence: Values(-evidence.log_ranks),
    in_engine=False,
    leeway=POSITION_LEEWAY,
    never_lowers=True,
)
# The engine adds this one itself, through the rescorer's query_weight.
SCORE = Feature(
    "score",
    "position",
    "has a higher engine score",
    lambda evidence: Values([score or 0.0 for score in evidence.search.scores]),
    leeway=POSITION_LEEWAY,
)


def catalog(fields: Sequence[str]) -> dict[str, Feature]:
    context = [*principle_features(fields), *history_features()]
    features = (
        RANK,
        LOG_RANK,
        SCORE,
        *context,
        *relation_features(context),
        *popularity_features(),
        *(feature for field in fields for feature in baseline_features(field)),
    )
    return {feature.name: feature for feature in features}
