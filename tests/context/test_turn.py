import pytest

from ctxrank.context.turn import viewed
from tests.support.searches import START, make_search


@pytest.mark.parametrize(
    ("clicked", "columns", "expected"),
    [
        ("", {}, "ab"),
        ("c", {}, "abcd"),
        ("c", {"shown": 3}, "abc"),
        ("e", {"jumped": ["c", "d"]}, "abef"),
        ("", {"seen": {"e": START, "f": START + 99}}, "abe"),
    ],
)
def test_viewed_results_follow_from_clicks_pages_and_impressions(clicked, columns, expected):
    assert viewed(make_search(ids="abcdefg", **columns), clicked, START + 5) == list(expected)
