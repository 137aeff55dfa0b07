import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxrank.context.terms import MAX_TERMS, fold, split_terms


@pytest.mark.parametrize(
    ("query", "terms"),
    [
        ("Jaguar  SPEED, jaguar", ["jaguar", "speed"]),
        ("o'neil 3.14", ["o'neil", "3.14"]),
        ("破冰游戏 ipad版", ["破冰", "冰游", "游戏", "ipad", "版"]),
        ("हिन्दी भाषा", ["हिन्दी", "भाषा"]),
        ("?! --", []),
    ],
)
def test_queries_split_into_words_and_cjk_bigrams(query, terms):
    assert list(split_terms(query)) == terms


def test_a_term_keeps_the_users_spelling_for_the_engine():
    assert split_terms("Straße") == {"strasse": "Straße"}


@given(st.text(max_size=300))
def test_any_text_gives_a_bounded_number_of_its_own_pieces(query):
    terms = split_terms(query)
    assert len(terms) <= MAX_TERMS
    assert all(spelling in query and fold(spelling) == key for key, spelling in terms.items())
