"""The proxy's WSGI entry. Requests for the engine skip Flask's routing, which they do not need."""

import gzip
import time
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl, unquote
from wsgiref.types import StartResponse, WSGIApplication

from werkzeug.sansio.http import parse_cookie

from ctxrank.proxy.bodies import read_body
from ctxrank.proxy.cors import Cors
from ctxrank.proxy.gateway import Gateway
from ctxrank.proxy.messages import Headers, Refusal, Request, Response, bad_request
from ctxrank.proxy.metrics import Metrics
from ctxrank.proxy.recorder import Recorder
from ctxrank.settings import Settings

SESSION_COOKIE = "ctxrank_session"
_GZIP_FROM_BYTES = 2048
_MAX_PARAMS = 200

# Any other header could mean something to an engine that trusts our address.
_FORWARDED = (
    "accept",
    "authorization",
    "content-type",
    "elastic-api-version",
    "traceparent",
    "tracestate",
    "user-agent",
    "x-elastic-client-meta",
    "x-opaque-id",
)


class Front:
    def __init__(
        self,
        settings: Settings,
        flask_app: WSGIApplication,
        gateway: Gateway,
        recorder: Recorder,
        metrics: Metrics,
    ) -> None:
        self._flask_app = flask_app
        self._gateway = gateway
        self._recorder = recorder
        self._metrics = metrics
        self._cors = Cors(settings.cors_origin)
        self._max_body = settings.max_body_bytes
        ours = settings.engine.authorization
        self._lent = ours.get_secret_value() if ours and settings.lend_credentials else None
        names = (*_FORWARDED, *(name.lower() for name in settings.forward_header))
        self._forwarded = {"HTTP_" + name.upper().replace("-", "_"): name for name in names}
        self._forwarded["CONTENT_TYPE"] = "content-type"

    def __call__(self, environ: dict[str, Any], start_response: StartResponse) -> Iterable[bytes]:
        cors = self._cors.headers(environ)
        try:
            if environ["REQUEST_METHOD"] == "OPTIONS":
                response = self._cors.preflight(environ)
            elif environ["PATH_INFO"].startswith("/_ctxrank/"):

                def start(status: str, headers: Headers, *failure: Any) -> Any:
                    return start_response(status, headers + cors, *failure)

                return self._flask_app(environ, start)
            else:
                response = self._forward(environ)
        except Refusal as refusal:
            self._metrics.refusals.labels(refusal.status).inc()
            response = refusal.response()
        start_response(f"{response.status} ", response.headers + cors)
        return [response.body]

    def _forward(self, environ: dict[str, Any]) -> Response:
        started = time.perf_counter()
        request = self._read(environ)
        response = self._gateway.handle(request)
        if len(response.body) >= _GZIP_FROM_BYTES and _accepts_gzip(environ):
            response.body = gzip.compress(response.body, compresslevel=1, mtime=0)
            response.headers += [("Content-Encoding", "gzip"), ("Vary", "Accept-Encoding")]
        if verdicts := response.verdicts:
            # For `_msearch`, the first search that was reranked speaks for all.
            verdict = next((v for v in verdicts if v.startswith("reranked")), verdicts[0])
            response.headers.append(("X-Ctxrank", verdict))
            if request.session_header or request.session_cookie:
                response.headers.append(("Cache-Control", "private"))
            added = time.perf_counter() - started - request.waited
            self._recorder.count(verdicts, added, request.waited)
        return response

    def _read(self, environ: dict[str, Any]) -> Request:
        headers = {name: environ[key] for key, name in self._forwarded.items() if environ.get(key)}
        if self._lent:
            headers.setdefault("authorization", self._lent)
        if "content-type" not in headers:
            # We may add a body. Elasticsearch wants both types versioned, or neither.
            accept = headers.get("accept", "").partition(",")[0]
            headers["content-type"] = accept if "compatible-with" in accept else "application/json"
        query, cookies = environ.get("QUERY_STRING"), environ.get("HTTP_COOKIE", "")
        try:
            path = environ["PATH_INFO"].encode("latin-1").decode()
            query = query and query.encode("latin-1").decode()
            params = (
                parse_qsl(query, True, errors="strict", max_num_fields=_MAX_PARAMS) if query else []
            )
        except ValueError as error:
            raise bad_request(
                f"its URL is not UTF-8, or has over {_MAX_PARAMS} parameters"
            ) from error
        cookie = parse_cookie(cookies).get(SESSION_COOKIE) if SESSION_COOKIE in cookies else None
        return Request(
            method=environ["REQUEST_METHOD"],
            path=[segment for segment in path.split("/") if segment],
            params=dict(params),
            headers=headers,
            body=read_body(environ, self._max_body),
            session_header=environ.get("HTTP_X_CTXRANK_SESSION"),
            session_cookie=cookie and unquote(cookie),
        )


def _accepts_gzip(environ: dict[str, Any]) -> bool:
    codings = environ.get("HTTP_ACCEPT_ENCODING", "").replace(" ", "").split(",")
    return any(c.startswith("gzip") and c.rstrip("0.") != "gzip;q=" for c in codings)
