"""`ctxrank train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxrank.cli.models import ENGINE_ORDER, describe_model
from ctxrank.cli.options import Json, with_settings
from ctxrank.cli.output import print_json, print_table, print_text

if TYPE_CHECKING:
    from ctxrank.settings import Settings
    from ctxrank.training.run import Report

app = typer.Typer()

KINDS = "auto, ranksvm, lambdamart, ranksvm-r0, ranksvm-r1 or ranksvm-f"
JudgmentsFile = Annotated[
    Path | None,
    typer.Option("--judgments", metavar="FILE", help="Grades, as TREC qrels or CSV."),
]
_LEAST_SHARE = 0.005


@app.command()
@with_settings("window", "scoring")
def train(
    settings: "Settings",
    model: Annotated[str, typer.Option(metavar="KIND", help=f"{KINDS}.")] = "auto",
    force: Annotated[bool, typer.Option("--force", help="Activate it, earned or not.")] = False,
    grades: Annotated[bool, typer.Option("--grades", help="Learn from the log's grades.")] = False,
    judgments: JudgmentsFile = None,
    as_json: Json = False,
) -> None:
    """Train a model on the log, and activate it if it beats what is being served."""
    from msgspec.structs import asdict

    from ctxrank.stores import Stores
    from ctxrank.training import run
    from ctxrank.training.judgments import Judgments

    report = run.train(
        Stores(settings),
        kind=model,
        scoring=settings.scoring,
        window=settings.window,
        force=force,
        use_grades=grades,
        judgments=Judgments(judgments, settings.secret) if judgments else None,
    )
    if as_json:
        print_json(asdict(report) | describe_model(report.model) | {"model": report.model.name})
    else:
        _print_report(report)


def print_coverage(searches: int, logged: int) -> None:
    if searches < logged:
        print_text(f"Read the newest {searches:,} of {logged:,} searches.")


def _print_report(report: "Report") -> None:
    from ctxrank.models.influence import influences

    model, validation = report.model, report.model.validation
    details = validation.details
    print_coverage(report.searches, report.logged)
    alpha = "" if model.alpha is None else f", alpha={model.alpha}"
    trees = f", {len(model.trees)} trees" if model.trees else ""
    print_text(
        f"Trained {model.name} ({details['learner']}, C={details['C']}{alpha}{trees}) for"
        f" {model.scoring} scoring, on the {details['labels']} of"
        f" {details['trained_on']:,} searches.\n"
    )
    print_table(
        ("Share", "Weight", "What it learned"),
        (
            (f"{found.share:.0%}", f"{found.weight:+.2f}", found.words)
            for found in influences(model)
            if found.share >= _LEAST_SHARE
        ),
    )
    print_text(
        f"\nGain over the engine's order: {validation.gain:+.3f} positions (95% interval"
        f" {validation.low:+.3f} to {validation.high:+.3f}), on {validation.cases:,} held-out"
        f" searches from {details['held_out']}.\n{validation.verdict}"
    )
    if report.activated:
        print_text(f"Activated {model.name}{'' if validation.earned else ', as --force asks'}.")
    else:
        serving = report.serving or ENGINE_ORDER
        print_text(f"Not activated: still serving {serving}. Train again on more sessions.")
