from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ctxrank.records import (
    Click,
    Search,
    doc_name,
    hash_session,
    search_key,
    split_doc,
    stored_session,
)
from ctxrank.stores.encoding import decode, encode

DOCS = "abcdefgh"
times = st.integers(0, 5).map(float)


@st.composite
def clicks(draw, doc):
    dwell = draw(st.none() | times)
    reported = None if dwell is None else dwell + 10
    return Click(doc, draw(times), dwell, reported, draw(st.none() | times))


@st.composite
def copies(draw):
    """What one worker knows of a search. A result's values follow from its id."""
    ids = draw(st.lists(st.sampled_from(DOCS), unique=True))
    shown = draw(st.integers(0, len(ids)))
    jumped = [doc for doc in ids[: max(shown - 1, 0)] if draw(st.booleans())]
    on_pages = [doc for doc in ids[:shown] if doc not in jumped]
    numbers = [DOCS.index(doc) + 1 for doc in ids]
    probed, scored = draw(st.booleans()), draw(st.booleans())
    made = [draw(clicks(doc)) for doc in on_pages if draw(st.booleans())]
    return Search(
        key="k",
        session="s",
        time=0.0,
        query="q",
        ids=ids,
        shown=shown,
        jumped=jumped,
        ranks=numbers,
        scores=[float(n) for n in numbers] * scored,
        terms=["t"] * probed,
        matches={"title": numbers} if probed else {},
        categories=[(doc,) for doc in ids] * probed,
        clicks=sorted(made, key=lambda click: click.time),
        seen={doc: draw(times) for doc in on_pages if draw(st.booleans())},
    )


def events(search):
    return set(search.ids), set(search.on_pages()), set(search.clicks), search.seen


@given(copies(), copies())
def test_merging_a_copy_again_changes_nothing(a, b):
    merged = a.merged(b)
    assert a.merged(a) == a
    assert merged.merged(b) == merged.merged(a) == merged


@given(copies(), copies(), copies())
def test_the_order_in_which_copies_arrive_changes_no_event(a, b, c):
    assert events(a.merged(b).merged(c)) == events(c.merged(b.merged(a)))


@given(copies(), copies())
def test_merging_moves_no_result_and_shows_no_other(a, b):
    merged = a.merged(b)
    assert merged.ids[: len(a.ids)] == a.ids
    assert sorted(merged.on_pages()) == sorted({*a.on_pages(), *b.on_pages()})
    assert sorted(c.doc for c in merged.clicks) == sorted({c.doc for c in a.clicks + b.clicks})


@given(copies(), copies(), st.data())
def test_values_stay_with_their_results_through_merging_and_reordering(a, b, data):
    merged = a.merged(b)
    search = merged.reordered(data.draw(st.permutations(range(len(merged.ids)))))
    numbers = [DOCS.index(doc) + 1 for doc in search.ids]
    assert search.ranks == numbers
    for column in filter(None, [search.scores, *search.matches.values()]):
        assert all(value in (n, None, 0) for value, n in zip(column, numbers, strict=True))
    if search.categories:
        assert all(c in ((doc,), ()) for c, doc in zip(search.categories, search.ids, strict=True))


@given(copies())
def test_term_matches_are_taken_from_the_copy_that_has_them(search):
    bare = replace(search, terms=[], matches={}, categories=[])
    assert bare.merged(search) == search.merged(bare) == search


@given(copies())
def test_a_search_survives_encoding(search):
    assert decode(encode(search)) == search


def test_a_dwell_of_no_time_is_still_a_dwell():
    click, bounced = Click("a", 1.0), Click("a", 1.0, 0.0, 1.0)
    assert click.merged(bounced) == bounced.merged(click) == bounced


def test_a_click_as_of_a_time_knows_nothing_later():
    click = Click("a", 10.0, dwell=30.0, dwell_time=41.0, conversion_time=50.0)
    known = [(c.dwell, c.conversion_time) for c in map(click.as_of, (20.0, 45.0, 60.0))]
    assert known == [(None, None), (30.0, None), (30.0, 50.0)]
    assert Click("a", 10.0, dwell=30.0).as_of(20.0).dwell == 10.0


@given(st.text(), st.text(min_size=1))
def test_a_session_is_hashed_once_and_with_the_secret(session, secret):
    hashed = stored_session(session, secret)
    assert stored_session(hashed, secret) == hashed == hash_session(session, secret)
    assert hashed != hash_session(session)


def test_a_key_survives_rounding_in_a_file_but_tells_searches_apart():
    key = search_key("s", 1.0, "q", "id")
    assert search_key("s", 1.0000001, "q", "id") == key
    others = [("t", 1.0, "q", "id"), ("s", 1.01, "q", "id"), ("s", 1.0, "qi", "d")]
    assert key not in {search_key(*other) for other in others}


@given(st.text(st.characters(exclude_categories=["Cc"])), st.none() | st.just("books"))
def test_a_documents_name_gives_back_its_id_and_index(doc_id, index):
    assert split_doc(doc_name(doc_id, index)) == (doc_id, index)


def test_first_pass_scores_give_ranks_with_ties_in_order_and_unknown_ones_last():
    scores = [-1.0, None, 2.0, 0.0, 2.0]
    search = Search(key="", session="", time=0, query="", ids=[*"abcde"], shown=5, scores=scores)
    assert search.ranked_by_score().ranks == [4, 5, 1, 3, 2]
    assert replace(search, scores=[]).ranked_by_score().ranks == [1, 2, 3, 4, 5]
