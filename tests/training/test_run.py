import pytest
from msgspec.structs import replace

from ctxrank.errors import InputError
from ctxrank.models.ranker import Ranker
from ctxrank.training.readiness import readiness
from ctxrank.training.recipes import KINDS
from ctxrank.training.run import train, train_model
from ctxrank.training.sample import read_sample
from tests.support.clicks import Site, without_grades


def test_a_real_signal_is_learned_and_activated(stores, log_sessions, sessions):
    log_sessions(sessions)
    report = train(stores)
    weights = dict(zip(report.model.features, report.model.weights, strict=True))
    assert report.activated
    assert report.model.validation.low > 0
    assert weights["clicked_session"] < 0 < weights["log_rank"]
    assert stores.models.load(stores.models.active("proxy")) == report.model


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_uses_only_its_own_features(sessions, kind):
    model = train_model(sessions[:40], kind)
    groups = {feature.group for feature in Ranker(model).features}
    assert ("position" in groups) == (kind not in ("ranksvm-r0", "ranksvm-f"))
    assert ("counts" in groups) == bool(model.counts) == ("-" not in kind)
    assert (model.alpha is not None) == (kind == "ranksvm-f")
    assert b"subject" not in model.counts


def test_noise_passes_the_gate_about_once_in_twenty():
    logs = (Site(seed, bias=seed % 3 / 2, signal=False).sessions(40) for seed in range(20))
    assert sum(train_model(log, "ranksvm").validation.earned for log in logs) <= 1


def test_an_unearned_model_is_saved_but_served_only_by_force(stores, log_sessions):
    log_sessions(Site(signal=False).sessions(60))
    report = train(stores, kind="ranksvm-r0")
    assert (report.activated, stores.models.active("proxy")) == (False, None)
    assert stores.models.names() == [report.model.name]
    assert train(stores, kind="ranksvm-r0", force=True).serving == report.model.name


def test_a_model_must_beat_the_one_being_served(stores, log_sessions, sessions):
    log_sessions(sessions)
    forced = train(stores, kind="ranksvm-r0", force=True)
    better = train(stores, kind="ranksvm")
    assert better.activated
    assert better.model.validation.details["compared_with"] == forced.model.name
    assert train(stores, kind="ranksvm-r1").serving == better.model.name
    assert not train(stores, kind="ranksvm").activated
    assert stores.models.load(better.model.name).validation.earned


def test_a_stale_model_is_judged_on_new_sessions_and_replaced(stores, log_sessions, sessions):
    log_sessions(sessions)
    train(stores, kind="ranksvm")
    changed = Site(seed=1, subjects=5)
    changed.visits = 1000
    log_sessions(without_grades(changed.sessions(200)))
    report = train(stores, kind="ranksvm")
    assert report.activated
    assert "few new sessions" not in report.model.validation.verdict


def test_a_damaged_active_model_does_not_block_its_replacement(stores, log_sessions, sessions):
    log_sessions(sessions)
    name = train(stores, kind="ranksvm-r0", force=True).model.name
    stores.shelf.put(f"models/{name}", b"{")
    assert train(stores, kind="ranksvm").activated


def test_too_little_data_says_how_much_more(stores, log_sessions, sessions):
    clicked = sum(bool(search.clicks) for session in sessions[:4] for search in session)
    with pytest.raises(InputError, match=r"30 more searches .* and 10 more sessions"):
        train(stores)
    log_sessions(sessions[:4])
    with pytest.raises(InputError, match=f"{30 - clicked} more searches"):
        train(stores)
    assert not readiness(stores).ready
    log_sessions(sessions)
    assert readiness(stores).ready


def test_sessions_without_a_click_do_not_make_a_log_ready(stores, log_sessions, sessions):
    clicked = [search for session in sessions for search in session if search.clicks][:60]
    log_sessions([[replace(search, session=f"few{n % 5}") for n, search in enumerate(clicked)]])
    log_sessions([[replace(s, clicks=[], grades=[]) for s in one] for one in sessions[:40]])
    assert "Log 5 more sessions" in readiness(stores).message


def test_a_log_without_clicks_is_learned_from_its_grades(stores, log_sessions):
    log_sessions([[replace(s, clicks=[]) for s in one] for one in Site().sessions(40)])
    assert readiness(stores).ready
    assert train(stores, kind="ranksvm").model.validation.details["labels"] == "grades"


@pytest.mark.parametrize(("scoring", "kind"), [("engine", "auto"), ("ltr", "lambdamart")])
def test_in_engine_models_hold_only_what_the_engine_can_run(sessions, scoring, kind):
    model = train_model(sessions, kind, scoring)
    assert all(feature.in_engine for feature in Ranker(model).features)
    assert model.features[0] == "score"
    assert model.weights[0] > 0
    assert model.validation.gain > 0
    assert bool(model.trees) == (scoring == "ltr") == (not any(model.weights[1:]))
    assert not any(0 in tree.feature for tree in model.trees)


def test_in_engine_training_names_what_it_cannot_do(stores, log_sessions, sessions):
    log_sessions([[replace(s, scores=[]) for s in one] for one in sessions])
    with pytest.raises(InputError, match="needs the engine's scores"):
        train(stores, scoring="engine")
    with pytest.raises(InputError, match="cannot run with engine scoring"):
        train(stores, kind="lambdamart", scoring="engine")


def test_a_sample_is_the_newest_searches(stores, log_sessions, sessions):
    log_sessions(sessions)
    sample = read_sample(stores.log, 100)
    times = sorted(search.time for session in sessions for search in session)
    assert sorted(s.time for session in sample.sessions for s in session) == times[-100:]
    assert sample.logged == 450


def test_others_clicks_never_count_against_a_result():
    for seed in range(3):
        ranker = Ranker(train_model(Site(seed, signal=False).sessions(40), "ranksvm"))
        pairs = zip(ranker.features, ranker.model.weights, strict=True)
        assert min(weight for feature, weight in pairs if feature.never_lowers) >= 0
