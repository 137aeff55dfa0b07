"""`ctxrank serve`."""

from typing import TYPE_CHECKING

import typer

from ctxrank.cli.options import with_settings

if TYPE_CHECKING:
    from ctxrank.settings import Settings

app = typer.Typer()


@app.command()
@with_settings(
    "host",
    "port",
    "admin_host",
    "admin_port",
    "workers",
    "window",
    "scoring",
    "ltr_store",
    "timeout",
    "cors_origin",
    "allow",
    "lend_credentials",
    "retention_days",
)
def serve(settings: "Settings") -> None:
    """Run the proxy, and the dashboard on the admin port."""
    from ctxrank.proxy import server

    server.serve(settings)
