"""`ctxrank upload`."""

from typing import TYPE_CHECKING, Annotated

import typer

from ctxrank.cli.options import Json, with_settings
from ctxrank.cli.output import print_json, print_text
from ctxrank.errors import InputError

if TYPE_CHECKING:
    from ctxrank.settings import Settings
    from ctxrank.upload.workflow import Rehearsed, Uploaded

app = typer.Typer()

DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print the requests. Send nothing and save nothing.")
]
Prune = Annotated[
    bool, typer.Option("--prune", help="Then delete our earlier uploads from the store.")
]
Keep = Annotated[
    int | None,
    typer.Option(min=0, metavar="N", help="Earlier uploads that --prune leaves. Default: 1."),
]
Force = Annotated[
    bool, typer.Option("--force", help="Accept a newly trained model that shows no clear gain.")
]


@app.command()
@with_settings("ltr_store", "window")
def upload(
    settings: "Settings",
    dry_run: DryRun = False,
    prune: Prune = False,
    keep: Keep = None,
    force: Force = False,
    as_json: Json = False,
) -> None:
    """Put the active model in the engine's LTR store, and prove that it scores the same there."""
    from ctxrank.stores import Stores
    from ctxrank.upload.workflow import Uploader

    if keep is not None and not prune:
        raise InputError("--keep goes with --prune.")
    if prune and keep is None:
        keep = 1
    uploader = Uploader(settings, Stores(settings), force, keep)
    if as_json:
        print_json(uploader.rehearse() if dry_run else uploader.upload())
    elif dry_run:
        _print_requests(uploader.rehearse())
    else:
        _print_outcome(uploader.upload(), settings.ltr_store)


def _print_requests(rehearsed: "Rehearsed") -> None:
    """As the engines' consoles take them."""
    print_text(f"# {rehearsed.model.describe()}")
    if not rehearsed.model.active:
        print_text("# Only `ctxrank upload --force` would send these requests.")
    print_text("# The first is sent only if the store does not exist.")
    for request in rehearsed.requests:
        print_text(f"\n{request.method} {request.path}")
        if request.body:
            print_json(request.body)


def _print_outcome(uploaded: "Uploaded", store: str | None) -> None:
    parity = uploaded.parity
    print_text(uploaded.model.describe())
    stored = "Uploaded" if uploaded.created else "Already in the LTR store"
    print_text(f"{stored} as {uploaded.stored_as}.")
    print_text(
        f"The engine scores {parity.results:,} results of {parity.searches:,} logged searches as "
        f"we do, within {parity.error:.1g} (relative)."
    )
    if parity.untested:
        print_text(f"Zero for all those results, so not tested: {', '.join(parity.untested)}.")
    if uploaded.pruned:
        print_text(f"Deleted from the store: {', '.join(uploaded.pruned)}.")
    option = f" --ltr-store {store}" if store else ""
    print_text(f"Use it with `ctxrank serve --scoring ltr{option}`.")
