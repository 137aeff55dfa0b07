"""A text classifier over ODP-style paths that answers only as deeply as it is sure."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import softmax
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from ctxrank.context.terms import fold, is_cjk
from ctxrank.context.topics import nodes
from ctxrank.errors import InputError

MIN_EXAMPLES = 3  # of a topic; rarer ones count toward their parent
MAX_TOPICS = 500
MAX_TEXT_LENGTH = 2000
SURE = 0.5

_MAX_WEIGHTS = 20_000_000
_WORD = re.compile(r"[^\W\u2e80-\U0002ffff]+|\w+")

Scores = NDArray[np.float64]


class Example(NamedTuple):
    text: str
    paths: tuple[str, ...]


class TopicClassifier:
    """A linear SVM on TF-IDF. It lives in memory only: equal examples give an equal classifier."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.sharpness = 5.0  # turns margins into probabilities; `fit` finds a better value
        self._topic_of = _topics(examples)
        pairs = [(i, t) for i, e in enumerate(examples) for t in self._topics_of(e)]
        self.topics = sorted({topic for _, topic in pairs})
        if len(self.topics) < 2:
            raise InputError(
                f"Training needs two topics with {MIN_EXAMPLES} or more examples each, "
                f"and {len(examples):,} examples give {len(self.topics)}. Add examples."
            )
        self._vectorizer = TfidfVectorizer(
            analyzer=_tokens, sublinear_tf=True, max_features=_MAX_WEIGHTS // len(self.topics)
        )
        try:
            rows = self._vectorizer.fit_transform([example.text for example in examples])
        except ValueError as error:
            raise InputError("The examples' texts hold no words.") from error
        # It warns of stopping early, and of many topics for few examples. Both are meant.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            svm = LinearSVC(dual=True, tol=0.01, max_iter=100, random_state=0)
            svm.fit(rows[[i for i, _ in pairs]], [topic for _, topic in pairs])
        weights, offsets = svm.coef_, svm.intercept_
        if len(self.topics) == 2:  # scikit-learn keeps only the second topic's side
            weights, offsets = np.vstack([-weights, weights]), np.hstack([-offsets, offsets])
        self._weights, self._offsets = np.ascontiguousarray(weights.T), offsets
        lineages = [nodes((topic,)) for topic in self.topics]
        self._nodes = sorted({node for lineage in lineages for node in lineage})
        self._under = csr_array([[float(n in line) for n in self._nodes] for line in lineages])

    def predict(self, texts: Sequence[str]) -> list[str | None]:
        """For each text the narrowest topic that is more likely than not, if there is one."""
        return self.answers(self.margins(texts)) if texts else []

    def margins(self, texts: Sequence[str]) -> Scores:
        """A row for each text and a column for each of `topics`; zeros for unknown words alone."""
        rows = self._vectorizer.transform(texts)
        known = np.diff(rows.indptr)[:, None] > 0
        return np.asarray((rows @ self._weights + self._offsets) * known)

    def answers(self, margins: Scores) -> list[str | None]:
        sure = softmax(margins * self.sharpness, axis=1) @ self._under > SURE
        sure &= np.any(margins, axis=1, keepdims=True)
        return [
            max((self._nodes[i] for i in np.flatnonzero(row)), key=len, default=None)
            for row in sure
        ]

    def truth(self, examples: Sequence[Example]) -> NDArray[np.bool_]:
        """Which of `topics` are right for each example."""
        rights = [set(self._topics_of(example)) for example in examples]
        return np.array([[topic in right for topic in self.topics] for right in rights])

    def _topics_of(self, example: Example) -> list[str]:
        topics = (self._topic_of.get(path) for path in example.paths)
        return list(dict.fromkeys(filter(None, topics)))


def _topics(examples: Sequence[Example]) -> dict[str, str]:
    """Each path's topic: itself or, if it is rare, its nearest ancestor that is not."""
    uses = Counter(path for example in examples for path in set(example.paths))
    lineages = {path: list(nodes((path,))) for path in uses}
    least = MIN_EXAMPLES
    while True:
        # Deepest first, so that what a node collects from below counts toward keeping it.
        depths = {path: len(lineage) for path, lineage in lineages.items()}
        for depth in range(max(depths.values(), default=0), 0, -1):
            here = [path for path in uses if depths[path] == depth]
            sizes: Counter[str] = Counter()
            for path in here:
                sizes[lineages[path][depth - 1]] += uses[path]
            depths |= {p: depth - 1 for p in here if sizes[lineages[p][depth - 1]] < least}
        topics = {path: lineages[path][depth - 1] for path, depth in depths.items() if depth}
        if len(set(topics.values())) <= MAX_TOPICS:
            return topics
        least += 1 + least // 4


def _tokens(text: str) -> Iterator[str]:
    """Words; and characters and their pairs where words are written without spaces."""
    for word in _WORD.findall(fold(text[:MAX_TEXT_LENGTH])):
        if word.isascii() or not any(map(is_cjk, word)):
            yield word
        else:
            yield from word
            yield from map("".join, pairwise(word))
