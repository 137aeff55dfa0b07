"""Simulated users visiting the proxy over HTTP, as browsers would."""

import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import urllib3

from ctxrank.demo.indexing import search_body
from ctxrank.demo.users import Reaction, SimulatedUsers
from ctxrank.errors import CtxrankError

_AT_ONCE = 4


class Traffic:
    def __init__(self, proxy_url: str, index: str, users: SimulatedUsers) -> None:
        self._url = proxy_url
        self._index = index
        self._users = users
        self._pool = urllib3.PoolManager(maxsize=_AT_ONCE, retries=False, timeout=60)

    def play(self, numbers: Iterable[int], advance: Callable[[float], None]) -> None:
        pool = ThreadPoolExecutor(_AT_ONCE)
        try:
            for _ in pool.map(self.visit, numbers):
                advance(1)
        finally:
            pool.shutdown(cancel_futures=True)

    def visit(self, number: int) -> None:
        session = self._users.session(number)
        headers = {"X-Ctxrank-Session": f"simulated-{uuid.uuid4()}"}
        for search in session.searches:
            body = search_body(search.query) | {"_source": False}
            reply = self._post(f"/{self._index}/_search", body, headers)
            reaction = session.react(search, [hit["_id"] for hit in reply["hits"]["hits"]])
            if "ext" in reply and (events := _events(reply["ext"]["ubi"]["query_id"], reaction)):
                self._post("/_ctxrank/events", events, {})

    def wait_for_proxy(self, alive: Callable[[], bool]) -> None:
        """Poll the proxy's readiness checks, over new connections to reach every worker."""
        in_a_row = 0
        while in_a_row < 10:
            if not alive():
                raise CtxrankError("The proxy stopped; its messages are above.")
            try:
                url, headers = f"{self._url}/_ctxrank/ready", {"Connection": "close"}
                checks = self._pool.request("GET", url, headers=headers).json()
                in_a_row = in_a_row + 1 if checks["mapping"] else 0
            except urllib3.exceptions.HTTPError:
                in_a_row = 0
            time.sleep(0.01 if in_a_row else 0.1)

    def _post(self, path: str, body: object, headers: dict[str, str]) -> Any:
        try:
            response = self._pool.request("POST", self._url + path, json=body, headers=headers)
        except urllib3.exceptions.HTTPError as error:
            raise CtxrankError(f"A simulated user could not reach the proxy: {error}") from error
        if response.status >= 300:
            raise CtxrankError(f"A simulated user got {response.status}: {response.data[:300]!r}")
        return response.json()


def _events(search_id: str, reaction: Reaction) -> list[dict[str, Any]]:
    def event(action: str, doc: str, **attributes: float) -> dict[str, Any]:
        details = {"object": {"object_id": doc}, **attributes}
        return {"action_name": action, "query_id": search_id, "event_attributes": details}

    events = [event("impression", doc) for doc in reaction.on_screen]
    for click in reaction.clicks:
        events += [event("click", click.id), event("dwell", click.id, dwell=click.dwell)]
        events += [event("conversion", click.id)] * click.converted
    return events
