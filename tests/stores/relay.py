"""A relay to a real engine that fails on request, in ways that cannot be had from the engine."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests

BUSY = {"type": "es_rejected_execution_exception", "reason": "the queue is full"}


class Relay(ThreadingHTTPServer):
    """`on_bulk(path, body, send)` returns a status and a reply, or None to hang up."""

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.down = False
        self.on_bulk = None


class _Handler(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if self.server.down:
            return
        if self.server.on_bulk and "/_bulk" in self.path:
            answer = self.server.on_bulk(self.path, body, self.send)
        else:
            answer = self.send(body)
        if answer:
            data = json.dumps(answer[1]).encode()
            self.send_response(answer[0])
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

    do_GET = do_POST = do_PUT = relay

    def send(self, body):
        headers = {"Content-Type": self.headers.get("Content-Type")}
        url = self.server.upstream + self.path
        reply = requests.request(self.command, url, data=body, headers=headers, timeout=60)
        return reply.status_code, reply.json()

    def log_message(self, *_):
        pass


@contextmanager
def faulty_relay(upstream):
    with Relay(upstream) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        yield relay
        relay.shutdown()
