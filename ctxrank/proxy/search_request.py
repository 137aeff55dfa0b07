"""One search as the client sent it, whether alone or within `_msearch`."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from ctxrank.context.terms import MAX_QUERY_LENGTH
from ctxrank.proxy.bodies import encode, split_object
from ctxrank.proxy.messages import Request, bad_request
from ctxrank.proxy.user_text import lucene_words, pinned_ids, scoring_clauses, user_text
from ctxrank.records import digest

MAX_ID_LENGTH = 256

# What decides which hits a search has, and in what order.
_SHAPE_KEYS = ("query", "post_filter", "knn", "collapse", "rescore", "min_score", "indices_boost")
_SHAPE_OPTIONS = ("q", "df", "default_operator", "analyzer", "routing", "search_type")
_COUNT = re.compile(r"[0-9]{1,9}")

_encode_sorted = msgspec.json.Encoder(order="sorted").encode


class SearchRequest:
    """`options` are the URL's parameters or the header line's; `body` is `data`, parsed."""

    def __init__(
        self,
        request: Request,
        target: object,
        options: Mapping[str, Any],
        data: bytes,
        body: dict[str, Any],
    ) -> None:
        self.request = request
        self.options = options
        self.body = body
        self._target = target
        self._data = data
        self._ubi = _child(_child(body, "ext"), "ubi")
        self.session = (
            request.session_header
            or _as_id(_child(self._ubi, "query_attributes").get("session_id"))
            or request.session_cookie
        )
        self.query_id = _as_id(self._ubi.get("query_id"))
        if self.query_id and len(self.query_id) > MAX_ID_LENGTH:
            raise bad_request(f"ext.ubi.query_id is longer than {MAX_ID_LENGTH} characters")
        self.page = self._page()  # the positions asked for, from 0; None if they are not valid
        self.clauses = list(scoring_clauses(body.get("query")))

    def setting(self, name: str) -> Any:
        """A value that may come from the URL, which wins, or from the body."""
        return self.options.get(name, self.body.get(name))

    def _page(self) -> range | None:
        start, size = self.setting("from"), self.setting("size")
        first, count = str(0 if start is None else start), str(10 if size is None else size)
        if not (_COUNT.fullmatch(first) and _COUNT.fullmatch(count)):
            return None
        return range(int(first), int(first) + int(count))

    def text(self, text_fields: Sequence[str]) -> str:
        text = self._ubi.get("user_query")
        if not isinstance(text, str) or not text:
            q = self.options.get("q")
            text = lucene_words(q, text_fields) if q else user_text(self.clauses, text_fields)
        return text[:MAX_QUERY_LENGTH].strip()

    def pinned(self) -> set[str]:
        return pinned_ids(self.clauses)

    def shape(self, text: str) -> str:
        """Equal for all pages of one search; a facet change alters it."""
        parts = [self.body.get(key) for key in _SHAPE_KEYS]
        parts += [self.options.get(key) for key in _SHAPE_OPTIONS]
        return digest(str(self._target), text, _encode_sorted(parts).decode())

    def parts(self) -> dict[str, Any]:
        """The body's top level, each value still the client's bytes so that no number changes.

        Without `ext.ubi`, which an engine refuses unless it has the UBI plugin.
        """
        parts: dict[str, Any] = split_object(self._data) if self.body else {}
        if "ubi" in _child(self.body, "ext"):
            ext = split_object(parts.pop("ext"))
            del ext["ubi"]
            if ext:
                parts["ext"] = ext
        return parts

    def original(self) -> bytes:
        """The body to send when we change nothing."""
        ext = _child(self.body, "ext")
        if "ubi" not in ext:
            return self._data
        try:
            return encode(self.parts())
        except msgspec.DecodeError:  # half an emoji, which only the standard library will carry
            rest = {key: value for key, value in ext.items() if key != "ubi"}
            return json.dumps(self.body | {"ext": rest}).encode()


def _child(node: Mapping[str, Any], key: str) -> dict[str, Any]:
    child = node.get(key)
    return child if isinstance(child, dict) else {}


def _as_id(value: object) -> str | None:
    return str(value) if type(value) in (str, int) else None
