"""A model as a rescorer: the engine adds to each hit's own score what the context is worth.

The model is divided by its weight for that score, and shifted so that it never subtracts. The
hits beyond the window thus keep the engine's scores and stay below it, on every page.
"""

from abc import ABC, abstractmethod
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ctxrank.context.session import Context
from ctxrank.engine.clauses import Clause, Part, write_signals
from ctxrank.engine.ltr_model import SHIFT, SHIFT_MARGIN, LtrModel
from ctxrank.engine.ltr_uploads import Uploads
from ctxrank.engine.probe import Query
from ctxrank.engine.schema import Schema
from ctxrank.features.catalog import SCORE
from ctxrank.features.signals import Docs, Nodes, Searchable, Terms, Values
from ctxrank.models.model import Model
from ctxrank.models.ranker import Ranker
from ctxrank.records import Search
from ctxrank.stores.contract import Shelf


class Plan(NamedTuple):
    """One search's rescoring. The engine adds `shift` to every hit of the window."""

    parts: list[Part]
    shift: float

    @property
    def is_empty(self) -> bool:
        return not any(part.clauses for part in self.parts)


class Rescoring(ABC):
    """For a model that has no `obstacle`."""

    def __init__(self, ranker: Ranker, schema: Schema) -> None:
        self.ranker = ranker
        self.schema = schema
        self.score_weight = _score_weight(ranker.model)
        self.used = _used_features(ranker.model)
        self._features = [ranker.features[i] for i in self.used]

    def rescorers(self, plan: Plan, window: int) -> list[Query]:
        """None at all if the context cannot change the order."""
        if plan.is_empty:
            return []
        return [{"window_size": window, "query": {"query_weight": 1, **self._query(plan)}}]

    def first_pass(self, plan: Plan, search: Search) -> list[float | None]:
        """The scores before `rescorers`, from the final ones, best first, in `search.scores`.

        Unknown past `search.window`, where one shard's rescored hits mix with another's tail.
        """
        if plan.is_empty or not search.scores:
            return list(search.scores)
        rescored = search.window or len(search.ids)
        added = (self._worth(plan, search) + plan.shift).tolist()
        return [
            None if final is None or i >= rescored else final - added[i]
            for i, final in enumerate(search.scores)
        ]

    @abstractmethod
    def plan(self, context: Context, search: Search) -> Plan:
        """`search` needs only its terms."""

    @abstractmethod
    def _query(self, plan: Plan) -> Query: ...

    @abstractmethod
    def _worth(self, plan: Plan, search: Search) -> NDArray[np.float64]:
        """What the engine added to each result, apart from the shift."""

    def _signals(self, context: Context, search: Search) -> list[Searchable]:
        foreseen = self.ranker.foresee(context, search, self._features).foreseen
        return [foreseen[feature.name] for feature in self._features]


class StockRescoring(Rescoring):
    """A linear model, with all its features merged into one weight per document, term and node."""

    def plan(self, context: Context, search: Search) -> Plan:
        docs: dict[str, float] = {}
        nodes: dict[str, float] = {}
        terms: dict[str, dict[str, float]] = {}
        for i, signal in zip(self.used, self._signals(context, search), strict=True):
            if isinstance(signal, Terms):
                merged = terms.setdefault(signal.field, {})
            else:
                merged = docs if isinstance(signal, Docs) else nodes
            weight = self.ranker.model.weights[i] / self.score_weight
            for key, value in signal.values.items():
                merged[key] = merged.get(key, 0.0) + weight * value
        signals: list[Searchable] = [Docs(docs), Nodes(nodes)]
        signals += [Terms(field, values) for field, values in terms.items()]
        parts = write_signals(signals, self.schema, search.terms)
        return Plan(parts, -sum(c.value for part in parts for c in part.clauses if c.value < 0))

    def _query(self, plan: Plan) -> Query:
        should = [clause.scored() for part in plan.parts for clause in part.clauses]
        return {"rescore_query": {"bool": {"should": should}}}

    def _worth(self, plan: Plan, search: Search) -> NDArray[np.float64]:
        columns = [column for part in plan.parts if len(column := part.signal.column(search))]
        return np.asarray(np.array(columns).sum(axis=0)) if columns else np.zeros(len(search.ids))


