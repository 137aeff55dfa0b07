"""Session state, the log and the models: embedded, or shared between machines."""

from functools import cached_property
from typing import TYPE_CHECKING

from ctxrank.settings import Settings
from ctxrank.stores.contract import Log, Shelf, State
from ctxrank.stores.file_shelf import FileShelf
from ctxrank.stores.models import ModelStore
from ctxrank.stores.sqlite_log import SqliteLog
from ctxrank.stores.sqlite_state import SqliteState

# The clients of Redis and Elasticsearch are slow to import, so they load only when needed.
if TYPE_CHECKING:
    from ctxrank.engine.client import Engine
    from ctxrank.stores.elastic_log import ElasticLog

STATE_FILE = "state.db"
LOG_FILE = "log.db"
MIGRATION_MEMORY = "migration/memory"  # on the embedded shelf, once `migrate` has run
LOG_TIMEOUT_SECONDS = 20.0


class Stores:
    """The stores that the settings name. Nothing is touched until it is first used."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def state(self) -> State:
        if url := self._settings.redis_url:
            from ctxrank.stores.redis_state import RedisState

            return RedisState(url.get_secret_value(), self._settings.log_prefix)
        return SqliteState(self._settings.data / STATE_FILE)

    @cached_property
    def log(self) -> Log:
        return self.shared_log or SqliteLog(self._settings.data / LOG_FILE)

    @cached_property
    def shared_log(self) -> "ElasticLog | None":
        if not self._log_engine:
            return None
        from ctxrank.stores.elastic_log import ElasticLog
        from ctxrank.stores.spool import Spool

        prefix = self._settings.log_prefix
        spool = Spool(self._settings.data / f"{prefix}.spool.db")
        return ElasticLog(self._log_engine, prefix, spool)

    @cached_property
    def shelf(self) -> Shelf:
        if self._log_engine:
            from ctxrank.stores.elastic_shelf import ElasticShelf

            return ElasticShelf(self._log_engine, self._settings.log_prefix)
        return FileShelf(self._settings.data)

    @cached_property
    def models(self) -> ModelStore:
        return ModelStore(self.shelf)

    @cached_property
    def embedded(self) -> "Stores":
        """The stores in the data folder, whatever else the settings name."""
        return Stores(self._settings.model_copy(update={"redis_url": None, "log_url": None}))

    @cached_property
    def _log_engine(self) -> "Engine | None":
        if not (endpoint := self._settings.log_engine):
            return None
        from ctxrank.engine.client import Engine

        return Engine(endpoint, LOG_TIMEOUT_SECONDS)
