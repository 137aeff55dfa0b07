"""`ctxrank models`."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ctxrank.cli.options import Json, with_settings
from ctxrank.cli.output import print_json, print_table, print_text
from ctxrank.errors import InputError, StoreError

if TYPE_CHECKING:
    from ctxrank.models.model import Model
    from ctxrank.settings import Settings
    from ctxrank.stores.models import ModelInfo, ModelStore

app = typer.Typer()

ENGINE_ORDER = "the engine's order"


# Arguments rather than subcommands, so that --data and the like may stand anywhere on the line.
@app.command()
@with_settings("scoring")
def models(
    settings: "Settings",
    action: Annotated[str, typer.Argument(metavar="[activate NAME | rollback]")] = "list",
    name: Annotated[str | None, typer.Argument(hidden=True)] = None,
    as_json: Json = False,
) -> None:
    """List the saved models, activate one, or roll back to what was served before."""
    from ctxrank.models.ranker import Ranker
    from ctxrank.stores import Stores

    store = Stores(settings).models
    active: str | None
    match action, name:
        case "list", None:
            return _list(store, as_json)
        case "activate", str(wanted):
            if wanted not in store.names():
                raise InputError(f"There is no model {wanted!r}. `ctxrank models` lists them.")
            Ranker(store.load(wanted))  # refuses a damaged model
            active, scoring = wanted, store.activate(wanted).scoring
        case "rollback", None:
            active, scoring = store.rollback(settings.scoring), settings.scoring
        case _:
            raise InputError("Use `ctxrank models`, `models activate NAME` or `models rollback`.")
    if as_json:
        print_json({"scoring": scoring, "active": active})
    else:
        print_text(f"With {scoring} scoring, now serving {active or ENGINE_ORDER}.")


def saved_models(store: "ModelStore") -> list["ModelInfo"]:
    """Newest first. One that is damaged is named on stderr, and does not hide the others."""
    from ctxrank.progress import say

    found = []
    for name in store.names():
        try:
            found.append(store.info(name))
        except StoreError as error:
            say(str(error))
    return sorted(filter(None, found), key=lambda info: -info.created)


def describe_model(model: "Model") -> dict[str, Any]:
    from ctxrank.models.influence import influences

    plain = {key: getattr(model, key) for key in ("name", "kind", "scoring", "alpha", "validation")}
    return plain | {"trees": len(model.trees), "weights": influences(model)}


def as_date(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"


def _list(store: "ModelStore", as_json: bool) -> None:
    from msgspec.structs import asdict

    saved = saved_models(store)
    active = {store.active(scoring) for scoring in {info.scoring for info in saved}}
    if as_json:
        print_json({"models": [asdict(info) | {"active": info.name in active} for info in saved]})
    elif not saved:
        print_text("No models yet. `ctxrank train` makes one.")
    else:
        print_table(
            ("Name", "Scoring", "Trained", "Gain (95% interval)", "Earned", "Active"),
            (
                (
                    info.name,
                    info.scoring,
                    as_date(info.created),
                    f"{(v := info.validation).gain:+.3f} ({v.low:+.3f} to {v.high:+.3f})",
                    "yes" if v.earned else "no",
                    "active" if info.name in active else "",
                )
                for info in saved
            ),
        )
