import json
from pathlib import Path

import pytest

from ctxrank.errors import InputError
from ctxrank.files.ubi_export import ubi_lines
from ctxrank.records import Click, hash_session
from ctxrank.settings import load_settings
from ctxrank.stores import Stores


def query(time=100, hits="abc", **more):
    known = {"query_id": "q", "user_query": "jaguar", "client_id": "client"}
    return known | {"timestamp": time, "query_response_hit_ids": [*hits]} | more


def event(action, doc, time, ordinal=None, **more):
    attributes = {"object": {"object_id": doc}, "position": {"ordinal": ordinal}}
    known = {"action_name": action, "query_id": "q", "timestamp": time}
    return known | {"event_attributes": attributes} | more


def test_events_join_their_query_in_any_order_and_give_it_a_session(read):
    events = [event("purchase", "b", 130), event("click", "b", 110, session_id="s")]
    (search,) = read([*events, event("impression", "c", 101), query()])
    assert (search.id, search.session, search.ids) == ("q", hash_session("s"), ["a", "b", "c"])
    assert (search.clicks, search.seen) == ([Click("b", 110, conversion_time=130)], {"c": 101})


def clicked_query(name, time):
    return [
        query(time, query_id=name),
        event("click", "a", time + 5, query_id=name, session_id=name),
    ]


def test_a_query_without_events_joins_its_clients_nearest_session(read):
    documents = [query(100), query(9000, query_id="later")]
    searches = read([*documents, *clicked_query("near", 120), *clicked_query("far", 900)])
    assert [s.session for s in searches] == list(
        map(hash_session, ["near", "client", "near", "far"])
    )


def test_a_file_that_has_grown_adds_no_search_twice(ctxrank, write):
    assert "Added 1 " in ctxrank("import", write([query(100)])).stdout
    grown = [query(100), event("click", "b", 105, session_id="s"), *clicked_query("s", 120)]
    assert "Added 1 searches to the log; 1 were" in ctxrank("import", write(grown)).stdout


def test_a_query_stays_in_the_session_that_it_borrowed(ctxrank, write):
    documents = [*clicked_query("s1", 100), query(700)]
    assert "Added 2 " in ctxrank("import", write(documents)).stdout
    grown = [*documents, *clicked_query("s2", 720)]
    assert "Added 1 searches to the log; 2 were" in ctxrank("import", write(grown)).stdout
    assert "Added 0 " in ctxrank("import", write([query(700)])).stdout


def test_a_client_id_that_many_users_share_lends_no_session(read):
    others = [document for n in range(9) for document in clicked_query(f"s{n}", 96 + n)]
    assert read([query(100), *others])[0].session == hash_session("client")


def test_bulk_files_and_index_dumps_read_like_plain_documents(read):
    documents = [query(hits=[7]), event("click", 7, 110)]
    bulk = [line for document in documents for line in ({"index": {"_id": 1}}, document)]
    assert read(bulk) == read([{"_source": d} for d in documents]) == read(documents)


def test_what_cannot_be_joined_is_counted(read, capsys):
    strays = [event("click", "z", 110), event("click", "a", 110, query_id="other")]
    nobody = query(query_id="r", client_id=None)
    (search,) = read([query(), *strays, nobody, {"action_name": "page_exit"}])
    assert search.clicks == []
    said = capsys.readouterr().err
    assert all(part in said for part in ("2 events name no", "1 queries have no", "1 events are"))


def test_a_repeated_id_is_a_next_page_or_else_another_search(read):
    queries = [query(100, "ab"), query(110, "cd"), query(120, "bd")]
    pages, facet = read([*queries, event("click", "d", 115), event("click", "b", 125)])
    assert (pages.ids, [c.doc for c in pages.clicks]) == (["a", "b", "c", "d"], ["d"])
    assert (facet.ids, [c.doc for c in facet.clicks]) == (["b", "d"], ["b"])


def test_the_logged_request_tells_pages_from_sorts_and_facets(read, capsys):
    def asked(time, hits, body, **more):
        return query(time, hits, query=json.dumps(body), **more)

    searches = read(
        [
            asked(100, "ab", {"sort": [{"_score": {"order": "desc"}}]}),
            asked(110, "cd", {"from": 2}),
            asked(120, "ea", {"sort": [{"price": {"order": "asc"}}]}),
            event("click", "a", 125),
            asked(130, "gh", {"from": 0, "post_filter": {"term": {"brand": "x"}}}),
            asked(140, "kl", {"from": 2}, query_id="other"),
            event("click", "l", 145, query_id="other"),
        ]
    )
    assert [("".join(s.ids), s.clicks) for s in searches] == [("abcd", []), ("gh", [])]
    assert "2 queries are sorted, or a later page" in capsys.readouterr().err


def test_what_the_plugin_may_store_does_not_stop_an_import(read, capsys):
    (search,) = read([query(), event("click", "b", 110, ""), query(hits=["a", None], query_id="r")])
    assert [click.doc for click in search.clicks] == ["b"]
    assert "1 queries have a hit without an id" in capsys.readouterr().err


def test_impressions_stand_in_for_hits_that_were_not_logged(read):
    shown = [event("impression", "x", 101, 2), event("impression", "y", 102, 1)]
    assert read([query(hits=""), *shown])[0].ids == ["y", "x"]


def test_bad_documents_and_events_alone_are_refused(read):
    with pytest.raises(InputError, match="line 2: timestamp"):
        read([query(), event("click", "a", "soon")])
    with pytest.raises(InputError, match="queries and the events together"):
        read([event("click", "a", 110)])


def test_an_export_has_impressions_and_reads_back_as_the_same_search(read, line):
    (search,) = read([line(clicks=[{"id": "b", "dwell": 3}])])
    exported = [json.loads(text) for text in ubi_lines([search])]
    events = [
        (e["action_name"], e["event_attributes"]["position"]["ordinal"]) for e in exported[1:]
    ]
    assert events == [("impression", 1), ("impression", 2), ("impression", 3), ("click", 2)]
    assert read(exported) == [search]


def test_an_export_keeps_indices_and_every_kind_of_event(read):
    (search,) = read((Path(__file__).parent / "format1.jsonl").read_bytes())
    (back,) = read(b"".join(ubi_lines([search])))
    assert (back.ids, back.clicks, back.seen) == (search.ids[:2], search.clicks, search.seen)


def test_queries_and_events_come_from_indices(engine_url, make_index, ctxrank, tmp_path):
    queries = make_index(engine_url, {n: query(query_id=f"q{n}") for n in range(600)})
    clicks = [event("click", "b", time, query_id="q599") for time in ("Invalid Date", "110")]
    events = make_index(engine_url, dict(enumerate(clicks)))
    options = ("import", "--upstream", engine_url, "--ubi-index", queries, "--ubi-index")
    assert ctxrank(*options, "no-such-index").returncode == 2
    assert "1 documents have a bad timestamp" in ctxrank(*options, events).stderr
    size = Stores(load_settings(data=tmp_path / "data")).log.size()
    assert (size.searches, size.clicks) == (600, 1)
