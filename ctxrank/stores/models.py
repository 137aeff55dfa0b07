"""Saved models, and which one is active in each scoring mode."""

from msgspec import Struct, field

from ctxrank.errors import InputError
from ctxrank.models.model import Model, Scoring, Validation, decode_model
from ctxrank.stores.contract import Shelf
from ctxrank.stores.documents import read_document, write_document

MAX_HISTORY = 50


class ModelInfo(Struct, kw_only=True):
    """A model without its bulk, for listings."""

    name: str
    kind: str
    scoring: Scoring
    created: float
    validation: Validation = field(default_factory=Validation)


class _Activations(Struct):
    history: list[str]  # the last is active


class ModelStore:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf

    def save(self, model: Model) -> None:
        write_document(self._shelf, f"models/{model.name}", model)

    def load(self, name: str) -> Model:
        data = self._shelf.get(f"models/{name}")
        if data is None:
            raise InputError(f"There is no model {name!r}. `ctxrank models` lists them.")
        return decode_model(data, name)

    def names(self) -> list[str]:
        return self._shelf.names("models")

    def info(self, name: str) -> ModelInfo | None:
        return read_document(self._shelf, f"models/{name}", ModelInfo)

    def active(self, scoring: Scoring) -> str | None:
        history = self._history(scoring)
        return history[-1] if history else None

    def activate(self, name: str) -> Model:
        """Serve the model in the mode that it was trained for."""
        model = self.load(name)
        history = self._history(model.scoring)
        if history[-1:] != [name]:
            self._write(model.scoring, [*history, name])
        return model

    def rollback(self, scoring: Scoring) -> str | None:
        """Go back to what was served before: a model's name, or None for the engine's order."""
        history = self._history(scoring)
        if not history:
            raise InputError(f"No model is active for {scoring} scoring: nothing to roll back.")
        self._write(scoring, history[:-1])
        return self.active(scoring)

    def _history(self, scoring: Scoring) -> list[str]:
        stored = read_document(self._shelf, f"active/{scoring}", _Activations)
        return stored.history if stored else []

    def _write(self, scoring: Scoring, history: list[str]) -> None:
        write_document(self._shelf, f"active/{scoring}", _Activations(history[-MAX_HISTORY:]))
