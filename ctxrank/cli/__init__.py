"""The `ctxrank` command. Command modules import heavy libraries only when they run."""

import sys
from importlib import import_module

import typer

from ctxrank.errors import CtxrankError

# The modules of this package that hold commands, in the order of --help. Each has an `app`.
_MODULES = (
    "demo serve log topics train evaluate principles models status upload explain experiment"
    " doctor forget migrate"
)

app = typer.Typer(
    help="Session-aware reranking for Elasticsearch and OpenSearch.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _name in _MODULES.split():
    try:  # TEMPORARY while the commands are being written
        app.add_typer(import_module(f"{__name__}.{_name}").app)
    except ModuleNotFoundError as _error:
        if _error.name != f"{__name__}.{_name}":
            raise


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
    try:
        app(prog_name="ctxrank")
    except CtxrankError as error:
        print(f"ctxrank: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
