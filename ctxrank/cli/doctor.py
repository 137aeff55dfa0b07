"""`ctxrank doctor`."""

from typing import TYPE_CHECKING

import typer

from ctxrank.cli.options import Json, with_settings
from ctxrank.cli.output import print_json, print_text

if TYPE_CHECKING:
    from ctxrank.settings import Settings

app = typer.Typer()


@app.command()
@with_settings("scoring", "ltr_store")
def doctor(settings: "Settings", as_json: Json = False) -> None:
    """Check the engine, the stores and the active model, and say what to fix."""
    from ctxrank.doctor import examine

    findings = []
    for finding in examine(settings):
        findings.append(finding)
        if not as_json:
            print_text(f"{finding.status:<8} {finding.check:<11} {finding.detail}")
            if finding.advice:
                print_text(f"{'':<20} -> {finding.advice}")
    healthy = all(finding.status != "failed" for finding in findings)
    if as_json:
        print_json({"ok": healthy, "checks": findings})
    if not healthy:
        raise typer.Exit(1)
