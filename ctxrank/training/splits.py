"""Dividing sessions into those to learn from and those to test on."""

from typing import NamedTuple

import numpy as np

from ctxrank.training.cases import Flags, Ints
from ctxrank.training.dataset import Dataset

FOLDS = 5
INNER_FOLDS = 3
LARGE_LOG = 3000  # usable searches
LATEST_SHARE = 0.25


class Split(NamedTuple):
    """A flag per session."""

    train: Flags
    test: Flags


def is_large(dataset: Dataset) -> bool:
    return bool(dataset.usable.sum() >= LARGE_LOG)


def outer_splits(dataset: Dataset) -> list[Split]:
    return _splits(dataset, np.ones(len(dataset.sessions), bool), FOLDS)


def inner_splits(dataset: Dataset, sessions: Flags) -> list[Split]:
    return _splits(dataset, sessions, INNER_FOLDS)


def task_splits(dataset: Dataset) -> list[Split]:
    """Folds that share no task, so that click counts cannot memorise one. Empty without tasks."""
    tasks = [session[0].task for session in dataset.sessions]
    numbers = {task: i for i, task in enumerate(dict.fromkeys(tasks))}
    if None in numbers or len(numbers) < FOLDS:
        return []
    return _folds(dataset, np.ones(len(tasks), bool), np.array([numbers[t] for t in tasks]) % FOLDS)


def describe_splits(dataset: Dataset) -> str:
    if is_large(dataset):
        return f"the latest {LATEST_SHARE:.0%} of the log"
    return f"{FOLDS} folds by session"


def _splits(dataset: Dataset, sessions: Flags, folds: int) -> list[Split]:
    if not is_large(dataset):
        return _folds(dataset, sessions, (np.cumsum(sessions) - 1) % folds)
    used = dataset.cases.session[dataset.usable & sessions[dataset.cases.session]]
    first_late = max(used[int(len(used) * (1 - LATEST_SHARE))], used[0] + 1)
    late = np.arange(len(sessions)) >= first_late
    return [Split(sessions & ~late, sessions & late)]


def _folds(dataset: Dataset, sessions: Flags, fold: Ints) -> list[Split]:
    splits = (Split(sessions & (fold != k), sessions & (fold == k)) for k in np.unique(fold))
    used = dataset.cases.session[dataset.usable]
    return [split for split in splits if split.train[used].any() and split.test.any()]
