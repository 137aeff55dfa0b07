"""Searches as training data for SVMrank, RankLib and the like."""

from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

import numpy as np

from ctxrank.context.keystrokes import meant
from ctxrank.context.session import context_at
from ctxrank.features.catalog import catalog
from ctxrank.features.feature import Evidence, Feature, matrix
from ctxrank.files.spool import Spool
from ctxrank.progress import progress
from ctxrank.records import Search


def svmrank_lines(searches: Iterable[Search]) -> Iterator[bytes]:
    """One `qid` for each search that prefers some result to another."""
    fields: set[str] = set()

    def by_session() -> Iterator[tuple[str, float, Search]]:
        for search in searches:
            fields.update(search.matches)
            yield search.session, search.time, search

    spool = Spool(Search)
    spool.extend(by_session())
    # Click counts across sessions depend on how the reader will split the data.
    features = [f for f in catalog(sorted(fields)).values() if f.group != "counts"]
    for number, feature in enumerate(features, start=1):
        yield f"# {number}: {_word(feature.name)}\n".encode()
    for qid, (evidence, labels) in enumerate(_labelled(spool), start=1):
        yield from _rows(qid, evidence, labels, features)


def _labelled(spool: Spool[Search]) -> Iterator[tuple[Evidence, dict[int, float]]]:
    with progress("Computing features", len(spool)) as advance:
        for _, group in spool.groups():
            session = [search for _, search in group]
            for index in meant(session):
                search = session[index]
                if len(set((labels := _labels(search)).values())) > 1:
                    yield Evidence(context_at(session, index), search), labels
            advance(len(session))


def _labels(search: Search) -> dict[int, float]:
    """By place in the search: whether clicked or, in a search without clicks, the grade."""
    shown, clicked = set(search.on_pages()), {click.doc for click in search.clicks}
    if clicked:
        return {place: doc in clicked for place, doc in enumerate(search.ids) if doc in shown}
    return {place: grade for place, grade in enumerate(search.grades) if grade is not None}


def _rows(
    qid: int, evidence: Evidence, labels: dict[int, float], features: Sequence[Feature]
) -> Iterator[bytes]:
    search = evidence.search
    rows = matrix(features, evidence)
    for place, label in labels.items():
        columns = np.flatnonzero(rows[place])
        values = zip(columns.tolist(), rows[place, columns].tolist(), strict=True)
        cells = " ".join([f"{column + 1}:{value:.7g}" for column, value in values])
        comment = f"{_word(search.ids[place])} {search.session}"
        yield f"{label:g} qid:{qid} {cells} # {comment}\n".encode()


def _word(text: str) -> str:
    return quote(text, safe=":/")
