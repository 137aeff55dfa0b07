import json

import pytest

from ctxrank.errors import InputError
from ctxrank.models.ranker import Ranker
from tests.support.clicks import Site
from tests.support.searches import replay


def read_orders(path):
    return [json.loads(line)["order"] for line in path.read_text().splitlines()]


def test_export_then_import_trains_the_same_model(run, log_sessions, sessions, tmp_path):
    log_sessions(sessions[:60])
    run("export", tmp_path / "log.jsonl")
    run("import", tmp_path / "log.jsonl", data="copy")
    first, second = (run("train", "--json", data=data) for data in ("data", "copy"))
    assert first == second


def test_a_replay_orders_as_the_model_does_and_stores_nothing(
    run, stores, log_sessions, sessions, tmp_path
):
    log, out = tmp_path / "log.jsonl", tmp_path / "orders.jsonl"
    log_sessions(sessions)
    run("export", log)
    run("evaluate", log, "--orders", out, data="empty")
    assert read_orders(out) == [search.ids for search in stores.log.scan()]
    assert run("status", "--json", data="empty")["searches"] == 0

    ranker = Ranker(stores.models.load(run("train", "--model", "ranksvm", "--json")["serving"]))
    assert "by relation" in run("evaluate", log, "--orders", out, "--window", 6)
    expected = {
        search.key: [search.ids[i] for i in ranker.order(context, search, 6)]
        for session in sessions
        for context, search in replay(session)
    }
    assert read_orders(out) == [expected[search.key] for search in stores.log.scan()]
    with pytest.raises(InputError, match="No lambdamart model is saved"):
        run("evaluate", log, "--model", "lambdamart")
    with pytest.raises(InputError, match="would overwrite"):
        run("evaluate", log, "--orders", log)
    with pytest.raises(InputError, match="would overwrite"):
        run("evaluate", log, "--judgments", out, "--orders", out)


def test_a_replay_of_a_file_without_clicks_still_gives_orders(run, tmp_path):
    line = {"session": "s", "time": "2020-01-01T10:00:00Z", "query": "q", "results": [{"id": "a"}]}
    (tmp_path / "log.jsonl").write_text(json.dumps(line))
    assert "None of the 1" in run("evaluate", tmp_path / "log.jsonl", "--orders", tmp_path / "out")
    assert read_orders(tmp_path / "out") == [["a"]]


def test_a_replay_can_be_told_how_its_dates_are_meant(run, tmp_path):
    file, out = tmp_path / "log.csv", tmp_path / "out"
    file.write_text("session,time,query,id,position,clicked\ns,01/02/2024 10:00,q,a,1,0\n")
    with pytest.raises(InputError, match="--day-first"):
        run("evaluate", file)
    run("evaluate", file, "--day-first", "--orders", out)
    assert read_orders(out) == [["a"]]


def test_evaluate_says_how_many_relations_are_the_users(run, log_sessions, sessions, tmp_path):
    log_sessions(sessions)
    labels, log = tmp_path / "labels.csv", tmp_path / "log.jsonl"
    run("export", log)
    first, second = next(s[:2] for s in sessions if len(s) > 1 and s[1].clicks)
    for source in ([log], ["--model", "ranksvm"]):
        labels.write_text("previous,query,relation\nfoo,bar,unrelated\n")
        assert "\n0 searches have their relation" in run("evaluate", *source, "--relations", labels)
        labels.write_text(f"previous,query,relation\n{first.query},{second.query},unrelated\n")
        assert run("evaluate", *source, "--relations", labels, "--json")["labelled"] > 0


def test_evaluate_compares_all_kinds_and_separates_context_from_counts(run, log_sessions):
    log_sessions(Site(subjects=5).sessions(150))
    result = run("evaluate", "--json")
    cards = {card["name"]: card for card in result["models"]}
    adds = {row["without"]: row["adds"] for row in result["ablation"]}
    assert list(cards)[:3] == ["engine", "baseline", "ranksvm-r0"]
    assert cards["engine"]["gain"] == {"value": 0, "low": 0, "high": 0}
    assert cards["auto"]["gain"]["value"] > cards["ranksvm-r1"]["gain"]["value"]
    assert cards["auto"]["ndcg"] > cards["engine"]["ndcg"]
    assert adds["session context"]["low"] > 0
    assert "NDCG@5" in run("evaluate", "--model", "ranksvm-r1")


def test_models_are_listed_activated_and_rolled_back(run, log_sessions, sessions):
    def active():
        return [model["name"] for model in run("models", "--json")["models"] if model["active"]]

    log_sessions(sessions)
    assert "No models yet" in run("models")
    assert "A result falls if it was clicked" in run("train", "--model", "ranksvm")
    [good] = active()
    weak = run("train", "--model", "ranksvm-r0", "--json")["model"]
    assert active() == [good]
    run("models", "activate", weak)
    assert weak in run("status")
    run("models", "rollback")
    assert active() == [good]
    assert "engine's order" in run("models", "rollback")
    assert good in run("models")
    with pytest.raises(InputError, match="no model"):
        run("models", "activate", "../active/proxy")


def test_principles_are_reported_with_counts(run, log_sessions, sessions):
    assert "No session has two queries" in run("principles")
    log_sessions(sessions)
    assert "300 reformulation" in run("principles")
    assert run("principles", "--json")["principles"][0]["own"]["adjusted"]["low"] > 0
