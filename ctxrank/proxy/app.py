"""The proxy as a Flask application."""

from pathlib import Path

import flask
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from ctxrank.proxy.bodies import read_body
from ctxrank.proxy.events import MAX_BYTES, Events, parse_events
from ctxrank.proxy.front import Front
from ctxrank.proxy.gateway import Gateway
from ctxrank.proxy.health import readiness
from ctxrank.proxy.live import Live
from ctxrank.proxy.messages import Refusal
from ctxrank.proxy.metrics import Metrics
from ctxrank.proxy.recorder import Recorder
from ctxrank.proxy.reranking import Reranking
from ctxrank.proxy.searches import Searches
from ctxrank.proxy.sessions import Sessions
from ctxrank.proxy.upstream import Upstream
from ctxrank.settings import Settings
from ctxrank.stores import Stores


def create_app(settings: Settings) -> flask.Flask:
    """Call once in each worker: it starts the worker's background threads."""
    stores, metrics = Stores(settings), Metrics()
    live, recorder = Live(settings, stores), Recorder(stores.log, metrics)
    upstream = Upstream(settings.engine, settings.timeout)
    sessions = Sessions(stores.state)
    searches = Searches(upstream, Reranking(settings, live, sessions, recorder))
    events = Events(settings, stores, metrics)
    app = flask.Flask(__name__, static_folder=None)

    @app.post("/_ctxrank/events")
    def post_events() -> ResponseReturnValue:
        batch = parse_events(read_body(flask.request.environ, MAX_BYTES))
        events.accept(batch)
        return {"accepted": len(batch)}, 202

    @app.get("/_ctxrank/client.js")
    def client_script() -> ResponseReturnValue:
        return flask.send_file(Path(__file__).with_name("client.js"), max_age=3600)

    @app.get("/_ctxrank/health")
    def health() -> ResponseReturnValue:
        return {"status": "ok", "model": live.lineup.active}

    @app.get("/_ctxrank/ready")
    def ready() -> ResponseReturnValue:
        checks = readiness(settings, live, stores, sessions)
        return checks, 200 if checks["engine"] else 503

    @app.errorhandler(Refusal)
    def refused(refusal: Refusal) -> ResponseReturnValue:
        metrics.refusals.labels(refusal.status).inc()
        response = refusal.response()
        return response.body, response.status, response.headers

    @app.errorhandler(HTTPException)
    def not_ours(error: HTTPException) -> ResponseReturnValue:
        return refused(Refusal(error.code or 500, "ctxrank_exception", error.name))

    gateway = Gateway(settings, live, upstream, searches)
    app.wsgi_app = Front(settings, app.wsgi_app, gateway, recorder, metrics)  # type: ignore[method-assign]
    live.start()
    recorder.start()
    return app
