"""What a model has learned, in words."""

from msgspec import Struct

from ctxrank.models.model import Model
from ctxrank.models.ranker import Ranker


class Influence(Struct, kw_only=True):
    feature: str
    group: str
    weight: float  # in the linear part
    share: float  # of all that moves scores within a search, trees included
    words: str


def influences(model: Model) -> list[Influence]:
    """The strongest first."""
    # A model that was not trained here has only its weights to go by.
    signed = model.importance or model.weights
    total = sum(map(abs, signed)) or 1.0
    found = [
        Influence(
            feature=feature.name,
            group=feature.group,
            weight=weight,
            share=abs(effect) / total,
            words=f"A result {'rises' if effect > 0 else 'falls'} if it {feature.words}",
        )
        for feature, weight, effect in zip(
            Ranker(model).features, model.weights, signed, strict=False
        )
        if effect
    ]
    return sorted(found, key=lambda influence: -influence.share)
