"""`serve --scoring engine` and `--scoring ltr`, as a search UI and an operator meet them."""

import json
import random
import subprocess
import sys
import zlib
from contextlib import contextmanager
from urllib.parse import quote

import pytest
import requests
from msgspec.structs import replace

from ctxrank.context.session import context_at
from ctxrank.engine.ltr_model import LtrModel
from ctxrank.engine.ltr_uploads import Uploads
from ctxrank.settings import Settings
from ctxrank.training.run import train
from ctxrank.upload.workflow import Uploader
from tests.support.proxy import event, eventually, ids, new_session, query_id, running_proxy
from tests.support.scoring import (
    AWKWARD,
    MAPPINGS,
    WORDS,
    Site,
    corpus,
    engine_with_ltr,
    linear_model,
    model_scores,
    own_ltr_store,
    random_query,
    tree_model,
)

WINDOW = 12
DOCUMENTS = {doc: source | {"group": i % 40} for i, (doc, source) in enumerate(corpus().items())}
QUERY = "jaguar speed price"


class Served:
    """A proxy in one of the two modes, over three shards."""

    def __init__(self, proxy, site, settings):
        self.proxy = proxy
        self.site = site
        self.settings = settings

    def use(self, model):
        """Return once the engine does the scoring."""
        self.proxy.activate(model)
        uploads = Uploads(self.proxy.stores.shelf, self.settings.ltr_store)
        if model.scoring == "ltr" and not uploads.is_verified(LtrModel(model).name):
            Uploader(self.settings, self.proxy.stores, False, None).upload()
        eventually(lambda: self.stored(self.search(QUERY, self.session(1))).rescore)
        return model

    def search(self, text, session, **body):
        return self.proxy.search(text, session, **{"query": {"match": {"text": text}}} | body)

    def session(self, length, seed=0):
        rng, session = random.Random(seed), new_session()
        for _ in range(length):
            reply = self.search(random_query(rng), session)
            self.proxy.click(query_id(reply), rng.choice(ids(reply)))
        return session

    def stored(self, reply):
        return self.proxy.stores.state.find(query_id(reply))[0]

    def context(self, reply):
        search = self.stored(reply)
        session = self.proxy.stores.state.recent(search.session)
        return context_at(session, [s.key for s in session].index(search.key))

    def direct(self, path="", **body):
        body = {"query": {"match": {"text": QUERY}}, "size": 200} | body
        url = f"{self.site.url}/{self.proxy.index}/_search{path}"
        return requests.post(url, json=body, timeout=60).json()

    def assert_ordered_by(self, model, reply, first_pass, movable):
        """`first_pass` is the engine's own reply, and `movable` what was in the window."""
        context = self.context(reply)
        found = self.site.search(context)
        scores = {hit["_id"]: hit["_score"] for hit in first_pass["hits"]["hits"]}
        found = replace(found, scores=[scores.get(doc) for doc in found.ids])
        worth = model_scores(model, context, found)
        best = sorted((worth[doc] for doc in movable), reverse=True)
        assert reply["verdict"] == f"reranked; model={model.name}"
        assert [worth[doc] for doc in ids(reply)] == pytest.approx(best[:10], abs=1e-4)
        assert ids(reply) != ids(first_pass)[:10]

    def assert_scored_by_the_engine(self, model, reply, **body):
        assert b"window_size" in zlib.decompress(self.stored(reply).rescore)
        shards = (self.direct(f"?preference=_shards:{n}", **body) for n in range(3))
        movable = [doc for shard in shards for doc in ids(shard)[:WINDOW]]
        self.assert_ordered_by(model, reply, self.direct(**body), movable)

    def assert_scored_by_the_proxy(self, model, reply, **body):
        assert not self.stored(reply).rescore
        first_pass = self.direct(**body)
        self.assert_ordered_by(model, reply, first_pass, ids(first_pass)[:WINDOW])


