"""Prometheus metrics. Each worker writes to its own file, and the admin port sums them."""

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

ADDED_MS = (0.1, 0.2, 0.35, 0.5, 0.75, 1, 1.5, 2, 3, 5, 10, 25, 100, float("inf"))


class Metrics:
    def __init__(self) -> None:
        self.searches = Counter(
            "ctxrank_searches", "Searches answered.", ["outcome", "reason"], registry=None
        )
        self.added = Histogram(
            "ctxrank_added_seconds",
            "Time that a search request spent in the proxy, apart from waiting for the engine.",
            buckets=[bound / 1000 for bound in ADDED_MS],
            registry=None,
        )
        self.waited = Histogram(
            "ctxrank_engine_seconds", "Time spent waiting for the engine.", registry=None
        )
        self.events = Counter("ctxrank_events", "Events accepted.", ["action"], registry=None)
        self.refusals = Counter(
            "ctxrank_refusals", "Errors that the proxy itself answered.", ["status"], registry=None
        )
        self.dropped = Counter(
            "ctxrank_log_dropped", "Searches not logged because the log was down.", registry=None
        )


def summed_over_workers() -> bytes:
    registry = CollectorRegistry()
    MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
