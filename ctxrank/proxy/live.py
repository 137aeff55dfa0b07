"""What a worker serves with just now: the index's fields, the active model, any experiment."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ctxrank.engine.client import Engine
from ctxrank.engine.rescore import Rescoring, rescoring
from ctxrank.engine.schema import Schema, fetch_schema
from ctxrank.errors import CtxrankError, EngineError
from ctxrank.experiments.plan import Experiment, running_experiment
from ctxrank.models.ranker import Ranker
from ctxrank.proxy.logs import inform, warn
from ctxrank.proxy.periodic import attempt, every
from ctxrank.settings import Settings
from ctxrank.stores import Stores

POLL_SECONDS = 0.5
SCHEMA_SECONDS = 30.0
START_SECONDS = 3.0


@dataclass(frozen=True)
class Lineup:
    """Replaced whole, so that a search never sees half of a change."""

    active: str | None = None
    experiment: Experiment | None = None
    rankers: Mapping[str, Ranker] = field(default_factory=dict)  # without any that did not load
    rescoring: Rescoring | None = None


_STARTING = Lineup()


class Live:
    def __init__(self, settings: Settings, stores: Stores) -> None:
        self._settings = settings
        self._stores = stores
        self._engine = Engine(settings.engine, timeout=START_SECONDS)
        self._schema_due = 0.0
        self.schema: Schema | None = None
        self.lineup = _STARTING

    def start(self) -> None:
        """Returns once the first searches can be reranked, or it is time to answer them anyway."""
        attempt("mapping", self._refresh_schema)
        every(POLL_SECONDS, "mapping", self._refresh_schema)
        every(POLL_SECONDS, "model", self._refresh_lineup, at_once=True).wait(START_SECONDS)

    def _refresh_schema(self) -> None:
        if time.monotonic() < self._schema_due:
            return
        given = self._settings
        try:
            self.schema = fetch_schema(
                self._engine, given.index, given.text_field, given.category_field
            )
        except EngineError:
            if self.schema is None and given.text_field:
                # We may not read the mapping, but have been told what we need from it.
                fields = tuple(given.text_field)
                self.schema = Schema(tuple(given.index), fields, {}, given.category_field)
            raise
        finally:
            if self.schema:
                self._schema_due = time.monotonic() + SCHEMA_SECONDS

    def _refresh_lineup(self) -> None:
        """If the store cannot be reached this raises, and we go on with what we have."""
        settings, stores = self._settings, self._stores
        active = stores.models.active(settings.scoring)
        experiment = running_experiment(stores.shelf)
        names = (active, experiment.a, experiment.b) if experiment else (active,)
        rankers = {name: ranker for name in names if name and (ranker := self._ranker(name))}
        lineup = Lineup(active, experiment, rankers)
        if settings.scoring != "proxy" and not experiment and active in rankers and self.schema:
            in_engine = rescoring(rankers[active], self.schema, stores.shelf, settings.ltr_store)
            lineup = replace(lineup, rescoring=in_engine)
        before, self.lineup = self.lineup, lineup
        if before is _STARTING or active != before.active:
            inform("model", f"Serving {active or 'the order of the engine'}")

    def _ranker(self, name: str) -> Ranker | None:
        try:
            return self.lineup.rankers.get(name) or Ranker(self._stores.models.load(name))
        except CtxrankError as error:
            warn("model", error)
            return None