@contextmanager
def serving(url, index, folder, scoring, store=None):
    settings = Settings(upstream=url, index=[index], data=folder, ltr_store=store)
    options = ["--scoring", scoring, "--window", WINDOW, "--workers", 1]
    options += ["--ltr-store", store] if store else []
    with running_proxy(url, index, folder, *options) as proxy:
        site = Site(url, index)
        if scoring == "ltr":  # an upload is checked against logged searches
            proxy.stores.log.add(site.session(0))
        yield Served(proxy, site, settings)


@pytest.fixture(scope="module")
def stock(engine_url, make_index, tmp_path_factory):
    index = make_index(engine_url, DOCUMENTS, MAPPINGS, shards=3)
    with serving(engine_url, index, tmp_path_factory.mktemp("data"), "engine") as served:
        yield served


@pytest.fixture(scope="module")
def ltr(start_engine, make_index, tmp_path_factory):
    with engine_with_ltr(start_engine) as (url, direct_url), own_ltr_store(url) as store:
        index = make_index(direct_url, DOCUMENTS, MAPPINGS, shards=3)
        with serving(url, index, tmp_path_factory.mktemp("data"), "ltr", store) as served:
            yield served


class BothModes:
    """Subclasses give the fixtures `served` and `models`, which are two that differ."""

    def test_the_order_is_the_models(self, served, models):
        for model in models:
            served.use(model)
            served.assert_scored_by_the_engine(model, served.search(QUERY, served.session(3)))

    def test_the_log_has_the_first_pass_scores(self, served, models):
        served.use(models[1])
        reply = served.search(QUERY, served.session(2))
        logged = served.proxy.logged(query_id(reply))
        plain = {hit["_id"]: hit["_score"] for hit in served.direct()["hits"]["hits"]}
        assert logged.ids == ids(reply) and logged.matches and any(logged.categories)
        assert logged.scores == pytest.approx([plain[doc] for doc in logged.ids], abs=1e-4)

    def test_a_very_long_session_is_still_scored_by_the_engine(self, served, models):
        model, session = served.use(models[1]), new_session()
        for turn in range(22):
            words = [f"w{turn}x{i}" for i in range(12)] + WORDS[turn % 7 :][:3]
            reply = served.search(" ".join(["jaguar", *words]), session, size=40)
            clicks = [event(query_id(reply), doc) for doc in ids(reply)[turn % 5 :: 5]]
            assert served.proxy.send_events(clicks).status_code == 202
        served.assert_scored_by_the_engine(model, served.search(QUERY, session))

    def test_awkward_text_and_ids_stay_text(self, served, models):
        model, session = served.use(models[1]), new_session()
        reply = served.search("jaguar " + " ".join(AWKWARD), session, size=90)
        for doc in AWKWARD:
            served.proxy.click(query_id(reply), doc)
        served.assert_scored_by_the_engine(model, served.search(QUERY, session))

    def test_the_model_applies_on_top_of_the_clients_own_rescore(self, served, models):
        model = served.use(models[1])
        query = {"rescore_query": {"match": {"title": "guitar"}}, "rescore_query_weight": 3}
        own = {"window_size": 50, "query": query}
        reply = served.search(QUERY, served.session(2), rescore=own)
        served.assert_scored_by_the_engine(model, reply, rescore=own)

    def test_a_collapsed_search_is_scored_by_the_proxy(self, served, models):
        model, collapse = served.use(models[1]), {"field": "group"}
        reply = served.search(QUERY, served.session(2), collapse=collapse)
        served.assert_scored_by_the_proxy(model, reply, collapse=collapse)

    def test_pages_hold_each_hit_once_whatever_happens_between_them(self, served, models):
        for seed, size in enumerate((7, 25)):
            rng = random.Random(seed)
            served.use(models[(seed + 1) % 2])
            session, seen = served.session(2, seed), []
            for page, start in enumerate(range(0, len(DOCUMENTS), size)):
                reply = served.search(QUERY, session, size=size, **{"from": start})
                seen += ids(reply)
                served.proxy.click(query_id(reply), rng.choice(ids(reply)))
                if page == 0:
                    served.use(models[seed % 2])
                if page == 1:
                    served.search(random_query(rng), session)
            assert sorted(seen) == sorted(DOCUMENTS)


