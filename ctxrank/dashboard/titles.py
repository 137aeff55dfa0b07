"""Titles for results. The proxy logs none, so they are looked up in the engine when shown."""

from collections.abc import Sequence
from contextlib import suppress

from ctxrank.engine.client import Engine, index_path
from ctxrank.engine.schema import fetch_schema
from ctxrank.errors import CtxrankError
from ctxrank.records import Search, doc_name, split_doc
from ctxrank.settings import Settings

TIMEOUT_SECONDS = 1.5
MAX_LENGTH = 200
MAX_HITS = 2000


def find_titles(settings: Settings, searches: Sequence[Search], docs: set[str]) -> dict[str, str]:
    """Titles by document, for as many of `docs` as have one."""
    titles = {
        doc: snippet.title or snippet.text or ""
        for search in searches
        for doc, snippet in zip(search.ids, search.snippets, strict=False)
        if snippet.title or snippet.text
    }
    if settings.index and (missing := docs - titles.keys()):
        with suppress(CtxrankError):  # ids will do
            titles = _look_up(settings, missing) | titles
    return {doc: titles[doc][:MAX_LENGTH] for doc in docs if titles.get(doc)}


def _look_up(settings: Settings, docs: set[str]) -> dict[str, str]:
    engine = Engine(settings.engine, TIMEOUT_SECONDS)
    schema = fetch_schema(engine, settings.index, settings.text_field, settings.category_field)
    fields = [field for field in schema.text_fields if field not in schema.nested][:2]
    body = {
        "query": {"ids": {"values": [split_doc(doc)[0] for doc in docs]}},
        "size": min(len(docs) * len(schema.indices), MAX_HITS),
        "_source": False,
        "fields": fields,
    }
    titles = {}
    for hit in engine.request("POST", index_path(settings.index, "_search"), body)["hits"]["hits"]:
        found = hit.get("fields", {})
        title = next((str(found[field][0]) for field in fields if found.get(field)), "")
        titles[hit["_id"]] = titles[doc_name(hit["_id"], hit["_index"])] = title
    return titles
