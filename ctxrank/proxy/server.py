"""Running the proxy's workers and the admin port on Granian."""

import gc
import logging.config
import os
import signal
import socket
import tempfile
from collections.abc import Callable
from functools import partial
from typing import Any

from granian import Granian
from granian.constants import HTTPModes, Interfaces, RuntimeModes
from granian.log import LogLevels

from ctxrank.errors import CtxrankError, InputError
from ctxrank.proxy import logs
from ctxrank.proxy.cors import Cors
from ctxrank.proxy.supervision import kept_running, stop_with_parent
from ctxrank.settings import Settings, is_loopback

_MAX_CONNECTIONS = 4096

Factory = Callable[[Settings], Any]


def serve(settings: Settings) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the requests in hand and write what is queued."""
    settings.require_index()
    Cors(settings.cors_origin)
    if not is_loopback(settings.admin_host) and not settings.admin_token:
        raise InputError("An admin port off loopback needs a token: set CTXRANK_ADMIN_TOKEN.")
    if settings.lend_credentials and not settings.engine.authorization:
        raise InputError("--lend-credentials needs CTXRANK_API_KEY, or a user in --upstream.")
    check_ports(settings)
    logging.config.dictConfig(logs.CONFIG)
    logs.inform(
        "start",
        f"Proxy on http://{settings.host}:{settings.port} for {settings.engine.url}; "
        f"dashboard on http://{settings.admin_host}:{settings.dashboard_port}",
    )
    _serve_both(settings, _proxy)


def serve_as_child(settings: Settings, factory: Factory) -> None:
    """Serve the application that `factory` makes, for as long as the parent process lives."""
    stop_with_parent()
    _serve_both(settings, factory)


def check_ports(settings: Settings) -> None:
    admin_port = settings.dashboard_port
    if admin_port == settings.port:
        raise InputError("--admin-port must differ from --port.")
    # Granian's workers share their port, and would share it with another server unasked.
    for host, port in ((settings.host, settings.port), (settings.admin_host, admin_port)):
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            socket.create_server((host, port), family=family).close()
        except OSError as error:
            raise CtxrankError(f"Cannot listen on {host}:{port}: {error.strerror}") from error


def _serve_both(settings: Settings, factory: Factory) -> None:
    with tempfile.TemporaryDirectory(prefix="ctxrank-metrics-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        with kept_running("admin", partial(_serve_admin, settings)):
            _run(factory, settings, settings.host, settings.port, settings.workers)


def _run(factory: Factory, settings: Settings, host: str, port: int, workers: int) -> None:
    Granian(
        "ctxrank",
        address="127.0.0.1" if host == "localhost" else host,
        port=port,
        interface=Interfaces.WSGI,
        http=HTTPModes.http1,
        websockets=False,
        runtime_mode=RuntimeModes.st,
        workers=workers,
        blocking_threads=settings.threads,
        backpressure=_MAX_CONNECTIONS,
        respawn_failed_workers=True,
        workers_kill_timeout=int(settings.timeout) + 10,
        log_level=LogLevels.error,
        log_dictconfig=logs.CONFIG,
    ).serve(target_loader=partial(_load, factory, settings), wrap_loader=False)


def _serve_admin(settings: Settings) -> None:
    stop_with_parent()
    _run(_admin, settings, settings.admin_host, settings.dashboard_port, workers=1)


def _load(factory: Factory, settings: Settings) -> Any:
    # Until it serves, a forked worker has its parent's handler, which would swallow the signal.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    stop_with_parent()
    app = factory(settings)
    # What has been imported lives for ever, and requests leave few cycles to collect.
    gc.freeze()
    gc.set_threshold(20_000)
    return app


# Imported in the workers, once prometheus_client can see where they share their metrics.
def _proxy(settings: Settings) -> Any:
    from ctxrank.proxy.app import create_app

    return create_app(settings)


def _admin(settings: Settings) -> Any:
    from ctxrank.proxy.admin import create_admin

    return create_admin(settings)
