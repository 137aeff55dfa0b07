"""Checks of a set-up, each saying what to do if it fails."""

from collections.abc import Iterator

from ctxrank.doctor.engine import check_engine
from ctxrank.doctor.finding import Finding
from ctxrank.doctor.model import check_model
from ctxrank.doctor.stores import check_stores
from ctxrank.settings import Settings
from ctxrank.stores import Stores


def examine(settings: Settings) -> Iterator[Finding]:
    stores = Stores(settings)
    schema = yield from check_engine(settings)
    if (yield from check_stores(settings, stores)):
        yield check_model(settings, stores, schema)
    else:
        yield Finding("model", "skipped", "It is kept with the log.")
