"""Replies through the proxy equal the engine's, but for order, scores and the search id."""

import gzip
import json

import pytest
import requests

from tests.support import zoo
from tests.support.proxy import ids, new_session, running_proxy
from tests.support.wiretap import wiretap

pytestmark = pytest.mark.every_engine

MATCH = {"match": {"text": "jaguar"}}
NAMED = {"bool": {"must": MATCH, "should": {"match": {"title": {"query": "cat", "_name": 'a"]'}}}}}
TOP_HITS = {"terms": {"field": "categories"}, "aggs": {"top": {"top_hits": {"size": 2}}}}
CHEAP = {"range": {"price": {"lt": 90, "_name": "cheap"}}}
INNER = {"name": "variants", "size": 2}
SEARCHKICK = {
    "query": {
        "bool": {
            "should": [{"dis_max": {"queries": [{"match": {"text": {"query": "jaguar"}}}]}}],
            "must_not": [{"match_phrase": {"text": "bird nest"}}],
        }
    },
    "size": 10000,
    "timeout": "11s",
    "_source": False,
}
HAYSTACK = {
    "query": {
        "bool": {
            "must": {"query_string": {"query": "(jaguar) AND brand:(b*)", "default_field": "text"}},
            "filter": {"query_string": {"query": "price:[0 TO 99]"}},
        }
    }
}
CASES = [
    ({}, ""),
    ({"size": 50}, "?typed_keys&rest_total_hits_as_int=true"),
    ({"from": 30, "size": 20}, ""),
    ({"from": "70"}, "?size=30"),
    ({"from": 200}, ""),
    ({"query": {"match": {"text": "nothing"}}}, ""),
    ({"query": None}, "?q=jaguar&df=text&sort=_score"),
    *[({"sort": sort}, "") for sort in ("_score", ["_score"], {"_score": "desc"}, [])],
    ({"sort": [{"_score": {"order": "desc"}}], "track_scores": True}, ""),
    ({"highlight": {"fields": {"*": {}}, "require_field_match": False}}, ""),
    ({"_source": False, "track_total_hits": False}, ""),
    ({"_source": {"includes": ["title"]}, "track_total_hits": 5}, ""),
    ({"version": True, "seq_no_primary_term": True, "min_score": 0.001}, "?_source=price"),
    ({"query": NAMED, "post_filter": CHEAP, "aggs": {"kinds": TOP_HITS}}, "?track_total_hits=true"),
    ({"fields": ["cat*"]}, ""),
    ({"fields": [{"field": "price"}], "docvalue_fields": ["brand"]}, ""),
    ({"docvalue_fields": ["categories"], "stored_fields": ["*"]}, ""),
    ({}, "?docvalue_fields=brand,price"),
    ({}, "?docvalue_fields=categories"),
    ({"query": NAMED, "post_filter": CHEAP, "aggs": {"kinds": TOP_HITS}}, ""),
    ({"query": NAMED, "aggs": {"kinds": TOP_HITS}}, "?include_named_queries_score=true&pretty"),
    ({"query": NAMED, "collapse": {"field": "brand", "inner_hits": INNER}}, ""),
    ({"collapse": {"field": "categories"}}, ""),
    ({"rescore": {"window_size": 100, "query": {"rescore_query": {"match": {"text": "cat"}}}}}, ""),
    ({"suggest": {"s": {"text": "jagar", "term": {"field": "text"}}}}, ""),
    ({"suggest": {"s": {"prefix": "jag3", "completion": {"field": "hint"}}}}, ""),
    ({"explain": True, "fields": ["*" * 40 + "x"]}, ""),
    ({"query": None}, "?q=text:北京"),
    ({}, "?search_type=dfs_query_then_fetch&preference=abc"),
    ({}, "?filter_path=hits.hits._id,hits.total"),
    ({}, "?filter_path=-hits.hits._source,-_shards"),
    ({}, "?filter_path=**.title,**._id,-**.total"),
    ({"aggs": {"kinds": TOP_HITS}}, "?filter_path=agg*.*.buckets.key"),
    ({"query": {"match": {"text": "nothing"}}}, "?filter_path=hits.hits._id,hits.max_score"),
    ({"query": {"match": {"text": "nothing"}}}, "?filter_path=hits"),
    ({"query": {"match": {"text": "nothing"}}}, "?filter_path=-took"),
    (SEARCHKICK, ""),
    (HAYSTACK, "?_source=true"),
]


