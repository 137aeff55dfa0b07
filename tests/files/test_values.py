import pytest

from ctxrank.files.values import parse_number, parse_time

TEN = 1706695200.0  # 2024-01-31T10:00:00Z


@pytest.mark.parametrize(
    "time",
    [
        *(
            "2024-01-31T10:00:00Z",
            "2024-01-31 10:00",
            "2024-01-31T12:00:00+02:00",
            "20240131100000",
        ),
        *("31.01.2024 10:00", "1/31/2024 10:00 AM", "31/01/24 10:00", "2024/01/31 10:00:00"),
        *("Wed, 31 Jan 2024 10:00:00 GMT", "31 Jan 2024 12:00 GMT+2", "1706695200"),
        *(1706695200, 1706695200e3, 1706695200e6, 1706695200e9),
    ],
)
def test_spellings_of_one_time_agree(time):
    assert parse_time(time) == TEN


@pytest.mark.parametrize(
    ("time", "cause"),
    [
        ("01/02/2024 10:00", "day or the month first"),
        ("24-02-13 10:00:00", "year first or last"),
        ("10:00:00", "not a date"),
        ("January 2024", "not a date"),
        ("2024-01-31 10:00 XYZ", "not a date"),
        ("45322.41667", "spreadsheet"),
        ("1.7067E+12", "spreadsheet"),
    ],
)
def test_an_unclear_time_is_refused(time, cause):
    with pytest.raises(ValueError, match=cause):
        parse_time(time)


def test_the_order_of_day_and_month_can_be_stated():
    assert parse_time("01/02/2024", day_first=True) == parse_time("2024-02-01")
    assert parse_time("01/02/2024", day_first=False) == parse_time("2024-01-02")
    with pytest.raises(ValueError, match="does not have the month first"):
        parse_time("13/02/2024", day_first=False)
    assert parse_time("202402011000") == parse_time("2024-02-01T10:00")
    assert parse_time("01.02.2024") == parse_time("2024-02-01")


def test_numbers_take_a_decimal_comma_unless_it_could_mark_thousands():
    assert [*map(parse_number, ["41,5", "41.5", "0,125", "1e2"])] == [41.5, 41.5, 0.125, 100]
    grouped = ["1,200.5", "1.200,5", "1\u00a0200,5", "1,200,000", "1.200"]
    assert [*map(parse_number, grouped)] == [1200.5, 1200.5, 1200.5, 1_200_000, 1.2]
    for text in ("1,234", "nan", "1e999", "1_0", ""):
        with pytest.raises(ValueError, match=repr(text)):
            parse_number(text)
