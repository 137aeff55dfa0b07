"""Which model to upload: the one that is active for `ltr`, or else a new one."""

from copy import copy
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from ctxrank.models.model import Model
from ctxrank.progress import say
from ctxrank.settings import Settings
from ctxrank.stores import Stores
from ctxrank.stores.file_shelf import FileShelf
from ctxrank.stores.models import ModelStore
from ctxrank.training.intervals import Estimate


class Gain(Struct):
    """In mean click position, over the engine's order, on held-out sessions."""

    model: str
    gain: float
    low: float
    high: float

    @classmethod
    def of(cls, model: Model) -> "Gain":
        validation = model.validation
        return cls(model.name, validation.gain, validation.low, validation.high)

    def describe(self) -> str:
        return str(Estimate(self.gain, self.low, self.high))


class Choice(Struct, kw_only=True):
    name: str
    kind: str
    trained: bool  # just now
    active: bool
    gain: Gain
    proxy_gain: Gain | None  # of the model that is active for proxy scoring

    def describe(self) -> str:
        text = f"{self.name} gains {self.gain.describe()} in mean click position"
        if proxy := self.proxy_gain:
            text += f"; the proxy's model, {proxy.model}, gains {proxy.describe()}"
        return f"{text}." if self.active else f"{text}. It has not earned its place."


def choose_model(
    settings: Settings, stores: Stores, *, force: bool, save: bool
) -> tuple[Model, Choice]:
    models = stores.models
    proxy = models.load(name) if (name := models.active("proxy")) else None
    if existing := models.active("ltr"):
        model, active = models.load(existing), True
    else:
        kind = "auto" if proxy is None else "lambdamart" if proxy.trees else "ranksvm"
        model, active = _train(stores, kind, settings.window, force, save)
    return model, Choice(
        name=model.name,
        kind=model.kind,
        trained=not existing,
        active=active,
        gain=Gain.of(model),
        proxy_gain=Gain.of(proxy) if proxy else None,
    )


def _train(stores: Stores, kind: str, window: int, force: bool, save: bool) -> tuple[Model, bool]:
    from ctxrank.training.run import train  # slow to import, and seldom needed

    say("No model is active for ltr scoring. Training one that can run in the engine...")
    with TemporaryDirectory() as scratch:
        if not save:
            stores = copy(stores)
            stores.shelf = FileShelf(Path(scratch))
            stores.models = ModelStore(stores.shelf)
        report = train(stores, kind=kind, scoring="ltr", window=window, force=force)
    return report.model, report.activated
