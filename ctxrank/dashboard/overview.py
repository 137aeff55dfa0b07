"""The first page: what the proxy is doing, and how people respond."""

import time

from flask import Blueprint, render_template, request

from ctxrank.dashboard.cache import Cache
from ctxrank.dashboard.traffic import SPANS, Traffic, measure_traffic, natural_span
from ctxrank.experiments.plan import running_experiment
from ctxrank.settings import Settings
from ctxrank.stores import Stores
from ctxrank.training.readiness import Readiness, readiness

# The reasons of the X-Ctxrank header. One that is missing here is shown by name alone.
REASONS = {
    "no_session": "The search had no session. Add the script tag, or send `X-Ctxrank-Session`.",
    "no_model": "No model was active. These searches are logged for training.",
    "no_text": "No user's text was found in the query. Send it as `ext.ubi.user_query`.",
    "earlier_page": "A later page of a search that began in the engine's order.",
    "control": "The engine's arm of a split experiment.",
    "shadow": "A shadow experiment scored it and changed nothing.",
    "sort": "Sorted by something other than score.",
    "size_0": "Asked for no hits, as facet counts do.",
    "deep_page": "A page far past the results that can move.",
    "scroll": "Pages with a scroll.",
    "search_after": "Pages with `search_after`.",
    "hybrid": "The engine fuses several lists, so a wider request would have other hits.",
    "knn_without_k": "Give the kNN clause its own `k`.",
    "rescore": "The request's own rescorer covers less than the window.",
    "no_mapping": "The index's mapping could not be read. Run `ctxrank doctor`.",
    "model_unavailable": "The active model could not be loaded. Roll back or train again.",
    "state_unavailable": "Session state could not be read. Run `ctxrank doctor`.",
    "engine_error": "The engine answered with an error.",
    "shard_failure": "Some of the engine's shards failed.",
    "additions_rejected": "The engine refused ctxrank's clauses. Run `ctxrank doctor`.",
    "internal_error": "A fault in ctxrank. The proxy's output has the details.",
}


def add_pages(pages: Blueprint, settings: Settings, stores: Stores) -> None:
    traffic, ready = Cache[Traffic](), Cache[Readiness]()

    @pages.get("/")
    def overview() -> str:
        now = time.time()
        oldest, newest = next(stores.log.scan(), None), stores.log.latest(1)
        first, last = (oldest.time, newest[0].time) if oldest and newest else (now, now)
        span = request.args.get("span", "")
        if span not in SPANS:
            span = natural_span(first, last, now)
        since, until = (first, last) if span == "all" else (now - SPANS[span][1], now)
        return render_template(
            "overview.html",
            span=span,
            spans=SPANS,
            traffic=traffic.get(span, lambda: measure_traffic(stores.log, since, until)),
            reasons=REASONS,
            readiness=ready.get(None, lambda: readiness(stores)),
            active=stores.models.active(settings.scoring),
            experiment=running_experiment(stores.shelf),
            port=settings.port,
        )
