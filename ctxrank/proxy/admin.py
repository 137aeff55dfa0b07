"""The admin port: the dashboard and metrics, behind a token wherever it is not on loopback."""

import hmac
import time
from urllib.parse import urlsplit

import flask
from flask.typing import ResponseReturnValue
from prometheus_client import CONTENT_TYPE_LATEST

from ctxrank.dashboard import create_dashboard
from ctxrank.proxy.logs import inform
from ctxrank.proxy.metrics import summed_over_workers
from ctxrank.proxy.periodic import every
from ctxrank.settings import Settings, is_loopback
from ctxrank.stores import Stores

UPKEEP_SECONDS = 60.0


def create_admin(settings: Settings) -> flask.Flask:
    stores = Stores(settings)
    app = flask.Flask(__name__, static_folder=None)
    app.config["MAX_CONTENT_LENGTH"] = 64 * 1024

    @app.before_request
    def check_access() -> ResponseReturnValue | None:
        request = flask.request
        if settings.admin_token is None:
            # A hostile site can point a name of its own at 127.0.0.1.
            if is_loopback(urlsplit(f"//{request.host}").hostname):
                return None
            return "Open the admin port as localhost, or set CTXRANK_ADMIN_TOKEN.\n", 403
        given = request.authorization and (
            request.authorization.token or request.authorization.password
        )
        expected = settings.admin_token.get_secret_value()
        if given and hmac.compare_digest(given.encode(), expected.encode()):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="ctxrank"'}
        return "Give the admin token as the password, or as a bearer token.\n", 401, challenge

    @app.get("/metrics")
    def metrics() -> ResponseReturnValue:
        return summed_over_workers(), {"Content-Type": CONTENT_TYPE_LATEST}

    def expire() -> None:
        if days := settings.retention_days:
            before = time.time() - days * 24 * 60 * 60
            if erased := stores.log.expire(before):
                inform("retention", f"Erased {erased} searches older than {days:g} days")

    app.register_blueprint(create_dashboard(settings, stores))
    every(UPKEEP_SECONDS, "retention", expire, at_once=True)
    every(UPKEEP_SECONDS, "state", lambda: stores.state.maintain(time.time()), at_once=True)
    return app
