"""How long each dashboard page takes on a large embedded log of simulated searches.

    python benchmarks/dashboard.py [SEARCHES]

The worst case for the experiment page: every search belongs to the running experiment.
"""

import random
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from flask import Flask

from ctxrank.cli.output import print_table
from ctxrank.dashboard import create_dashboard
from ctxrank.experiments.lifecycle import start_experiment
from ctxrank.models.model import Model
from ctxrank.proxy.metrics import ADDED_MS
from ctxrank.records import Arm, Click, Search, digest, hash_session
from ctxrank.settings import load_settings
from ctxrank.stores import Stores

MONTH = 30 * 24 * 60 * 60
QUERIES = ("jaguar", "jaguar speed", "cheetah speed")
TALLIES = ("reranked", "unchanged:sort", *(f"added_ms:{bound:g}" for bound in ADDED_MS[:10]))


def simulated_search(number, when, rng):
    session, turn = divmod(number, len(QUERIES))
    ids = [f"doc-{doc}" for doc in rng.sample(range(100), 30)]
    return Search(
        key=digest(str(number)),
        id=str(number),
        session=hash_session(str(session)),
        time=when,
        query=QUERIES[turn],
        ids=ids,
        shown=10,
        terms=["jaguar", "speed", "cheetah"],
        matches={"title": [rng.getrandbits(3) for _ in ids]},
        clicks=[Click(ids[rng.randrange(10)], when + 1)] * rng.randrange(2),
        model="m",
        arm=Arm("trial", "ab"[session % 2]),
    )


def fill(stores, count):
    start, rng = time.time() - MONTH, random.Random(0)
    features = {"features": ["rank", "clicked_previous"], "weights": [1.0, -1.0]}
    stores.models.save(Model(name="m", kind="ranksvm", fields=["title"], **features))
    start_experiment(stores, "split", start, name="trial")
    for first in range(0, count, 20_000):
        numbers = range(first, min(first + 20_000, count))
        stores.log.add([simulated_search(n, start + MONTH * n / count, rng) for n in numbers])
    minutes = range(int(start // 60 * 60), int(start + MONTH), 60)
    stores.log.add_tallies(Counter((minute, name) for minute in minutes for name in TALLIES))


def time_pages(settings):
    app = Flask(__name__)
    app.register_blueprint(create_dashboard(settings, Stores(settings)))
    client = app.test_client()

    def milliseconds(path):
        began = time.perf_counter()
        assert client.get(path).status_code == 200
        return f"{(time.perf_counter() - began) * 1000:,.0f}"

    paths = ["/", "/?span=day", "/sessions", f"/sessions/{hash_session('5')}", "/searches/17"]
    paths += ["/principles", "/models", "/experiments"]
    rows = [(path, milliseconds(path), milliseconds(path)) for path in paths]
    print_table(("page", "first view, ms", "next view, ms"), rows)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        given = load_settings(data=Path(folder))
        fill(Stores(given), int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
        time_pages(given)
