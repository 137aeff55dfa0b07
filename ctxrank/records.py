"""The logged search: the one data shape that serving, storage and training share."""

import re
from collections.abc import Iterable, Sequence
from hashlib import blake2b
from itertools import zip_longest
from math import inf
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

T = TypeVar("T")

_HASHED_SESSION = re.compile(r"h:[0-9a-f]{32}")
_INDEX_MARK = "\x1f"


def digest(*parts: str) -> str:
    return blake2b("\0".join(parts).encode(errors="replace"), digest_size=16).hexdigest()


def hash_session(session: str, secret: str = "") -> str:
    """The only form in which a session id is stored."""
    return "h:" + digest("ctxrank session", secret, session)


def stored_session(session: str, secret: str = "") -> str:
    """Hash an id from a file or the command line, unless it is a hash that we exported."""
    return session if _HASHED_SESSION.fullmatch(session) else hash_session(session, secret)


def search_key(session: str, time: float, query: str, identity: str) -> str:
    """Equal for a search and its re-import. `identity` is its id or, lacking one, its results."""
    return digest(session, f"{time:.3f}", query, identity)


def doc_name(doc_id: str, index: str | None) -> str:
    """Name a document. Give the index only where several are served, since ids can clash."""
    return f"{doc_id}{_INDEX_MARK}{index}" if index else doc_id


def split_doc(name: str) -> tuple[str, str | None]:
    doc_id, _, index = name.partition(_INDEX_MARK)
    return doc_id, index or None


class Click(Struct, array_like=True, frozen=True, gc=False):
    """Everything a user did with one result. Times are seconds since the epoch."""

    doc: str
    time: float
    dwell: float | None = None
    dwell_time: float | None = None  # when the dwell was reported; unknown in most imported logs
    conversion_time: float | None = None

    def as_of(self, now: float) -> "Click":
        """The click without what became known only after `now`."""
        dwell, converted = self.dwell, self.conversion_time
        if dwell is not None and self.dwell_time is None:
            dwell = min(dwell, now - self.time)
        elif self.dwell_time is not None and self.dwell_time > now:
            dwell = None
        if converted is not None and converted > now:
            converted = None
        return Click(self.doc, self.time, dwell, self.dwell_time, converted)

    def merged(self, other: "Click") -> "Click":
        longest = max(self, other, key=lambda click: -1.0 if click.dwell is None else click.dwell)
        conversions = [t for t in (self.conversion_time, other.conversion_time) if t is not None]
        return Click(
            self.doc,
            min(self.time, other.time),
            longest.dwell,
            longest.dwell_time,
            min(conversions, default=None),
        )


class Snippet(Struct, array_like=True, frozen=True, gc=False):
    """What an imported line said about a result. Kept for export and display, never a feature."""

    title: str | None = None
    text: str | None = None
    url: str | None = None


class Arm(Struct, omit_defaults=True, frozen=True, gc=False):
    """How a live experiment treated a search."""

    experiment: str
    name: str  # "a" or "b" in a split; else "interleave" or "shadow"
    teams: str = ""  # interleaving: who picked each position, "a" or "b", or "-" for neither
    proposed: list[int] = []  # shadow mode: the position (from 1) each result would have had


