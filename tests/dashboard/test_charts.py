import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxrank.dashboard.cache import Cache
from ctxrank.dashboard.charts import time_chart
from ctxrank.dashboard.traffic import quantile


@given(
    st.lists(st.none() | st.just(0) | st.floats(1e-6, 1e9), min_size=1, max_size=80), st.booleans()
)
def test_every_mark_fits_under_a_few_rules(values, stacked):
    chart = time_chart(range(len(values)), {"a": values, "b": values}, str, stacked=stacked)
    for slot in chart.slots:
        assert 0 <= (slot.heights[0] or 0) * (1 + stacked) <= 100.02
    assert 2 <= len(chart.levels) <= 5


def test_a_line_breaks_where_there_is_no_data():
    chart = time_chart(range(4), {"a": [1, 2, None, 4]}, str)
    assert chart.path(0) == "M12.50 75.00L37.50 50.00h0M87.50 0.00h0"


@pytest.mark.parametrize(
    ("buckets", "median"), [({}, None), ({2: 10}, 1.75), ({0.1: 1, math.inf: 9}, 100)]
)
def test_a_latency_quantile_lies_in_its_bucket(buckets, median):
    assert quantile(buckets, 0.5) == median


def test_only_costly_figures_are_kept_and_only_for_a_while():
    now = 0.0

    def taking(seconds):
        nonlocal now
        now += seconds
        return now

    cache = Cache(lambda: now)
    assert cache.get("cheap", lambda: taking(0.01)) != cache.get("cheap", lambda: taking(0.01))
    first = cache.get("costly", lambda: taking(1))
    assert cache.get("costly", lambda: taking(1)) == first
    taking(61)
    assert cache.get("costly", lambda: taking(1)) != first
