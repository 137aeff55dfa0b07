"""Whether a worker can answer searches, and whether it can rerank them."""

from ctxrank.proxy.live import Live
from ctxrank.proxy.messages import Refusal, Request
from ctxrank.proxy.periodic import attempt
from ctxrank.proxy.sessions import Sessions
from ctxrank.proxy.upstream import Upstream
from ctxrank.settings import Settings
from ctxrank.stores import Stores


def readiness(
    settings: Settings, live: Live, stores: Stores, sessions: Sessions
) -> dict[str, bool]:
    """Only `engine` decides readiness: without the others, searches are still answered."""
    try:
        request = Request("GET", [], {}, {}, b"")
        engine = Upstream(settings.engine, timeout=2.0).send(request).status < 500
    except Refusal:
        engine = False
    lineup = live.lineup
    return {
        "engine": engine,
        "mapping": live.schema is not None,
        "state": not sessions.failing and attempt("state", lambda: stores.state.recent("")),
        "model": lineup.active in lineup.rankers,
    }