def comparable(reply):
    reply.pop("took", None)
    assert set(reply.pop("ext", {})) <= {"ubi", "ctxrank"}
    hits = reply.get("hits", {}).get("hits", [])
    scores = [hit.pop("_score", None) for hit in hits]
    for hit in hits:
        hit.get("fields", {}).pop("ctxrank.query_id", None)
        if hit.get("fields") == {}:
            del hit["fields"]
    hits.sort(key=lambda hit: hit["_id"])
    return json.loads(json.dumps(reply), object_hook=_with_sorted_names), scores


def _with_sorted_names(node):
    if isinstance(node.get("matched_queries"), list):
        node["matched_queries"].sort()
    return node


def with_context(proxy):
    session = new_session()
    proxy.search("bird cat speed", session)
    return session


def whole_window(body):
    body = {"query": MATCH, "size": 30} | body
    return {key: value for key, value in body.items() if value is not None}


@pytest.mark.parametrize(("body", "query"), CASES)
def test_search(proxy, engine_url, body, query):
    path, body = f"/{proxy.index}/_search{query}", whole_window(body)
    direct = requests.post(engine_url + path, json=body)
    ours = proxy.post(body, with_context(proxy), path)
    assert direct.status_code == 200, direct.text
    assert ours.headers["X-Ctxrank"].startswith("reranked")
    assert comparable(ours.json()) == comparable(direct.json())
    for header in ("Content-Type", "X-Elastic-Product"):
        assert ours.headers.get(header) == direct.headers.get(header)


@pytest.mark.parametrize(
    ("mapping", "body"),
    [
        ({"store": True}, {"stored_fields": ["*"]}),
        ({"doc_values": False, "ignore_above": 21}, {"_source": False}),
    ],
)
def test_other_category_fields(engine_url, make_index, tmp_path, mapping, body):
    properties = zoo.MAPPINGS["properties"] | {"categories": {"type": "keyword", **mapping}}
    index = make_index(engine_url, zoo.documents(), {"properties": properties})
    direct = requests.post(f"{engine_url}/{index}/_search", json=whole_window(body))
    with running_proxy(engine_url, index, tmp_path) as proxy:
        ours = proxy.post(whole_window(body), new_session()).json()
        assert any(proxy.logged(ours["ext"]["ubi"]["query_id"]).categories)
    assert comparable(ours) == comparable(direct.json())


def msearch(url, index, bodies, session=None):
    lines = "".join(f'{{"index":"{index}"}}\n{json.dumps(body)}\n' for body in bodies)
    headers = {"Content-Type": "application/json", "X-Ctxrank-Session": session}
    return requests.post(url, data=lines, headers=headers)


@pytest.mark.parametrize("query", ["", "?filter_path=responses.hits.hits._id,responses.status"])
def test_msearch(proxy, engine_url, query):
    bodies = [whole_window(body) for body, query in CASES if not query]
    bodies += [{"size": 0}, {"query": MATCH, "sort": "text"}]
    direct = msearch(f"{engine_url}/_msearch{query}", proxy.index, bodies).json()["responses"]
    ours = msearch(f"{proxy.url}/_msearch{query}", proxy.index, bodies, with_context(proxy))
    *fine, failed = ours.json()["responses"]
    verdicts = [item["ext"]["ctxrank"] for item in fine]
    assert verdicts == [ours.headers["X-Ctxrank"]] * (len(fine) - 1) + ["unchanged; reason=size_0"]
    assert [comparable(item) for item in fine] == [comparable(item) for item in direct[:-1]]
    assert failed["status"] == 400 and failed.keys() == direct[-1].keys()


