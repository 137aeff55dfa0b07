"""One search on its way through the proxy: the request to send, then the page to return."""

from collections.abc import Callable, Sequence
from functools import lru_cache

from msgspec import Raw
from msgspec.structs import replace

from ctxrank.context.session import Context, context_at
from ctxrank.engine.probe import Probe, category_paths
from ctxrank.engine.rescore import Plan
from ctxrank.engine.schema import Schema
from ctxrank.proxy import paging
from ctxrank.proxy.bodies import decode, encode
from ctxrank.proxy.live import Lineup
from ctxrank.proxy.messages import PassThrough
from ctxrank.proxy.ordering import ordered_by_engine, ordered_here
from ctxrank.proxy.reply import Facts, Hit, Reply, clean_hit
from ctxrank.proxy.rewriting import borrowed_field, can_thin, narrowed, thinned, widened
from ctxrank.proxy.search_request import SearchRequest
from ctxrank.records import Search, doc_name

Ask = Callable[[bytes], bytes | Raw]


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
        # If a session begins on a later page, the first was shown in the engine's order.
        self.joined_late = bool(page.start) and not history
        self.lineup = Lineup() if self.joined_late else lineup
        self._page = page
        self._schema = schema
        self._context = context = Context(history, blank.query, blank.time)
        # A later page continues its search even after other queries; a first page only if it
        # repeats the latest query.
        candidates = history if page.start else context.same_query
        self._earlier = earlier = next(
            (search for search in reversed(candidates) if search.shape == blank.shape), None
        )
        self._settled = paging.settled(earlier) if earlier else []
        self._probe = Probe(schema, earlier.terms if earlier else context.terms_to_match())
        blank = replace(blank, terms=self._probe.terms, window=(earlier or blank).window)
        self._plan: Plan | None = None
        self._blank = self._with_rescorers(blank, history) if try_in_engine else blank
        self.in_engine = bool(self._blank.rescore)
        window = 0 if self.in_engine else blank.window
        self._fetched = paging.positions_to_fetch(page, window, len(self._settled))
        if self._fetched.start and not earlier:
            raise PassThrough("deep_page")
        self.borrowed_field = borrowed_field(request, self._probe)
        self._body = widened(
            request, self._fetched, self._probe, self.borrowed_field, self._blank.rescore
        )
        self.may_thin = can_thin(request) and 2 * len(page) <= len(self._fetched)
        self.thin = False  # fetch the window bare, and the page in a second request

    def body(self) -> bytes:
        return encode(thinned(self._body) if self.thin else self._body)

    def arrange(self, reply: Reply) -> tuple[Search, list[str]]:
        """The search to store, and the documents on the page."""
        found, earlier, offset = self._read(reply.facts), self._earlier, self._fetched.start
        # If the index has changed, a user who searches again must see that.
        if earlier is None or (self._page.start == 0 and not self._same_results(found)):
            if self.in_engine:
                search = ordered_by_engine(found)
            else:
                search = ordered_here(found, self._context, self.lineup, self.request.pinned())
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
        found = {} if self.thin else self._by_doc(reply)
        # A hit is also missing if it has been re-indexed out of the window since an earlier page.
        if missing := [doc for doc in page if doc not in found]:
            again = Reply(ask(narrowed(self._body, missing, len(self._schema.indices))))
            found = self._by_doc(again) | found
        present = [found[doc] for doc in page if doc in found]
        first, last = self._page.start - self._fetched.start, len(reply.facts) - 1
        return [
            clean_hit(raw, facts, reply.facts[min(place, last)].score, self.borrowed_field)
            for place, (raw, facts) in enumerate(present, first)
        ]

    def _with_rescorers(self, blank: Search, history: Sequence[Search]) -> Search:
        """Later pages repeat the first page's rescorers, whatever has changed since."""
        rescoring, earlier = self.lineup.rescoring, self._earlier
        if earlier and earlier.rescore:
            self._context = context_at(history, history.index(earlier))
            if rescoring and earlier.model == self.lineup.active:
                self._plan = rescoring.plan(self._context, blank)
            return replace(blank, rescore=earlier.rescore, model=earlier.model)
        if earlier or rescoring is None or "collapse" in self.request.body:
            return blank
        self._plan = rescoring.plan(self._context, blank)
        rescore = encode(rescoring.rescorers(self._plan, blank.window))
        return replace(blank, rescore=rescore, model=self.lineup.active)

    def _names(self, facts: Sequence[Facts]) -> list[str]:
        names = [hit.id for hit in facts]
        if self._schema.ids_can_clash or len(set(names)) < len(names):
            names = [doc_name(hit.id, hit.index) for hit in facts]
            if len(set(names)) < len(names):  # one index can hold an id twice, if routed apart
                raise PassThrough("duplicate_ids")
        return names

    def _by_doc(self, reply: Reply) -> dict[str, tuple[Raw, Facts]]:
        hits = zip(reply.hits, reply.facts, strict=True)
        return dict(zip(self._names(reply.facts), hits, strict=True))

    def _read(self, facts: Sequence[Facts]) -> Search:
        """The hits as a search, in the order of the reply."""
        field = self._schema.category_field
        found = replace(
            self._blank,
            ids=self._names(facts),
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
