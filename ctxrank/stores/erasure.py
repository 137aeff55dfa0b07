"""Erasing one session from every store."""

import time
from collections.abc import Callable
from functools import partial

from ctxrank.errors import StoreError
from ctxrank.settings import Settings
from ctxrank.stores import LOG_FILE, STATE_FILE, Stores


def forget_session(settings: Settings, session: str) -> int:
    """`session` is in its stored form. Returns the number of logged searches erased.

    A store that fails does not keep the others from being cleared.
    """
    stores, now = Stores(settings), time.time()
    # State first, so that no event can find the search and log it again.
    steps: list[Callable[[], int | None]] = [
        partial(stores.state.forget, session),
        partial(stores.log.forget, session, now),
    ]
    # A move to shared stores leaves the embedded ones behind.
    if settings.redis_url and (settings.data / STATE_FILE).exists():
        steps.append(partial(stores.embedded.state.forget, session))
    if settings.log_url and (settings.data / LOG_FILE).exists():
        steps.append(partial(stores.embedded.log.forget, session, now))
    erased, failures = 0, []
    for step in steps:
        try:
            erased = max(erased, step() or 0)
        except StoreError as error:
            failures.append(str(error))
    if failures:
        reasons = "\n".join(failures)
        raise StoreError(f"The session is not fully erased. Fix this and run it again:\n{reasons}")
    return erased
