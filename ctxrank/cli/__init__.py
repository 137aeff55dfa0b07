"""The `ctxrank` command. Command modules import heavy libraries only when they run."""

import signal
import sys

import typer

from ctxrank.cli import (
    demo,
    doctor,
    evaluate,
    experiment,
    explain,
    forget,
    log,
    migrate,
    models,
    principles,
    serve,
    status,
    topics,
    train,
    upload,
)
from ctxrank.errors import CtxrankError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _module in (
    *(demo, serve, doctor, status, log, topics, train, evaluate, principles, models),
    *(upload, explain, experiment, forget, migrate),
):
    app.add_typer(_module.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ctxrank {version('ctxrank')}")
        raise typer.Exit


@app.callback()
def _root(
    version: bool = typer.Option(
        False, "--version", callback=_print_version, is_eager=True, help="Print the version."
    ),
) -> None:
    """Session-aware reranking for Elasticsearch and OpenSearch."""


def main() -> None:
    # Unwind as on Ctrl-C, so that no temporary index or file stays behind.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="ctxrank")
    except CtxrankError as error:
        print(f"ctxrank: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
    except OSError as error:
        sys.exit(f"ctxrank: {type(error).__name__}: {error}")
