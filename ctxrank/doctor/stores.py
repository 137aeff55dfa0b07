"""Checks of the data folder, the session state and the log."""

import shutil
import tempfile
import time
from collections.abc import Generator
from pathlib import Path

from ctxrank.doctor.finding import Finding
from ctxrank.errors import DatabaseError, StoreError
from ctxrank.records import Search, hash_session
from ctxrank.settings import Settings
from ctxrank.stores import LOG_FILE, Stores
from ctxrank.stores.contract import Log, State
from ctxrank.stores.spool import Backlog

MIN_FREE_BYTES = 100 << 20
LOW_FREE_BYTES = 1 << 30
STALE_SECONDS = 60
_DAY = 24 * 60 * 60

_FOLDER = "Choose a writable folder on a local disk with --data."
_FILE = f"If that file is damaged, restore it or move it away. Else: {_FOLDER}"


def check_stores(settings: Settings, stores: Stores) -> Generator[Finding, None, bool]:
    """Returns whether the log can be used."""
    yield _disk(settings.data)
    yield _state(settings, stores.state)
    try:
        yield _log(settings, stores)
        if stores.shared_log:
            yield _spool(stores.shared_log.spool.backlog())
        yield _clicks(stores.log)
    except StoreError as error:
        shared = "Check --log-url, its credentials' privileges and the cluster's health and disk."
        is_local = not settings.log_url or isinstance(error, DatabaseError)
        yield Finding("log", "failed", str(error), _FILE if is_local else shared)
        return False
    return True


def _disk(folder: Path) -> Finding:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        free = shutil.disk_usage(folder).free
    except OSError as error:
        return Finding("disk", "failed", f"Cannot write in {folder}: {error.strerror}", _FOLDER)
    detail = f"{free / 1e9:,.1f} GB free in {folder}"
    if free >= LOW_FREE_BYTES:
        return Finding("disk", "ok", detail)
    advice = "Free some space, or serve with --retention-days."
    return Finding("disk", "failed" if free < MIN_FREE_BYTES else "warning", detail, advice)


def _state(settings: Settings, state: State) -> Finding:
    now = time.time()
    session = hash_session(f"doctor {now}")
    try:
        state.add(
            Search(key=session, id=session, session=session, time=now, query="", ids=[], shown=0)
        )
        state.forget(session)
    except StoreError as error:
        advice = "Start Redis, or check --redis-url, its password and the server's free memory."
        return Finding("state", "failed", str(error), advice if settings.redis_url else _FOLDER)
    if settings.redis_url:
        return Finding("state", "ok", "Writable, in Redis.")
    detail = "Writable, on this machine."
    if settings.log_url:
        return Finding("state", "warning", detail, "With several machines, set --redis-url too.")
    return Finding("state", "ok", detail)


def _log(settings: Settings, stores: Stores) -> Finding:
    if stores.shared_log:
        stores.shared_log.check_writable()
    else:
        stores.log.add([])
    searches = stores.log.size().searches
    place = settings.log_engine.url if settings.log_engine else settings.data
    detail = f"Writable, with {searches:,} searches, in {place}"
    left_behind = settings.log_url and (settings.data / LOG_FILE).exists()
    if left_behind and stores.embedded.log.size().searches > searches:
        advice = f"The embedded log in {settings.data} has more. Copy it with `ctxrank migrate`."
        return Finding("log", "warning", detail, advice)
    return Finding("log", "ok", detail)


def _spool(backlog: Backlog) -> Finding:
    if backlog.rejected:
        detail = f"The log's engine rejected {backlog.rejected:,} searches: {backlog.rejection}"
        advice = "Remove the cause. They are kept, and the proxy sends them again every hour."
        return Finding("spool", "failed", detail, advice)
    detail = f"{backlog.waiting:,} writes are waiting for the log."
    if backlog.oldest is not None and backlog.oldest < time.time() - STALE_SECONDS:
        return Finding("spool", "warning", detail, "`ctxrank serve` sends them while it runs.")
    return Finding("spool", "ok", detail)


def _clicks(log: Log) -> Finding:
    periods = log.timeline(time.time() - _DAY, _DAY)
    searches = sum(period.searches for period in periods)
    clicked = sum(period.clicked for period in periods)
    detail = f"{clicked:,} of the last day's {searches:,} searches have a click."
    if clicked:
        return Finding("clicks", "ok", detail)
    if searches:
        advice = "Load /_ctxrank/client.js in the results page, or POST to /_ctxrank/events."
        return Finding("clicks", "warning", detail, advice)
    advice = "Search through `ctxrank serve` with a session, such as the header X-Ctxrank-Session."
    return Finding("clicks", "warning", "No search was logged in the last day.", advice)
