"""A simulated site whose true relevance and position bias are known. It needs no engine."""

import math
import random
from unittest.mock import patch

import numpy as np
from msgspec.structs import replace

from ctxrank.context.session import Context
from ctxrank.models.model import Model
from ctxrank.models.ranker import Ranker
from ctxrank.records import Click
from ctxrank.training.dataset import Dataset
from ctxrank.training.examination import Examination
from ctxrank.training.fitting import Fitting
from ctxrank.training.recipes import recipes
from tests.support.searches import START, make_search

PAGE = 10
# Orders by something that says nothing of relevance here, as a model gone wrong would.
MISGUIDED = Ranker(
    Model(name="m", kind="m", fields=["title"], features=["kept_previous:title"], weights=[1.0])
)


class Site:
    """Each subject has its own documents, and queries that the engine ranks them for, roughly.

    A visitor wants one of a subject's two senses and does not open a page twice. With
    `signal=False`, only a result's position decides whether it is clicked.
    """

    def __init__(self, seed=0, subjects=20, results=PAGE, bias=1.0, signal=True):
        self.seed, chance = seed, random.Random(seed)
        self.subjects, self.bias, self.signal = subjects, bias, signal
        self.appeal, self.rankings, self.visits = {}, {}, 0
        for subject in range(subjects):
            docs = [f"{subject}-{n}" for n in range(results + 4)]
            self.appeal |= {doc: chance.choice((0.1, 0.1, 0.3, 0.9)) for doc in docs}
            for word in range(4):
                scored = sorted((self.appeal[doc] + chance.gauss(3, 0.6), doc) for doc in docs)
                self.rankings[subject, word] = scored[: -results - 1 : -1]

    def sessions(self, count, ranker=None):
        return [self.session(ranker) for _ in range(count)]

    def session(self, ranker=None):
        self.visits += 1
        # Seeded by visit, so that two rankers can be compared on the very same visitors.
        self.random = chance = random.Random(f"{self.seed}/{self.visits}")
        searches, read = [], set()
        subject, sense = chance.randrange(self.subjects), chance.randrange(2)
        for turn, word in enumerate(chance.sample(range(4), 3)):
            search = self._search(subject, word, START + self.visits * 10 + turn * 60, searches)
            if ranker:
                context = Context(searches, search.query, search.time)
                search = search.reordered(ranker.order(context, search, len(search.ids)))
            worth = [self._relevance(doc, sense, read) for doc in search.ids]
            search.grades = worth
            for position, doc in enumerate(search.ids[:PAGE], 1):
                if chance.random() < worth[position - 1] / position**self.bias:
                    search.clicks.append(Click(doc, search.time + position, chance.uniform(1, 50)))
                    read.add(doc)
            searches.append(search)
        return searches

    def _relevance(self, doc, sense, read):
        if not self.signal:
            return 0.3
        return self.appeal[doc] * (1.0 if _sense(doc) == sense else 0.4) * (doc not in read)

    def _search(self, subject, word, time, earlier):
        query = f"subject{subject} word{word}"
        scores, ids = zip(*self.rankings[subject, word], strict=True)
        terms = Context(earlier, query, time).terms_to_match()
        return make_search(
            query,
            ids,
            session=f"visit-{self.visits}",
            time=time,
            shown=PAGE,
            scores=list(scores),
            terms=terms,
            matches={
                f: [self.random.getrandbits(len(terms)) for _ in ids] for f in ("text", "title")
            },
            categories=[(f"Subject{subject}/Sense{_sense(doc)}",) for doc in ids],
        )


def true_dcg(sessions):
    """The mean DCG of the first page as served, by the relevance that the visitors acted on."""
    pages = [search.grades[:PAGE] for session in sessions for search in session]
    gains = (grade / math.log2(n) for page in pages for n, grade in enumerate(page, 2))
    return sum(gains) / len(pages)


def retraining_rounds(seed, ranker=None, rounds=5, visits=200):
    """Serve, log and retrain, with no gate. The true DCG at the start and after each round."""
    site, log = Site(seed), []

    def quality():
        fresh = Site(seed)
        fresh.visits = 100_000
        return true_dcg(fresh.sessions(visits, ranker))

    qualities = [quality()]
    for _ in range(rounds):
        log += without_grades(site.sessions(visits, ranker))
        dataset = Dataset(log, PAGE)
        fitting = Fitting(dataset, np.ones(len(log), bool))
        ranker = Ranker(replace(fitting.fit(recipes("ranksvm", dataset)[0]), counts=fitting.counts))
        qualities.append(quality())
    return qualities


def no_position_bias():
    """Within this, training takes every position to be looked at equally."""

    def flat(shown, use, window):
        return Examination(np.ones(window + 1), 0)

    return patch("ctxrank.training.fitting.estimate_examination", flat)


def without_grades(sessions):
    for session in sessions:
        for search in session:
            search.grades = []
    return sessions


def _sense(doc):
    return int(doc[-1]) % 2
