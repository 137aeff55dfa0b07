import random

from hypothesis import given
from hypothesis import strategies as st

from ctxrank.experiments.plan import Experiment, arrange, split_arm, team_draft
from ctxrank.records import Search

ORDERS = {None: [0, 1, 2, 3], "m": [3, 2, 0, 1]}

rankings = st.integers(0, 30).flatmap(lambda n: st.tuples(*[st.permutations(range(n))] * 2))


def experiment(kind, name="x", share=0.5):
    return Experiment(name=name, kind=kind, a=None, b="m", share=share, started=0)


def search(session="s", time=0):
    return Search(key="k", session=session, time=time, query="q", ids=list("wxyz"), shown=4)


@given(rankings, st.randoms(use_true_random=False))
def test_a_draft_keeps_every_result_and_gives_both_teams_their_best_free_pick(pair, coin):
    order, teams = team_draft(*pair, coin)
    assert sorted(order) == sorted(pair[0])
    for place, team in enumerate(teams):
        free = [next(i for i in wishes if i not in order[:place]) for wishes in pair]
        assert {order[place]} == set({"a": free[:1], "b": free[1:], "-": free}[team])
        assert abs(teams[:place].count("a") - teams[:place].count("b")) <= 1


def test_identical_rankings_credit_nobody():
    assert team_draft([2, 0, 1], [2, 0, 1], random.Random(0)) == ([2, 0, 1], "---")


def test_each_team_picks_first_half_the_time_and_a_repeated_search_keeps_its_order():
    plan = experiment("interleave")
    first, again = (
        [arrange(plan, search(f"s{n}", time), ORDERS.get) for n in range(2000)] for time in (0, 9)
    )
    assert first == again
    assert 930 < sum(found.arm.teams[0] == "b" for found in first) < 1070


def test_a_split_gives_b_its_share_independently_of_earlier_experiments():
    one, two = (
        {n for n in range(10_000) if split_arm(experiment("split", name, 0.2), f"s{n}") == "b"}
        for name in ("one", "two")
    )
    assert 1880 < len(one) < 2120
    assert 340 < len(one & two) < 460


def test_a_split_serves_the_order_of_the_arm_that_it_logs():
    served = [arrange(experiment("split"), search(f"s{n}"), ORDERS.get) for n in range(20)]
    assert {(s.arm.name, s.model, tuple(s.order)) for s in served} == {
        ("a", None, (0, 1, 2, 3)),
        ("b", "m", (3, 2, 0, 1)),
    }


def test_shadow_mode_changes_nothing_and_logs_where_each_result_would_have_been():
    order, model, arm = arrange(experiment("shadow"), search(), ORDERS.get)
    assert (order, model, arm.proposed) == ([0, 1, 2, 3], None, [3, 4, 2, 1])