class TestStockRescore(BothModes):
    @pytest.fixture
    def served(self, stock):
        return stock

    @pytest.fixture
    def models(self):
        return [linear_model("engine", seed) for seed in (0, 1)]

    def test_an_item_of_a_multi_search_is_scored_by_the_engine(self, served, models):
        model = served.use(models[1])
        (item,) = served.proxy.batch([{"query": {"match": {"text": QUERY}}}], served.session(2))
        served.assert_scored_by_the_engine(model, item | {"verdict": item["ext"]["ctxrank"]})

    def test_top_hits_are_the_engines_on_every_page(self, served, models):
        model = served.use(models[1])
        aggs = {"all": {"filter": {"match_all": {}}, "aggs": {"best": {"top_hits": {}}}}}
        expected = served.direct(aggs=aggs)["aggregations"]
        reply = served.search(QUERY, served.session(2), aggs=aggs)
        served.assert_scored_by_the_proxy(model, reply)
        assert reply["aggregations"] == expected
        session = served.session(2)
        first = served.search(QUERY, session)
        second = served.search(QUERY, session, aggs=aggs, **{"from": 10})
        rest = served.search(QUERY, session, size=200, **{"from": 20})
        assert second["aggregations"] == expected
        assert sorted(ids(first) + ids(second) + ids(rest)) == sorted(DOCUMENTS)

    def test_an_explained_search_is_scored_by_the_proxy(self, served, models):
        model = served.use(models[1])
        reply = served.search(QUERY, served.session(2), explain=True)
        served.assert_scored_by_the_proxy(model, reply)


class TestLtr(BothModes):
    @pytest.fixture
    def served(self, ltr):
        return ltr

    @pytest.fixture
    def models(self):
        return [linear_model("ltr"), tree_model()]


def test_a_model_that_is_not_uploaded_is_scored_by_the_proxy(ltr):
    model = linear_model("ltr", seed=7)
    ltr.proxy.activate(model)
    ltr.assert_scored_by_the_proxy(model, ltr.search(QUERY, ltr.session(2)))


def test_the_proxy_scores_when_the_model_has_gone_from_the_engine_even_between_pages(ltr):
    model = ltr.use(linear_model("ltr", seed=8))
    session = ltr.session(2)
    first = ltr.search(QUERY, session)
    path = f"/_ltr/{ltr.settings.ltr_store}/_model/{LtrModel(model).name}"
    ltr.site.engine.request("DELETE", path)
    rest = ltr.search(QUERY, session, size=200, **{"from": 10})
    assert sorted(ids(first) + ids(rest)) == sorted(DOCUMENTS)
    ltr.assert_scored_by_the_proxy(model, ltr.search(QUERY, ltr.session(2)))


@pytest.fixture
def many_shards(one_engine_url, make_index, tmp_path):
    """The longer a text, the lower it stands: a shard's window ends with some of the lowest."""
    documents = {
        f"d{i}": {"title": "plain", "text": f"{QUERY} {'more ' * (i % 50)}"} for i in range(1100)
    }
    index = make_index(one_engine_url, documents, MAPPINGS, shards=100)
    with serving(one_engine_url, index, tmp_path, "engine") as served:
        served.use(linear_model("engine", weights={"score": 1.0, "kept_previous:text": 1.0}))
        yield served


def test_the_deepest_pages_allow_for_what_the_rescorer_lifted(many_shards):
    proxy, query = many_shards.proxy, {"match": {"text": QUERY}}
    pages = [{"query": query, "size": 250, "from": 250 * n} for n in range(5)]
    unrescorable = [pages[0], *(page | {"aggs": {"a": {"top_hits": {}}}} for page in pages[1:])]
    for bodies, batched in ((pages, False), (pages, True), (unrescorable, False)):
        proxy.search("jaguar", session := new_session())
        one_by_one = (proxy.post(body, session).json() for body in bodies)
        replies = proxy.batch(bodies, session) if batched else one_by_one
        assert len({doc for reply in replies for doc in ids(reply)}) == 1100


