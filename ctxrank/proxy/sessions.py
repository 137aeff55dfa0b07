"""Session state as the search path uses it: a store that is down must not slow every search."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

from ctxrank.errors import StoreError
from ctxrank.proxy.logs import warn
from ctxrank.records import Search
from ctxrank.stores.contract import State

T = TypeVar("T")

REST_SECONDS = 1.0


class Sessions:
    """After a failure, fails at once for a second, and then lets one search try again."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._resting_until = 0.0

    @property
    def failing(self) -> bool:
        """The last use failed. A full store can still be read, so only a search finds that out."""
        return bool(self._resting_until)

    def recent(self, session: str) -> Sequence[Search]:
        return self._call(lambda: self._state.recent(session))

    def add(self, search: Search) -> None:
        self._call(lambda: self._state.add(search))

    def _call(self, work: Callable[[], T]) -> T:
        if self._resting_until:
            if time.monotonic() < self._resting_until:
                raise StoreError("Session state is unavailable.")
            self._resting_until = time.monotonic() + REST_SECONDS
        try:
            result = work()
        except StoreError as error:
            self._resting_until = time.monotonic() + REST_SECONDS
            warn("state", error)
            raise
        self._resting_until = 0.0
        return result
