import re
import time

import pytest
from flask import Flask

from ctxrank.dashboard import create_dashboard
from ctxrank.models.model import Model, Tree, Validation
from ctxrank.records import Click, Search, Snippet, hash_session
from ctxrank.settings import load_settings
from ctxrank.stores import Stores

MARKUP = "<img src=x onerror=alert(1)>\"'{{ 7*7 }}"
SHAPE = {"fields": ["title"], "features": ["rank", "skipped_previous", "added_previous:title"]}
LINEAR = Model(
    name="linear",
    kind="ranksvm",
    created=2,
    weights=[1, -2, 3],
    validation=Validation(gain=0.4, low=0.2, high=0.6, cases=90, earned=True),
    **SHAPE,
)
STUMP = Tree([1, -1, -1], [0.5, 0, 0], [1, -1, -1], [2, -1, -1], [0, 1, -2])
TREES = Model(name="trees", kind="lambdamart", created=1, weights=[1, 0, 0], trees=[STUMP], **SHAPE)


def jaguar_session(name, start):
    """Skips a, clicks b, then adds a term that only c has, and gets c, b, a."""
    common = {"session": hash_session(name), "ids": ["a", "b", "c"], "shown": 3}
    titles = [Snippet("Jaguar cars"), Snippet(MARKUP), Snippet("Jaguar speed " + "W" * 150)]
    first = Search(key=f"k1{name}", id=f"{name}-1", time=start, query="jaguar", **common)
    first.clicks, first.shown, first.snippets = [Click("b", start + 5)], 2, titles
    second = Search(
        key=f"k2{name}", id=f"{name}/2", time=start + 60, query="jaguar speed", **common
    )
    second.terms, second.matches, second.model = ["speed"], {"title": [0, 0, 1]}, "linear"
    second.clicks = [Click("c", start + 65)]
    third = Search(key=f"k3{name}", id=f"{name}-3", time=start + 120, query=MARKUP, **common)
    return [first, second.reordered([2, 1, 0]), third]


@pytest.fixture
def settings(tmp_path):
    return load_settings(data=tmp_path)


@pytest.fixture
def stores(settings):
    return Stores(settings)


@pytest.fixture
def filled(stores):
    """Sessions u0 to u29 in the last hour, and two models, of which `linear` is active."""
    start = (time.time() - 3000) // 60 * 60
    stores.log.add([s for n in range(30) for s in jaguar_session(f"u{n}", start + n * 60)])
    counts = {"reranked": 75, "unchanged:no_session": 25, "added_ms:1": 50, "added_ms:2": 50}
    stores.log.add_tallies({(int(start), name): count for name, count in counts.items()})
    for model in (TREES, LINEAR):
        stores.models.save(model)
        stores.models.activate(model.name)
    return stores


@pytest.fixture
def markup():
    return MARKUP


@pytest.fixture
def app(settings, stores):
    app = Flask(__name__)
    app.testing = True
    app.register_blueprint(create_dashboard(settings, stores))
    return app


@pytest.fixture
def client(app):
    return app.test_client()


@pytest.fixture
def token(client, filled):
    return re.search(r'name="csrf_token" value="(.+?)"', client.get("/models").text)[1]
