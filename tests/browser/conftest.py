"""A site on one origin, the proxy on another, and the recipes of docs/browser.md to join them."""

import re
import shutil
import subprocess
import threading
import time
from pathlib import Path

import pytest
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from ctxrank.models.model import Model
from ctxrank.records import hash_session
from ctxrank.settings import load_settings
from ctxrank.stores import Stores
from tests.support.proxy import running_proxy
from tests.support.services import node_environment

ROOT = Path(__file__).parents[2]
# Longer titles score lower, so the engine's order for "jaguar" and for "cat" is d0, d1, ...
DOCUMENTS = {
    f"d{n}": {"title": f"jaguar cat {'x ' * n}d{n}", "url": f"/doc/d{n}"} for n in range(12)
}
DEMOTES_CLICKED = Model(
    name="demotes-clicked",
    kind="ranksvm",
    fields=["title"],
    features=["rank", "clicked_previous"],
    weights=[1.0, -5.0],
)


class Site:
    """Serves `pages` by path, `app` at / if there is one, and a blank page anywhere else."""

    def __init__(self):
        self.pages, self.app, self.session_headers = {}, None, []
        self.server = make_server("127.0.0.1", 0, self, threaded=True)
        self.url = f"http://localhost:{self.server.port}"

    def __call__(self, environ, start_response):
        request = Request(environ)
        self.session_headers += request.headers.getlist("X-Ctxrank-Session")
        if self.app and request.path == "/":
            return self.app(environ, start_response)
        kind = "text/javascript" if request.path.endswith(".js") else "text/html"
        page = self.pages.get(request.path, "<p>A page")
        return Response(page, mimetype=kind)(environ, start_response)


@pytest.fixture(scope="module")
def _site():
    site = Site()
    threading.Thread(target=site.server.serve_forever, daemon=True).start()
    yield site
    site.server.shutdown()


@pytest.fixture
def site(_site):
    _site.pages, _site.app, _site.session_headers = {}, None, []
    return _site


@pytest.fixture(scope="module")
def index(one_engine_url, make_index):
    return make_index(one_engine_url, DOCUMENTS)


@pytest.fixture(scope="module")
def proxy(one_engine_url, index, _site, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    models = Stores(load_settings(data=data)).models
    models.save(DEMOTES_CLICKED)
    models.activate(DEMOTES_CLICKED.name)
    with running_proxy(one_engine_url, index, data, "--cors-origin", _site.url) as running:
        yield running


@pytest.fixture
def recipe(proxy, index):
    """The first code block under a heading, pointed at this proxy and index."""

    def read(heading):
        text = (ROOT / "docs" / "browser.md").read_text(encoding="utf-8")
        code = re.search(rf"## {heading}\n.*?```\w+\n(.*?)```", text, re.DOTALL)[1]
        return code.replace("http://localhost:9280", proxy.url).replace("articles", index)

    return read


@pytest.fixture
def script_tag(proxy):
    return f'<script src="{proxy.url}/_ctxrank/client.js"></script>'


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 800, "height": 600}) as context:
        context.set_default_timeout(20_000)
        errors = []
        context.on("weberror", lambda error: errors.append(error.error))
        yield context.new_page()
        assert errors == []


@pytest.fixture
def logged(page, proxy):
    """Wait until one of the browser's searches for `query` is in the log and passes `check`."""

    def wait(query, check=lambda search: True):
        deadline = time.monotonic() + 20
        while True:
            (cookie,) = page.context.cookies()
            searches = proxy.stores.log.session(hash_session(cookie["value"]))
            if found := [s for s in searches if s.query == query and check(s)]:
                return found[-1]
            assert time.monotonic() < deadline, searches
            page.wait_for_timeout(50)

    return wait


@pytest.fixture(scope="session")
def node(tmp_path_factory):
    """Run a command in a folder that has the locked npm packages, and return its output."""
    folder, env = tmp_path_factory.mktemp("js"), node_environment()

    def run(*command, stdin=""):
        done = subprocess.run(
            command, cwd=folder, env=env, input=stdin, capture_output=True, text=True, timeout=300
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    for name in ("package.json", "package-lock.json"):
        shutil.copy(ROOT / "tests" / "js" / name, folder)
    run("npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline")
    return run
