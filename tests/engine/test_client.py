import socket

import pytest
import trustme

from ctxrank.engine.client import Engine, EngineRefusal, index_path
from ctxrank.errors import EngineError
from ctxrank.settings import load_settings
from tests.support.canned import canned_server
from tests.support.services import free_port


def engine(url, timeout=60.0, **options):
    return Engine(load_settings(upstream=url, **options).engine, timeout)


@pytest.mark.every_engine
def test_json_and_ndjson_reach_either_engine(engine_url, make_index):
    name, client = make_index(engine_url, {}), engine(engine_url)
    doc_id, source = "a/b?c #東京", {"count": 2**63 - 1}
    lines = [{"index": {"_id": doc_id}}, source]
    client.request("POST", index_path([name], "_bulk"), lines, params={"refresh": "true"})
    assert client.request("GET", index_path([name], "_doc", doc_id))["_source"] == source
    query = {"query": {"ids": {"values": [doc_id]}}}
    assert client.request("POST", index_path([f"{name}*"], "_count"), query)["count"] == 1


def test_a_refusal_carries_the_engines_reason_unless_it_is_allowed(engine_url):
    client = engine(engine_url)
    with pytest.raises(EngineRefusal, match=r"404 .* no such index \[absent\]") as refusal:
        client.request("GET", "/absent/_search")
    assert client.request("GET", "/absent/_search", allow=[404]) == refusal.value.body


def test_an_engine_that_is_down_is_named_without_its_password():
    address = f"127.0.0.1:{free_port()}"
    with pytest.raises(EngineError, match=f"Cannot reach the engine at http://{address}") as error:
        engine(f"http://me:hunter2@{address}").request("GET", "/")
    assert "hunter2" not in str(error.value)


def test_an_engine_that_hangs_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = engine(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.05)
        with pytest.raises(EngineError, match="timed out"):
            client.request("GET", "/")


def test_the_key_and_the_path_prefix_are_sent_and_a_401_says_what_to_set():
    with canned_server(401) as (url, requests), pytest.raises(EngineRefusal, match="API_KEY"):
        engine(f"{url}/es/", api_key="k").request("GET", "/books")
    assert [(path, sent["Authorization"]) for path, sent in requests] == [("/es/books", "ApiKey k")]


def test_a_gateways_error_page_is_a_refusal_and_is_not_retried():
    with canned_server(502, b"<h1>Bad gateway</h1>", "text/html") as (url, requests):
        client = engine(url)
        with pytest.raises(EngineRefusal, match=r"502.*Bad gateway"):
            client.request("GET", "/")
    assert len(requests) == 1


def test_a_private_authority_is_trusted_only_when_named():
    authority = trustme.CA()
    with canned_server(authority=authority) as (url, _), authority.cert_pem.tempfile() as pem:
        assert engine(url, ca_cert=pem).request("GET", "/") == {}
        with pytest.raises(EngineError, match="CERTIFICATE_VERIFY_FAILED"):
            engine(url).request("GET", "/")
