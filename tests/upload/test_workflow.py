import json
import subprocess
import sys

import pytest
import requests
from msgspec.structs import replace

from ctxrank.engine.client import Engine
from ctxrank.engine.ltr_model import LtrModel
from ctxrank.engine.ltr_store import LtrStore
from ctxrank.engine.rescore import rescoring
from ctxrank.errors import CtxrankError, EngineError, InputError
from ctxrank.models.ranker import Ranker
from ctxrank.settings import Settings
from ctxrank.stores import Stores
from ctxrank.upload.workflow import Uploader
from tests.support.scoring import FIELDS, MAPPINGS, corpus, linear_model, tree_model


class Deployment:
    def __init__(self, site, store, folder):
        self.site = site
        self.settings = Settings(
            upstream=site.url, index=site.indices, text_field=FIELDS, ltr_store=store, data=folder
        )
        self.stores = Stores(self.settings)

    def activate(self, model):
        self.stores.models.save(model)
        self.stores.models.activate(model.name)

    def upload(self, model=None, keep=None):
        if model:
            self.activate(model)
        return Uploader(self.settings, self.stores, False, keep).upload()

    def command(self, *options, url=None):
        line = [sys.executable, "-m", "ctxrank", "upload", *options]
        line += ["--upstream", url or self.site.url, "--index", self.site.indices[0]]
        line += ["--data", str(self.settings.data), "--ltr-store", self.settings.ltr_store]
        return subprocess.run(line, capture_output=True, text=True, timeout=120)

    def is_usable(self, model):
        store = self.settings.ltr_store
        return rescoring(Ranker(model), self.site.schema, self.stores.shelf, store) is not None

    def path(self, model):
        return f"{self.site.url}/_ltr/{self.settings.ltr_store}/_model/{LtrModel(model).name}"

    def is_in_store(self, model):
        return requests.get(self.path(model), timeout=60).ok


@pytest.fixture
def unlogged(site, store, tmp_path):
    return Deployment(site, store, tmp_path)


@pytest.fixture
def deployment(unlogged, sessions):
    unlogged.stores.log.add([search for session in sessions for search in session])
    return unlogged


def small_model(seed):
    return linear_model("ltr", seed, {"score": 1.0, "clicked_previous": -1.0 - seed})


@pytest.mark.parametrize("model", [linear_model("ltr"), tree_model()], ids=lambda m: m.kind)
def test_a_model_is_usable_only_once_it_is_uploaded_and_checked(deployment, model):
    assert not deployment.is_usable(model)
    uploaded = deployment.upload(model)
    assert uploaded.created and deployment.is_usable(model)
    assert uploaded.parity.searches == 6 and uploaded.parity.error < 1e-5
    assert uploaded.parity.untested == []


def test_uploading_again_changes_nothing(deployment):
    first, second = deployment.upload(small_model(0)), deployment.upload()
    assert (second.stored_as, second.created) == (first.stored_as, False)
    assert deployment.is_usable(small_model(0))


def test_a_check_in_one_store_says_nothing_of_another(deployment):
    deployment.upload(small_model(0))
    deployment.settings.ltr_store = None
    assert not deployment.is_usable(small_model(0))


def test_a_model_that_scores_differently_in_the_engine_stops_being_usable(deployment):
    model = small_model(0)
    deployment.upload(model)
    body = LtrModel(linear_model("ltr", 0, {"score": 1.0, "clicked_previous": -0.999})).body()
    body["model"]["name"] = LtrModel(model).name
    requests.delete(deployment.path(model), timeout=60).raise_for_status()
    requests.put(deployment.path(model), json=body, timeout=60).raise_for_status()
    with pytest.raises(EngineError, match=r"scores differ from ours by up to 0\.00"):
        deployment.upload()
    assert not deployment.is_usable(model)


def test_results_that_the_model_demotes_far_are_checked_too(deployment):
    weights = {"score": 1.0, "clicked_previous": -100.0}
    assert deployment.upload(linear_model("ltr", 0, weights)).parity.untested == []


def test_a_check_that_compared_nothing_proves_nothing(unlogged, sessions):
    model = small_model(0)
    unlogged.stores.log.add([replace(search, clicks=[]) for search in sessions[0]])
    with pytest.raises(EngineError, match="could not be checked"):
        unlogged.upload(model)
    assert not unlogged.is_usable(model)


def test_features_that_no_logged_search_has_are_named(unlogged, sessions):
    unlogged.stores.log.add([replace(search, clicks=[]) for search in sessions[0]])
    weights = {"score": 1.0, "clicked_previous": 1.0, "skipped_previous": -1.0}
    assert unlogged.upload(linear_model("ltr", 0, weights)).parity.untested == ["clicked_previous"]


