"""JSON bodies: reading a caller's within limits, and taking any apart."""

import json
import zlib
from collections.abc import Iterator
from typing import Any

import msgspec

from ctxrank.proxy.messages import Refusal, bad_request, too_large

MAX_DEPTH = 128

decode = msgspec.json.Decoder().decode
encode = msgspec.json.Encoder().encode
# One level only: the values stay bytes, so they cost little and no number in them changes.
split_object = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
split_list = msgspec.json.Decoder(list[msgspec.Raw]).decode


def read_body(environ: dict[str, Any], limit: int) -> bytes:
    if int(environ.get("CONTENT_LENGTH") or 0) > limit:
        raise _over(limit)
    body: bytes = environ["wsgi.input"].read(limit + 1)
    encoding = environ.get("HTTP_CONTENT_ENCODING", "identity").lower()
    if body and len(body) <= limit and encoding != "identity":
        if encoding not in ("gzip", "deflate"):
            raise Refusal(415, "illegal_argument_exception", f"Send gzip, not {encoding!r}.")
        unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
        try:
            body = unpacker.decompress(body, limit + 1)
        except zlib.error as error:
            raise bad_request(f"the body is not valid {encoding}") from error
        if len(body) <= limit and (not unpacker.eof or unpacker.unused_data):
            raise bad_request(f"the body is not one whole {encoding} stream")
    if len(body) > limit:
        raise _over(limit)
    return body


def _over(limit: int) -> Refusal:
    return too_large(f"the body is over {limit} bytes (setting: max_body_bytes)")


def parse_object(data: bytes) -> dict[str, Any]:
    try:
        try:
            parsed = decode(data) if data and not data.isspace() else {}
        except msgspec.DecodeError:
            # The standard parser takes the cut-off emoji that browsers send and engines accept.
            parsed = json.loads(data)
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise bad_request(f"the body is not JSON ({error})") from error
    if not isinstance(parsed, dict):
        raise bad_request("the body is not a JSON object")
    return parsed


def as_list(value: Any) -> list[Any]:
    """For the many keys that take one value or a list of them."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def objects(root: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Every object in a body, the body included."""
    level: list[Any] = [root]
    for _ in range(MAX_DEPTH):
        below: list[Any] = []
        for node in level:
            if type(node) is dict:
                yield node
                node = node.values()
            below += [child for child in node if type(child) in (dict, list)]
        if not below:
            return
        level = below
    raise _too_deep()


def _too_deep() -> Refusal:
    return bad_request(f"the body nests more than {MAX_DEPTH} levels deep")
