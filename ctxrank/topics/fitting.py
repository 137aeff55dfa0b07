"""Fitting a classifier, and measuring it on examples that it has not seen."""

import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from ctxrank.context.topics import nodes
from ctxrank.errors import InputError
from ctxrank.topics.classifier import Example, Scores, TopicClassifier

_FOLDS = 5
_ENOUGH_HELD_OUT = 500


class Accuracy(Struct, kw_only=True):
    """Shares of held-out examples. An example may have several right paths."""

    examples: int
    exact: float  # the likeliest topic is the example's own
    top_level: float  # the likeliest topic is under the right top-level one
    commonest: float  # `exact` for always answering the commonest topic
    answered: float  # sure enough of some topic, if only a broad one, to give it
    right_when_answered: float  # the answer is the example's topic or an ancestor of it


def fit(examples: Sequence[Example]) -> tuple[TopicClassifier, Accuracy | None]:
    """A classifier of all the examples, and the accuracy of one on examples kept from it."""
    classifier = TopicClassifier(examples)
    trials = list(_trials(examples))
    if not trials:
        return classifier, None
    classifier.sharpness = _sharpness(trials)
    return classifier, _accuracy(trials, classifier.sharpness)


class _Trial(NamedTuple):
    classifier: TopicClassifier
    commonest: str
    held_out: list[Example]
    margins: Scores


def _trials(examples: Sequence[Example]) -> Iterator[_Trial]:
    """Folds, until enough examples have been held out. Copies of a text share a fold."""
    folds = [zlib.crc32(e.text.encode(errors="replace")) % _FOLDS for e in examples]
    tested = 0
    for number in range(_FOLDS):
        held_out = [e for e, f in zip(examples, folds, strict=True) if f == number]
        rest = [e for e, f in zip(examples, folds, strict=True) if f != number]
        if not held_out or tested >= _ENOUGH_HELD_OUT:
            continue
        try:
            classifier = TopicClassifier(rest)
        except InputError:
            continue
        tested += len(held_out)
        commonest = Counter(path for e in rest for path in e.paths).most_common(1)[0][0]
        margins = classifier.margins([example.text for example in held_out])
        yield _Trial(classifier, commonest, held_out, margins)


def _sharpness(trials: Sequence[_Trial]) -> float:
    truths = [trial.classifier.truth(trial.held_out) for trial in trials]

    def loss(sharpness: float) -> float:
        return -sum(
            float(np.log((softmax(t.margins * sharpness, axis=1) * truth).sum(axis=1) + 1e-4).sum())
            for t, truth in zip(trials, truths, strict=True)
        )

    return float(minimize_scalar(loss, bounds=(0.5, 12), method="bounded").x)


def _accuracy(trials: Sequence[_Trial], sharpness: float) -> Accuracy:
    counts: Counter[str] = Counter()
    for classifier, commonest, held_out, margins in trials:
        classifier.sharpness = sharpness
        for example, row, answer in zip(
            held_out, margins, classifier.answers(margins), strict=True
        ):
            best, own = classifier.topics[row.argmax()], nodes(example.paths)
            counts.update(
                examples=1,
                exact=best in example.paths,
                top_level=next(iter(nodes((best,)))) in own,
                commonest=commonest in example.paths,
                answered=answer is not None,
                right=answer in own,
            )
    total = counts["examples"]
    shares = {key: counts[key] / total for key in ("exact", "top_level", "commonest", "answered")}
    right = counts["right"] / max(counts["answered"], 1)
    return Accuracy(examples=total, right_when_answered=right, **shares)