@pytest.mark.parametrize(
    "body",
    [
        {"query": {"bool": {"must": [MATCH, {"no_such_query": {}}]}}},
        {"query": MATCH, "size": 20000},
        {"query": MATCH, "size": -3},
        {"query": MATCH, "size": "many"},
        {"query": MATCH, "post_filter": 7},
    ],
)
def test_errors_come_back_as_the_engine_sent_them(proxy, engine_url, body):
    def outline(response):
        error = response.json().get("error", {})
        return response.status_code, error.get("type"), error.get("reason")

    direct = requests.post(f"{engine_url}/{proxy.index}/_search", json=body)
    assert outline(proxy.post(body, new_session())) == outline(direct)
    direct = msearch(f"{engine_url}/_msearch", proxy.index, [body])
    ours = msearch(f"{proxy.url}/_msearch", proxy.index, [body], new_session())
    assert outline(ours) == outline(direct)


def test_get_with_a_gzipped_or_chunked_body_and_a_gzipped_reply(proxy):
    url, data = f"{proxy.url}/{proxy.index}/_search", json.dumps({"query": MATCH}).encode()
    headers = {"X-Ctxrank-Session": new_session(), "Content-Type": "application/json"}
    packed = headers | {"Content-Encoding": "gzip"}
    in_url = {"source": data, "source_content_type": "application/json"}
    for response in (
        requests.get(url, data=gzip.compress(data), headers=packed),
        requests.post(url, data=iter([data[:9], data[9:]]), headers=headers),
        requests.get(url, params=in_url, headers=headers),
    ):
        assert response.headers["X-Ctxrank"].startswith("reranked")
        assert response.headers["Content-Encoding"] == "gzip"
        assert len(response.json()["hits"]["hits"]) == 10


def test_numbers_keep_every_digit(engine_url, make_index, tmp_path):
    exact = '{"n":123456789012345678901234567890,"d":0.10000000000000000000001,"z":1.10}'
    properties = zoo.MAPPINGS["properties"] | {"exact": {"type": "object", "enabled": False}}
    index = make_index(engine_url, {}, {"properties": properties})
    json_type = {"Content-Type": "application/json"}
    source = f'{{"title":"jaguar","brand":"1.10","exact":{exact}}}'
    requests.put(f"{engine_url}/{index}/_doc/1?refresh", data=source, headers=json_type)
    body = (
        '{"query":{"bool":{"must":{"match":{"title":"jaguar"}},"filter":{"term":{"brand":1.10}}}}}'
    )
    direct = requests.post(f"{engine_url}/{index}/_search", data=body, headers=json_type)
    with running_proxy(engine_url, index, tmp_path, "--workers", "1") as proxy:
        reply = proxy.post(None, new_session(), data=body, headers=json_type)
        assert reply.json()["hits"]["total"] == direct.json()["hits"]["total"]
        reply = proxy.post({"query": {"match": {"title": "jaguar"}}}, new_session())
    assert exact in reply.text and "ctxrank.query_id" in reply.text


def test_large_documents_are_highlighted_for_the_page_alone(one_engine_url, make_index, tmp_path):
    docs = {f"d{i}": {"title": "jaguar " + "x " * i, "text": "cat " * 20_000} for i in range(12)}
    index = make_index(one_engine_url, docs, zoo.MAPPINGS)
    body = {"query": {"match": {"title": "jaguar"}}, "highlight": {"fields": {"title": {}}}}
    body |= {"size": 3, "aggs": {"n": {"value_count": {"field": "brand"}}}}
    with (
        wiretap(one_engine_url) as tap,
        running_proxy(tap.url, index, tmp_path, "--workers", "1") as proxy,
    ):
        proxy.activate(zoo.reversing_model())
        wide, thin = (proxy.post(body, new_session()).json() for _ in range(2))
    assert [json.loads(seen.body)["size"] for seen in tap.searches()] == [30, 30, 3]
    assert b"highlight" not in tap.searches()[1].body
    assert ids(thin) == ids(wide) == ["d11", "d10", "d9"]
    assert comparable(thin) == comparable(wide)


def test_a_script_field_may_have_the_category_fields_name(tapped):
    fields = {"categories": {"script": "'ours'"}}
    reply = tapped.search("jaguar", with_context(tapped), script_fields=fields)
    assert reply["verdict"].startswith("reranked")
    assert [hit["fields"]["categories"] for hit in reply["hits"]["hits"]] == [["ours"]] * 10
