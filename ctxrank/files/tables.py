"""CSV files as people and spreadsheets save them."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path

from ctxrank.errors import InputError
from ctxrank.files.lines import MAX_LINE_LENGTH, Lines, bad_line, read_lines
from ctxrank.progress import say

SEPARATORS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 30
DOC_ID_ALIASES = [
    *("document_id", "result_id", "object_id", "product_id", "item_id"),
    *("doc", "document", "docno", "result", "sku"),
]

Columns = Mapping[str, Sequence[str]]
Rows = Iterator[tuple[int, dict[str, str]]]

csv.field_size_limit(MAX_LINE_LENGTH)


def read_table(path: Path, columns: Columns, optional: Collection[str] = ()) -> Rows:
    """Each row's line number and stripped cells, under the names in `columns`.

    `columns` maps each name to its aliases; case, spaces and punctuation do not count. A column
    that is `optional` and not in the file is not in the rows.
    """
    return table_rows(read_lines(path), path, columns, optional)


def table_rows(lines: Lines, path: Path, columns: Columns, optional: Collection[str] = ()) -> Rows:
    start, separator, header = _find_header(lines, path, columns, optional)
    places = _places(header, columns)
    for name, place in places.items():
        if [_plain(cell) for cell in header].count(_plain(header[place])) > 1:
            raise bad_line(path, start, f"two columns hold the {name}. Remove one")
    if ignored := [cell for i, cell in enumerate(header) if cell and i not in places.values()]:
        say(f"Ignoring these columns of {path.name}: {', '.join(ignored)[:500]}.")
    texts = (line for _, line in lines)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=True)
    number = start + 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells[len(header) :]):
                problem = f"more cells than the header has. Quote cells that hold {separator!r}"
                raise bad_line(path, number, problem)
            if any(cells) and cells != header:
                cells += [""] * (len(header) - len(cells))
                yield number, {name: cells[place] for name, place in places.items()}
            number = start + reader.line_num + 1
    except csv.Error as error:
        raise bad_line(path, number, f"{error}. Check the row's quotes") from error


def _find_header(
    lines: Lines, path: Path, columns: Columns, optional: Collection[str]
) -> tuple[int, str, list[str]]:
    """The first line that names every required column, and the separator that makes it do so."""
    required = [name for name in columns if name not in optional]
    missing = required
    for number, line in islice(lines, MAX_LINES_ABOVE_HEADER + 1):
        for separator in sorted(SEPARATORS, key=line.count, reverse=True):
            cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            found = _places(cells, columns)
            absent = [name for name in required if name not in found]
            if not absent:
                return number, separator, [cell.strip() for cell in cells]
            missing = min(missing, absent, key=len)
    wanted = "; ".join(" or ".join([name, *columns[name][:3]]) for name in missing)
    raise InputError(f"{path} has no header row with these columns: {wanted}.")


def _places(header: Sequence[str], columns: Columns) -> dict[str, int]:
    """A column's own name wins over its aliases, and an earlier alias over a later one."""
    cells = [_plain(cell) for cell in header]
    places: dict[str, int] = {}
    for name, aliases in columns.items():
        spellings = [_plain(spelling) for spelling in (name, *aliases)]
        if found := [cells.index(spelling) for spelling in spellings if spelling in cells]:
            places[name] = found[0]
    return places


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())
