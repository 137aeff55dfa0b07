"""The saved form of a model: JSON, with a format version."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from ctxrank.errors import StoreError

FORMAT = 1

Scoring = Literal["proxy", "engine", "ltr"]


class Tree(Struct):
    """Parallel lists over nodes, the root first. `value < threshold` goes left, in float32."""

    feature: list[int]  # index into Model.features; -1 at a leaf
    threshold: list[float]
    left: list[int]
    right: list[int]
    value: list[float]  # a leaf's output; at a split, the mean output below it


class Validation(Struct, kw_only=True):
    """The gain in mean click position over the engine's order, on held-out sessions."""

    gain: float = 0.0
    low: float = 0.0
    high: float = 0.0
    cases: int = 0
    earned: bool = False
    verdict: str = ""
    details: dict[str, Any] = {}


class Model(Struct, kw_only=True):
    """Scores a result as `weights · features` plus the sum of the trees."""

    format: int = FORMAT
    name: str
    kind: str
    scoring: Scoring = "proxy"
    created: float = 0.0
    fields: list[str]
    features: list[str]
    weights: list[float]
    trees: list[Tree] = []
    alpha: float | None = None  # RankSVM-F: the engine's share in the fusion of ranks
    counts: bytes = b""  # an encoded CountTable
    sessions: bytes = b""  # 32-bit marks of the sessions that it learned from
    importance: list[float] = []  # per feature: its signed share of what moves the scores
    validation: Validation = msgspec.field(default_factory=Validation)

    def used_features(self) -> list[int]:
        """The indices of those with a weight or a split."""
        split = {feature for tree in self.trees for feature in tree.feature}
        return [i for i, weight in enumerate(self.weights) if weight or i in split]


class _Versioned(Struct):
    format: int


def decode_model(data: bytes, name: str) -> Model:
    try:
        version = msgspec.json.decode(data, type=_Versioned).format
        if version > FORMAT:
            raise StoreError(f"Model {name} has format {version}: upgrade ctxrank to use it.")
        return msgspec.json.decode(data, type=Model)
    except msgspec.DecodeError as error:
        raise StoreError(f"Model {name} is damaged ({error}). Roll back or train again.") from error
