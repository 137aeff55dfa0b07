"""All kinds of model side by side, on sessions that none of them learned from."""

from msgspec import Struct

from ctxrank.models.model import Scoring, Validation
from ctxrank.training.dataset import Dataset
from ctxrank.training.gate import validate
from ctxrank.training.holdout import BASELINE, hold_out
from ctxrank.training.intervals import Estimate
from ctxrank.training.judgments import RelationLabels, labelled
from ctxrank.training.recipes import CONTEXT_GROUPS, Recipe, kinds_for, linear_recipes, recipes
from ctxrank.training.sample import Sample
from ctxrank.training.scorecard import Scorecard, Scorer
from ctxrank.training.splits import describe_splits, outer_splits, task_splits

_ABLATIONS = {
    "session context": CONTEXT_GROUPS,
    "click counts": ("counts",),
    "clicks and skips": ("clicks",),
    "terms": ("terms",),
    "topics": ("topics",),
    "relation": ("relation",),
}


class Ablation(Struct):
    without: str
    gain: Estimate | None  # of RankSVM without these features
    adds: Estimate | None  # what they add to it, paired


class Evaluation(Struct, kw_only=True):
    held_out: str
    searches: int  # that were read...
    logged: int  # ...of these
    cases: int  # held-out searches with a click
    graded_cases: int
    slices: dict[str, int]  # cases per relation and depth
    models: list[Scorecard]
    labelled: int = 0  # searches whose relation is the user's label
    ablation: list[Ablation] = []
    by_task: dict[str, Estimate | None] = {}  # gains on folds that share no task
    gate: Validation | None = None  # for the last model, against the engine's order


def evaluate(
    sample: Sample,
    *,
    kind: str | None = None,
    scoring: Scoring = "proxy",
    window: int = 30,
    labels: RelationLabels | None = None,
) -> Evaluation:
    """With a `kind`, that model alone."""
    dataset = Dataset(sample.sessions, window, scoring)
    models = {name: recipes(name, dataset) for name in ([kind] if kind else kinds_for(scoring))}
    if not kind and scoring == "proxy":
        models = {BASELINE: [], **models}
    ablations = {} if kind else _ablations(dataset)
    holdout = hold_out(dataset, outer_splits(dataset), models | ablations)
    corrected = None if dataset.from_grades else holdout.corrected
    cases = range(len(dataset.relations))
    given = [labelled(dataset.context(case), labels) if labels else None for case in cases]
    relations = [label or own for label, own in zip(given, dataset.relations, strict=True)]
    scorer = Scorer(dataset.cases, relations, holdout.tested, corrected)
    engine, places = dataset.cases.engine_places, holdout.places
    return Evaluation(
        held_out=describe_splits(dataset),
        searches=sample.searches,
        logged=sample.logged,
        cases=int(scorer.clicked.sum()),
        graded_cases=int(scorer.graded.sum()),
        slices=scorer.slice_sizes(),
        labelled=len(given) - given.count(None),
        models=[scorer.score(n, places.get(n, engine)) for n in ("engine", *models)],
        ablation=[
            Ablation(n, scorer.lead(places[n], engine), scorer.lead(places["ranksvm"], places[n]))
            for n in ablations
        ],
        by_task=_by_task(dataset, models),
        gate=validate(dataset, holdout, kind or "auto", None),
    )


def _ablations(dataset: Dataset) -> dict[str, list[Recipe]]:
    """Only of the groups that this log can inform."""
    present = {f.group for i, f in enumerate(dataset.features) if dataset.values[..., i].any()}
    present |= {"counts"} if dataset.scoring == "proxy" else set()
    return {
        name: linear_recipes(dataset, groups)
        for name, groups in _ABLATIONS.items()
        if present & set(groups)
    }


def _by_task(dataset: Dataset, models: dict[str, list[Recipe]]) -> dict[str, Estimate | None]:
    splits = task_splits(dataset)
    if not splits:
        return {}
    holdout = hold_out(dataset, splits, models)
    scorer = Scorer(dataset.cases, dataset.relations, holdout.tested)
    engine = dataset.cases.engine_places
    return {name: scorer.lead(places, engine) for name, places in holdout.places.items()}