def test_a_repeated_search_with_new_results_is_not_ranked_by_a_withdrawn_model(
    one_engine_url, make_index, tmp_path
):
    index = make_index(one_engine_url, DOCUMENTS, MAPPINGS)
    with serving(one_engine_url, index, tmp_path, "engine") as served:
        model, session = served.use(linear_model("engine")), served.session(2)
        first = served.search(QUERY, session)
        served.proxy.await_model(served.proxy.stores.models.rollback("engine"))
        again = served.search(QUERY, session)
        assert (ids(again), again["verdict"]) == (ids(first), f"reranked; model={model.name}")
        path = f"{one_engine_url}/{index}/_doc/{quote(ids(first)[0], safe='')}?refresh"
        assert requests.delete(path).ok
        changed = served.search(QUERY, session)
        assert changed["verdict"] == "unchanged; reason=no_model"
        assert ids(changed) == ids(served.direct())[:10]
        assert "Is it uploaded" not in served.proxy.output()


def log_users_who_want_what_they_added(served, sessions):
    """Each adds a word to a query, and clicks the first result with that word in its title."""
    rng = random.Random(0)
    for _ in range(sessions):
        session, (first, added) = new_session(), rng.sample(WORDS[:6], 2)
        served.search(f"jaguar {first}", session)
        reply = served.search(f"jaguar {first} {added}", session)
        wanted = [doc for doc in ids(reply) if added in DOCUMENTS[doc]["title"].split()]
        served.proxy.click(query_id(reply), (wanted or ids(reply))[0])
    eventually(lambda: served.proxy.logged(query_id(reply)).clicks)


def test_the_log_of_the_stock_mode_trains_a_model_for_it(one_engine_url, make_index, tmp_path):
    index = make_index(one_engine_url, DOCUMENTS, MAPPINGS, shards=3)
    with serving(one_engine_url, index, tmp_path, "engine") as served:
        served.use(linear_model("engine", weights={"score": 1.0, "skipped_previous": -0.3}))
        log_users_who_want_what_they_added(served, 60)
        report = train(served.proxy.stores, scoring="engine", window=WINDOW)
        weights = dict(zip(report.model.features, report.model.weights, strict=True))
        assert report.activated and weights["added_previous:title"] > 0
        served.use(report.model)
        served.assert_scored_by_the_engine(report.model, served.search(QUERY, served.session(2)))


def test_upload_trains_a_model_when_none_is_active_for_ltr(ltr):
    stores, settings = ltr.proxy.stores, ltr.settings
    ltr.use(linear_model("ltr", weights={"score": 1.0, "skipped_previous": -0.3}))
    log_users_who_want_what_they_added(ltr, 60)
    while stores.models.active("ltr"):
        stores.models.rollback("ltr")
    for_proxy = replace(tree_model(), name="trees-for-the-proxy", scoring="proxy")
    stores.models.save(for_proxy)
    stores.models.activate(for_proxy.name)

    def upload(*options):
        line = [sys.executable, "-m", "ctxrank", "upload", "--json", *options]
        line += ["--upstream", ltr.site.url, "--index", ltr.proxy.index, "--window", str(WINDOW)]
        line += ["--data", settings.data, "--ltr-store", settings.ltr_store]
        done = subprocess.run(line, capture_output=True, text=True, timeout=300)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    saved = stores.models.names()
    rehearsed = upload("--dry-run")
    assert stores.models.names() == saved and not stores.models.active("ltr")
    uploaded = upload()
    assert uploaded["stored_as"] == rehearsed["stored_as"]
    assert uploaded["model"]["proxy_gain"]["model"] == for_proxy.name
    model = ltr.use(stores.models.load(uploaded["model"]["name"]))
    assert model.trees and uploaded["model"]["gain"]["gain"] > 0
    ltr.assert_scored_by_the_engine(model, ltr.search(QUERY, ltr.session(2)))
