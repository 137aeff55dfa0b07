"""The engine's reply. What we only pass on stays bytes: it is quick, and no number changes."""

import re
from collections.abc import Sequence
from itertools import chain
from typing import Any

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from ctxrank.engine.probe import NAME_PREFIX
from ctxrank.proxy.bodies import decode, encode, split_list, split_object
from ctxrank.proxy.filter_path import PathFilter
from ctxrank.proxy.messages import PassThrough
from ctxrank.records import doc_name

ID_FIELD = "ctxrank.query_id"

# Our additions can cause these errors, so the client's own request deserves a try. Repeating
# any other, such as a 429, would only add to the engine's trouble.
OUR_FAULT_STATUSES = (400, 500)
REJECTED = "additions_rejected"
SHARD_FAILURE = "shard_failure"
ENGINE_ERROR = "engine_error"

_OUR_NAME = f'"{NAME_PREFIX}'.encode()
_STRING = rb'"(?:[^"\\]|\\.)*+"'
_MATCHED_QUERIES = re.compile(rb',"matched_queries":([\[{](?:%s|[^"\]}])*+[\]}])' % _STRING)

Hit = dict[str, Any]


class Facts(Struct, array_like=True, gc=False):
    """What we read of a hit."""

    id: str
    index: str
    score: float | None
    matched_queries: list[str] | dict[str, Raw]
    fields: dict[str, Raw]


class _Hits(Struct, kw_only=True, forbid_unknown_fields=True):
    total: Raw | UnsetType = UNSET
    max_score: Raw | UnsetType = UNSET
    hits: list[dict[str, Raw]]


class _Shards(Struct):
    failed: int = 0


_decode_hits = msgspec.json.Decoder(_Hits).decode
_decode_facts = msgspec.json.Decoder(list[Facts]).decode
_decode_shards = msgspec.json.Decoder(_Shards).decode
_decode_suggestions = msgspec.json.Decoder(dict[str, list[dict[str, Raw]]]).decode


class Reply:
    def __init__(self, data: bytes | Raw, ids_can_clash: bool) -> None:
        self._top: dict[str, Any] = split_object(data)
        if "hits" not in self._top:
            status = decode(self._top.get("status", b"500"))
            raise PassThrough(REJECTED if status in OUR_FAULT_STATUSES else ENGINE_ERROR)
        if "_shards" in self._top and _decode_shards(self._top["_shards"]).failed:
            raise PassThrough(SHARD_FAILURE)
        self._envelope = _decode_hits(self._top["hits"])
        self.facts = _facts(self._envelope.hits)
        self.docs = _doc_names(self.facts, ids_can_clash)

    def by_doc(self) -> dict[str, tuple[Hit, Facts]]:
        hits = zip(self._envelope.hits, self.facts, strict=True)
        return dict(zip(self.docs, hits, strict=True))

    def render(
        self,
        page: Sequence[Hit],
        search_id: str,
        borrowed_field: str | None,
        path_filter: PathFilter | None,
    ) -> dict[str, Any]:
        """The reply with `page` as its hits, stamped with the search's id."""
        top = dict(self._top)
        if "aggregations" in top:
            top["aggregations"] = _without_our_names(top["aggregations"])
        if "suggest" in top:
            top["suggest"] = _clean_suggestions(top["suggest"], borrowed_field)
        envelope = msgspec.structs.asdict(self._envelope) | {"hits": page}
        top["hits"] = {key: value for key, value in envelope.items() if value is not UNSET}
        if path_filter:
            top = path_filter.apply(top) or {}
        for hit in top.get("hits", {}).get("hits", ()):
            add_key(hit, "fields", ID_FIELD, [search_id])
        add_key(top, "ext", "ubi", {"query_id": search_id})
        return top


def clean_hit(hit: Hit, facts: Facts, score: float | None, borrowed_field: str | None) -> Hit:
    """Makes the hit as the client would have had it, but for its score."""
    hit["_score"] = score
    if facts.matched_queries:
        if theirs := _their_names(facts.matched_queries):
            hit["matched_queries"] = theirs
        else:
            del hit["matched_queries"]
    if "inner_hits" in hit:
        hit["inner_hits"] = _without_our_names(hit["inner_hits"])
    if borrowed_field in facts.fields:
        _give_back(hit, "fields", facts.fields, borrowed_field)
    if "ignored_field_values" in hit:
        ignored = split_object(hit["ignored_field_values"])
        _give_back(hit, "ignored_field_values", ignored, borrowed_field)
    return hit


def _give_back(hit: Hit, key: str, fields: dict[str, Raw], borrowed_field: str | None) -> None:
    if len(fields) == 1 and borrowed_field in fields:
        del hit[key]
    else:
        hit[key] = {name: values for name, values in fields.items() if name != borrowed_field}


def add_key(node: dict[str, Any], parent: str, key: str, value: object) -> None:
    if (child := node.get(parent)) is None:
        node[parent] = {key: value}
    else:
        node[parent] = (split_object(child) if isinstance(child, Raw) else child) | {key: value}


def encode_reply(top: dict[str, Any], pretty: bool) -> bytes:
    return msgspec.json.format(encode(top)) + b"\n" if pretty else encode(top)


def _facts(hits: Sequence[Hit]) -> list[Facts]:
    """Gathered first, so that no document is scanned again and all is read in one call."""
    none: dict[str, Raw] = {}
    rows = [
        (
            hit.get("_id"),
            hit.get("_index"),
            hit.get("_score"),
            hit.get("matched_queries", none),
            hit.get("fields", none),
        )
        for hit in hits
    ]
    return _decode_facts(encode(rows))


def _doc_names(facts: Sequence[Facts], ids_can_clash: bool) -> list[str]:
    names = [hit.id for hit in facts]
    if ids_can_clash or len(set(names)) < len(names):
        names = [doc_name(hit.id, hit.index) for hit in facts]
        if len(set(names)) < len(names):  # one index can hold an id twice, if routed apart
            raise PassThrough("duplicate_ids")
    return names


def _clean_suggestions(raw: Raw, borrowed_field: str | None) -> dict[str, list[dict[str, Any]]]:
    """A completion suggester's options are hits too."""
    suggestions: dict[str, list[dict[str, Any]]] = {**_decode_suggestions(raw)}
    for entry in chain.from_iterable(suggestions.values()):
        options = entry["options"] = [*split_list(entry["options"])]
        for i, option in enumerate(map(split_object, options)):
            if "_id" in option:
                (facts,) = _facts([option])
                entry["options"][i] = clean_hit(option, facts, facts.score, borrowed_field)
    return suggestions


def _their_names(names: list[str] | dict[str, Any]) -> list[str] | dict[str, Any]:
    if isinstance(names, dict):
        return {name: score for name, score in names.items() if not name.startswith(NAME_PREFIX)}
    return [name for name in names if not name.startswith(NAME_PREFIX)]


def _without_our_names(raw: Raw) -> Raw:
    """Our names also turn up in `top_hits` and `inner_hits`, at any depth."""

    def strip(match: re.Match[bytes]) -> bytes:
        if _OUR_NAME not in match[1]:
            return match[0]
        theirs = _their_names(decode(match[1]))
        return b',"matched_queries":' + encode(theirs) if theirs else b""

    data = bytes(raw)
    return Raw(_MATCHED_QUERIES.sub(strip, data)) if _OUR_NAME in data else raw
