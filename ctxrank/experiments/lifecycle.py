"""Starting, stopping and listing experiments. One runs at a time; all are kept."""

import re
from datetime import UTC, datetime
from itertools import count

from msgspec.structs import replace

from ctxrank.errors import InputError
from ctxrank.experiments.plan import CURRENT, KINDS, Experiment, running_experiment
from ctxrank.models.model import Scoring
from ctxrank.models.ranker import Ranker
from ctxrank.stores import Stores
from ctxrank.stores.contract import Shelf
from ctxrank.stores.documents import read_document, write_document

ENGINE = "engine"  # stands for the engine's order wherever a model can be named

_PAST = "experiments"
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def start_experiment(
    stores: Stores,
    kind: str,
    now: float,
    *,
    model: str | None = None,
    against: str | None = None,
    share: float | None = None,
    name: str | None = None,
    scoring: Scoring = "proxy",
) -> Experiment:
    """By default, the newest model against what is served now (or the engine, if that is it)."""
    known = next((known for known in KINDS if known == kind.lower()), None)
    if known is None:
        raise InputError(f"There is no kind of experiment {kind!r}. Use {', '.join(KINDS)}.")
    if share is not None and known != "split":
        raise InputError("Only a split has a share: the other kinds take every session.")
    if share is not None and not 0 < share < 1:
        raise InputError("The share must lie between 0 and 1, such as 0.1 for 10% of sessions.")
    if running := running_experiment(stores.shelf):
        raise InputError(f"Experiment {running.name} is still running. Stop it first.")
    b = _servable(stores, model or _newest_model(stores, scoring))
    active = stores.models.active(scoring)
    a = _servable(stores, against or (active if active and active != b else ENGINE))
    name = _free_name(stores.shelf, name, f"{known}-{datetime.fromtimestamp(now, UTC):%Y%m%d}")
    experiment = Experiment(name=name, kind=known, a=a, b=b, share=share or 0.5, started=now)
    write_document(stores.shelf, CURRENT, experiment)
    return experiment


def stop_experiment(shelf: Shelf, now: float) -> Experiment:
    running = running_experiment(shelf)
    if running is None:
        raise InputError("No experiment is running.")
    stopped = replace(running, stopped=now)
    # Filed first: if the second write fails it is still running, and can be stopped again.
    write_document(shelf, f"{_PAST}/{stopped.name}", stopped)
    write_document(shelf, CURRENT, stopped)
    return stopped


def list_experiments(shelf: Shelf) -> list[Experiment]:
    """Newest first."""
    documents = [*(f"{_PAST}/{name}" for name in shelf.names(_PAST)), CURRENT]
    found = {e.name: e for name in documents if (e := read_document(shelf, name, Experiment))}
    return sorted(found.values(), key=lambda experiment: -experiment.started)


def find_experiment(shelf: Shelf, name: str | None) -> Experiment:
    """Without a name, the latest."""
    experiments = list_experiments(shelf)
    for experiment in experiments:
        if name in (None, experiment.name):
            return experiment
    if not experiments:
        raise InputError("There has been no experiment. Try `ctxrank experiment start interleave`.")
    raise InputError(f"There is no experiment {name!r}. `ctxrank experiment list` names them.")


def _newest_model(stores: Stores, scoring: Scoring) -> str:
    saved = filter(None, map(stores.models.info, stores.models.names()))
    newest = max(saved, key=lambda info: (info.scoring == scoring, info.created), default=None)
    if newest is None:
        raise InputError("There is no model to try. Run `ctxrank train` first.")
    return newest.name


def _servable(stores: Stores, model: str) -> str | None:
    """A model that the proxy could not load must fail here, not silently in an arm."""
    return None if model.lower() == ENGINE else Ranker(stores.models.load(model)).model.name


def _free_name(shelf: Shelf, wanted: str | None, stem: str) -> str:
    """The log knows an experiment only by name, so a name is never used twice."""
    taken = {experiment.name.lower() for experiment in list_experiments(shelf)}
    if not wanted:
        numbered = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
        return next(name for name in numbered if name not in taken)
    if not _NAME.fullmatch(wanted):
        raise InputError("Name the experiment with up to 64 letters, digits, dots and dashes.")
    if wanted.lower() in taken:
        raise InputError(f"There has already been an experiment {wanted}. Choose another name.")
    return wanted
