"""Training from start to finish: read, validate, fit, save and, if earned, activate."""

import time
from collections.abc import Sequence

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from ctxrank.errors import StoreError
from ctxrank.models.model import Model, Scoring
from ctxrank.models.ranker import Ranker
from ctxrank.progress import progress, say
from ctxrank.records import Search, digest
from ctxrank.stores import Stores
from ctxrank.training.dataset import Dataset
from ctxrank.training.fitting import Fitting
from ctxrank.training.gate import session_marks, validate
from ctxrank.training.holdout import hold_out
from ctxrank.training.judgments import Judgments
from ctxrank.training.recipes import PAPER_KINDS, check_kind, recipes
from ctxrank.training.sample import read_sample
from ctxrank.training.splits import outer_splits

_CASES_FOR_IMPORTANCE = 2000


class Report(Struct, kw_only=True):
    model: Model
    activated: bool
    serving: str | None  # the model now active in this scoring mode
    searches: int  # that were read...
    logged: int  # ...of these


def train(
    stores: Stores,
    *,
    kind: str = "auto",
    scoring: Scoring = "proxy",
    window: int = 30,
    force: bool = False,
    use_grades: bool = False,
    judgments: Judgments | None = None,
) -> Report:
    kind = check_kind(kind, scoring)
    sample = read_sample(stores.log)
    if judgments:
        judgments.apply(sample.sessions)
    served = _served(stores, scoring)
    use_grades = use_grades or judgments is not None
    model = train_model(sample.sessions, kind, scoring, window, served, use_grades)
    if served and served.name == model.name:
        # Keep the validation with which it was activated.
        verdict = "Training gave the very model that is already active."
        model.validation = replace(model.validation, earned=False, verdict=verdict)
    else:
        stores.models.save(model)
    if activated := model.validation.earned or force:
        stores.models.activate(model.name)
    return Report(
        model=model,
        activated=activated,
        serving=stores.models.active(scoring),
        searches=sample.searches,
        logged=sample.logged,
    )


def train_model(
    sessions: Sequence[Sequence[Search]],
    kind: str = "auto",
    scoring: Scoring = "proxy",
    window: int = 30,
    served: Model | None = None,
    use_grades: bool = False,
) -> Model:
    """Validate the whole procedure on held-out sessions, then run it once more on all of them."""
    dataset = Dataset(sessions, window, scoring, use_grades)
    choices = recipes(kind, dataset)
    holdout = hold_out(dataset, outer_splits(dataset), {kind: choices})
    validation = validate(dataset, holdout, kind, served)
    with progress("Fitting", 2) as advance:
        fitting = Fitting(dataset, np.ones(len(sessions), bool))
        recipe = fitting.choose(choices, kind not in PAPER_KINDS)
        advance(1)
        model = _without_idle_features(fitting.fit(recipe))
        advance(1)
    model.kind = kind
    if any(feature.group == "counts" for feature in Ranker(model).features):
        model.counts = fitting.counts
    model.sessions = np.unique(session_marks(dataset)).astype("<u4").tobytes()
    model.name = f"{kind}-{digest(msgspec.json.encode(model).decode())[:8]}"
    model.created = time.time()
    model.importance = _importance(model, fitting)
    model.validation = validation
    validation.details |= {
        "learner": "lambdamart" if model.trees else "ranksvm",
        "C": recipe.cost,
        "trained_on": int(dataset.usable.sum()),
        "examination": fitting.examination.chance[1 : dataset.depth + 1].round(3).tolist(),
        "examination_clicks": fitting.examination.clicks,
    }
    return model


def _served(stores: Stores, scoring: Scoring) -> Model | None:
    name = stores.models.active(scoring)
    if name is None or name not in stores.models.names():
        return None
    try:
        return Ranker(stores.models.load(name)).model
    except StoreError as error:
        say(f"{error} Comparing with the engine's order instead.")
        return None


def _without_idle_features(model: Model) -> Model:
    """Features that the model does not use would still cost time to serve."""
    kept = model.used_features() or [0]
    moved = {old: new for new, old in enumerate(kept)} | {-1: -1}
    return replace(
        model,
        features=[model.features[i] for i in kept],
        weights=[model.weights[i] for i in kept],
        trees=[replace(tree, feature=[moved[f] for f in tree.feature]) for tree in model.trees],
    )


def _importance(model: Model, fitting: Fitting) -> list[float]:
    chosen = fitting.trained_on.copy()
    chosen[np.flatnonzero(chosen)[:-_CASES_FOR_IMPORTANCE]] = False
    filled = fitting.dataset.cases.filled[chosen][..., None]
    values = fitting.values_of(model.features, chosen)
    parts = Ranker(model).contributions(values.reshape(-1, values.shape[2])).reshape(values.shape)
    usual = (parts * filled).sum(axis=1, keepdims=True) / filled.sum(axis=1, keepdims=True)
    moves = (parts - usual) * filled
    sizes = np.abs(moves).sum(axis=(0, 1))
    signs = np.sign((moves * values).sum(axis=(0, 1)))
    return [round(float(share), 4) for share in signs * sizes / max(sizes.sum(), 1e-9)]
