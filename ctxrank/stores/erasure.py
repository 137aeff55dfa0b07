"""Erasing one session from every store."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from ctxrank.errors import StoreError
from ctxrank.features.counts import marks
from ctxrank.models.model import decode_model
from ctxrank.settings import Settings
from ctxrank.stores import LOG_FILE, MIGRATION_MEMORY, STATE_FILE, Stores
from ctxrank.stores.contract import Shelf
from ctxrank.stores.models import ModelStore


def forget_session(settings: Settings, session: str) -> int:
    """`session` is in its stored form. Returns the number of logged searches erased.

    A store that fails does not keep the others from being cleared.
    """
    stores, now = Stores(settings), time.time()
    # State first, so that no event can find the search and log it again.
    steps: list[Callable[[], int | None]] = [
        partial(stores.state.forget, session),
        partial(stores.log.forget, session, now),
        partial(_unmark, stores.shelf, session),
    ]
    # A move to shared stores leaves the embedded ones behind.
    if settings.redis_url and (settings.data / STATE_FILE).exists():
        steps.append(partial(stores.embedded.state.forget, session))
    if settings.log_url and (settings.data / LOG_FILE).exists():
        steps.append(partial(stores.embedded.log.forget, session, now))
        steps.append(partial(_unmark, stores.embedded.shelf, session))
    if not settings.log_url:
        steps.append(partial(_check_not_migrated, settings, stores.shelf))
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


def _check_not_migrated(settings: Settings, shelf: Shelf) -> None:
    if shelf.get(MIGRATION_MEMORY):
        raise StoreError(
            "`migrate` has copied this log to a shared one: give --log-url."
            f" If that log is gone, delete {settings.data / 'migration'}."
        )


def _unmark(shelf: Shelf, session: str) -> None:
    """Take the session off each model's list of those that it learned from."""
    (mark,) = marks([session])
    models = ModelStore(shelf)
    for name in models.names():
        data = shelf.get(f"models/{name}") or b""
        try:
            model = decode_model(data, name)
            learned = np.frombuffer(model.sessions, "<u4")
        except (StoreError, ValueError):
            continue  # a damaged model must not stand in the way of every erasure
        if mark in learned:
            models.save(replace(model, sessions=learned[learned != mark].tobytes()))
