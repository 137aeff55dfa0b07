"""Searches as documents: one each, however many machines add to it at once."""

import time
from base64 import b64decode
from collections.abc import Iterable
from typing import NamedTuple

from ctxrank.errors import StoreError
from ctxrank.records import Search, digest
from ctxrank.stores.elastic_index import Index, Json, action
from ctxrank.stores.encoding import decode, encode, for_log, summarise

_MERGE_ATTEMPTS = 100


class Upsert(NamedTuple):
    new: int
    rejections: dict[str, str]  # by document id


def document_id(search: Search) -> str:
    return digest(search.session, search.key)


def stored_search(document: Json) -> Search:
    return decode(b64decode(document["_source"]["record"]))


def upsert(index: Index, searches: Iterable[Search]) -> Upsert:
    """Create each search or, where it exists, merge into it unless someone else just did."""
    pending = combined(searches)
    start = time.time_ns()
    arrivals = {name: start + i for i, name in enumerate(pending)}
    new, rejections = 0, {}
    stored: dict[str, Json] = {}
    for _ in range(_MERGE_ATTEMPTS):
        actions = {}
        for name, search in pending.items():
            try:
                if lines := _action(name, search, arrivals[name], stored.get(name)):
                    actions[name] = lines
            except StoreError as damage:
                rejections[name] = str(damage)
        results = dict(zip(actions, index.write(list(actions.values())), strict=True))
        new += sum(written.status == 201 for written in results.values())
        rejections |= {name: w.rejection for name, w in results.items() if w.rejection}
        pending = {name: pending[name] for name, w in results.items() if w.status == 409}
        if not pending:
            return Upsert(new, rejections)
        stored = index.get(pending)
    raise StoreError(f"Cannot update a search in {index.name}: too many others are updating it.")


def combined(searches: Iterable[Search]) -> dict[str, Search]:
    """The copies of each search merged into one, by its document's id."""
    found: dict[str, Search] = {}
    for search in searches:
        name = document_id(search)
        found[name] = found[name].merged(search) if name in found else for_log(search)
    return found


def _action(name: str, search: Search, arrival: int, stored: Json | None) -> bytes | None:
    """None if the stored document already knows everything."""
    if stored is None:
        return action("create", name, _source(search, arrival))
    before = stored_search(stored)
    if before == search or (merged := before.merged(search)) == before:
        return None
    return action(
        "index",
        name,
        _source(merged, stored["_source"]["arrival"]),
        if_seq_no=stored["_seq_no"],
        if_primary_term=stored["_primary_term"],
    )


def _source(search: Search, arrival: int) -> Json:
    return {
        "session": search.session,
        "key": search.key,
        "id": digest(search.id or search.key),  # a caller's id can be too long to index
        "time": search.time,
        "arrival": arrival,
        **summarise(search)._asdict(),
        "record": encode(search),
    }
