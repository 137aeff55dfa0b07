"""Cross-origin access, for the origins that the settings list and no others."""

import re
from collections.abc import Sequence
from typing import Any

from ctxrank.errors import InputError
from ctxrank.proxy.messages import Headers, Response, forbidden

_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/*?#@\s]+")


class Cors:
    def __init__(self, origins: Sequence[str]) -> None:
        self._origins = {origin.lower().rstrip("/") for origin in origins}
        for origin in self._origins:
            if not _ORIGIN.fullmatch(origin):
                raise InputError(
                    f"Bad setting. cors_origin: {origin!r} is not an origin. "
                    "List each one in full, as in https://www.example.com."
                )

    def headers(self, environ: dict[str, Any]) -> Headers:
        origin = environ.get("HTTP_ORIGIN")
        if origin not in self._origins:
            return [("Vary", "Origin")] if self._origins else []
        return [
            ("Access-Control-Allow-Origin", origin),
            ("Access-Control-Allow-Credentials", "true"),
            ("Access-Control-Expose-Headers", "X-Ctxrank, X-Elastic-Product"),
            ("Vary", "Origin"),
        ]

    def preflight(self, environ: dict[str, Any]) -> Response:
        if environ.get("HTTP_ORIGIN") not in self._origins:
            raise forbidden("its origin is not listed with --cors-origin (setting: cors_origin).")
        asked = environ.get("HTTP_ACCESS_CONTROL_REQUEST_HEADERS", "")
        headers = [
            ("Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, DELETE"),
            ("Access-Control-Allow-Headers", asked),
            ("Access-Control-Max-Age", "7200"),
        ]
        return Response(204, headers, b"")
