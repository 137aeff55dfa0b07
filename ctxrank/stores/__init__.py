"""Session state, the log and the models: embedded, or shared between machines."""

from functools import cached_property

from ctxrank.settings import Settings
from ctxrank.stores.contract import Log, Shelf, State
from ctxrank.stores.file_shelf import FileShelf
from ctxrank.stores.models import ModelStore
from ctxrank.stores.sqlite_log import SqliteLog
from ctxrank.stores.sqlite_state import SqliteState


class Stores:
    """The stores that the settings name. Nothing is touched until it is first used."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    @cached_property
    def state(self) -> State:
        return SqliteState(self._settings.data / "state.db")

    @cached_property
    def log(self) -> Log:
        return SqliteLog(self._settings.data / "log.db")

    @cached_property
    def shelf(self) -> Shelf:
        return FileShelf(self._settings.data)

    @cached_property
    def models(self) -> ModelStore:
        return ModelStore(self.shelf)
