"""Orders for sessions that had no part in fitting a model, or in choosing its settings."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ctxrank.features.counts import Floats
from ctxrank.progress import progress
from ctxrank.training import metrics
from ctxrank.training.cases import Flags, Ints
from ctxrank.training.dataset import Dataset
from ctxrank.training.fitting import Fitting
from ctxrank.training.recipes import PAPER_KINDS, Recipe, baseline_model
from ctxrank.training.splits import Split

BASELINE = "baseline"


class Holdout(NamedTuple):
    tested: Flags  # per case
    places: dict[str, Ints]  # per contender; the engine's for cases not tested
    corrected: Floats  # each result's credit, weighted for position bias


def hold_out(
    dataset: Dataset, splits: Sequence[Split], contenders: Mapping[str, Sequence[Recipe]]
) -> Holdout:
    """The contender `BASELINE` needs no recipes."""
    cases = dataset.cases
    tested = np.zeros(len(cases), bool)
    places = {name: cases.engine_places.copy() for name in contenders}
    weights = np.ones(cases.rank.shape)
    with progress("Validating", len(splits) * len(contenders)) as advance:
        for split in splits:
            fitting = Fitting(dataset, split.train)
            test = split.test[cases.session]
            tested |= test
            if not dataset.from_grades:
                weights[test] = 1 / fitting.examination.chance[cases.position[test]]
            for name, recipes in contenders.items():
                if name == BASELINE:
                    model = baseline_model(dataset)
                else:
                    model = fitting.fit(fitting.choose(recipes, name not in PAPER_KINDS))
                places[name][test] = fitting.places(model, test)
                advance(1)
    shares = metrics.credit(dataset.labels) * tested[:, None]
    return Holdout(tested, places, metrics.reweighted(shares, weights))
