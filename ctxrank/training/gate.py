"""The test that a model must pass before it is served."""

import numpy as np

from ctxrank.features.counts import marks
from ctxrank.models.model import Model, Validation
from ctxrank.models.ranker import Ranker
from ctxrank.training import metrics
from ctxrank.training.cases import Flags, Ints
from ctxrank.training.dataset import Dataset
from ctxrank.training.holdout import Holdout
from ctxrank.training.intervals import mean_of, resampled_means
from ctxrank.training.splits import describe_splits, is_large

CONFIDENCE = 0.95
# Folds train on each other, so a chance likeness between two of them is counted twice. That
# doubles the variance where there is nothing to learn, and a bootstrap does not see it.
FOLD_WIDENING = 2**0.5
# A bootstrap over fewer sessions than this is too sure of itself.
LEAST_CHANGED_SESSIONS = 10
LEAST_NEW_SESSIONS = 50


def session_marks(dataset: Dataset) -> Ints:
    return np.array(marks(session[0].session for session in dataset.sessions), np.int64)


def validate(dataset: Dataset, holdout: Holdout, kind: str, served: Model | None) -> Validation:
    cases, places = dataset.cases, holdout.places[kind]
    usable = holdout.tested & dataset.usable
    gains = metrics.gain(metrics.credit(dataset.labels), cases.engine_places, places)
    headline = cases.headline(usable)
    estimate = mean_of(gains, cases.session, headline)
    earned, verdict = _compare(dataset, holdout, places, usable, served)
    # The correction for position is an estimate. A model may not rest on it alone.
    if earned and gains[usable].mean() <= 0:
        earned, verdict = False, "On the log as it stands, it does no better than the engine."
    return Validation(
        gain=estimate.value,
        low=estimate.low,
        high=estimate.high,
        cases=int(headline.sum()),
        earned=earned,
        verdict=verdict,
        details={
            "held_out": describe_splits(dataset),
            "labels": "grades" if dataset.from_grades else "clicks",
            "compared_with": served.name if served else None,
        },
    )


def _compare(
    dataset: Dataset, holdout: Holdout, places: Ints, usable: Flags, served: Model | None
) -> tuple[bool, str]:
    cases = dataset.cases
    rival, rival_places, fair = "the engine's order", cases.engine_places, usable
    if served:
        # On the sessions that it learned from, the served model has an unfair advantage. They
        # are used only for want of others, which errs on the side of changing nothing.
        learned = np.isin(session_marks(dataset), np.frombuffer(served.sessions, "<u4"))
        unseen = usable & ~learned[cases.session]
        rival = served.name
        if len(np.unique(cases.session[unseen])) >= LEAST_NEW_SESSIONS:
            fair = unseen
        else:
            rival += " (with few new sessions, on those it learned from)"
        rival_places = dataset.places_served(Ranker(served), fair)
    gains = metrics.gain(holdout.corrected, rival_places, places)[fair]
    changed = len(np.unique(cases.session[fair][gains != 0]))
    if changed < LEAST_CHANGED_SESSIONS:
        return False, (
            f"It differs from {rival} in only {changed} held-out sessions, and it takes"
            f" {LEAST_CHANGED_SESSIONS} to tell which is better."
        )
    least = np.quantile(resampled_means(gains, cases.session[fair]), 1 - CONFIDENCE)
    if not is_large(dataset):
        least = gains.mean() - FOLD_WIDENING * (gains.mean() - least)
    figures = (
        f"{gains.mean():+.3f} positions over {len(gains):,} held-out searches, corrected for"
        f" position; at least {least:+.3f} with {CONFIDENCE:.0%} confidence"
    )
    if least > 0:
        return True, f"It beats {rival}: {figures}."
    return False, f"It is not shown to beat {rival}: {figures}."
