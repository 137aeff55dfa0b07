"""`ctxrank import` and `ctxrank export`."""

import gc
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ctxrank.cli.options import DayFirst, Json, with_settings
from ctxrank.cli.output import print_json, print_text
from ctxrank.errors import InputError

if TYPE_CHECKING:
    from ctxrank.settings import Settings

app = typer.Typer()


class Format(StrEnum):
    SESSIONS = "sessions"
    UBI = "ubi"
    SVMRANK = "svmrank"


@app.command("import")
@with_settings()
def import_(
    settings: "Settings",
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE...", help="Plain or gzipped.", show_default=False),
    ] = None,
    with_documents: Annotated[
        bool,
        typer.Option("--with-documents", help="Match each search against its own line's text."),
    ] = False,
    ubi_index: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Read UBI queries or events from here. Repeatable."),
    ] = None,
    day_first: DayFirst = None,
    as_json: Json = False,
) -> None:
    """Add a session log, UBI queries and events, or a CSV click log."""
    from ctxrank.files.importing import import_log
    from ctxrank.files.reading import LogReader
    from ctxrank.stores import Stores

    if not files and not ubi_index:
        raise InputError("Name a file to import, or UBI indices with --ubi-index.")
    gc.set_threshold(1_000_000)  # a batch is many small objects, and no cycles
    reader = LogReader(settings, with_documents=with_documents, day_first=day_first)
    for file in files or ():
        reader.read_file(file)
    if ubi_index:
        reader.read_ubi_indices([name for names in ubi_index for name in names.split(",")])
    report = import_log(reader, Stores(settings).log)
    if as_json:
        print_json(report)
    else:
        known = f"; {report.already_logged:,} were already there" if report.already_logged else ""
        print_text(f"Added {report.added:,} searches to the log{known}.")


@app.command()
@with_settings()
def export(
    settings: "Settings",
    file: Annotated[Path, typer.Argument(help="Gzipped if the name ends in .gz.")],
    format_: Annotated[Format, typer.Option("--format", case_sensitive=False)] = Format.SESSIONS,
    as_json: Json = False,
) -> None:
    """Write the log as a session log, as UBI, or as SVMrank training data."""
    from ctxrank.files.exporting import export_log
    from ctxrank.stores import LOG_FILE, Stores

    has_log = settings.log_url or (settings.data / LOG_FILE).exists()
    if not has_log and file.is_file() and file.stat().st_size:
        raise InputError(f"{settings.data} holds no log, so {file} is left as it is. Check --data.")
    count = export_log(Stores(settings).log, file, format_.value)
    if as_json:
        print_json({"searches": count, "file": str(file), "format": format_.value})
    elif file.is_file():  # not into a pipe that carries the export itself
        print_text(f"Wrote {count:,} searches to {file}.")
