import threading

from ctxrank.proxy.messages import Request
from ctxrank.proxy.upstream import Upstream
from ctxrank.settings import load_settings
from tests.support.wiretap import wiretap


def test_work_is_done_once_while_the_engine_holds_the_request(one_engine_url):
    received, worked, calls = threading.Event(), threading.Event(), []

    def hold(seen, forward):
        received.set()
        calls.append(("engine", worked.wait(30)))

    def work():
        calls.append(("proxy", received.wait(30)))
        worked.set()

    with wiretap(one_engine_url) as tap:
        tap.fault = hold
        upstream = Upstream(load_settings(upstream=tap.url).engine, timeout=90)
        request = Request("POST", ["_count"], {}, {"content-type": "application/json"}, b"{}")
        assert upstream.send(request, meanwhile=work).status == 200
        assert upstream.send(request).status == 200
    assert calls == [("proxy", True), ("engine", True), ("engine", True)]
