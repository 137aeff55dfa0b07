"""`ctxrank topics`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxrank.cli.options import Json, with_settings
from ctxrank.cli.output import print_json, print_table, print_text

if TYPE_CHECKING:
    from ctxrank.settings import Settings
    from ctxrank.topics.filling import Filling, Report

app = typer.Typer()


@app.command()
@with_settings()
def topics(
    settings: "Settings",
    examples: Annotated[
        Path | None,
        typer.Argument(
            help="JSON Lines or CSV of text and categories. Default: the labelled documents.",
            show_default=False,
        ),
    ] = None,
    write: Annotated[
        bool, typer.Option("--write/--dry-run", help="Only --write changes the index.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Learn topics from examples, and give them to documents that have none."""
    from ctxrank.topics.filling import run_topics

    report = run_topics(settings, examples, write=write)
    if as_json:
        print_json(report)
        return
    _print_training(report)
    if report.filling:
        _print_filling(report.filling)
    else:
        print_text("Add --index to see which topics your documents would get.")


def _print_training(report: "Report") -> None:
    print_text(f"Learned {report.topics:,} topics from {report.examples:,} examples.")
    if not (accuracy := report.accuracy):
        print_text("That is too few to hold any out, so the accuracy is unknown.")
        return
    print_text(
        f"On {accuracy.examples:,} held-out examples, the likeliest topic was exactly right for "
        f"{accuracy.exact:.0%} (always guessing the commonest: {accuracy.commonest:.0%}) and right "
        f"at the top level for {accuracy.top_level:.0%}.\n"
        f"It was sure of a topic, if only a broad one, for {accuracy.answered:.0%}; "
        f"{accuracy.right_when_answered:.0%} of those were right."
    )


def _print_filling(filling: "Filling") -> None:
    if not filling.unlabelled:
        print_text(f"Every document already has a value in {filling.field}.")
        return
    if filling.samples:
        print_text("")
        print_table(
            ("id", filling.field, "text"), [(s.id, s.path, s.text) for s in filling.samples]
        )
    print_text(f"\n{filling.unlabelled:,} documents had nothing in {filling.field}.")
    if filling.dry_run:
        print_text(
            f"Dry run: of {filling.examined:,} examined, {filling.labelled:,} would get a topic. "
            "Nothing was written; add --write to do so."
        )
        return
    print_text(f"Labelled {filling.labelled:,}; left {filling.unsure:,} whose topic is unclear.")
    if filling.changed:
        print_text(f"{filling.changed:,} changed meanwhile and were left alone. Run this again.")
