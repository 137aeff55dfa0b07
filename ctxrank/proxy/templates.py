"""Search templates. The engine fills one in, so that we can check and rerank what it means."""

from collections.abc import Mapping
from typing import Any

from msgspec import Raw

from ctxrank.proxy.bodies import encode, parse_object, split_list, split_object
from ctxrank.proxy.messages import Request, Response
from ctxrank.proxy.upstream import Upstream

_JSON = {"content-type": "application/json", "accept": "application/json"}


class TemplateFailed(Exception):
    def __init__(self, response: Response) -> None:
        self.response = response


def render(upstream: Upstream, request: Request, template: bytes) -> bytes:
    """The search body that `template` stands for, rendered with the caller's credentials."""
    asked = parse_object(template)
    rendering = Request("POST", ["_render", "template"], {}, request.headers | _JSON, template)
    response = upstream.send(rendering)
    request.waited += rendering.waited
    if response.status != 200:
        raise TemplateFailed(response)
    body: dict[str, Any] = split_object(split_object(response.body)["template_output"])
    return encode(body | {key: True for key in ("explain", "profile") if asked.get(key)})


def with_failures(response: Response, failures: Mapping[int, Response]) -> Response:
    """Put the errors of templates that did not render in their places in a batch's reply."""
    if failures and response.status == 200:
        top: dict[str, Any] = split_object(response.body)
        items = top["responses"] = split_list(top.get("responses", b"[]"))
        for place, failure in failures.items():
            items.insert(place, Raw(failure.body))
        response.body = encode(top)
    return response
