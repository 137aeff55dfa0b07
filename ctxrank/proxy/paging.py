"""Keeping a search's order for its later pages.

The results that a search has been given stay in their positions. After them come the engine's
other hits, in its order. So every hit has exactly one position, whatever happens between pages.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from ctxrank.proxy.messages import PassThrough
from ctxrank.records import Search

DEEP_PAGE = "deep_page"
MAX_POSITION = 1000
# A page that ends beyond this is fetched on its own, not with every hit before it.
SHALLOW = 300


def search_continued(candidates: Sequence[Search], shape: str, named: str | None) -> Search | None:
    """Of the searches with this shape, the one that the caller names, or else the latest."""
    alike = (search for search in reversed(candidates) if search.shape == shape)
    latest = next(alike, None)
    if latest and named not in (None, latest.id):
        return next((search for search in alike if search.id == named), latest)
    return latest


def settled(search: Search) -> list[str]:
    """The results whose positions are known: all of them, up to any jump to a deep page."""
    for i, rank in enumerate(search.ranks):
        if rank > max(search.window, i + 1):
            return search.ids[:i]
    return search.ids


def positions_to_fetch(
    page: range, window: int, earlier: Search | None, settled_count: int, in_engine: bool
) -> range:
    """`in_engine`: this request has rescorers. Passes through a page too deep to continue."""
    needed = 0 if in_engine else window
    from_the_top = range(max(needed, page.stop))
    # Rescorers lift hits from any depth of each shard, and so can shift every later page.
    was_rescored = earlier and earlier.rescore
    if was_rescored and not in_engine:
        return from_the_top
    alone = page.stop > SHALLOW and page.start >= max(needed, settled_count, 1)
    if (alone and not earlier) or (page.start >= MAX_POSITION and not was_rescored):
        raise PassThrough(DEEP_PAGE)
    return page if alone else from_the_top


def continued(settled_docs: Sequence[str], fetched: Sequence[str]) -> list[str]:
    """Everything from position 0 on, given the engine's hits from position 0 on."""
    known = set(settled_docs)
    return [*settled_docs, *(doc for doc in fetched if doc not in known)]


def extended(earlier: Search, found: Search, docs: Sequence[str], start: int) -> Search:
    """Add those of `docs`, which stand from position `start` on, that are new to the search."""
    known = set(earlier.ids)
    places = {doc: i for i, doc in enumerate(found.ids)}
    new = {rank: doc for rank, doc in enumerate(docs, start + 1) if doc not in known}
    if not new:
        return earlier
    addition = found.reordered([places[doc] for doc in new.values()])
    return earlier.merged(replace(addition, ranks=list(new)))


def with_page(search: Search, page: Sequence[str]) -> Search:
    """The search as it is stored once this page has been shown."""
    if len(search.ids) > MAX_POSITION:
        search = search.reordered(range(MAX_POSITION))
    return search.showing({*search.on_pages(), *page})
