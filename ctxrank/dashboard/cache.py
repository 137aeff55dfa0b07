"""Keeping costly figures for a while, so that a large log is as quick to browse as a small one."""

import threading
import time
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

CHEAP_SECONDS = 0.2
LIFE_PER_SECOND_OF_WORK = 60
MAX_LIFE_SECONDS = 300


class Cache(Generic[T]):
    """The longer a value took, the longer it is kept. A cheap one is always fresh."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()  # a reload waits for the work under way, and shares it
        self._kept: dict[Hashable, tuple[float, T]] = {}

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        with self._lock:
            began = self._clock()
            self._kept = {k: kept for k, kept in self._kept.items() if kept[0] > began}
            if key in self._kept:
                return self._kept[key][1]
            value = compute()
            if (cost := self._clock() - began) > CHEAP_SECONDS:
                life = min(cost * LIFE_PER_SECOND_OF_WORK, MAX_LIFE_SECONDS)
                self._kept[key] = (began + cost + life, value)
            return value
