"""The parts of the proxy that read requests, without a server."""

import fnmatch
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxrank.proxy.bodies import encode
from ctxrank.proxy.filter_path import parse_filter_path
from ctxrank.proxy.guard import Guard
from ctxrank.proxy.messages import Refusal, Request
from ctxrank.proxy.obstacles import obstacle
from ctxrank.proxy.search_request import SearchRequest
from ctxrank.proxy.user_text import lucene_words
from ctxrank.proxy.wildcards import matches

KEYS = st.sampled_from(
    [
        *("query", "bool", "must", "should", "match", "multi_match", "query_string", "title"),
        *("sort", "size", "from", "knn", "rescore", "index", "id", "wrapper", "indexed_shape"),
        *("ext", "ubi", "query_attributes", "session_id", "user_query"),
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-5, 50) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


def read(body):
    request = Request("POST", [], {}, {}, b"")
    return SearchRequest(request, "zoo", {}, json.dumps(body).encode(), body)


def match(field, text):
    return {"match": {field: text}}


@pytest.mark.parametrize(
    "query",
    [
        match("title", {"query": "big cat", "operator": "and"}),
        {"bool": {"must": [match("status", "live"), match("title.analyzed", "big cat")]}},
        {
            "bool": {
                "filter": match("title", "a"),
                "must_not": match("title", "b"),
                "should": match("x", "big cat"),
            }
        },
        {
            "function_score": {
                "query": {"pinned": {"ids": ["7"], "organic": match("title", "big cat")}}
            }
        },
        {
            "dis_max": {
                "queries": [match("title", "sale"), *[{"multi_match": {"query": "big cat"}}] * 2]
            }
        },
        {"nested": {"path": "p", "query": {"simple_query_string": {"query": "+big cat -dog"}}}},
        {
            "query_string": {
                "query": '(big AND title:cat*) AND brand:("a b") NOT dog price:[1 TO 5]'
            }
        },
    ],
)
def test_the_users_words_are_found(query):
    assert read({"query": query}).text(["title"]) == "big cat"


@pytest.mark.parametrize(
    ("query", "words"),
    [("*:*", ""), ('"big cat"~2 t-shirt^3', "big cat t-shirt"), (r"a\:b -(c d) 北京", "a:b 北京")],
)
def test_lucene_syntax_is_dropped(query, words):
    assert lucene_words(query, []) == words


def test_pinned_ids_are_found():
    pinned = {"pinned": {"docs": [{"_id": 7}], "organic": match("title", "cat")}}
    assert read({"query": {"function_score": {"query": pinned}}}).pinned() == {"7"}


@given(st.dictionaries(KEYS, VALUES, max_size=4))
def test_any_body_is_read_or_refused_and_keeps_all_but_ubi(body):
    try:
        Guard(["zoo"], "ours").check_body(body)
    except Refusal as refusal:
        assert refusal.status in (400, 403)
        return
    search = read(body)
    assert isinstance(search.text(["title"]), str)
    assert isinstance(obstacle(search, 30), str | None)
    sent = json.loads(search.original())
    assert sent | {"ext": None} == body | {"ext": None}
    assert not isinstance(sent.get("ext"), dict) or "ubi" not in sent["ext"]


@given(
    given_=st.text("ab*", min_size=1, max_size=4),
    asked=st.text("ab*", min_size=1, max_size=4),
    index=st.text("ab", min_size=1, max_size=4),
)
def test_an_allowed_wildcard_reaches_only_given_indices(given_, asked, index):
    try:
        Guard([given_], "ours").check_target(asked)
    except Refusal:
        assert asked != given_
    else:
        assert fnmatch.fnmatch(index, given_) or not fnmatch.fnmatch(index, asked)


@pytest.mark.parametrize("target", ["ours-log", ".security", "remote:a", "<a{now}>", "b,a"])
def test_even_a_star_leaves_out_our_log_system_and_excluded_indices(target):
    guard = Guard(["*", "-a"], "ours")
    guard.check_target("b,c,-c1")
    with pytest.raises(Refusal):
        guard.check_target(target)


@given(st.dictionaries(KEYS, st.integers() | st.dictionaries(KEYS, st.none(), min_size=1)), KEYS)
def test_including_and_excluding_a_path_split_the_reply(reply, key):
    kept, rest = (
        parse_filter_path({"filter_path": sign + key}).apply(reply) or {} for sign in ("", "-")
    )
    assert json.loads(encode(kept | rest)) == reply
    assert set(kept) == {key} & set(reply) and key not in rest


@given(st.text("ab*", max_size=8), st.text("ab", max_size=8))
def test_wildcards_match_as_the_standard_librarys_do(pattern, text):
    assert matches(pattern, text) == fnmatch.fnmatchcase(text, pattern)


def test_pins_and_script_parameters_are_not_lookups():
    pinned = {"pinned": {"docs": [{"_index": "zoo-v2", "_id": "1"}], "organic": match("a", "b")}}
    body = {"query": pinned, "script_fields": {"s": {"params": {"field": "a", "index": 0}}}}
    assert Guard(["zoo"], "ours").check_body(body) is None


@pytest.mark.parametrize("kind", ["hybrid", "neural"])
def test_fused_queries_are_left_to_the_engine(kind):
    assert obstacle(read({"query": {"bool": {"must": {kind: {}}}}}), 30) == "hybrid"
