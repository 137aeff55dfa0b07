"""Servers and programs other than the engine: Valkey, Node.js and Chromium."""

import os
import random
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from ctxrank.demo.downloads import conda_prefix
from ctxrank.demo.processes import server


def free_port(count=1):
    """The first of `count` consecutive free loopback ports.

    Below the ephemeral range, where an outgoing connection could take one at any moment.
    """
    while True:
        port = random.SystemRandom().randrange(20000, 32000)
        if all(_is_free(port + step) for step in range(count)):
            return port


def _is_free(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except (OSError, OverflowError):
        return False
    return True


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def redis_server(*options, port=None):
    """Yield the URL of an empty Valkey. Reuse a `port` to bring one back after an outage."""
    port = port or free_port()
    program = conda_prefix("valkey-server") / "bin" / "valkey-server"
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", *options]
    with server(command, Path(tempfile.mkdtemp()), lambda: is_listening(port)):
        yield f"redis://127.0.0.1:{port}/0"


def node_environment():
    """An `env` for subprocesses in which `node` and `npm` are found."""
    if shutil.which("node") and shutil.which("npm"):
        return dict(os.environ)
    programs = conda_prefix("nodejs=22") / "bin"
    return {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}


def chromium_path(playwright):
    """Chromium from PATH, else Playwright's own build, else (as root) Debian's."""
    installers = [[sys.executable, "-m", "playwright", "install", "chromium", "--no-shell"]]
    if os.geteuid() == 0 and shutil.which("apt-get"):
        # Unlike Playwright's download, this brings the system libraries that Chromium needs.
        installers.insert(0, ["sh", "-c", "apt-get update && apt-get install -y chromium"])
    output = ""
    while not (found := _installed_chromium(playwright)):
        if not installers:
            pytest.fail(f"Put chromium on PATH; installing it failed:\n{output}", pytrace=False)
        result = subprocess.run(
            installers.pop(0),
            env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"},
            capture_output=True,
            text=True,
        )
        output += (result.stdout + result.stderr)[-1000:]
    return found


def _installed_chromium(playwright):
    names = ["chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path]
    return next(filter(None, map(shutil.which, names)), None)
