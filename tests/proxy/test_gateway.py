"""The closed door, through a running proxy. The tap shows that nothing refused got through."""

import base64
import gzip
import http.client
import json

import pytest
import requests

from tests.support.proxy import new_session

LOOKUP = {"terms": {"brand": {"index": "secret", "id": "1", "path": "p"}}}


def send(proxy, method, path, body=None):
    """Unlike `requests`, this leaves the path as it is spelled."""
    connection = http.client.HTTPConnection("127.0.0.1", proxy.port)
    data = body if isinstance(body, str | None) else json.dumps(body)
    path, data = (text and text.replace("ZOO", proxy.index) for text in (path, data))
    connection.request(method, path, data, {"Content-Type": "application/json"})
    response = connection.getresponse()
    return response.status, json.loads(response.read())


def assert_refused(proxy, method, path, body=None, status=403):
    answer, reply = send(proxy, method, path, body)
    assert (answer, reply["status"]) == (status, status)
    assert reply["error"]["root_cause"][0]["reason"] == reply["error"]["reason"]
    assert [seen for seen in proxy.tap.seen if not seen.path.endswith("/_mapping")] == []
    return reply["error"]["reason"]


@pytest.mark.parametrize(
    "line",
    [
        "DELETE /ZOO",
        "PUT /ZOO/_doc/1",
        "POST /ZOO/_doc/_search",
        "POST /ZOO/_delete_by_query",
        "PUT /ZOO/_mapping",
        "POST /_bulk",
        "GET /_cat/indices",
        "GET /_nodes/_all/http",
        "POST /_mget",
        "POST /_sql",
        "DELETE /_search/scroll/_all",
        "DELETE /_search/scroll",
    ],
)
def test_only_searches_are_forwarded(tapped, line):
    assert "allow" in assert_refused(tapped, *line.split())


@pytest.mark.parametrize(
    "path",
    [
        "/_search",
        "/_count",
        "/_mapping",
        "/_all/_search",
        "/*/_search",
        "/ZOO*/_search",
        "/secret/_search",
        "//secret/_search",
        "/ZOO,secret/_search",
        "/ZOO%2Csecret/_search",
        "/ZOO,/_search",
        "/-ZOO/_search",
        "/remote:ZOO/_search",
        "/%3Csecret%7Bnow%7D%3E/_search",
        "/ZOO/_search?index=secret",
        "/ZOO/_search?expand_wildcards=all",
        "/ZOO/_search?source=" + requests.utils.quote(json.dumps({"query": LOOKUP})),
        "/ctxrank-store-log/_search",
    ],
)
def test_no_spelling_of_a_path_reaches_another_index(tapped, path):
    assert "--index" in assert_refused(tapped, "GET", path)


@pytest.mark.parametrize("path", ["/ZOO/../secret/_search", "/ZOO%2F..%2Fsecret/_search"])
def test_dot_segments_are_refused(tapped, path):
    assert_refused(tapped, "GET", path)


@pytest.mark.parametrize(
    "header",
    [
        "{}",
        "",
        '{"index":"secret"}',
        '{"index":["ZOO","secret"]}',
        '{"index":[]}',
        '{"index":null}',
        '{"index":"ZOO","indices":"secret"}',
        '{"ind\\u0065x":"secret"}',
    ],
)
def test_every_msearch_header_is_checked(tapped, header):
    assert_refused(tapped, "POST", "/_msearch", f'{{"index":"ZOO"}}\n{{}}\n{header}\n{{}}\n')


@pytest.mark.parametrize(
    "body",
    [
        {"query": LOOKUP},
        {"aggs": {"a": {"filter": {"bool": {"must": [LOOKUP]}}}}},
        {"query": {"more_like_this": {"like": [{"_index": "secret", "_id": "1"}]}}},
        {"query": {"geo_shape": {"area": {"indexed_shape": {"id": "1"}}}}},
        {"query": {"percolate": {"field": "q", "index": "secret", "id": "1"}}},
        {"query": {"wrapper": {"query": base64.b64encode(json.dumps(LOOKUP).encode()).decode()}}},
        {"runtime_mappings": {"x": {"type": "lookup", "target_index": "secret"}}},
        {"pit": {"id": "abc"}},
    ],
)
@pytest.mark.parametrize("action", ["_search", "_count"])
def test_no_lookup_reaches_another_index(tapped, body, action):
    assert_refused(tapped, "POST", f"/ZOO/{action}", body)


