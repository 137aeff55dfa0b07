"""`ctxrank experiment`: start, report on, stop and list live experiments."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from ctxrank.cli.options import Json, with_settings
from ctxrank.cli.output import print_json, print_table, print_text

if TYPE_CHECKING:
    from ctxrank.experiments.plan import Experiment
    from ctxrank.settings import Settings
    from ctxrank.stores import Stores

app = typer.Typer()
_commands = typer.Typer(help="Compare two rankings on live traffic.", no_args_is_help=True)
app.add_typer(_commands, name="experiment")


@_commands.command()
@with_settings("scoring")
def start(
    settings: "Settings",
    kind: Annotated[str, typer.Argument(metavar="shadow|split|interleave", show_default=False)],
    model: Annotated[
        str | None, typer.Option("--model", metavar="NAME", help="B. Default: the newest model.")
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|engine", help="A. Default: the active model, or the engine if that is B."
        ),
    ] = None,
    share: Annotated[
        float | None, typer.Option(help="Of sessions that a split gives to B. Default: 0.5.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="Default: the kind and the date.")] = None,
    as_json: Json = False,
) -> None:
    """Start comparing B with A. Running proxies follow within seconds."""
    from ctxrank.experiments.lifecycle import start_experiment
    from ctxrank.experiments.report import describe
    from ctxrank.stores import Stores

    experiment = start_experiment(
        Stores(settings),
        kind,
        time.time(),
        model=model,
        against=against,
        share=share,
        name=name,
        scoring=settings.scoring,
    )
    if as_json:
        print_json(experiment)
    else:
        print_text(f"Started {experiment.name}. {describe(experiment)}")
        print_text("Run `ctxrank experiment report` as often as you like.")


@_commands.command()
@with_settings()
def report(
    settings: "Settings",
    name: Annotated[str | None, typer.Argument(help="Default: the latest.")] = None,
    as_json: Json = False,
) -> None:
    """Give the verdict so far. It stays valid however often you look."""
    from ctxrank.experiments.lifecycle import find_experiment
    from ctxrank.stores import Stores

    stores = Stores(settings)
    _print_report(stores, find_experiment(stores.shelf, name), as_json)


@_commands.command()
@with_settings("scoring")
def stop(settings: "Settings", as_json: Json = False) -> None:
    """Stop the experiment, serve the active model again, and give the verdict."""
    from ctxrank.experiments.lifecycle import stop_experiment
    from ctxrank.experiments.report import arm_name
    from ctxrank.progress import say
    from ctxrank.stores import Stores

    stores = Stores(settings)
    experiment = stop_experiment(stores.shelf, time.time())
    served = arm_name(stores.models.active(settings.scoring))
    say(f"Stopped. Proxies with --scoring {settings.scoring} now serve {served}.")
    _print_report(stores, experiment, as_json)


@_commands.command("list")
@with_settings()
def list_all(settings: "Settings", as_json: Json = False) -> None:
    """List the running experiment and past ones."""
    from ctxrank.experiments.lifecycle import ENGINE, list_experiments
    from ctxrank.stores import Stores

    experiments = list_experiments(Stores(settings).shelf)
    if as_json:
        print_json(experiments)
    elif not experiments:
        print_text("No experiments yet. Try `ctxrank experiment start interleave`.")
    else:
        rows = ((e.name, e.kind, e.a or ENGINE, e.b or ENGINE, _period(e)) for e in experiments)
        print_table(("name", "kind", "A", "B", "when"), rows)


def _period(experiment: "Experiment") -> str:
    def moment(seconds: float) -> str:
        return time.strftime("%Y-%m-%d %H:%M", time.gmtime(seconds))

    if experiment.stopped is None:
        return f"running since {moment(experiment.started)} UTC"
    return f"{moment(experiment.started)} to {moment(experiment.stopped)} UTC"


def _print_report(stores: "Stores", experiment: "Experiment", as_json: bool) -> None:
    from ctxrank.experiments import report as reports

    found = reports.report(experiment, stores.log, time.time())
    if as_json:
        print_json(found)
        return
    print_text(f"{experiment.name}, {_period(experiment)}\n{reports.describe(experiment)}\n")
    print_text(f"{found.verdict}\n")
    heading = (f"over {found.sessions:,} sessions", "estimate (95% interval, valid at every look)")
    print_table(heading, ((measure.name, measure.in_words()) for measure in found.measures))
    print_text("")
    print_table(
        ("", "sessions", "searches", "click-through", "mean click position"),
        (
            (
                group.label,
                f"{group.sessions:,}",
                f"{group.searches:,}",
                "-" if group.click_through is None else f"{group.click_through:.1%}",
                "-" if group.click_position is None else f"{group.click_position:.2f}",
            )
            for group in found.groups
        ),
    )
    for note in found.notes:
        print_text(f"\n{note}")
