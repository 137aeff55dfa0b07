import uuid

import pytest
import requests

from ctxrank.engine.matching import IndexMatcher
from ctxrank.errors import EngineError, InputError
from ctxrank.files.session_log import session_log_lines
from ctxrank.settings import load_settings
from ctxrank.stores import Stores
from tests.support.proxy import new_session, query_id, running_proxy

DOCUMENTS = {
    "a": {"title": "Jaguar cars", "text": "Top speed on the road", "categories": ["Cars"]},
    "b": {"title": "Jaguar", "text": "A big cat of great speed", "categories": ["Animals/Cats"]},
    "c": {"title": "北京大学", "text": "A university"},
    "d": {"title": "东京 北方", "text": "jaguar"},
}


@pytest.fixture(scope="module")
def index(engine_url, make_index):
    return make_index(engine_url, DOCUMENTS, shards=2)


@pytest.fixture
def prefix(engine_url):
    """A name for temporary indices, none of which may outlast the test."""
    name = f"test-{uuid.uuid4().hex[:8]}"
    yield name
    assert requests.get(f"{engine_url}/{name}*?expand_wildcards=all", timeout=60).json() == {}


def matched(search, field):
    return {
        doc: [term for bit, term in enumerate(search.terms) if mask >> bit & 1]
        for doc, mask in zip(search.ids, search.matches[field], strict=True)
    }


def test_an_imported_search_gets_what_the_proxy_logged(engine_url, index, read, tmp_path):
    session = new_session()
    with running_proxy(engine_url, index, tmp_path / "live", "--workers", 1) as proxy:
        replies = [proxy.search(text, session) for text in ("jaguar cat", "speed Jaguar", "北京")]
        logged = [proxy.logged(query_id(reply)) for reply in replies]
    bare = [
        {"session": "s", "time": s.time, "query": s.query, "results": [{"id": d} for d in s.ids]}
        for s in logged
    ]
    for ours, theirs in zip(read(bare, upstream=engine_url, index=index), logged, strict=True):
        assert (ours.terms, ours.matches) == (theirs.terms, theirs.matches)
        assert ours.categories == theirs.categories
        assert ours.scores == pytest.approx(theirs.scores)
    assert read(b"".join(session_log_lines(logged))) == logged


def test_context_follows_time_and_session_while_output_follows_the_file(
    engine_url, index, read, line, capsys
):
    lines = [
        line("speed", "abz", second=60),
        line("北京", "cd", session="other", second=30),
        line("jaguar", "ab", results=[{"id": "a", "score": 9}]),
    ]
    later, chinese, earlier = read(lines, upstream=engine_url, index=index)
    assert (earlier.terms, later.terms) == (["jaguar"], ["speed", "jaguar"])
    assert matched(later, "title") == {"a": ["jaguar"], "b": ["jaguar"], "z": []}
    assert matched(chinese, "title") == {"c": ["北京"], "d": []}
    assert (earlier.scores, later.scores[2]) == ([9], None)
    assert "1 ids are not in the index" in capsys.readouterr().err


def test_a_later_import_fills_in_matches_and_sees_the_logged_start_of_a_session(
    engine_url, index, ctxrank, write, line, tmp_path
):
    second = write([line("speed", second=60)], "second")
    ctxrank("import", write([line("jaguar")], "first"), second)
    assert "Added 0" in ctxrank("import", second, "--upstream", engine_url, "--index", index).stdout
    logged = Stores(load_settings(data=tmp_path / "data")).log.scan()
    assert [search.terms for search in logged] == [[], ["speed", "jaguar"]]


def test_nested_text_is_matched_and_scored(engine_url, make_index, read, line):
    mappings = {
        "properties": {"parts": {"type": "nested", "properties": {"text": {"type": "text"}}}}
    }
    nested = make_index(engine_url, {"a": {"parts": [{"text": "jaguar"}]}, "b": {}}, mappings)
    (search,) = read([line(ids="ab")], upstream=engine_url, index=nested)
    assert matched(search, "parts.text") == {"a": ["jaguar"], "b": []}
    assert search.scores[0] > search.scores[1] == 0


def test_a_missing_index_is_an_error(engine_url, read, line):
    with pytest.raises(InputError, match="no index no-such-index"):
        read([line()], upstream=engine_url, index="no-such-index")


def test_each_search_is_matched_against_its_own_text_alone(engine_url, read, line, prefix):
    def carrying(text, second):
        return line(second=second, results=[{"id": "a", "text": text}, {"id": "b"}])

    options = {"with_documents": True, "upstream": engine_url, "log_prefix": prefix}
    lines = [carrying("a jaguar", 0), carrying("a car", 30), carrying("jaguar jaguar", 60)]
    first, second, _ = read(lines, index="no-such-index", **options)
    assert matched(first, "text") == {"a": ["jaguar"], "b": []}
    assert matched(second, "text") == {"a": [], "b": []}
    assert read(lines[:1], **options) == [first]


def test_own_text_takes_the_analyzers_and_field_names_of_the_index(engine_url, read, line, prefix):
    index = f"{prefix}-shop"
    exact = {"analysis": {"analyzer": {"exact": {"tokenizer": "standard"}}}}
    fields = {"name": {"type": "text", "analyzer": "exact"}, "description": {"type": "text"}}
    definition = {"settings": exact, "mappings": {"properties": fields}}
    assert requests.put(f"{engine_url}/{index}", json=definition, timeout=60).ok
    lines = [line(results=[{"id": "a", "title": "JAGUAR", "text": "JAGUAR"}])]
    try:
        (search,) = read(lines, True, upstream=engine_url, index=index, log_prefix=prefix)
        stats = requests.get(f"{engine_url}/{index}/_stats/indexing", timeout=60).json()
    finally:
        requests.delete(f"{engine_url}/{index}", timeout=60)
    assert search.matches == {"name": [0], "description": [1]}
    assert stats["_all"]["total"]["indexing"]["index_total"] == 0


def test_the_temporary_index_goes_after_a_failure(engine_url, read, line, prefix, monkeypatch):
    def fail(*_):
        raise EngineError("overloaded")

    monkeypatch.setattr(IndexMatcher, "match", fail)
    with pytest.raises(EngineError, match="overloaded"):
        read(
            [line(results=[{"id": "a", "text": "x"}])], True, upstream=engine_url, log_prefix=prefix
        )


def test_lines_without_text_need_no_engine(read, line):
    assert read([line()], True, upstream="http://engine.invalid") == read([line()])
