"""Real client libraries, with only the URL and a session header changed."""

import json
import ssl

import opensearchpy
import pytest
import requests
import trustme
from elasticsearch import Elasticsearch, dsl

from tests.support import zoo
from tests.support.engines import create_index, own_engine_url, secured_elasticsearch
from tests.support.proxy import ids, new_session, query_id, running_proxy
from tests.support.wiretap import wiretap

MATCH = {"match": {"text": "jaguar"}}


def is_elasticsearch(url):
    return "X-Elastic-Product" in requests.get(f"{url}/_cluster/health").headers


@pytest.fixture
def official(proxy, engine_url):
    if not is_elasticsearch(engine_url):
        pytest.skip("the official client refuses OpenSearch, with or without ctxrank")
    return Elasticsearch(
        proxy.url, headers={"X-Ctxrank-Session": new_session()}, http_compress=True
    )


def test_the_official_client(official, proxy):
    first = official.search(index=proxy.index, q="jaguar", size=30)
    proxy.click(query_id(first), ids(first)[0])
    second = official.search(index=proxy.index, query={"match": {"text": "jaguar the"}})
    assert second.meta.headers["X-Ctxrank"].startswith("reranked")
    assert ids(first)[0] not in ids(second)
    assert official.count(index=proxy.index, query=MATCH)["count"] == zoo.JAGUARS
    assert official.indices.exists(index=proxy.index)
    assert proxy.index in official.indices.get_mapping(index=proxy.index)


def test_its_dsl(official, proxy):
    search = dsl.Search(using=official, index=proxy.index).query("match", text="jaguar")
    search.aggs.bucket("kinds", "terms", field="categories")
    page = search[5:15].execute()
    assert (len(page.hits), len(page.aggregations.kinds.buckets)) == (10, 3)
    for reply in dsl.MultiSearch(using=official).add(search).add(search[:1]).execute():
        assert reply.ext.ctxrank.startswith("reranked")


def test_opensearch_py_searches_and_scrolls(proxy):
    client = opensearchpy.OpenSearch(proxy.url, headers={"X-Ctxrank-Session": new_session()})
    reply = client.msearch(body=[{}, {"query": MATCH}], index=proxy.index)
    assert reply["responses"][0]["ext"]["ctxrank"].startswith("reranked")
    assert query_id(client.search(index=proxy.index, body={"query": MATCH}))
    scanned = opensearchpy.helpers.scan(client, {"query": MATCH}, index=proxy.index, size=20)
    assert len(list(scanned)) == zoo.JAGUARS


def test_templates_are_rendered_then_checked_and_reranked(tapped, one_engine_url):
    if own_engine_url() and is_elasticsearch(one_engine_url):
        pytest.skip("this Elasticsearch may lack Mustache")
    path = f"/{tapped.index}/_search/template"
    template = {"source": '{"query":{"match":{"text":"{{q}}"}}}', "params": {"q": "jaguar"}}
    assert tapped.post(template, new_session(), path).headers["X-Ctxrank"].startswith("reranked")
    lines, path_many = f"{{}}\n{json.dumps(template)}\n", f"/{tapped.index}/_msearch/template"
    many = tapped.post(None, new_session(), path_many, data=lines).json()
    assert many["responses"][0]["ext"]["ctxrank"].startswith("reranked")
    mixed = tapped.post(
        None, new_session(), path_many, data='{}\n{"id":"missing"}\n' + lines
    ).json()
    assert [item["status"] for item in mixed["responses"]] == [404, 200]
    lookup = '{"query":{"terms":{"brand":{"index":"{{i}}","id":"1","path":"p"}}}}'
    assert tapped.post({"source": lookup, "params": {"i": "other"}}, path=path).status_code == 403
    assert tapped.post({"id": "missing"}, path=path).status_code == 404


def test_knn_is_reranked_only_where_size_does_not_decide_its_hits(engine_url, make_index, tmp_path):
    if not is_elasticsearch(engine_url):
        pytest.skip("conda-forge's OpenSearch has no k-NN plugin")
    vector = {"type": "dense_vector", "dims": 2, "similarity": "l2_norm"}
    docs = {f"d{i}": {"title": "jaguar", "v": [i, 1]} for i in range(20)}
    index = make_index(engine_url, docs, {"properties": {"title": {"type": "text"}, "v": vector}})
    knn = {"field": "v", "query_vector": [0, 1], "num_candidates": 20}
    ubi = {"ext": {"ubi": {"user_query": "jaguar"}}}
    with running_proxy(engine_url, index, tmp_path, "--workers", "1") as proxy:
        proxy.activate(zoo.reversing_model())
        fixed = proxy.post({"knn": knn | {"k": 3}, **ubi}, new_session())
        sized = proxy.post({"knn": knn, "size": 3, **ubi}, new_session())
        fused = proxy.post({"retriever": {"knn": knn | {"k": 3}}, **ubi}, new_session())
    assert ids(fixed.json()) == ["d2", "d1", "d0"]
    assert ids(sized.json()) == ids(fused.json()) == ["d0", "d1", "d2"]
    assert sized.headers["X-Ctxrank"] == "unchanged; reason=knn_without_k"
    assert fused.headers["X-Ctxrank"] == "unchanged; reason=hybrid"


def test_tls_with_a_private_ca(one_engine_url, zoo_index, tmp_path):
    authority, tls = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    index = zoo_index(one_engine_url)
    with wiretap(one_engine_url, tls) as tap:
        with running_proxy(tap.url, index, tmp_path, "--ca-cert", ca) as proxy:
            assert query_id(proxy.search("jaguar", new_session()))
        with running_proxy(tap.url, index, tmp_path) as proxy:
            refused = proxy.post({})
    assert refused.status_code == 502 and "ca_cert" in refused.text


def test_callers_search_with_their_own_credentials_unless_ours_are_lent(tmp_path):
    if own_engine_url():
        pytest.skip("starts a secured Elasticsearch of its own")
    with secured_elasticsearch("ours", "s3cret-word") as url:
        upstream = url.replace("//", "//ours:s3cret-word@")
        create_index(upstream, "zoo", zoo.documents(), zoo.MAPPINGS, 1)
        body, session = {"query": MATCH}, new_session()
        with running_proxy(upstream, "zoo", tmp_path) as proxy:
            assert query_id(proxy.post(body, session, auth=("ours", "s3cret-word")).json())
            for auth in (None, ("ours", "wrong")):
                refused = proxy.post(body, session, auth=auth)
                assert refused.status_code == 401 and "hits" not in refused.json()
                assert "Basic" in refused.headers["WWW-Authenticate"]
            assert "s3cret" not in proxy.output()
        with running_proxy(upstream, "zoo", tmp_path, "--lend-credentials") as proxy:
            assert proxy.post(body, session).status_code == 200
            assert proxy.post(body, session, auth=("ours", "wrong")).status_code == 401
