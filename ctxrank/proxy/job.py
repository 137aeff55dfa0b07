"""One search on its way through the proxy: the request to send, then the page to return."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

from msgspec import Raw
from msgspec.structs import replace

from ctxrank.context.session import Context, context_at
from ctxrank.engine.probe import Probe, category_paths
from ctxrank.engine.rescore import Plan
from ctxrank.engine.schema import Schema
from ctxrank.features.feature import Evidence
from ctxrank.proxy import paging
from ctxrank.proxy.bodies import decode, encode
from ctxrank.proxy.live import Lineup
from ctxrank.proxy.messages import PassThrough
from ctxrank.proxy.ordering import ordered_here
from ctxrank.proxy.reply import Hit, Reply, clean_hit
from ctxrank.proxy.rewriting import (
    borrowed_field,
    can_rescore,
    can_thin,
    narrowed,
    thinned,
    widened,
)
from ctxrank.proxy.search_request import SearchRequest
from ctxrank.records import Search

Ask = Callable[[bytes], bytes | Raw]

# A repeated search has new results, which a model that is no longer served must not order.
OLD_RESCORERS = "old_rescorers"


class Job:
    """`blank` is the new search, as yet without results; `history` is its session so far."""

    def __init__(
        self,
        request: SearchRequest,
        page: range,
        blank: Search,
        history: Sequence[Search],
        schema: Schema,
        lineup: Lineup,
        try_in_engine: bool,
    ) -> None:
        self.request = request
        self.identity = blank.session, blank.shape  # the same for all pages of a search
        # If a session begins on a later page, the first was shown in the engine's order.
        self.joined_late = bool(page.start) and not history
        self.lineup = Lineup() if self.joined_late else lineup
        self._page = page
        self._schema = schema
        self._context = context = Context(history, blank.query, blank.time)
        # A later page continues its search even after other queries; a first page only if it
        # repeats the latest query.
        candidates = history if page.start else context.same_query
        self._earlier = earlier = paging.search_continued(candidates, blank.shape, request.query_id)
        self._settled = paging.settled(earlier) if earlier else []
        self._probe = Probe(schema, earlier.terms if earlier else context.terms_to_match())
        blank = replace(blank, terms=self._probe.terms, window=(earlier or blank).window)
        self._plan: Plan | None = None
        self._early: Evidence | None = None
        self._rescorers = b""
        self._blank = self._with_rescorers(blank, history) if try_in_engine else blank
        self.in_engine = bool(self._rescorers)
        self._fetched = paging.positions_to_fetch(
            page, blank.window, earlier, len(self._settled), self.in_engine
        )
        self.borrowed_field = borrowed_field(request, self._probe)
        self._body = widened(
            request, self._fetched, self._probe, self.borrowed_field, self._rescorers
        )
        self.may_thin = can_thin(request) and 2 * len(page) <= len(self._fetched)
        self.thin = False  # fetch the window bare, and the page in a second request

    def body(self) -> bytes:
        return encode(thinned(self._body) if self.thin else self._body)

    def get_ahead(self) -> None:
        """While the engine works, do what needs no results. Else `arrange` does it."""
        if self.in_engine:
            self._pack_rescorers()
        elif not self._earlier and (ranker := self.lineup.rankers.get(self.lineup.active or "")):
            with suppress(Exception):  # `arrange` will meet it again, and report it
                self._early = ranker.foresee(self._context, self._blank)

    def parse(self, data: bytes | Raw) -> Reply:
        return Reply(data, self._schema.ids_can_clash)

    def arrange(self, reply: Reply) -> tuple[Search, list[str]]:
        """The search to store, and the documents on the page."""
        found, earlier, offset = self._read(reply), self._earlier, self._fetched.start
        # If the index has changed, a user who searches again must see that.
        if earlier is None or (self._page.start == 0 and not self._same_results(found)):
            if self.in_engine and self._plan is None:
                raise PassThrough(OLD_RESCORERS)
            if self.in_engine:
                search = found.ranked_by_score()
            else:
                pinned = self.request.pinned()
                search = ordered_here(found, self._context, self._early, self.lineup, pinned)
            page = search.ids[self._page.start : self._page.stop]
            return paging.with_page(search, page), page
        docs = found.ids if offset else paging.continued(self._settled, found.ids)
        docs = docs[: self._page.stop - offset]
        search = paging.extended(earlier, found, docs, offset)
        if self.request.query_id not in (None, earlier.id):
            # The caller names this page apart, so it is logged apart, in the same order.
            search = replace(search, key=found.key, id=found.id, time=found.time)
            search = replace(search, shown=0, jumped=[], clicks=[], seen={})
        page = docs[self._page.start - offset :]
        return paging.with_page(search, page), page

    def hits(self, reply: Reply, page: Sequence[str], ask: Ask) -> list[Hit]:
        """Each position keeps the engine's score for it, so scores descend as they did."""
        found = {} if self.thin else reply.by_doc()
        # A hit is also missing if it has been re-indexed out of the window since an earlier page.
        if missing := [doc for doc in page if doc not in found]:
            again = ask(narrowed(self._body, missing, len(self._schema.indices)))
            found = self.parse(again).by_doc() | found
        present = [found[doc] for doc in page if doc in found]
        first, last = self._page.start - self._fetched.start, len(reply.facts) - 1
        return [
            clean_hit(hit, facts, reply.facts[min(place, last)].score, self.borrowed_field)
            for place, (hit, facts) in enumerate(present, first)
        ]

    def _with_rescorers(self, blank: Search, history: Sequence[Search]) -> Search:
        """Later pages repeat the first page's rescorers, whatever has changed since."""
        rescoring, earlier = self.lineup.rescoring, self._earlier
        if earlier and earlier.rescore and can_rescore(self.request):
            self._context = context_at(history, history.index(earlier))
            if rescoring and earlier.model == self.lineup.active:
                self._plan = rescoring.plan(self._context, blank)
            self._rescorers = zlib.decompress(earlier.rescore)
            return replace(blank, rescore=earlier.rescore, model=earlier.model)
        if earlier or rescoring is None or not can_rescore(self.request):
            return blank
        self._plan = rescoring.plan(self._context, blank)
        self._rescorers = encode(rescoring.rescorers(self._plan, blank.window))
        return replace(blank, model=self.lineup.active)

    def _pack_rescorers(self) -> None:
        """They are most of a search's state, which each later search of the session reads."""
        if self.in_engine and not self._blank.rescore:
            self._blank.rescore = zlib.compress(self._rescorers, level=1)

    def _read(self, reply: Reply) -> Search:
        """The hits as a search, in the order of the reply."""
        self._pack_rescorers()
        facts, field = reply.facts, self._schema.category_field
        found = replace(
            self._blank,
            ids=reply.docs,
            scores=[hit.score for hit in facts],
            matches=self._probe.matches([hit.matched_queries for hit in facts]),
            categories=[_paths(bytes(h.fields.get(field, b"[]"))) for h in facts] if field else [],
        )
        if not self.in_engine:
            return found
        rescoring = self.lineup.rescoring
        if rescoring is None or self._plan is None or self._fetched.start:
            return replace(found, scores=[])
        return replace(found, scores=rescoring.first_pass(self._plan, found))

    def _same_results(self, found: Search) -> bool:
        count = min(found.window, len(self._fetched))
        if self.in_engine and self._settled:
            count = min(count, len(self._settled))
        return set(self._settled[:count]) == set(found.ids[:count])


@lru_cache(maxsize=4096)
def _paths(values: bytes) -> tuple[str, ...]:
    return category_paths(decode(values))
