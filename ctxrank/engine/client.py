"""Requests off the search path, through the official client's transport."""

import ssl
from collections.abc import Collection, Iterable, Mapping
from typing import Any
from urllib.parse import quote, urlencode, urlsplit

from elastic_transport import TransportError
from elasticsearch import Elasticsearch

from ctxrank.errors import EngineError
from ctxrank.settings import Endpoint


class EngineRefusal(EngineError):
    """The engine answered with an error."""

    def __init__(self, message: str, status: int, body: Any) -> None:
        super().__init__(message)
        self.status = status
        self.body = body


def index_path(indices: Iterable[str], *rest: str) -> str:
    parts = [",".join(quote(index, safe="*") for index in indices)]
    return "/" + "/".join(parts + [quote(part, safe="") for part in rest])


def error_reason(body: Any) -> str:
    """The most specific cause in an engine's error reply."""
    error = body.get("error", body) if isinstance(body, dict) else body
    if not isinstance(error, dict):
        return str(error)[:300]
    cause = (error.get("root_cause") or [error])[0]
    return str(cause.get("reason") or cause)[:300]


class Engine:
    """Speaks plain JSON below the client's API methods, which refuse OpenSearch."""

    def __init__(self, endpoint: Endpoint, timeout: float = 60.0) -> None:
        self.url = endpoint.url
        self._timeout = timeout
        self._headers = {"accept": "application/json"}
        if endpoint.authorization:
            self._headers["authorization"] = endpoint.authorization.get_secret_value()
        parts = urlsplit(endpoint.url)
        tls: dict[str, Any] = {}
        if parts.scheme == "https":
            tls["ssl_context"] = ssl.create_default_context(cafile=endpoint.ca_cert)
        node: dict[str, str | int] = {
            "scheme": parts.scheme,
            "host": parts.hostname or "",
            "port": parts.port or (443 if tls else 80),
            "path_prefix": parts.path,
        }
        self._transport = Elasticsearch([node], **tls).transport

    def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        *,
        params: Mapping[str, str] | None = None,
        allow: Collection[int] = (),
    ) -> Any:
        """Return the decoded reply. A list body, of objects or bytes, is sent as NDJSON.

        An error status raises EngineRefusal, unless it is in `allow`.
        """
        headers = dict(self._headers)
        if body is not None:
            ndjson = isinstance(body, list)
            headers["content-type"] = "application/x-ndjson" if ndjson else "application/json"
        try:
            meta, reply = self._transport.perform_request(
                method,
                f"{path}?{urlencode(params)}" if params else path,
                body=body,
                headers=headers,
                request_timeout=self._timeout,
                max_retries=0,
            )
        except TransportError as error:
            cause = error.errors[0] if error.errors else error.message
            raise EngineError(f"Cannot reach the engine at {self.url}: {cause}") from error
        if meta.status >= 300 and meta.status not in allow:
            message = f"The engine answered {meta.status} to {method} {path}: {error_reason(reply)}"
            if meta.status in (401, 403):
                message += (
                    ". Give ctxrank credentials: CTXRANK_API_KEY, or user:password in the URL"
                )
            raise EngineRefusal(message, meta.status, reply)
        return reply
