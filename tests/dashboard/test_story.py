import json
import subprocess
import sys

import pytest
from msgspec.structs import replace

from ctxrank.experiments.lifecycle import start_experiment
from ctxrank.records import Arm


def log_again(stores, order, **changes):
    """u0's second search once more, under the id `again`."""
    (search,) = stores.log.find("u0/2")
    stores.log.add([replace(search.reordered(order), key="again", id="again", **changes)])


def words(hit):
    return {part["words"]: part["effect"] for part in hit["contributions"]}


def test_a_search_is_explained_by_the_model_that_served_it(client, filled):
    filled.models.activate("trees")
    story = client.get("/api/searches/u0/2").json
    assert (story["model"], story["served"], story["relation"]) == (
        "linear",
        True,
        "specialization",
    )
    assert story["turns"] == [{"query": "jaguar", "clicked": ["b"], "skipped": ["a"]}]
    first, _, last = story["hits"]
    assert (first["id"], first["before"], first["after"], first["clicked"]) == ("c", 3, 1, True)
    assert words(first)["matches the added term 'speed' in title"] == 3
    assert words(last)["skipped for 'jaguar'"] == -2


def test_a_search_that_no_model_served_shows_what_the_active_one_would_do(client, filled):
    log_again(filled, [2, 1, 0], model=None)
    filled.models.activate("trees")
    story = client.get("/api/searches/again").json
    assert "what trees would have shown" in story["note"]
    assert [(hit["id"], hit["shown"]) for hit in story["hits"]] == [("b", 2), ("c", 3), ("a", 1)]
    assert words(story["hits"][2])["skipped for 'jaguar'"] == -2


def test_a_shadowed_search_is_explained_by_the_model_in_shadow(client, filled):
    start_experiment(filled, "shadow", 0, model="trees", name="trial")
    log_again(filled, [0, 1, 2], arm=Arm("trial", "shadow"))
    assert client.get("/api/searches/again").json["model"] == "trees"


def test_an_interleaved_search_names_each_results_team(client, filled):
    log_again(filled, [0, 2, 1], arm=Arm("trial", "interleave", teams="ba-"))
    story = client.get("/api/searches/again").json
    assert {hit["id"]: hit["team"] for hit in story["hits"]} == {"c": "b", "a": "a", "b": None}
    assert not story["served"]


def test_a_window_other_than_the_settings_is_recognised(client, filled, settings):
    settings.window = 2
    assert client.get("/api/searches/u0/2").json["served"]


@pytest.fixture
def explain(settings):
    def run(*arguments):
        command = [sys.executable, "-m", "ctxrank", "explain", *arguments, "--data", settings.data]
        return subprocess.run(command, capture_output=True, text=True)

    return run


def test_the_command_says_what_the_dashboard_says(explain, client, filled):
    assert json.loads(explain("u0/2", "--json").stdout) == client.get("/api/searches/u0/2").json
    assert "-2.00 skipped for 'jaguar'" in explain("u0/2").stdout
    unknown = explain("nothing")
    assert (unknown.returncode, "No logged search" in unknown.stderr) == (2, True)
