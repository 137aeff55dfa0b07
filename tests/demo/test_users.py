from collections import Counter
from statistics import median

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxrank.demo.corpus import Document
from ctxrank.demo.users import Intent, SimulatedUsers


@pytest.fixture(scope="module")
def users(wordnet):
    return SimulatedUsers(list(wordnet.values()))


@pytest.fixture(scope="module")
def played(users, search_wordnet):
    """(session, search, ranking) for 200 sessions on the real engine."""
    sessions = map(users.session, range(200))
    return [(s, search, search_wordnet(search.query)) for s in sessions for search in s.searches]


def test_relevance_falls_with_distance_from_the_target():
    paths = ["A/B/C/D", "A/B/C/D", "A/B/C/E", "A/B/X"]
    documents = [Document(str(i), "", "", (path,)) for i, path in enumerate(paths)]
    intent = Intent("A/B/C", (documents[0],))
    assert [intent.relevance(document) for document in documents] == [3, 2, 1, 0]


def test_the_seed_alone_decides_what_happens(wordnet, users):
    def visit(users, number):
        session = users.session(number)
        return [(s, session.react(s, [t.id for t in s.intent.targets])) for s in session.searches]

    again, other = (SimulatedUsers(list(wordnet.values()), seed) for seed in (0, 1))
    assert [visit(again, n) for n in (2, 1)] == [visit(users, n) for n in (2, 1)]
    assert visit(other, 1) != visit(users, 1)


def test_sessions_have_two_to_four_queries_and_sometimes_change_subject(users):
    sessions = [users.session(number).searches for number in range(1000)]
    assert {len(searches) for searches in sessions} == {2, 3, 4}
    assert 100 < sum(searches[0].intent != searches[-1].intent for searches in sessions) < 200


def test_equal_results_are_clicked_less_the_lower_they_stand(users):
    ranking = [f"unknown-{rank}" for rank in range(30)]
    clicks = Counter()
    for session in map(users.session, range(3000)):
        reaction = session.react(session.searches[0], ranking)
        assert {click.id for click in reaction.clicks} <= set(reaction.on_screen)
        assert reaction.on_screen == tuple(ranking[: len(reaction.on_screen)])
        clicks.update(ranking.index(click.id) for click in reaction.clicks)
    assert clicks[0] > clicks[3] > clicks[9] > clicks[10] == 0


def test_people_stay_longer_on_what_they_want_and_convert_only_there(played):
    dwells, converted = {grade: [] for grade in range(4)}, set()
    for session, search, ranking in played:
        for click in session.react(search, ranking).clicks:
            grade = session.relevance(search, click.id)
            dwells[grade].append(click.dwell)
            converted |= {grade} if click.converted else set()
    assert median(dwells[0]) < median(dwells[1]) < median(dwells[3])
    assert converted == {3}


def test_the_engines_order_leaves_room_for_context_to_help(played):
    later = [
        [session.relevance(search, key) for key in ranking[:10]]
        for session, search, ranking in played
        if search is not session.searches[0]
    ]
    assert sum(min(grades) == 0 < max(grades) for grades in later) > len(later) / 2


documents = st.builds(
    Document,
    st.uuids().map(str),
    st.sampled_from(["Bass", "Sea bass", "鲈鱼", "{x}", "a", ""]),
    st.text(min_size=1, max_size=30),
    st.lists(st.sampled_from(["A", "A/B", "A/B/C/D", "/"]), max_size=2).map(tuple),
)


@given(st.lists(documents, min_size=1, max_size=8), st.integers(0, 100))
def test_any_corpus_gives_sessions(corpus, number):
    queries = [search.query for search in SimulatedUsers(corpus).session(number).searches]
    assert 1 <= len(queries) == len(set(queries)) <= 4
    assert all(queries)
