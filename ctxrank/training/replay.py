"""Replaying searches against a saved model, as the proxy would have ordered them."""

from collections.abc import Iterable, Iterator

import numpy as np

from ctxrank.context.relations import Relation, infer_relation
from ctxrank.context.session import MAX_SEARCHES, Context
from ctxrank.context.topics import query_topics
from ctxrank.models.ranker import Ranker
from ctxrank.progress import progress
from ctxrank.records import Search, split_doc
from ctxrank.stores.encoding import decode, encode
from ctxrank.training.cases import CaseCollector, page_depth, places_in
from ctxrank.training.evaluation import Evaluation
from ctxrank.training.judgments import Judgments, RelationLabels, labelled
from ctxrank.training.scorecard import Scorer


class Replay:
    """`searches` is read twice. A search's context is the earlier ones of its session."""

    def __init__(
        self,
        searches: Iterable[Search],
        ranker: Ranker | None,
        window: int,
        judgments: Judgments | None = None,
        labels: RelationLabels | None = None,
    ) -> None:
        self._searches = searches
        self._ranker = ranker
        self._window = window
        self._judgments = judgments
        self._labels = labels or {}
        self._last_line: dict[str, int] = {}
        shown, graded = [], 0
        for line, search in enumerate(searches):
            self._last_line[search.session] = line
            shown.append(search.shown)
            graded += bool(judgments and judgments.grade(search))
        if judgments:
            judgments.report(graded)
        self._size = len(shown)
        self._depth = page_depth(shown, window)
        self._collector = CaseCollector(self._depth, window)
        self._labelled = 0
        self._places: list[int] = []
        self._relations: list[Relation | None] = []

    def orders(self) -> Iterator[list[str]]:
        """Each search's ids, best first. Exhaust this before asking for the evaluation."""
        earlier: dict[str, list[bytes]] = {}
        with progress("Replaying", self._size) as advance:
            for line, search in enumerate(self._searches):
                search.snippets = []
                history = earlier.setdefault(search.session, [])
                context = Context([*map(decode, history)], search.query, search.time)
                order = self._order(context, search)
                self._measure(context, search, order)
                history[:] = [*history, encode(search)][-MAX_SEARCHES:]
                if line == self._last_line[search.session]:
                    del earlier[search.session]
                advance(1)
                yield [split_doc(search.ids[i])[0] for i in order]

    def evaluation(self) -> Evaluation:
        cases = self._collector.cases()
        scorer = Scorer(cases, self._relations, np.ones(len(cases), bool))
        cards = [scorer.score("engine", cases.engine_places)]
        if self._ranker:
            places = np.array(self._places, np.int64).reshape(-1, self._depth)
            cards.append(scorer.score(self._ranker.model.name, places))
        return Evaluation(
            held_out="a replay of the file",
            searches=self._size,
            logged=self._size,
            cases=int(scorer.clicked.sum()),
            graded_cases=int(scorer.graded.sum()),
            slices=scorer.slice_sizes(),
            labelled=self._labelled,
            models=cards,
        )

    def _order(self, context: Context, search: Search) -> list[int]:
        if self._ranker:
            return self._ranker.order(context, search, self._window)
        return sorted(range(len(search.ids)), key=search.engine_ranks.__getitem__)

    def _measure(self, context: Context, search: Search, order: list[int]) -> None:
        if self._judgments:
            self._judgments.grade(search)
        if slots := self._collector.slots(search):
            self._collector.add(self._last_line[search.session], len(context.turns), search, slots)
            self._places += places_in(order, slots, self._depth)
            inferred = infer_relation(context, query_topics(search))
            label = labelled(context, self._labels)
            self._labelled += label is not None
            self._relations.append(label or inferred)
