"""From the active model to one that `serve --scoring ltr` may use."""

import time

from msgspec import Struct
from msgspec.structs import replace

from ctxrank.engine.client import Engine
from ctxrank.engine.ltr_model import LtrModel
from ctxrank.engine.ltr_store import LtrStore, Request
from ctxrank.engine.ltr_uploads import Upload, Uploads
from ctxrank.engine.rescore import LtrRescoring, obstacle
from ctxrank.engine.schema import Schema, fetch_schema
from ctxrank.errors import CtxrankError, EngineError
from ctxrank.models.model import Model
from ctxrank.models.ranker import Ranker
from ctxrank.progress import say
from ctxrank.settings import Settings
from ctxrank.stores import Stores
from ctxrank.upload.choice import Choice, choose_model
from ctxrank.upload.parity import TOLERANCE, Parity, ParityCheck, logged_cases

# The plugin's cache holds 10 MB. A model that does not fit is compiled anew for every search.
MAX_TREE_NODES = 200_000


class Uploaded(Struct, kw_only=True):
    model: Choice
    stored_as: str
    created: bool  # False if the store already had it
    parity: Parity
    pruned: list[str]


class Rehearsed(Struct, kw_only=True):
    model: Choice
    stored_as: str
    requests: list[Request]


class Uploader:
    """`keep` is how many earlier uploads a prune leaves in the store; None prunes nothing."""

    def __init__(self, settings: Settings, stores: Stores, force: bool, keep: int | None) -> None:
        self._settings = settings
        self._stores = stores
        self._force = force
        self._keep = keep
        self._engine = Engine(settings.engine)
        self._store = LtrStore(self._engine, settings.ltr_store)
        self._uploads = Uploads(stores.shelf, settings.ltr_store)

    def rehearse(self) -> Rehearsed:
        """The requests that would change the engine. Sends nothing and saves nothing."""
        model, choice = self._choose(save=False)
        _runnable(model, None)
        stored = LtrModel(model)
        requests = [self._store.creation(), self._store.upload(stored)]
        requests += [self._store.deletion(old.name) for old in self._outdated(stored.name)]
        return Rehearsed(model=choice, stored_as=stored.name, requests=requests)

    def upload(self) -> Uploaded:
        settings = self._settings
        self._store.exists()  # before a training that would be in vain without the plugin
        schema = fetch_schema(
            self._engine, settings.require_index(), settings.text_field, settings.category_field
        )
        model, choice = self._choose(save=True)
        if not choice.active:
            raise CtxrankError(
                f"Nothing was uploaded: {choice.describe()}\n"
                "Log more searches, or use `ctxrank upload --force`."
            )
        rescoring = LtrRescoring(_runnable(model, schema), schema, settings.ltr_store)
        name = rescoring.stored.name
        record = Upload(name=name, model=model.name, time=time.time(), state="unverified")
        if not self._uploads.is_verified(name):
            self._uploads.put(record)  # first, so that a prune finds it whatever happens next
        created = self._store.put(rescoring.stored)
        say("Scoring logged searches in the engine and here...")
        check = ParityCheck(self._engine, settings.index, rescoring)
        parity = check.run(logged_cases(self._stores.log))
        if parity.error > TOLERANCE:
            self._uploads.put(record)
        if not parity.holds:
            raise EngineError(self._why_not(name, parity))
        self._uploads.put(replace(record, state="verified"))
        pruned = [self._prune(old) for old in self._outdated(name)]
        return Uploaded(model=choice, stored_as=name, created=created, parity=parity, pruned=pruned)

    def _choose(self, save: bool) -> tuple[Model, Choice]:
        return choose_model(self._settings, self._stores, force=self._force, save=save)

    def _outdated(self, current: str) -> list[Upload]:
        """Only our own uploads: the store may hold other people's models."""
        if self._keep is None:
            return []
        others = [upload for upload in self._uploads.in_store() if upload.name != current]
        kept = [upload for upload in others if upload.state == "verified"][: self._keep]
        return [upload for upload in others if upload not in kept]

    def _prune(self, upload: Upload) -> str:
        self._uploads.put(replace(upload, state="unverified"))
        self._store.delete(upload.name)
        self._uploads.put(replace(upload, state="pruned"))
        return upload.name

    def _why_not(self, name: str, parity: Parity) -> str:
        if parity.error <= TOLERANCE:
            return (
                f"{name} is in the LTR store, but could not be checked: no logged search has a "
                "context that bears on documents in the index. Check --index and --data, or log "
                "some sessions with `ctxrank serve`, then upload again."
            )
        return (
            f"{name} is not usable: the engine's scores differ from ours by up to "
            f"{parity.error:.2g} (relative; the limit is {TOLERANCE:g}), in search {parity.worst}. "
            "The proxy will do the scoring. If the stored model was replaced, send "
            f"`DELETE {self._store.deletion(name).path}` and `POST /_ltr/_clearcache`, then upload "
            "again. A linear model also runs without the plugin: `--scoring engine`."
        )


def _runnable(model: Model, schema: Schema | None) -> Ranker:
    ranker = Ranker(model)
    if problem := obstacle(ranker, schema):
        raise CtxrankError(f"Nothing was uploaded: model {model.name} {problem}.")
    if (nodes := sum(len(tree.feature) for tree in model.trees)) > MAX_TREE_NODES:
        raise CtxrankError(
            f"Nothing was uploaded: model {model.name} has {nodes:,} tree nodes, and the plugin "
            f"can cache about {MAX_TREE_NODES:,}. Train with `--model ranksvm --scoring ltr`."
        )
    return ranker
