"""Choosing the order of a new search's results."""

from msgspec.structs import replace

from ctxrank.context.session import Context
from ctxrank.experiments.plan import Arrangement, arrange
from ctxrank.features.feature import Evidence
from ctxrank.proxy.live import Lineup
from ctxrank.records import Search, split_doc

# Elasticsearch pins a result by giving it a score near the largest float.
_PINNED_SCORE = 1e37


def ordered_here(
    found: Search, context: Context, early: Evidence | None, lineup: Lineup, pinned_ids: set[str]
) -> Search:
    """`found` is in the engine's order."""
    pinned = _pinned_places(found, pinned_ids)

    def order_by(model: str | None) -> list[int]:
        if model is None or not found.ids:
            return list(range(len(found.ids)))
        order = lineup.rankers[model].order(context, found, found.window, early)
        if not pinned:
            return order
        free = (index for index in order if index not in pinned)
        return [place if place in pinned else next(free) for place in range(len(order))]

    experiment = lineup.experiment
    if experiment and {experiment.a, experiment.b} <= {None, *lineup.rankers}:
        chosen = arrange(experiment, found, order_by)
    else:
        model = lineup.active if lineup.active in lineup.rankers else None
        chosen = Arrangement(order_by(model), model, None)
    return replace(found.reordered(chosen.order), model=chosen.model, arm=chosen.arm)


def _pinned_places(found: Search, pinned_ids: set[str]) -> set[int]:
    if not pinned_ids and not (found.scores and (found.scores[0] or 0.0) > _PINNED_SCORE):
        return set()
    return {
        place
        for place, (doc, score) in enumerate(zip(found.ids, found.scores, strict=True))
        if split_doc(doc)[0] in pinned_ids or (score or 0.0) > _PINNED_SCORE
    }
