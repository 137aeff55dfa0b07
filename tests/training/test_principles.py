import pytest

from ctxrank.training.principles import principles_in
from ctxrank.training.sample import Sample
from tests.support.searches import START, make_search


def specialization(matches, clicks):
    second = make_search(
        "jaguar speed",
        "xy",
        time=START + 60,
        clicks=clicks,
        terms=["speed"],
        matches={"title": matches},
    )
    return [make_search("jaguar"), second]


def added_terms(sessions, labels=None):
    findings = principles_in(Sample(sessions, 0), labels).principles
    return next(finding for finding in findings if finding.principle == 2)


def test_adjusting_removes_what_is_only_position():
    sessions = [specialization([1, 0], "x")] * 30 + [specialization([0, 1], "x")] * 10
    own = added_terms(sessions).own
    assert (own.pairs, own.higher, own.lower) == (40, 40, 40)
    assert own.raw.value == pytest.approx(0.75 - 0.25)
    assert own.adjusted.value == 0


def test_a_true_effect_survives_adjusting():
    sessions = [specialization([1, 0], "x"), specialization([0, 1], "y")] * 20
    assert added_terms(sessions).overall.adjusted.low == 1


def test_a_users_label_replaces_the_inferred_relation():
    found = added_terms([specialization([1, 0], "x")], {("jaguar", "jaguar speed"): "unrelated"})
    assert (found.own.pairs, found.own.raw, found.overall.pairs) == (0, None, 1)
