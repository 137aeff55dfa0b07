"""A real `ctxrank serve` process, and a search UI's view of it."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

from ctxrank.models.model import Model
from ctxrank.settings import load_settings
from ctxrank.stores import Stores
from tests.support.services import free_port, is_listening


def eventually(check, seconds=30):
    """Return the first true result of `check()`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def new_session():
    return uuid.uuid4().hex


def ids(reply):
    return [hit["_id"] for hit in reply["hits"]["hits"]]


def query_id(reply):
    return reply["ext"]["ubi"]["query_id"]


def event(search_id, doc, action="click", **attributes):
    attributes["object"] = {"object_id": doc}
    return {"action_name": action, "query_id": search_id, "event_attributes": attributes}


def linear_model(weights, fields=("title", "text"), **more):
    """A hand-built model from {feature: weight}."""
    return Model(
        name=f"m-{uuid.uuid4().hex[:8]}",
        kind="ranksvm",
        fields=list(fields),
        features=list(weights),
        weights=list(weights.values()),
        **more,
    )


class Proxy:
    def __init__(self, process, port, index, stores, log_path, workers):
        self.process = process
        self.port = port
        self.url = f"http://127.0.0.1:{port}"
        self.admin_url = f"http://127.0.0.1:{port + 1}"
        self.index = index
        self.stores = stores
        self._log_path = log_path
        self._workers = workers

    def output(self):
        return self._log_path.read_text()

    def post(self, body, session=None, path=None, headers=(), **options):
        """Each request opens its own connection, and so may reach any worker."""
        headers = dict(headers) | ({"X-Ctxrank-Session": session} if session else {})
        url = self.url + (path or f"/{self.index}/_search")
        return requests.post(url, json=body, headers=headers, timeout=60, **options)

    def search(self, text, session, **body):
        """The reply, with its X-Ctxrank header under `verdict`."""
        query = {"multi_match": {"query": text, "fields": ["title", "text"]}}
        response = self.post({"query": query, **body}, session)
        assert response.status_code == 200, response.text
        return response.json() | {"verdict": response.headers["X-Ctxrank"]}

    def batch(self, bodies, session):
        """The items of the reply to an `_msearch`."""
        data = "".join(f"{{}}\n{json.dumps(body)}\n" for body in bodies)
        headers = {"Content-Type": "application/x-ndjson"}
        response = self.post(None, session, f"/{self.index}/_msearch", headers, data=data)
        assert response.status_code == 200, response.text
        return response.json()["responses"]

    def send_events(self, events):
        return self.post(events, path="/_ctxrank/events")

    def click(self, search_id, doc):
        response = self.send_events(event(search_id, doc))
        assert response.status_code == 202, response.text

    def activate(self, model):
        """Save and activate a model, and wait until every worker serves it."""
        self.stores.models.save(model)
        self.stores.models.activate(model.name)
        self.await_model(model.name)

    def await_model(self, name):
        """Asks the server's log, since requests may all reach the same worker."""

        def latest_of_each_worker():
            lines = (line for line in self.output().split("\n")[:-1] if '"Serving ' in line)
            return list({e["pid"]: e["message"] for e in map(json.loads, lines)}.values())

        message = f"Serving {name or 'the order of the engine'}"
        eventually(lambda: latest_of_each_worker().count(message) >= self._workers)
        assert requests.get(f"{self.url}/_ctxrank/health", timeout=60).json()["model"] == name

    def logged(self, search_id):
        return eventually(lambda: self.stores.log.find(search_id))[0]

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


@contextmanager
def running_proxy(engine_url, index, data_dir, *options, env=None):
    """`env` adds CTXRANK_* variables. `proxy.stores` follows those, but not `options`."""
    env = env or {}
    port = free_port(2)
    given = {name[8:].lower(): value for name, value in env.items() if name[:8] == "CTXRANK_"}
    stores = Stores(load_settings(**given, data=data_dir))
    command = [sys.executable, "-m", "ctxrank", "serve", "--upstream", engine_url]
    command += ["--index", index, "--data", data_dir, "--port", port, *options]
    with tempfile.TemporaryDirectory() as folder, open(f"{folder}/output", "wb") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env={**os.environ, **env, "TMPDIR": folder},
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        workers = int(options[options.index("--workers") + 1]) if "--workers" in options else 2
        proxy = Proxy(process, port, index, stores, Path(output.name), workers)
        try:
            eventually(lambda: process.poll() is not None or is_listening(port), seconds=120)
            assert process.poll() is None, proxy.output()
            yield proxy
        finally:
            proxy.kill()
            print(proxy.output())