def test_lookups_in_our_index_and_fields_named_index_pass(tapped):
    own = {"terms": {"brand": {"index": "ZOO", "id": "d1", "path": "brand"}}}
    query = {"bool": {"should": [own, {"term": {"index": "x"}}, {"term": {"_index": "x"}}]}}
    status, reply = send(tapped, "POST", "/ZOO/_search", {"query": query})
    assert (status, reply["hits"]["total"]["value"]) == (200, 3)


def test_a_scroll_opened_on_another_index_cannot_be_continued(tapped, one_engine_url, make_index):
    secret = make_index(one_engine_url, {i: {"pin": "hush"} for i in range(3)})
    scroll_id = requests.get(f"{one_engine_url}/{secret}/_search?scroll=1m&size=1").json()[
        "_scroll_id"
    ]
    for query in ("", "?filter_path=**._source"):
        status, reply = send(
            tapped, "POST", f"/_search/scroll{query}", {"scroll_id": scroll_id, "scroll": "1m"}
        )
        assert status == 403 and "hush" not in str(reply)


def test_a_scroll_of_ours_can_be_filtered_but_not_widened_by_a_body_in_the_url(tapped):
    scroll_id = send(tapped, "GET", "/ZOO/_search?scroll=1m&size=1")[1]["_scroll_id"]
    path = f"/_search/scroll/{requests.utils.quote(scroll_id, safe='')}"
    _, reply = send(tapped, "GET", f"{path}?scroll=1m&filter_path=hits.hits._id")
    assert [list(hit) for hit in reply["hits"]["hits"]] == [["_id"]]
    tapped.tap.seen.clear()
    source = requests.utils.quote('{"scroll_id":"_all"}')
    assert_refused(tapped, "DELETE", f"{path}?source={source}")


def test_no_parameter_becomes_a_header(tapped):
    params = {"source": "{}", "source_content_type": "application/json\r\nX-Proxy-User: admin"}
    assert requests.get(f"{tapped.url}/{tapped.index}/_search", params=params).status_code == 200
    (seen,) = tapped.tap.searches()
    assert "x-proxy-user" not in seen.headers and "source" not in seen.path


def test_allow_opens_one_more_door(tapped):
    assert "cluster_name" in send(tapped, "GET", "/_cluster/health")[1]


def test_limits_are_refused_before_the_engine_is_asked(tapped):
    deep = "[" * 200 + "]" * 200
    assert "levels" in assert_refused(tapped, "POST", "/ZOO/_search", f'{{"a":{deep}}}', 400)
    assert "levels" in assert_refused(tapped, "POST", "/ZOO/_search", '{"a":' * 100_000, 400)
    assert "not JSON" in assert_refused(tapped, "POST", "/ZOO/_search", "query: {}", 400)
    assert "100 searches" in assert_refused(tapped, "POST", "/ZOO/_msearch", "{}\n" * 202, 413)
    assert "steps" in assert_refused(
        tapped, "POST", "/ZOO/_msearch?filter_path=" + "**." * 400, "{}\n{}\n", 400
    )
    bomb = gzip.compress(b" " * 50_000_000)
    response = tapped.post(None, data=bomb, headers={"Content-Encoding": "gzip"})
    assert response.status_code == 413 and "max_body_bytes" in response.text


def test_only_known_headers_reach_the_engine(tapped):
    headers = {"Authorization": "Basic eDp5", "X-Opaque-Id": "7", "X-Proxy-User": "admin"}
    tapped.post({"query": {"match": {"text": "cat"}}}, new_session(), headers=headers)
    (seen,) = tapped.tap.searches()
    assert (seen.headers["authorization"], seen.headers["x-opaque-id"]) == ("Basic eDp5", "7")
    assert not {"x-proxy-user", "x-ctxrank-session"} & seen.headers.keys()


@pytest.mark.parametrize("path", ["/_msearch", "/_ctxrank/events"])
def test_cors_answers_listed_origins_only(tapped, path):
    asked = {"Access-Control-Request-Headers": "x-ctxrank-session"}
    for origin, expected in [("https://shop.example",) * 2, ("https://other.example", None)]:
        for method in ("OPTIONS", "POST"):
            response = requests.request(
                method, tapped.url + path, headers=asked | {"Origin": origin}
            )
            assert response.headers.get("Access-Control-Allow-Origin") == expected
