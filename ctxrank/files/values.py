"""Times and numbers as files spell them. Each parser raises ValueError, quoting the value."""

import math
import re
import unicodedata
import warnings
from datetime import UTC, datetime
from functools import lru_cache

from dateutil import parser

_LAST_SECOND = 4_102_444_800  # the year 2100
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")
_THOUSANDS_OR_DECIMALS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
# A lone point is always a decimal point.
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?!\.\d{3}$)(?P<mark>[ ',.])\d{3}((?P=mark)\d{3})*((?!(?P=mark))[.,]\d+)?"
)
_YEAR_LAST = re.compile(r"(?<![\d:./-])(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})(?!\d)")
_STATE_THE_ORDER = (
    "Write dates like 2024-01-31, or read a CSV file with --day-first or --month-first"
)
_SPREADSHEET_DAYS = range(20_000, 80_000)


def parse_number(text: str) -> float:
    """With a decimal point or a decimal comma, and perhaps its thousands marked."""
    plain = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    if _THOUSANDS_OR_DECIMALS.fullmatch(plain):
        whole, decimal = plain.replace(",", ""), plain.replace(",", ".")
        raise ValueError(f"{text!r} could be {whole} or {decimal}. Write one of those")
    if grouped := _GROUPED.fullmatch(plain):
        plain = plain.replace(grouped["mark"], "")
    if _NUMBER.fullmatch(plain) and math.isfinite(number := float(plain.replace(",", "."))):
        return number
    raise ValueError(f"{text[:40]!r} is not a number")


def parse_time(value: str | float, day_first: bool | None = None) -> float:
    """Seconds since 1970, to the microsecond. A time without a zone is in UTC."""
    if not isinstance(value, str):
        seconds = _from_epoch(value)
    else:
        try:
            # Digits alone would be read as a date, such as 1704103200 in the year 1704.
            moment = datetime.fromisoformat(value if value[4:5] == "-" else "")
            seconds = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        except ValueError:
            seconds = _from_spelling(value.strip()[:100], day_first)
    if not 0 <= seconds < _LAST_SECOND:
        raise ValueError(f"the time {value!r} is not between the years 1970 and 2100")
    return seconds


def format_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


def _from_epoch(number: float) -> float:
    """Seconds, or milli-, micro- or nanoseconds: only one of them gives a recent year."""
    for unit in (1, 1e3, 1e6):
        if number / unit < 1e11:
            return round(number / unit, 6)
    return round(number / 1e9, 6)


@lru_cache(maxsize=1024)  # the rows of a search repeat its time
def _from_spelling(text: str, day_first: bool | None) -> float:
    advice = "Write times like 2024-01-31T10:00:00Z"
    if _NUMBER.fullmatch(text) and not re.fullmatch(r"(19|20)\d{6}(\d{4}|\d{6})?", text):
        number = parse_number(text)
        if "e" in text.lower() or int(number) in _SPREADSHEET_DAYS:
            raise ValueError(f"a spreadsheet has turned a time into {text!r}. {advice}")
        return _from_epoch(number)
    day_first = _is_day_first(text, day_first)
    # dateutil reads GMT+2 as POSIX does: two hours behind.
    spelling = re.sub(r"(?:GMT|UTC)(?=[+-]\d)", "", text)
    try:
        with warnings.catch_warnings(action="error", category=parser.UnknownTimezoneWarning):
            # The two readings differ if the text leaves out part of the date.
            moment, other = (
                parser.parse(spelling, default=default, dayfirst=day_first)
                for default in (datetime(2000, 1, 1, tzinfo=UTC), datetime(2004, 3, 3, tzinfo=UTC))
            )
        if moment == other:
            return moment.timestamp()
    except (ValueError, OverflowError, parser.UnknownTimezoneWarning):
        pass
    raise ValueError(f"{text!r} is not a date and time. {advice}")


def _is_day_first(text: str, stated: bool | None) -> bool:
    date = _YEAR_LAST.search(text)
    if not date:
        return False
    first, second = int(date[1]), int(date[3])
    if stated is not None and (second if stated else first) > 12:
        raise ValueError(f"{text!r} does not have the {'day' if stated else 'month'} first")
    if stated is None and date[2] == "-" and len(date[4]) == 2 and second <= 12:
        raise ValueError(f"{text!r} could have the year first or last. {_STATE_THE_ORDER}")
    if stated is None and date[2] != "." and first != second and max(first, second) <= 12:
        raise ValueError(f"{text!r} could have the day or the month first. {_STATE_THE_ORDER}")
    return date[2] == "." if stated is None else stated


def split_paths(cell: str) -> list[str]:
    """The category paths in one cell of a table."""
    return [path.strip() for path in re.split("[|;]", cell) if path.strip()]