class Search(Struct, kw_only=True, omit_defaults=True, gc=False):
    """One search with all its pages. Per-result lists run parallel to `ids`, or are empty."""

    key: str  # unique, unlike `id`, which a caller may choose
    id: str = ""
    session: str
    time: float
    query: str
    ids: list[str]  # in the order served; the rest of the window follows what was shown
    shown: int  # ids[:shown] were on a page...
    jumped: list[str] = []  # ...except these, on pages that the user never asked for
    ranks: list[int] = []  # the engine's, from 1; empty means the order served
    scores: list[float | None] = []  # the engine's first-pass scores
    terms: list[str] = []  # the terms that the engine was asked about
    matches: dict[str, list[int]] = {}  # per text field and result: bit i set if terms[i] matched
    categories: list[tuple[str, ...]] = []
    grades: list[float | None] = []
    snippets: list[Snippet] = []
    clicks: list[Click] = []
    seen: dict[str, float] = {}  # results that the page reported on screen, and when
    model: str | None = None
    arm: Arm | None = None
    task: str | None = None  # only ever used to form folds
    # Serving state for later pages, which the log does not keep:
    shape: str = ""  # identifies the request, whatever its page
    window: int = 0
    rescore: bytes = b""  # the rescorers sent, if the engine did the scoring; zlib-compressed

    @property
    def engine_ranks(self) -> Sequence[int]:
        return self.ranks or range(1, len(self.ids) + 1)

    def ranked_by_score(self) -> "Search":
        """When the engine did the reordering, its own order survives only in first-pass scores."""
        lowness = [inf if score is None else -score for score in self.scores]
        by_score = sorted(range(len(lowness)), key=lowness.__getitem__)
        ranks = {index: rank for rank, index in enumerate(by_score, 1)}
        return replace(self, ranks=[ranks.get(i, i + 1) for i in range(len(self.ids))])

    def on_pages(self) -> list[str]:
        """The results that we really showed."""
        jumped = set(self.jumped)
        return [doc for doc in self.ids[: self.shown] if doc not in jumped]

    def showing(self, docs: set[str]) -> "Search":
        """The same search with these as the results that we really showed."""
        shown = max([i + 1 for i, doc in enumerate(self.ids) if doc in docs], default=0)
        return replace(self, shown=shown, jumped=[d for d in self.ids[:shown] if d not in docs])

    def reordered(self, order: Sequence[int]) -> "Search":
        """The same search with its results at the given indices."""

        def pick(column: Sequence[T]) -> list[T]:
            return [column[i] for i in order] if column else []

        return replace(
            self,
            ids=pick(self.ids),
            ranks=pick(self.engine_ranks),
            scores=pick(self.scores),
            matches={field: pick(masks) for field, masks in self.matches.items()},
            categories=pick(self.categories),
            grades=pick(self.grades),
            snippets=pick(self.snippets),
        )

    def merged(self, other: "Search") -> "Search":
        """Add what another copy of this search knows: more pages, events or values."""
        merged = self._with_results_of(other)
        if other.ids == merged.ids:
            merged = merged._with_values_of(other)
        seen = self.seen | {d: min(t, self.seen.get(d, t)) for d, t in other.seen.items()}
        return replace(
            merged.showing({*self.on_pages(), *other.on_pages()}),
            clicks=merge_clicks([*self.clicks, *other.clicks]),
            seen=seen,
            task=self.task or other.task,
        )

    def _with_values_of(self, other: "Search") -> "Search":
        """Fills in what is unknown here. `other` has the same results."""
        probed = self if self.terms else other
        pairs = zip_longest(self.grades, other.grades)
        return replace(
            self,
            terms=probed.terms,
            matches=probed.matches,
            scores=self.scores or other.scores,
            categories=self.categories or other.categories,
            grades=[theirs if ours is None else ours for ours, theirs in pairs],
            snippets=self.snippets or other.snippets,
        )

    def _with_results_of(self, other: "Search") -> "Search":
        known = set(self.ids)
        new = [i for i, doc in enumerate(other.ids) if doc not in known]
        if not new:
            return self

        def join(ours: Sequence[T], theirs: Sequence[T], blank: T) -> list[T]:
            if not ours and not theirs:
                return []
            added = [theirs[i] if theirs else blank for i in new]
            return [*(ours or [blank] * len(self.ids)), *added]

        their_matches = other.matches if other.terms == self.terms else {}
        return replace(
            self,
            ids=join(self.ids, other.ids, ""),
            ranks=join(self.engine_ranks, other.engine_ranks, 0),
            scores=join(self.scores, other.scores, None),
            matches={f: join(m, their_matches.get(f, []), 0) for f, m in self.matches.items()},
            categories=join(self.categories, other.categories, ()),
            grades=join(self.grades, other.grades, None),
            snippets=join(self.snippets, other.snippets, Snippet()),
        )


def merge_clicks(clicks: Iterable[Click]) -> list[Click]:
    """One click per result, in order of time: a repeat counts once."""
    by_doc: dict[str, Click] = {}
    for click in clicks:
        earlier = by_doc.get(click.doc)
        by_doc[click.doc] = earlier.merged(click) if earlier else click
    return sorted(by_doc.values(), key=lambda click: click.time)
