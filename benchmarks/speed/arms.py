"""The set-ups that are compared, each a real server with two workers."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.corpus import Session, category
from benchmarks.speed.load import Client, click_call, search_call
from ctxrank.demo.downloads import conda_prefix
from ctxrank.demo.processes import server
from ctxrank.engine.client import Engine
from ctxrank.progress import say
from tests.support.proxy import running_proxy
from tests.support.services import free_port, is_listening

TRAINING_SESSIONS = 700
_ROOT = Path(__file__).parents[2]
_NGINX = """
daemon off; worker_processes 2; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off; keepalive_requests 1000000; proxy_buffers 64 64k; proxy_max_temp_file_size 0;
    upstream engine {{ server {upstream}; keepalive 32; }}
    server {{
        listen 127.0.0.1:{port};
        location / {{
            proxy_pass http://engine; proxy_http_version 1.1; proxy_set_header Connection "";
        }}
    }}
}}
"""


class Arm(NamedTuple):
    name: str
    url: str
    reranks: bool = False  # ctxrank, with a session
    pid: int | None = None


def train_models(engine: Engine, index, data):
    """Log simulated clicks through the proxy, and train for each mode that the engine has."""
    rng, client = random.Random(0), Client(4)
    sessions = [Session(rng) for _ in range(TRAINING_SESSIONS)]
    with running_proxy(engine.url, index, data) as proxy:
        for _ in range(3):
            replies = client.run([search_call(proxy.url, index, "plain", s) for s in sessions])
            pairs = zip(sessions, (json.loads(reply) for _, reply in replies), strict=True)
            client.run([_clicks(proxy.url, *pair, rng) for pair in pairs])
        proxy.stop()
    has_plugin = "stores" in engine.request("GET", "/_ltr", allow=[400, 404, 405])
    modes = ["proxy", "engine", *["ltr"] * has_plugin]
    ctxrank = [sys.executable, "-m", "ctxrank"]
    common = ["--upstream", engine.url, "--index", index, "--data", data]
    for mode in modes:
        command = [*ctxrank, "train", "--force", "--json", "--scoring", mode, *common]
        report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        say(f"{mode} scoring: {report['validation']['details']['learner']}")
    if has_plugin:
        subprocess.run([*ctxrank, "upload", *common], stdout=sys.stderr, check=True)
    return modes


def _clicks(url, session, reply, rng):
    def appeal(hit):
        return 0.6 if hit["_source"]["categories"] == [category(session.topic)] else 0.05

    hits = enumerate(reply["hits"]["hits"], 1)
    docs = [hit["_id"] for rank, hit in hits if rng.random() < appeal(hit) / rank**0.5]
    return click_call(url, reply["ext"]["ubi"]["query_id"], docs)


@contextmanager
def running_arms(upstream, index, window, data, modes):
    env = {**os.environ, "UPSTREAM": upstream, "WINDOW": str(window), "PYTHONPATH": str(_ROOT)}
    python = [sys.executable, "-m"]
    with ExitStack() as stack:

        def start(name, command):
            port, folder = free_port(), Path(tempfile.mkdtemp())
            config = _NGINX.format(upstream=upstream.partition("//")[2], port=port)
            (folder / "nginx.conf").write_text(config)
            command = [str(part).format(port=port, folder=folder) for part in command]
            process = stack.enter_context(
                server(command, folder, lambda: is_listening(port), env=env)
            )
            return Arm(name, f"http://127.0.0.1:{port}", pid=process.pid)

        nginx = shutil.which("nginx") or conda_prefix("nginx") / "bin" / "nginx"
        granian = "granian --interface wsgi --workers 2 --blocking-threads 32 --port {port}"
        gunicorn = "gunicorn --workers 2 --threads 8 --keep-alive 600 --bind 127.0.0.1:{port}"
        arms = [
            Arm("direct", upstream),
            start("nginx", [nginx, "-p", "{folder}", "-c", "nginx.conf"]),
            start("bare Flask", [*python, *granian.split(), "benchmarks.speed.bare:app"]),
            start("usual", [*python, *gunicorn.split(), "benchmarks.speed.usual:app"]),
        ]
        for mode in modes:
            options = ["--scoring", mode, "--window", window]
            proxy = stack.enter_context(running_proxy(upstream, index, data, *options))
            proxy.await_model(proxy.stores.models.active(mode))
            arms.append(Arm(mode, proxy.url, reranks=True, pid=proxy.process.pid))
        arms.append(arms[4]._replace(name="passed through", reranks=False))
        time.sleep(3)  # until every worker has finished importing
        yield arms
