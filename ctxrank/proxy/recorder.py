"""Writing searches and traffic counts to the log, off the search path."""

import threading
import time
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Sequence

from ctxrank.proxy.metrics import ADDED_MS, Metrics
from ctxrank.proxy.periodic import attempt, every
from ctxrank.records import Search
from ctxrank.stores.contract import Log

WRITE_SECONDS = 0.2
TALLY_SECONDS = 1.0
MAX_QUEUED_RESULTS = 150_000
MAX_TALLIES = 50_000
_BATCH = 500


class Recorder:
    def __init__(self, log: Log, metrics: Metrics) -> None:
        self._log = log
        self._metrics = metrics
        self._lock = threading.Lock()
        self._searches: deque[Search] = deque()
        self._queued_results = 0
        self._requests: deque[tuple[Sequence[str], float, float]] = deque()
        self._tallying = threading.Lock()
        self._tallies: Counter[tuple[int, str]] = Counter()

    def start(self) -> None:
        # Not a daemon, so that a stopping worker waits for what is queued.
        threading.Thread(target=self._run, name="recorder", daemon=False).start()
        every(WRITE_SECONDS, "metrics", self._tally)
        every(TALLY_SECONDS, "log", self._log.flush)

    def log(self, search: Search) -> None:
        with self._lock:
            if self._queued_results > MAX_QUEUED_RESULTS:
                self._metrics.dropped.inc()
            else:
                self._searches.append(search)
                self._queued_results += _weight(search)

    def count(self, verdicts: Sequence[str], added: float, waited: float) -> None:
        self._requests.append((verdicts, added, waited))

    def _tally(self) -> None:
        """In batches, which costs a fraction of counting each request as it ends."""
        minute, outcomes = int(time.time()) // 60 * 60, Counter[str]()
        tallies = Counter[str]()
        with self._tallying:
            while self._requests:
                verdicts, added, waited = self._requests.popleft()
                self._metrics.added.observe(added)
                self._metrics.waited.observe(waited)
                outcomes.update(verdicts)
                tallies[f"added_ms:{ADDED_MS[bisect_left(ADDED_MS, added * 1000)]}"] += 1
            for verdict, count in outcomes.items():
                reason = verdict.partition("; reason=")[2]
                self._metrics.searches.labels("unchanged" if reason else "reranked", reason).inc(
                    count
                )
                tallies[f"unchanged:{reason}" if reason else "reranked"] += count
            if len(self._tallies) < MAX_TALLIES:
                self._tallies.update({(minute, name): count for name, count in tallies.items()})

    def _run(self) -> None:
        tallied = time.monotonic()
        while threading.main_thread().is_alive():
            threading.main_thread().join(WRITE_SECONDS)
            attempt("log", self._write_searches)
            if time.monotonic() - tallied >= TALLY_SECONDS:
                tallied = time.monotonic()
                attempt("log", self._write_tallies)
        for last in (self._write_searches, self._tally, self._write_tallies, self._log.finish):
            attempt("log", last)

    def _write_searches(self) -> None:
        """Searches leave the queue only once written, so a short outage loses none."""
        for _ in range(0, len(self._searches), _BATCH):
            with self._lock:
                batch = [self._searches[i] for i in range(min(_BATCH, len(self._searches)))]
            self._log.record(batch)
            with self._lock:
                for _ in batch:
                    self._queued_results -= _weight(self._searches.popleft())

    def _write_tallies(self) -> None:
        with self._tallying:
            tallies = self._tallies.copy()
        if tallies:
            self._log.add_tallies(tallies)
            with self._tallying:
                self._tallies -= tallies


def _weight(search: Search) -> int:
    return max(len(search.ids), 10)
