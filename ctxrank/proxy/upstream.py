"""The connection to the engine on the search path, where libcurl costs least per request."""

import os
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from urllib.parse import quote, urlencode

import certifi
import pycurl

from ctxrank.proxy.messages import Refusal, Request, Response
from ctxrank.settings import Endpoint

_CONNECT_SECONDS = 5.0
_NOT_RELAYED = (
    "http/",
    "access-control-",
    "connection",
    "content-length",
    "date",
    "keep-alive",
    "server",
    "transfer-encoding",
)


class Upstream:
    def __init__(self, endpoint: Endpoint, timeout: float) -> None:
        self._url = endpoint.url
        self._timeout = timeout
        system = ssl.get_default_verify_paths().cafile
        self._ca = os.fspath(endpoint.ca_cert or system or certifi.where())
        # A stack, so that the connection used last, which is still warm, is used next.
        self._idle: list[pycurl.Curl] = []

    def send(
        self,
        request: Request,
        body: bytes | None = None,
        params: dict[str, str] | None = None,
        meanwhile: Callable[[], None] | None = None,
    ) -> Response:
        """Forward the request, or with `body` and `params` a rewritten form of it.

        `meanwhile` is called when the body has left, to use the wait for the reply.
        """
        body = request.body if body is None else body
        params = request.params if params is None else params
        # Rebuilt from the parts that were checked, so the engine cannot read them another way.
        url = self._url + _quoted(tuple(request.path))
        lines = [f"{name}: {value}".encode("latin-1") for name, value in request.headers.items()]
        lines.append(b"Expect:")
        curl = self._connection()
        chunks: list[bytes] = []
        head: list[bytes] = []
        curl.setopt(pycurl.URL, f"{url}?{urlencode(params)}" if params else url)
        curl.setopt(pycurl.HTTPHEADER, lines)
        if (body and request.method != "HEAD") or request.method in ("POST", "PUT"):
            curl.setopt(pycurl.NOBODY, False)
            curl.setopt(pycurl.POSTFIELDS, body)
        else:
            curl.setopt(pycurl.HTTPGET, True)
            curl.setopt(pycurl.NOBODY, request.method == "HEAD")
        curl.setopt(pycurl.CUSTOMREQUEST, request.method)
        curl.setopt(pycurl.WRITEFUNCTION, chunks.append)
        curl.setopt(pycurl.HEADERFUNCTION, head.append)
        if meanwhile:
            curl.setopt(pycurl.XFERINFOFUNCTION, _once_sent(meanwhile))
            curl.setopt(pycurl.NOPROGRESS, False)
        started = time.perf_counter()
        try:
            curl.perform()
            status = curl.getinfo(pycurl.RESPONSE_CODE)
        except pycurl.error as error:
            raise _failure(error) from error
        finally:
            request.waited += time.perf_counter() - started
            curl.unsetopt(pycurl.WRITEFUNCTION)
            if meanwhile:
                curl.unsetopt(pycurl.XFERINFOFUNCTION)
                curl.setopt(pycurl.NOPROGRESS, True)
            self._idle.append(curl)
        return Response(status, list(filter(None, map(_relayed, head))), b"".join(chunks))

    def _connection(self) -> pycurl.Curl:
        with suppress(IndexError):
            return self._idle.pop()
        curl = pycurl.Curl()
        curl.setopt(pycurl.NOSIGNAL, True)
        curl.setopt(pycurl.PROXY, "")
        curl.setopt(pycurl.PATH_AS_IS, True)
        curl.setopt(pycurl.HTTP_VERSION, pycurl.CURL_HTTP_VERSION_1_1)
        curl.setopt(pycurl.CAINFO, self._ca)
        curl.setopt(pycurl.BUFFERSIZE, 256 * 1024)
        curl.setopt(pycurl.TIMEOUT_MS, int(self._timeout * 1000))
        curl.setopt(pycurl.CONNECTTIMEOUT_MS, int(min(self._timeout, _CONNECT_SECONDS) * 1000))
        return curl


def _once_sent(work: Callable[[], None]) -> Callable[[int, int, int, int], None]:
    """libcurl tells that a request has left only through its reports of progress."""
    to_do = [work]

    def progress(_to_receive: int, _received: int, to_send: int, sent: int) -> None:
        if to_do and 0 < sent == to_send:
            to_do.pop()()

    return progress


@lru_cache(maxsize=256)
def _quoted(path: tuple[str, ...]) -> str:
    return "/" + "/".join(quote(part, safe=",*") for part in path)


@lru_cache(maxsize=256)
def _relayed(line: bytes) -> tuple[str, str] | None:
    name, colon, value = line.decode("latin-1").partition(":")
    if not colon or name.lower().startswith(_NOT_RELAYED):
        return None
    return name, value.strip()


def _failure(error: pycurl.error) -> Refusal:
    """Says what went wrong without the engine's address, which callers need not know."""
    code = error.args[0]
    if code == pycurl.E_OPERATION_TIMEDOUT:
        reason = "The engine did not answer ctxrank in time (setting: timeout)."
        return Refusal(504, "timeout_exception", reason)
    reason = f"ctxrank cannot reach the engine (libcurl error {code})."
    if code == pycurl.E_PEER_FAILED_VERIFICATION:
        reason = "ctxrank does not trust the engine's certificate (setting: ca_cert)."
    return Refusal(502, "connect_exception", reason)
