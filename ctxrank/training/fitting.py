"""Everything learned from one set of sessions: position bias, click counts, settings, weights."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from ctxrank.features.counts import Floats, Tally
from ctxrank.features.feature import Matrix
from ctxrank.features.popularity import POPULARITIES
from ctxrank.models.model import Model
from ctxrank.models.ranker import Ranker
from ctxrank.training import metrics
from ctxrank.training.cases import Flags, Ints
from ctxrank.training.dataset import Dataset
from ctxrank.training.examination import estimate_examination
from ctxrank.training.intervals import resampled_means
from ctxrank.training.lambdamart import fit_trees
from ctxrank.training.ranksvm import fit_ranksvm
from ctxrank.training.recipes import Recipe
from ctxrank.training.splits import inner_splits

SESSION_WEIGHT = 10  # no session weighs more than this many searches
_CHUNK = 1000  # cases scored at once


class Fitting:
    def __init__(self, dataset: Dataset, sessions: Flags) -> None:
        self.dataset = dataset
        self._sessions = sessions
        self._fitted: dict[tuple[Recipe, bytes], Model] = {}
        shown, cases = dataset.impressions, dataset.cases
        self.examination = estimate_examination(shown, sessions[shown.session], dataset.window)
        self.trained_on = self._usable_in(sessions)
        self.credit = self._training_credit()
        self.values = dataset.values
        self.counts = b""
        if dataset.scoring == "proxy":
            table, *tallies = dataset.counter.count(
                sessions[shown.session], self.examination.chance
            )
            self.counts = table.encode()
            self.values = dataset.values.copy()
            rows = dataset.impression_rows
            overall, similar = (Tally(t.clicks[rows], t.expected[rows]) for t in tallies)
            log_ranks = np.log(np.maximum(cases.rank, 1))
            for name, kind in POPULARITIES.items():
                tally = similar if kind.by_query else overall
                self.values[..., dataset.column[name]] = kind.formula(tally, log_ranks)

    def choose(self, recipes: Sequence[Recipe], cautious: bool) -> Recipe:
        """The best on folds within the training sessions.

        If `cautious`, the first stands unless another beats it by two standard errors: on a
        small log the plain winner is mostly the luckiest.
        """
        cases = self.dataset.cases
        gains = np.zeros((len(recipes), len(cases)))
        tested = np.zeros(len(cases), bool)
        for split in inner_splits(self.dataset, self._sessions) if len(recipes) > 1 else ():
            test = self._usable_in(split.test)
            tested |= test
            for row, recipe in zip(gains, recipes, strict=True):
                places = self.places(self.fit(recipe, split.train), test)
                row[test] = metrics.gain(self.credit[test], cases.engine_places[test], places)
        if not tested.any():
            return recipes[0]
        leads = (gains - gains[0])[:, tested]
        merit = leads.mean(axis=1)
        if cautious:
            merit -= [2 * resampled_means(lead, cases.session[tested]).std() for lead in leads]
        return recipes[int(merit.argmax())]

    def fit(self, recipe: Recipe, sessions: Flags | None = None) -> Model:
        """A model without its name and counts, from the training sessions or some of them."""
        sessions = self._sessions if sessions is None else sessions
        if recipe.alpha is not None:
            return replace(self.fit(recipe._replace(alpha=None), sessions), alpha=recipe.alpha)
        key = (recipe, sessions.tobytes())
        if key not in self._fitted:
            learn = self._fit_trees if recipe.boosting else self._fit_linear
            self._fitted[key] = learn(recipe, sessions)
        return self._fitted[key]

    def places(self, model: Model, chosen: Flags) -> Ints:
        """For the chosen cases only."""
        ranker = Ranker(model)
        scores = _scores(ranker, self.values_of(model.features, chosen))
        scores[~self.dataset.cases.filled[chosen]] = -np.inf
        return np.argsort(ranker.best_first(scores)) + 1

    def values_of(self, names: Sequence[str], chosen: Flags) -> Matrix:
        return self.values[chosen].take([self.dataset.column[name] for name in names], axis=2)

    def _fit_linear(self, recipe: Recipe, sessions: Flags) -> Model:
        dataset, chosen = self.dataset, self._usable_in(sessions)
        weights = fit_ranksvm(
            [dataset.features[dataset.column[name]] for name in recipe.features],
            self.values_of(recipe.features, chosen),
            dataset.labels[chosen],
            self.credit[chosen],
            recipe.cost,
        )
        return Model(
            name="",
            kind="",
            scoring=dataset.scoring,
            fields=dataset.fields,
            features=list(recipe.features),
            weights=weights.tolist(),
        )

    def _fit_trees(self, recipe: Recipe, sessions: Flags) -> Model:
        assert recipe.boosting
        model, chosen = (
            self.fit(recipe._replace(boosting=None), sessions),
            self._usable_in(sessions),
        )
        values = self.values_of(recipe.features, chosen)
        # The LTR plugin adds trees to the first-pass score, which the trees themselves cannot see.
        in_plugin = self.dataset.scoring == "ltr"
        if in_plugin:
            model = replace(model, weights=[model.weights[0], *[0.0] * (len(model.weights) - 1)])
        ranker = Ranker(model)
        margin = _scores(ranker, values)
        if in_plugin:
            values[..., 0] = 0
        labels, credit = self.dataset.labels[chosen], self.credit[chosen]
        trees = fit_trees(ranker.features, values, labels, credit, margin, recipe.boosting)
        return replace(model, trees=trees)

    def _training_credit(self) -> Floats:
        """A click weighs the inverse of the chance that its position was looked at.

        As far as the log is still in the engine's order, that chance and the engine's own merit
        cannot be told apart, so to that degree the engine keeps the benefit of the doubt.
        """
        cases, chance = self.dataset.cases, self.examination.chance
        credit = metrics.credit(self.dataset.labels)
        searches = np.bincount(cases.session, self.dataset.usable)[cases.session]
        credit *= (SESSION_WEIGHT / np.maximum(searches, SESSION_WEIGHT))[:, None]
        if self.dataset.from_grades:
            return credit
        unmoved = ((cases.rank == cases.position) | ~cases.filled).all(axis=1)
        weights = chance[cases.rank] ** unmoved[self.trained_on].mean() / chance[cases.position]
        usual = (credit * weights)[self.trained_on].sum() / credit[self.trained_on].sum()
        return np.asarray(credit * weights / usual)

    def _usable_in(self, sessions: Flags) -> Flags:
        return self.dataset.usable & sessions[self.dataset.cases.session]


def _scores(ranker: Ranker, values: Matrix) -> Floats:
    scores = np.zeros(values.shape[:2])
    for start in range(0, len(values), _CHUNK):
        chunk = values[start : start + _CHUNK]
        rows = chunk.reshape(-1, chunk.shape[2])
        scores[start : start + _CHUNK] = ranker.scores(rows).reshape(chunk.shape[:2])
    return scores
