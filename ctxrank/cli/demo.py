"""`ctxrank demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxrank.cli.options import with_settings

if TYPE_CHECKING:
    from ctxrank.settings import Settings

app = typer.Typer()


@app.command()
@with_settings("upstream", "ca_cert", "data", "port", "admin_port", common=False)
def demo(
    settings: "Settings",
    corpus: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="JSON Lines with id, title, text and categories."),
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the URL.")] = False,
) -> None:
    """Try ctxrank on a sample corpus, with simulated users.

    Starts its own OpenSearch unless --upstream names an engine, and keeps its log in a
    temporary folder unless --data names an empty one.
    """
    from ctxrank.demo.run import run_demo

    run_demo(settings, corpus, open_browser=not no_browser)
