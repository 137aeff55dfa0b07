"""Store speed: python -m benchmarks.stores [--searches N] [--redis-url URL] [--log-url URL]"""

import argparse
import statistics
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice

from benchmarks.import_rate import simulated_searches
from ctxrank.engine.client import Engine
from ctxrank.records import Search
from ctxrank.settings import load_settings
from ctxrank.stores import Stores
from ctxrank.stores.contract import Log, State


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def report(label: str, calls: Iterable[Callable[[], object]]) -> None:
    print(f"{label}: {statistics.median(map(seconds, calls)) * 1000:,.2f} ms", flush=True)


def measure_state(state: State, searches: list[Search]) -> None:
    report("state: add a search", (partial(state.add, s) for s in searches))
    report("state: read a session", (partial(state.recent, s.session) for s in searches))


def measure_log(log: Log, count: int) -> None:
    def write(batch: list[Search]) -> None:
        log.record(batch)
        log.flush()

    searches, spent = simulated_searches(count), 0.0
    while batch := list(islice(searches, 1000)):
        spent += seconds(partial(write, batch))
    print(f"log: record and flush: {count / spent:,.0f} searches a second", flush=True)
    print(f"log: scan: {count / seconds(lambda: sum(1 for _ in log.scan())):,.0f} a second")
    latest = log.latest(100)
    report("log: record an event", (partial(log.record, [s]) for s in latest))
    report("log: find a search", (partial(log.find, s.id) for s in latest))
    report("log: first size", [log.size])
    report("log: forget", (partial(log.forget, s.session, s.time) for s in latest[:3]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, default=100_000)
    parser.add_argument("--redis-url")
    parser.add_argument("--log-url")
    options = vars(parser.parse_args())
    count, prefix = options.pop("searches"), f"bench-{uuid.uuid4().hex}"
    with tempfile.TemporaryDirectory() as folder:
        settings = load_settings(**options, data=folder, log_prefix=prefix)
        stores = Stores(settings)
        measure_state(stores.state, list(simulated_searches(2000)))
        try:
            measure_log(stores.log, count)
        finally:
            if settings.log_engine:
                for role in ("searches", "forgotten"):
                    Engine(settings.log_engine).request(
                        "DELETE", f"/{prefix}-{role}-1", allow=[404]
                    )


if __name__ == "__main__":
    main()
