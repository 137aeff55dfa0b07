"""Requests, and a light client that sends them over kept-alive connections."""

import io
import json
import time
from typing import NamedTuple

import pycurl

_FACETS = {"aggs": {name: {"terms": {"field": name}} for name in ("categories", "brand")}}
_EXTRAS = {
    "plain": {},
    "highlighted": {"highlight": {"fields": {"title": {}, "text": {}}}},
    "faceted": _FACETS,
}


class Call(NamedTuple):
    url: str
    headers: list[str]
    body: bytes


def search_call(url, index, kind, session, identified=True):
    """The session's next query. `msearch` holds a search and a count of facets, as UIs send."""
    earlier = " ".join(session.queries[-20:])
    body = {
        "query": {"multi_match": {"query": session.next_query(), "fields": ["title^2", "text"]}}
    }
    headers = [f"X-Earlier: {earlier}"] + [f"X-Ctxrank-Session: {session.id}"] * identified
    if kind == "msearch":
        lines = [{}, body, {}, body | _FACETS | {"size": 0}]
        data = "".join(json.dumps(line) + "\n" for line in lines)
        return Call(f"{url}/{index}/_msearch", headers, data.encode())
    return Call(f"{url}/{index}/_search", headers, json.dumps(body | _EXTRAS[kind]).encode())


def click_call(url, search_id, docs):
    attributes = ({"object": {"object_id": doc}} for doc in docs)
    events = [
        {"action_name": "click", "query_id": search_id, "event_attributes": a} for a in attributes
    ]
    return Call(f"{url}/_ctxrank/events", [], json.dumps(events).encode())


class Client:
    def __init__(self, connections):
        self._multi = pycurl.CurlMulti()
        self._multi.setopt(pycurl.M_MAXCONNECTS, connections)
        self._idle = [pycurl.Curl() for _ in range(connections)]

    def run(self, calls):
        """Keep every connection busy. Returns (seconds, reply) for each call."""
        results, waiting, busy = [None] * len(calls), list(enumerate(calls))[::-1], {}
        while waiting or busy:
            while waiting and self._idle:
                place, call = waiting.pop()
                curl = self._idle.pop()
                busy[curl] = (place, self._start(curl, call), time.perf_counter())
            self._multi.perform()
            _, done, failed = self._multi.info_read()
            assert not failed, failed
            for curl in done:
                place, reply, started = busy.pop(curl)
                results[place] = (time.perf_counter() - started, reply.getvalue())
                assert curl.getinfo(pycurl.RESPONSE_CODE) < 300, reply.getvalue()[:500]
                self._multi.remove_handle(curl)
                self._idle.append(curl)
            if not done:
                self._multi.select(0.1)
        return results

    def _start(self, curl, call):
        reply = io.BytesIO()
        curl.setopt(pycurl.URL, call.url)
        curl.setopt(pycurl.HTTPHEADER, ["Content-Type: application/json", "Expect:", *call.headers])
        curl.setopt(pycurl.POSTFIELDS, call.body)
        curl.setopt(pycurl.WRITEFUNCTION, reply.write)
        curl.setopt(pycurl.TIMEOUT, 120)
        self._multi.add_handle(curl)
        return reply
