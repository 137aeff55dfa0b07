from ctxrank.context.session import IDLE_SECONDS, MAX_TURNS, Context, context_at
from ctxrank.records import Click
from tests.support.searches import START, make_search


def queries(context):
    return [turn.query for turn in context.turns]


def timed(*steps):
    return [make_search(query, time=START + seconds) for query, seconds in steps]


def test_repeats_of_a_text_are_one_turn_with_all_their_clicks():
    earlier = [make_search("cat", clicks="a"), make_search("Cat ", time=START + 20, clicks="c")]
    context = Context(earlier, "dog", START + 60)
    assert queries(context) == ["cat"]
    assert list(context.previous.clicked) == ["a", "c"]


def test_another_page_of_this_query_is_not_its_own_context():
    assert queries(Context(timed(("cat", 0), ("dog", 30)), "DOG", START + 60)) == ["cat"]


def test_context_ends_at_half_an_idle_hour():
    earlier = timed(("cat", 0), ("dog", IDLE_SECONDS + 1))
    assert queries(Context(earlier, "fox", START + IDLE_SECONDS + 60)) == ["dog"]


def test_a_click_keeps_a_session_alive():
    earlier = [make_search("cat", clicks=[Click("a", START + 1000)])]
    assert queries(Context(earlier, "fox", START + IDLE_SECONDS + 60)) == ["cat"]


def test_only_the_latest_turns_are_kept():
    earlier = timed(*((f"query {n} x", n * 20) for n in range(50)))
    assert queries(Context(earlier, "fox", START + 1000))[::-1][0] == "query 49 x"
    assert len(Context(earlier, "fox", START + 1000).turns) == MAX_TURNS


def test_typing_is_not_a_query():
    earlier = timed(("cat", 0), ("j", 30), ("ja", 30.2), ("jag", 30.5))
    assert queries(Context(earlier, "jaguar", START + 31)) == ["cat"]


def test_a_word_added_after_a_pause_is_a_new_query():
    assert queries(Context(timed(("jaguar", 0)), "jaguar speed", START + 5)) == ["jaguar"]


def test_a_prefix_with_a_click_was_meant():
    assert queries(Context([make_search("jag", clicks="a")], "jaguar", START + 2)) == ["jag"]


def test_changed_terms_are_matched_before_kept_and_older_ones():
    context = Context(timed(("old", 0), ("kept dropped", 30)), "kept Added", START + 60)
    assert context.terms_to_match() == ["Added", "dropped", "kept", "old"]


def test_a_logged_search_does_not_see_a_later_click_on_an_earlier_one():
    first = make_search("cat", clicks=[Click("a", START + 1), Click("d", START + 90)])
    context = context_at([first, make_search("dog", time=START + 60)], 1)
    assert list(context.previous.clicked) == ["a"]
    assert context.previous.skipped == ["b"]
