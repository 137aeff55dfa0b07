"""HTTP messages as the proxy passes them around, and its own refusals."""

from dataclasses import dataclass

import msgspec

Headers = list[tuple[str, str]]


@dataclass(slots=True)
class Request:
    method: str
    path: list[str]  # decoded segments
    params: dict[str, str]
    headers: dict[str, str]  # those that go to the engine, by lower-case name
    body: bytes
    session_header: str | None = None
    session_cookie: str | None = None
    waited: float = 0.0  # seconds spent waiting for the engine


@dataclass(slots=True)
class Response:
    status: int
    headers: Headers
    body: bytes
    verdicts: tuple[str, ...] = ()  # one per search that the request held


def reranked(model: str) -> str:
    return f"reranked; model={model}"


def unchanged(reason: str) -> str:
    return f"unchanged; reason={reason}"


class PassThrough(Exception):
    """This search must go to the engine as the client sent it."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Refusal(Exception):
    """An answer of our own, in the engine's error shape so that clients can read it."""

    def __init__(self, status: int, kind: str, reason: str) -> None:
        super().__init__(reason)
        self.status = status
        self.kind = kind

    def response(self) -> Response:
        cause = {"type": self.kind, "reason": str(self).encode(errors="replace").decode()}
        body = {"error": {"root_cause": [cause], **cause}, "status": self.status}
        headers = [("Content-Type", "application/json")]
        if self.status in (429, 503):
            headers.append(("Retry-After", "5"))
        return Response(self.status, headers, msgspec.json.encode(body))


def forbidden(reason: str) -> Refusal:
    return Refusal(403, "security_exception", f"ctxrank refused this request: {reason}")


def bad_request(reason: str) -> Refusal:
    return Refusal(400, "illegal_argument_exception", f"ctxrank cannot read this request: {reason}")


def too_large(reason: str) -> Refusal:
    return Refusal(413, "content_too_long_exception", f"ctxrank refused this request: {reason}")
