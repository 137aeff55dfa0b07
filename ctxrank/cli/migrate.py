"""`ctxrank migrate`."""

from typing import TYPE_CHECKING

import typer

from ctxrank.cli.options import Json, with_settings
from ctxrank.cli.output import print_json, print_text

if TYPE_CHECKING:
    from ctxrank.settings import Settings

app = typer.Typer()


@app.command()
@with_settings()
def migrate(settings: "Settings", as_json: Json = False) -> None:
    """Copy the embedded log and models to the engine at --log-url. Safe to repeat."""
    from ctxrank.progress import progress
    from ctxrank.stores.migration import Migration

    migration = Migration(settings)
    with progress("Copying the log", migration.searches) as advance:
        result = migration.run(advance)
    if as_json:
        print_json(result)
        return
    print_text(f"Searches: {result.searches:,}, of which {result.new_searches:,} were new.")
    print_text(f"Traffic counters: {result.counters:,}.")
    for name in result.copied:
        print_text(f"Copied {name}.")
    for name in result.kept:
        print_text(f"Kept the shared {name}, which differs from this machine's.")
    print_text(
        f"The originals are still in {settings.data}. Once nothing uses its log.db* and"
        " state.db*, delete them: only the stores in use lose their old searches."
    )
