"""What can be checked without a Docker engine."""

import json
import os
import re
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from ctxrank.demo.downloads import conda_prefix

ROOT = Path(__file__).parent.parent
DOCKERFILE = (ROOT / "docker" / "Dockerfile").read_text()
REQUIRED = {"CTXRANK_INDEX": "books,films", "CTXRANK_ADMIN_TOKEN": "a-long-token-for-this-test"}


def compose_config(settings):
    program = next(conda_prefix("docker-compose").glob("*/**/docker-compose"))
    return subprocess.run(
        [program, "-f", ROOT / "docker" / "compose.yaml", "config", "--format", "json"],
        env={"PATH": os.environ["PATH"], **settings},
        capture_output=True,
        text=True,
    )


@pytest.fixture(scope="module")
def services():
    result = compose_config(REQUIRED)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["services"]


def test_ports_are_published_on_loopback_only(services):
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert {port["host_ip"] for port in ports} == {"127.0.0.1"}
    assert {port["target"] for port in ports} == {9200, 9280, 9281}


def test_the_proxy_waits_for_every_service_that_it_names(services):
    proxy = services["ctxrank"]
    hosts = set(re.findall(r"://(\w+):", json.dumps(proxy["environment"])))
    assert hosts == set(proxy["depends_on"]) == {"elasticsearch", "valkey"}
    assert all("healthcheck" in services[host] for host in hosts)


@pytest.mark.parametrize("missing", REQUIRED)
def test_the_stack_has_no_default_token_or_index(missing):
    result = compose_config({name: REQUIRED[name] for name in REQUIRED if name != missing})
    assert result.returncode != 0
    assert missing in result.stderr


def test_the_image_does_not_run_as_root():
    last_stage = DOCKERFILE.rpartition("\nFROM ")[2]
    assert int(re.findall(r"^USER (\d+)$", last_stage, re.MULTILINE)[-1]) > 0


def test_the_build_is_given_all_that_the_wheel_needs():
    config = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wheel = config["tool"]["hatch"]["build"]["targets"]["wheel"]
    project = config["project"]
    needed = {"pyproject.toml", "uv.lock", project["readme"], *project["license-files"]}
    needed |= {*wheel["packages"], *wheel["force-include"]}
    copied = " ".join(re.findall(r"^COPY (?!--from)(.+) \S+$", DOCKERFILE, re.MULTILINE)).split()
    allowed = re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert needed == set(copied) == set(allowed)


@pytest.mark.parametrize(("status", "exit_status"), [(200, 0), (503, 1)])
def test_the_health_check_follows_the_health_endpoint(status, exit_status):
    class Health(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status if self.path == "/_ctxrank/health" else 404)
            self.end_headers()

    _, *arguments = json.loads(re.search(r"HEALTHCHECK.*?CMD (\[.*?\])\n", DOCKERFILE, re.S)[1])
    with HTTPServer(("127.0.0.1", 0), Health) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        env = {**os.environ, "CTXRANK_PORT": str(proxy.server_port)}
        result = subprocess.run([sys.executable, *arguments], env=env, capture_output=True)
    assert (result.returncode, result.stderr) == (exit_status, b"")