class LtrRescoring(Rescoring):
    """A stored model, with each feature's clauses as a parameter."""

    def __init__(self, ranker: Ranker, schema: Schema, ltr_store: str | None) -> None:
        super().__init__(ranker, schema)
        self.stored = _stored_form(ranker)
        self._address = {"model": self.stored.name} | ({"store": ltr_store} if ltr_store else {})
        self._params = [self.stored.params[ranker.model.features[i]] for i in self.used]

    def plan(self, context: Context, search: Search) -> Plan:
        parts = write_signals(self._signals(context, search), self.schema, search.terms)
        weights = self.ranker.model.weights
        drop = sum(
            -weights[i] * clause.value
            for i, part in zip(self.used, parts, strict=True)
            if weights[i] < 0
            for clause in part.clauses
        )
        return Plan(parts, (SHIFT_MARGIN * drop + self.stored.tree_shift) / self.score_weight)

    def _query(self, plan: Plan) -> Query:
        params: dict[str, list[Query]] = {param: [] for param in self.stored.params.values()}
        for param, part in zip(self._params, plan.parts, strict=True):
            params[param] = [clause.scored() for clause in part.clauses]
        if plan.shift and SHIFT in self.stored.params:
            shift = Clause({"match_all": {}}, plan.shift * self.score_weight)
            params[self.stored.params[SHIFT]] = [shift.scored()]
        # A boost on sltr would scale each feature before the trees saw it.
        return {
            "rescore_query": {"sltr": {**self._address, "params": params}},
            "rescore_query_weight": 1 / self.score_weight,
        }

    def _worth(self, plan: Plan, search: Search) -> NDArray[np.float64]:
        rows = np.zeros((len(search.ids), len(self.ranker.features)), np.float32)
        for i, part in zip(self.used, plan.parts, strict=True):
            if len(column := part.signal.column(search)):
                rows[:, i] = column
        return self.ranker.scores(rows) / self.score_weight


def rescoring(
    ranker: Ranker, schema: Schema, shelf: Shelf, ltr_store: str | None
) -> Rescoring | None:
    """How the engine runs the model, or None if it cannot, or has not been proved to."""
    if obstacle(ranker, schema):
        return None
    if ranker.model.scoring == "engine":
        return StockRescoring(ranker, schema)
    ltr = LtrRescoring(ranker, schema, ltr_store)
    return ltr if Uploads(shelf, ltr_store).is_verified(ltr.stored.name) else None


def obstacle(ranker: Ranker, schema: Schema | None) -> str | None:
    """Why the engine cannot run the whole of this model, in words that follow its name.

    Without a schema, only what is wrong with the model itself.
    """
    if problem := _obstacle_in_form(ranker.model):
        return f"{problem}. Train one with `ctxrank train --scoring engine` or `--scoring ltr`"
    blank = Search(key="", session="", time=0.0, query="", ids=[], shown=0)
    evidence = ranker.evidence(Context([], "", 0.0), blank)
    for i in _used_features(ranker.model):
        feature = ranker.features[i]
        signal = feature.signal(evidence)
        if not feature.in_engine or isinstance(signal, Values):
            return f"uses {feature.name}, which the engine cannot know. Train again"
        if schema and isinstance(signal, Terms) and signal.field not in schema.text_fields:
            return f"matches terms in {signal.field}. Name it with --text-field, or train again"
        if schema and isinstance(signal, Nodes) and not schema.category_is_keyword:
            return (
                f"uses topics ({feature.name}), which the engine can match only in a keyword "
                "field with doc values. Name one with --category-field"
            )
    return None


def _obstacle_in_form(model: Model) -> str | None:
    if model.scoring == "proxy" or model.alpha is not None:
        return "needs the engine's order, which only the proxy knows"
    if not _score_weight(model) > 0:
        return "gives the engine's score no positive weight"
    if model.trees and model.scoring == "engine":
        return "has trees, which a stock rescore cannot run"
    score = model.features.index(SCORE.name)
    if any(score in tree.feature for tree in model.trees):
        return "has trees that read the engine's score, which the LTR plugin cannot give them"
    if model.trees and any(weight for i, weight in enumerate(model.weights) if i != score):
        return "mixes weights and trees, which the LTR plugin cannot do"
    return None


@lru_cache(maxsize=2)
def _stored_form(ranker: Ranker) -> LtrModel:
    """Naming a forest takes milliseconds, and the proxy asks at every poll for a new model."""
    return LtrModel(ranker.model)


def _score_weight(model: Model) -> float:
    return dict(zip(model.features, model.weights, strict=True)).get(SCORE.name, 0.0)


def _used_features(model: Model) -> list[int]:
    """Those with a weight or a split, but for the score."""
    return [i for i in model.used_features() if model.features[i] != SCORE.name]
