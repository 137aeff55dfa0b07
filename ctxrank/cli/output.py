"""Results on stdout. Users' text is printed as text: no markup, no control characters."""

import re
from collections.abc import Iterable, Sequence

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def print_json(value: object) -> None:
    import msgspec

    print(msgspec.json.format(msgspec.json.encode(value)).decode())


def print_text(text: str) -> None:
    print(_CONTROL.sub("\ufffd", text))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.cells import cell_len

    lines = [[" ".join(str(cell).split()) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (c + " " * (w - cell_len(c)) for c, w in zip(line, widths, strict=True))
        print_text("  ".join(cells).rstrip())
