"""The log in Elasticsearch or OpenSearch, shared by several machines."""

import logging
import math
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice

from ctxrank.engine.client import Engine
from ctxrank.errors import StoreError
from ctxrank.records import Search, digest
from ctxrank.stores.contract import LogSize, Outcome, Period
from ctxrank.stores.elastic_index import PAGE, Index, Json, action
from ctxrank.stores.elastic_searches import Upsert, combined, document_id, stored_search, upsert
from ctxrank.stores.encoding import tombstone
from ctxrank.stores.spool import Spool, Tally

_ORDER = ("time", "arrival", "key")
_MAX_FOUND = 64

logger = logging.getLogger(__name__)


class ElasticLog:
    """Live traffic waits in the spool, and only `find` sees it before it is flushed."""

    def __init__(self, engine: Engine, prefix: str, spool: Spool) -> None:
        self.spool = spool
        self._searches = Index(engine, prefix, "searches")
        self._tallies = Index(engine, prefix, "tallies")
        self._forgotten = Index(engine, prefix, "forgotten")
        self._shelf = Index(engine, prefix, "shelf")  # only to check it with the others

    def add(self, searches: Sequence[Search]) -> int:
        return _count(upsert(self._searches, searches))

    def add_unless_forgotten(self, searches: Sequence[Search]) -> int:
        return _count(self._deliver(searches))

    def record(self, searches: Sequence[Search]) -> None:
        self.spool.add(searches)

    def scan(self, since: float = 0.0) -> Iterator[Search]:
        return self._select(_between(since), "asc")

    def session(self, session: str) -> list[Search]:
        return list(self._select({"term": {"session": session}}, "asc"))

    def find(self, search_id: str) -> list[Search]:
        """Also in the spool, since an event may come at once for a search that Redis has lost."""
        waiting = self.spool.find(search_id, _MAX_FOUND)
        sent = self._select({"term": {"id": digest(search_id)}}, "desc", _MAX_FOUND)
        found = combined([*islice(sent, _MAX_FOUND), *reversed(waiting)])
        return sorted(found.values(), key=lambda search: -search.time)[:_MAX_FOUND]

    def latest(self, limit: int, before: float = math.inf) -> list[Search]:
        return list(islice(self._select(_between(before=before), "desc", limit), limit))

    def size(self) -> LogSize:
        """Beyond 40,000 the number of sessions is the engine's estimate."""
        figures = {
            "searches": {"value_count": {"field": "time"}},
            "sessions": {"cardinality": {"field": "session", "precision_threshold": 40_000}},
            "clicks": {"sum": {"field": "clicks"}},
            "first": {"min": {"field": "time"}},
            "last": {"max": {"field": "time"}},
        }
        reply = self._searches.search({"size": 0, "aggs": figures})
        if not reply:
            return LogSize(0, 0, 0, None, None)
        searches, sessions, clicks, first, last = (
            reply["aggregations"][name]["value"] for name in figures
        )
        return LogSize(searches, min(sessions, searches), int(clicks), first, last)

    def timeline(self, since: float, step: int) -> list[Period]:
        groups = self._searches.groups(_between(since // 60 * 60), _periods(step), _CLICKS)
        return [
            Period(int(g["start"]), g["documents"], g["clicked"], g["position"]) for g in groups
        ]

    def outcomes(self, experiment: str) -> Iterable[Outcome]:
        keys = {name: {"terms": {"field": name}} for name in ("session", "arm")}
        figures = {"start": {"min": {"field": "time"}}, **_CLICKS, **_sums("reciprocal", "credit")}
        columns = ("session", "arm", "start", "documents", *list(figures)[1:])
        groups = self._searches.groups({"term": {"experiment": experiment}}, keys, figures)
        return [Outcome(*(group[column] for column in columns)) for group in groups]

    def add_tallies(self, tallies: Mapping[tuple[int, str], int]) -> None:
        self.spool.add_tallies(tallies)

    def set_tallies(self, tallies: Iterable[Tally]) -> None:
        """A total is its own version, so a late or repeated write changes nothing."""
        self._tallies.write_all([_tally_action(tally) for tally in tallies])

    def tallies(self, since: float, step: int) -> dict[int, dict[str, int]]:
        keys = {**_periods(step), "name": {"terms": {"field": "name"}}}
        periods: dict[int, dict[str, int]] = {}
        for group in self._tallies.groups(_between(since // 60 * 60), keys, _sums("count")):
            periods.setdefault(int(group["start"]), {})[group["name"]] = int(group["count"])
        return periods

    def forget(self, session: str, now: float) -> int:
        try:
            erased = {search.key for search in self.spool.forget(session)}
        finally:  # a damaged spool must not keep the session in the engine
            self._forgotten.write_all([action("index", tombstone(session), {"time": now})])
            query = {"term": {"session": session}}
            body = {"query": query, "sort": "key", "_source": False}
            sent = {hit["sort"][0] for hit in self._searches.all_hits(body)}
            self._searches.delete_matching(query)
        return len(erased | sent)

    def expire(self, before: float) -> int:
        self.spool.expire(before)
        old = _between(before=before)
        self._tallies.delete_matching(old)
        self._forgotten.delete_matching(old)
        return self._searches.delete_matching(old)

    def flush(self) -> None:
        """Can take as long as the engine's timeout. On failure, everything stays in the spool."""
        with self.spool.turn() as ours:
            if not ours:
                return
            self._flush_searches()
            if tallies := self.spool.unsent_tallies():
                self.set_tallies(tallies)
                self.spool.settle_tallies(tallies, time.time())

    def finish(self) -> None:
        self.flush()

    def check_writable(self) -> None:
        for index in (self._searches, self._tallies, self._forgotten, self._shelf):
            index.check_writable()

    def _flush_searches(self) -> None:
        while due := self.spool.due(time.time(), PAGE):
            reasons = self._deliver(list(due.values())).rejections
            rejected = {n: why for n, s in due.items() if (why := reasons.get(document_id(s)))}
            self.spool.settle(due, rejected, time.time())
            if reasons:
                logger.error("%s They stay in the spool.", _rejection_message(reasons))
            if len(due) < PAGE:
                # Another machine's `forget` cannot reach this disk, so nothing sent stays on it.
                self.spool.scrub()
                return

    def _deliver(self, searches: Sequence[Search]) -> Upsert:
        forgotten = self._forgotten_among(searches)
        result = upsert(self._searches, (s for s in searches if document_id(s) not in forgotten))
        # Looking again catches a `forget` that ran while we were writing.
        self._searches.delete(self._forgotten_among(searches))
        return result

    def _forgotten_among(self, searches: Sequence[Search]) -> set[str]:
        marks = self._forgotten.get({tombstone(search.session) for search in searches})
        return {
            document_id(search)
            for search in (searches if marks else [])
            if (mark := marks.get(tombstone(search.session)))
            and search.time <= mark["_source"]["time"]
        }

    def _select(self, query: Json, direction: str, page: int = PAGE) -> Iterator[Search]:
        body = {"query": query, "sort": [{name: direction} for name in _ORDER], "_source": "record"}
        return map(stored_search, self._searches.all_hits(body, min(page, PAGE)))


def _count(result: Upsert) -> int:
    if result.rejections:
        raise StoreError(f"{_rejection_message(result.rejections)} The others were stored.")
    return result.new


def _rejection_message(rejections: Mapping[str, str]) -> str:
    example = next(iter(rejections.values()))
    return f"The log's engine rejected {len(rejections)} of our searches ({example})."


def _between(since: float = -math.inf, before: float = math.inf) -> Json:
    bounds = {name: t for name, t in (("gte", since), ("lt", before)) if math.isfinite(t)}
    return {"range": {"time": bounds}}


def _periods(step: int) -> Json:
    return {"start": {"histogram": {"field": "time", "interval": step}}}


def _sums(*fields: str) -> Json:
    return {field: {"sum": {"field": field}} for field in fields}


def _tally_action(tally: Tally) -> bytes:
    source = {"time": tally.minute, "name": tally.name, "count": tally.total}
    return action("index", tally.id, source, version=tally.total, version_type="external")


_CLICKS = {"clicked": {"value_count": {"field": "position"}}, **_sums("position")}
