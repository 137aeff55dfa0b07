"""Whether the active model can be served as the settings say."""

from ctxrank.doctor.finding import Finding
from ctxrank.engine.client import Engine
from ctxrank.engine.ltr_model import LtrModel
from ctxrank.engine.ltr_store import LtrStore
from ctxrank.engine.rescore import obstacle, rescoring
from ctxrank.engine.schema import Schema
from ctxrank.errors import CtxrankError
from ctxrank.models.ranker import Ranker
from ctxrank.settings import Settings
from ctxrank.stores import Stores


def check_model(settings: Settings, stores: Stores, schema: Schema | None) -> Finding:
    mode = settings.scoring
    try:
        name = stores.models.active(mode)
        if name is None:
            detail = f"None is active for {mode} scoring, so searches keep the engine's order."
            return Finding("model", "warning", detail, "`ctxrank status` says when you can train.")
        ranker = Ranker(stores.models.load(name))
        misfit = _misfit(ranker, schema, settings, stores) if schema else None
    except CtxrankError as error:
        return Finding("model", "failed", str(error), "Run `ctxrank models rollback`, or train.")
    return misfit or Finding("model", "ok", f"{name} is active for {mode} scoring, and loads.")


def _misfit(ranker: Ranker, schema: Schema, settings: Settings, stores: Stores) -> Finding | None:
    name = ranker.model.name
    if missing := [field for field in ranker.model.fields if field not in schema.text_fields]:
        detail = f"{name} was trained on {', '.join(missing)}, which the proxy would not match."
        return Finding("model", "failed", detail, "Name its fields with --text-field, or train.")
    if settings.scoring == "proxy":
        return None
    detail = f"The engine cannot run {name}, so the proxy scores it."
    if problem := obstacle(ranker, schema):
        return Finding("model", "failed", detail, f"It {problem}.")
    uploaded = rescoring(ranker, schema, stores.shelf, settings.ltr_store)
    if not uploaded or (settings.scoring == "ltr" and not _in_ltr_store(ranker, settings)):
        option = f" --ltr-store {settings.ltr_store}" if settings.ltr_store else ""
        return Finding("model", "failed", detail, f"Run `ctxrank upload{option}`.")
    return None


def _in_ltr_store(ranker: Ranker, settings: Settings) -> bool:
    """It may have been deleted since the upload, or this may be another cluster."""
    engine, stored = Engine(settings.engine), LtrModel(ranker.model)
    path = LtrStore(engine, settings.ltr_store).upload(stored).path
    return bool(engine.request("GET", path, allow=[400, 404]).get("found"))
