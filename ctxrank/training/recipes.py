"""The kinds of model, each as the recipes that validation chooses between."""

from collections.abc import Collection
from typing import NamedTuple

from ctxrank.errors import InputError
from ctxrank.features.catalog import LOG_RANK, RANK, SCORE
from ctxrank.features.principles import principle_features
from ctxrank.models.model import Model, Scoring
from ctxrank.training.dataset import Dataset

PAPER_KINDS = ("ranksvm-r0", "ranksvm-r1", "ranksvm-f")
KINDS = (*PAPER_KINDS, "ranksvm", "lambdamart", "auto")
CONTEXT_GROUPS = ("clicks", "terms", "topics", "relation")

COSTS = (0.015, 0.004, 0.06)
ALPHAS = (0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.2)
BASELINE_WEIGHT = 0.25


class Boosting(NamedTuple):
    rounds: int
    depth: int
    rate: float


class Recipe(NamedTuple):
    features: tuple[str, ...]
    cost: float  # the SVM's C
    alpha: float | None = None
    boosting: Boosting | None = None


# Trees only correct the linear model, except in the LTR plugin, where they must replace it.
_CORRECTING = (Boosting(30, 2, 0.05), Boosting(60, 4, 0.1))
_REPLACING = (Boosting(60, 3, 0.15),)


def check_kind(kind: str, scoring: Scoring = "proxy") -> str:
    """The kind in its usual spelling, if the scoring mode can run it."""
    if kind.lower() not in KINDS:
        raise InputError(f"There is no model kind {kind!r}. Choose from {', '.join(KINDS)}.")
    if kind.lower() not in kinds_for(scoring):
        raise InputError(
            f"{kind} cannot run with {scoring} scoring. Choose from"
            f" {', '.join(kinds_for(scoring))}, or use --scoring proxy."
        )
    return kind.lower()


def kinds_for(scoring: Scoring) -> tuple[str, ...]:
    trees = ("lambdamart",) if scoring == "ltr" else ()
    return KINDS if scoring == "proxy" else ("ranksvm-r1", "ranksvm", *trees, "auto")


def recipes(kind: str, dataset: Dataset) -> list[Recipe]:
    """The first is the default."""
    principles = [f.name for f in principle_features(dataset.fields) if f.name in dataset.column]
    match kind:
        case "ranksvm-r0":
            return [Recipe(tuple(principles), cost) for cost in COSTS]
        case "ranksvm-r1":
            return [Recipe((_position(dataset), *principles), cost) for cost in COSTS]
        case "ranksvm-f":
            return [Recipe(tuple(principles), cost, alpha) for cost in COSTS for alpha in ALPHAS]
    linear = linear_recipes(dataset)
    choices = {"proxy": _CORRECTING, "ltr": _REPLACING, "engine": ()}[dataset.scoring]
    trees = [linear[0]._replace(boosting=boosting) for boosting in choices]
    return {"ranksvm": linear, "lambdamart": trees, "auto": linear + trees}[kind]


def linear_recipes(dataset: Dataset, without: Collection[str] = ()) -> list[Recipe]:
    """RankSVM on every group of features but those named."""
    groups = {*CONTEXT_GROUPS, "counts"} - set(without)
    names = (_position(dataset), *(f.name for f in dataset.features if f.group in groups))
    return [Recipe(names, cost) for cost in COSTS]


def baseline_model(dataset: Dataset) -> Model:
    """The engine's order, with fixed weights on terms of earlier queries and clicked results."""
    mixed = [feature.name for feature in dataset.features if feature.group == "baseline"]
    return Model(
        name="baseline",
        kind="baseline",
        fields=dataset.fields,
        features=[RANK.name, *mixed],
        weights=[1.0, *(BASELINE_WEIGHT / len(dataset.fields) for _ in mixed)],
    )


def _position(dataset: Dataset) -> str:
    return (LOG_RANK if dataset.scoring == "proxy" else SCORE).name
