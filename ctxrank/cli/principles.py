"""`ctxrank principles`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxrank.cli.options import Json, with_settings
from ctxrank.cli.output import print_json, print_table, print_text
from ctxrank.cli.train import print_coverage

if TYPE_CHECKING:
    from ctxrank.settings import Settings

app = typer.Typer()

RelationsFile = Annotated[
    Path | None,
    typer.Option(
        "--relations", metavar="FILE", help="Your own labels: a CSV of previous, query, relation."
    ),
]


@app.command()
@with_settings()
def principles(
    settings: "Settings", relations: RelationsFile = None, as_json: Json = False
) -> None:
    """Measure whether each of the four principles holds on the log."""
    from ctxrank.stores import Stores
    from ctxrank.training.judgments import read_relations
    from ctxrank.training.principles import measure_principles

    labels = read_relations(relations) if relations else None
    found = measure_principles(Stores(settings), labels=labels)
    if as_json:
        return print_json(found)
    print_coverage(found.searches, found.logged)
    if not any(found.relations.values()):
        return print_text("No session has two queries yet. Log or import some, and try again.")
    counts = ", ".join(f"{count:,} {name}" for name, count in found.relations.items())
    source = f"{found.labelled:,} labelled by you, the rest inferred" if relations else "inferred"
    print_text(f"Pairs of consecutive queries ({source}): {counts}.\n")
    print_table(
        ("Principle", "Over", "Pairs", "Higher", "Lower", "Δ", "Δ at equal position"),
        (
            (
                f"{finding.principle} {finding.words}",
                over,
                *(f"{count:,}" for count in (delta.pairs, delta.higher, delta.lower)),
                delta.raw or "-",
                delta.adjusted or "-",
            )
            for finding in found.principles
            for over, delta in ((finding.relation, finding.own), ("all pairs", finding.overall))
        ),
    )
    print_text(
        "\nΔ is the click rate of the viewed results that a principle ranks higher, less that of"
        "\nthose it ranks lower. The principle holds where the 95% interval is above zero."
    )