def test_the_check_holds_after_the_index_has_changed(unlogged, sessions):
    """The log says that everything matched, of documents that are gone."""
    unlogged.stores.log.add(
        [
            replace(
                search,
                ids=[f"gone-{doc}" if i % 2 else doc for i, doc in enumerate(search.ids)],
                matches={field: [255] * len(search.ids) for field in FIELDS},
                clicks=[],
            )
            for search in sessions[0]
        ]
    )
    assert unlogged.upload(linear_model("ltr")).parity.searches == 3


def test_a_failed_shard_fails_the_check(deployment, monkeypatch):
    real = Engine.request

    def with_a_failed_shard(self, method, path, *rest, **options):
        reply = real(self, method, path, *rest, **options)
        if path.endswith("/_search"):
            reply["_shards"] |= {"failed": 1, "failures": [{"reason": {"reason": "out of luck"}}]}
        return reply

    monkeypatch.setattr(Engine, "request", with_a_failed_shard)
    with pytest.raises(EngineError, match="out of luck"):
        deployment.upload(small_model(0))
    assert not deployment.is_usable(small_model(0))


def test_pruning_leaves_the_active_model_the_one_before_and_other_peoples(deployment):
    theirs, *ours = map(small_model, range(4))
    LtrStore(deployment.site.engine, deployment.settings.ltr_store).put(LtrModel(theirs))
    assert [deployment.upload(model).pruned for model in ours] == [[], [], []]
    assert deployment.upload(keep=1).pruned == [LtrModel(ours[0]).name]
    assert [deployment.is_in_store(model) for model in (theirs, *ours)] == [True, False, True, True]
    assert [deployment.is_usable(model) for model in ours] == [False, True, True]
    assert deployment.upload(ours[0], keep=0).created
    assert [deployment.is_in_store(model) for model in ours] == [True, False, False]


def test_a_feature_is_never_dropped_to_make_a_model_fit(deployment):
    model = linear_model("ltr", weights={"score": 1.0, "rank": 1.0, "clicked_previous": 1.0})
    with pytest.raises(CtxrankError, match="uses rank, which the engine cannot know"):
        deployment.upload(model)
    assert not deployment.is_in_store(model)


def test_a_new_model_that_has_not_earned_its_place_is_uploaded_only_by_force(unlogged, site):
    """These users click at random."""
    unlogged.stores.log.add([search for seed in range(14) for search in site.session(seed)])
    with pytest.raises(CtxrankError, match=r"(?s)has not earned its place.*upload --force"):
        unlogged.upload()
    assert not LtrStore(site.engine, unlogged.settings.ltr_store).exists()
    forced = Uploader(unlogged.settings, unlogged.stores, True, None).upload().model
    assert forced.trained and unlogged.is_usable(unlogged.stores.models.load(forced.name))


def test_a_model_too_large_for_the_plugins_cache_is_refused(deployment, monkeypatch):
    monkeypatch.setattr("ctxrank.upload.workflow.MAX_TREE_NODES", 400)
    with pytest.raises(CtxrankError, match="has 420 tree nodes"):
        deployment.upload(tree_model())


@pytest.mark.parametrize("name", ["Ctx", "model", "featureset", "_model", "a/b"])
def test_a_name_that_no_store_can_have_is_refused(name):
    with pytest.raises(InputError, match="cannot name an LTR store"):
        LtrStore(Engine(Settings().engine), name)


def test_the_command_reports_in_words_and_in_json(deployment):
    deployment.activate(small_model(0))
    name = LtrModel(small_model(0)).name
    assert f"Uploaded as {name}." in deployment.command().stdout
    report = json.loads(deployment.command("--json", "--prune").stdout)
    assert (report["stored_as"], report["created"], report["pruned"]) == (name, False, [])


def test_a_dry_run_prints_requests_that_work_and_sends_none(deployment):
    model = tree_model()
    deployment.activate(model)
    printed = deployment.command("--dry-run").stdout
    assert f"PUT {deployment.path(model).removeprefix(deployment.site.url)}\n{{" in printed
    planned = json.loads(deployment.command("--dry-run", "--json").stdout)["requests"]
    assert not deployment.is_in_store(model) and not deployment.is_usable(model)
    for request in planned:
        deployment.site.engine.request(request["method"], request["path"], request.get("body"))
    assert not deployment.upload().created


@pytest.mark.every_engine
def test_without_the_plugin_it_says_so_and_names_the_other_mode(engine_url, make_index, tmp_path):
    index = make_index(engine_url, corpus(8), MAPPINGS)
    settings = Settings(upstream=engine_url, index=[index], data=tmp_path)
    with pytest.raises(EngineError, match=r"no LTR plugin.*--scoring engine"):
        Uploader(settings, Stores(settings), False, None).upload()
