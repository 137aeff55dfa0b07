"""`ctxrank evaluate`."""

from collections import deque
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxrank.cli.models import saved_models
from ctxrank.cli.options import DayFirst, Json, with_settings
from ctxrank.cli.output import print_json, print_table, print_text
from ctxrank.cli.principles import RelationsFile
from ctxrank.cli.train import KINDS, JudgmentsFile, print_coverage
from ctxrank.errors import InputError

if TYPE_CHECKING:
    from ctxrank.models.ranker import Ranker
    from ctxrank.settings import Settings
    from ctxrank.training.evaluation import Evaluation
    from ctxrank.training.replay import Replay

app = typer.Typer()


@app.command()
@with_settings("window", "scoring")
def evaluate(
    settings: "Settings",
    file: Annotated[
        Path | None, typer.Argument(help="A log to replay against a saved model.")
    ] = None,
    model: Annotated[str | None, typer.Option(metavar="KIND", help=f"{KINDS}.")] = None,
    with_documents: Annotated[
        bool, typer.Option("--with-documents", help="Match terms against FILE's own text.")
    ] = False,
    orders: Annotated[
        Path | None, typer.Option(metavar="OUT", help="Write the order of each search in FILE.")
    ] = None,
    day_first: DayFirst = None,
    judgments: JudgmentsFile = None,
    relations: RelationsFile = None,
    as_json: Json = False,
) -> None:
    """Compare the kinds of model on the stored log, or replay FILE against the active model."""
    if not file and (orders or with_documents or day_first is not None):
        raise InputError("--orders, --with-documents and --day-first need a FILE to replay.")
    for read in filter(None, (file, judgments, relations)):
        if orders and orders.exists() and read.exists() and orders.samefile(read):
            raise InputError(f"--orders would overwrite {read}. Name another file.")

    from ctxrank.files.reading import read_log
    from ctxrank.stores import Stores
    from ctxrank.training import evaluation
    from ctxrank.training.judgments import Judgments, read_relations
    from ctxrank.training.recipes import check_kind
    from ctxrank.training.replay import Replay
    from ctxrank.training.sample import read_sample

    kind = check_kind(model, settings.scoring) if model is not None else None
    grades = Judgments(judgments, settings.secret) if judgments else None
    labels = read_relations(relations) if relations else None
    if file:
        ranker = _saved_ranker(settings, kind)
        searches = read_log(file, settings, with_documents=with_documents, day_first=day_first)
        result = _replay(Replay(searches, ranker, settings.window, grades, labels), orders)
    else:
        sample = read_sample(Stores(settings).log)
        if grades:
            grades.apply(sample.sessions)
        result = evaluation.evaluate(
            sample, kind=kind, scoring=settings.scoring, window=settings.window, labels=labels
        )
    (print_json if as_json else _print_evaluation)(result)
    if relations and not as_json:
        print_text(f"{result.labelled:,} searches have their relation from {relations.name}.")


def _saved_ranker(settings: "Settings", kind: str | None) -> "Ranker | None":
    from ctxrank.models.ranker import Ranker
    from ctxrank.progress import say
    from ctxrank.stores import Stores

    store = Stores(settings).models
    name = store.active(settings.scoring)
    if kind:
        wanted = (kind, settings.scoring)
        name = next((m.name for m in saved_models(store) if (m.kind, m.scoring) == wanted), None)
        if name is None:
            raise InputError(
                f"No {kind} model is saved for {settings.scoring} scoring."
                f" Run `ctxrank train --model {kind}` first."
            )
    if name is None:
        say("No model is active, so the order is the engine's.")
    return Ranker(store.load(name)) if name else None


def _replay(replay: "Replay", out: Path | None) -> "Evaluation":
    from msgspec.json import encode

    from ctxrank.files.lines import write_lines

    if out:
        write_lines(out, (encode({"order": order}) + b"\n" for order in replay.orders()))
    else:
        deque(replay.orders(), maxlen=0)
    return replay.evaluation()


def _print_evaluation(result: "Evaluation") -> None:
    print_coverage(result.searches, result.logged)
    print_text(f"From {result.held_out}. Gains are over the engine's order, with 95% intervals.")
    if result.cases:
        _print_clicks(result)
        _print_breakdowns(result)
    if result.graded_cases:
        print_text(f"\n{result.graded_cases:,} searches with grades")
        rows = ((c.name, f"{c.ndcg:.3f}", c.ndcg_gain, c.top_ndcg_gain) for c in result.models)
        print_table(("Model", "NDCG@5", "Gain", "Gain within the first five"), rows)
    if not result.cases and not result.graded_cases:
        print_text(f"None of the {result.searches:,} searches has a click or grade to measure by.")
    if gate := result.gate:
        outcome = "pass" if gate.earned else "not pass"
        print_text(f"\n{result.models[-1].name} would {outcome} the gate. {gate.verdict}")


def _print_clicks(result: "Evaluation") -> None:
    print_text(f"\n{result.cases:,} searches with a click")
    print_table(
        ("Model", "Position", "Gain", "Corrected", "Better", "Worse", "MRR", "MRR gain"),
        (
            (
                card.name,
                f"{card.mean_click_position:.2f}",
                card.gain,
                f"{card.corrected_gain.value:+.3f}" if card.corrected_gain else "-",
                f"{card.better:.0%}",
                f"{card.worse:.0%}",
                f"{card.mrr:.3f}",
                card.mrr_gain,
            )
            for card in result.models
        ),
    )


def _print_breakdowns(result: "Evaluation") -> None:
    if len(result.models) > 1:
        card = result.models[-1]
        print_text(f"\n{card.name}, by relation and by depth in the session")
        parts = (card.by_relation | card.by_depth).items()
        rows = ((name, f"{result.slices[name]:,}", gain) for name, gain in parts)
        print_table(("Searches", "Count", "Gain"), rows)
    if result.ablation:
        print_text("\nranksvm, by group of features")
        ablation = ((row.without, row.gain, row.adds) for row in result.ablation)
        print_table(("Group", "Gain without it", "It adds"), ablation)
    if result.by_task:
        print_text("\nOn folds that share no task")
        print_table(("Model", "Gain"), result.by_task.items())
