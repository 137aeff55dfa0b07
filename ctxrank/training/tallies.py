"""Click counts from some sessions: as a table for a model, and as each logged result sees them."""

import numpy as np

from ctxrank.features.counts import CountTable, Floats, Tally
from ctxrank.training.cases import Flags
from ctxrank.training.examination import falling_rate
from ctxrank.training.impressions import Impressions

MAX_ENTRIES = 200_000
# A session counts for one click and one expected click at most, however often it repeats itself.
SESSION_LIMIT = 1.0


class Counter:
    """Works out once which table entries each impression touches, for any choice of sessions."""

    def __init__(self, shown: Impressions) -> None:
        self._shown = shown
        touches = shown.key_counts[shown.search]
        self._row = np.repeat(np.arange(len(touches)), touches)
        nth = np.arange(len(self._row)) - (np.cumsum(touches) - touches)[self._row]
        self._by_term = nth > 0
        self._share = np.where(self._by_term, np.maximum(touches - 1, 1)[self._row] ** -0.5, 1.0)
        keys = shown.query_keys[shown.key_starts()[shown.search][self._row] + nth]
        keys |= shown.doc.astype(np.uint64)[self._row]
        self._keys, entry = np.unique(keys, return_inverse=True)
        # A visit is one session's part of one entry.
        visits = shown.session[self._row] * len(self._keys) + entry
        visits, self._visit = np.unique(visits, return_inverse=True)
        self._entry_of_visit = visits % len(self._keys)

    def count(self, use: Flags, chance: Floats) -> tuple[CountTable, Tally, Tally]:
        """Count the impressions in `use`, and tally each overall and for similar queries.

        An impression's tallies leave out its own session.
        """
        counted = use & self._shown.fresh
        clicks = self._per_visit(counted & self._shown.clicked)
        expected = self._per_visit(self._expected(counted, chance) * counted)
        totals = [
            np.bincount(self._entry_of_visit, own).astype(float) for own in (clicks, expected)
        ]
        # Chosen by exposure: were it by clicks, being in the table would betray a row's own.
        kept = np.zeros(len(self._keys), bool)
        kept[np.argsort(-totals[1], kind="stable")[:MAX_ENTRIES]] = True
        kept &= totals[1] > 0
        clicks_seen, similar_clicks = self._look_up(totals[0] * kept, clicks)
        expected_seen, similar_expected = self._look_up(totals[1] * kept, expected)
        table = CountTable(self._keys[kept], totals[0][kept], totals[1][kept])
        return table, Tally(clicks_seen, expected_seen), Tally(similar_clicks, similar_expected)

    def _expected(self, counted: Flags, chance: Floats) -> Floats:
        """The chance of a look where it was shown, times the usual appeal at its engine rank."""
        shown = self._shown
        looks, rank = chance[shown.position], shown.rank - 1
        appeal = falling_rate(rank[counted], shown.clicked[counted], looks[counted], len(chance))
        return np.asarray(looks * np.maximum(appeal, 1e-3)[rank])

    def _per_visit(self, values: Floats | Flags) -> Floats:
        return np.minimum(np.bincount(self._visit, values[self._row] * self._share), SESSION_LIMIT)

    def _look_up(self, totals: Floats, own: Floats) -> tuple[Floats, Floats]:
        others = np.maximum(totals[self._entry_of_visit] - own, 0)[self._visit] * self._share
        similar = np.bincount(self._row, others * self._by_term)
        return others[~self._by_term], np.asarray(similar, np.float64)
