"""`ctxrank status`."""

from typing import TYPE_CHECKING, get_args

import typer

from ctxrank.cli.models import ENGINE_ORDER
from ctxrank.cli.options import Json, with_settings
from ctxrank.cli.output import print_json, print_text

if TYPE_CHECKING:
    from ctxrank.settings import Settings

app = typer.Typer()


@app.command()
@with_settings()
def status(settings: "Settings", as_json: Json = False) -> None:
    """Show the size of the log, whether it is enough to train on, and what is being served."""
    from msgspec.structs import asdict

    from ctxrank.models.model import Scoring
    from ctxrank.stores import Stores
    from ctxrank.training.readiness import readiness

    stores = Stores(settings)
    state = readiness(stores)
    active = {scoring: stores.models.active(scoring) for scoring in get_args(Scoring)}
    if as_json:
        return print_json(asdict(state) | {"active": active})
    print_text(
        f"The log has {state.searches:,} searches in {state.sessions:,} sessions, and"
        f" {state.clicks:,} clicks on {state.clicked_searches:,} of them.\n{state.message}"
    )
    for scoring, name in active.items():
        if name or scoring == settings.scoring:
            print_text(f"With {scoring} scoring, serving {name or ENGINE_ORDER}.")
