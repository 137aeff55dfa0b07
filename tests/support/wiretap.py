"""A relay in front of a real engine that records what it is sent, and can misbehave."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import urllib3


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes


class Wiretap:
    """Set `fault` to a function of (seen, forward) that returns (status, body), or None."""

    def __init__(self):
        self.url = None
        self.seen = []
        self.fault = None

    def searches(self):
        return [seen for seen in self.seen if "search" in seen.path]


@contextmanager
def wiretap(engine_url, tls=None):
    tap, pool = Wiretap(), urllib3.PoolManager(maxsize=16)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            seen = Seen(self.command, self.path, headers, body)
            tap.seen.append(seen)

            def forward():
                reply = pool.request(seen.method, engine_url + seen.path, body, headers=headers)
                return reply.status, reply.data

            status, data = (tap.fault and tap.fault(seen, forward)) or forward()
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        tap.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield tap
        finally:
            server.shutdown()
