"""Keeping other sites from framing the dashboard, running code in it or pressing its buttons."""

import secrets

from flask import Blueprint, Response, abort, request

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self';"
    " form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",  # pages hold what people searched for
}


def protect(pages: Blueprint) -> None:
    # Not a cookie: those are shared with every other port of the same host.
    token = secrets.token_urlsafe(32)
    pages.context_processor(lambda: {"csrf_token": token})

    @pages.before_request
    def refuse_foreign_forms() -> None:
        if request.method != "POST":
            return
        ours = request.headers.get("Sec-Fetch-Site", "same-origin") == "same-origin"
        sent = request.form.get("csrf_token", "")
        if not ours or not secrets.compare_digest(sent.encode(), token.encode()):
            abort(
                403,
                "That form came from another site, or from before a restart."
                " Reload the page and try again.",
            )

    @pages.after_request
    def add_headers(response: Response) -> Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response
