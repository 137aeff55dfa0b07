import json
import subprocess
import sys

import pytest

from ctxrank.experiments.lifecycle import start_experiment, stop_experiment
from ctxrank.experiments.plan import arrange
from ctxrank.experiments.report import report
from ctxrank.records import Click, Search

ORDERS = {None: [0, 1, 2, 3], "new": [3, 2, 1, 0]}
LATER = 10_000


def log_traffic(stores, experiment, sessions, wanted, searches=1):
    """Everyone clicks `wanted`, which the engine puts first if it is w, and `new` if it is z."""
    logged = []
    for session in range(sessions):
        for n in range(searches):
            names = {"key": f"{session}-{n}", "session": f"s{session}", "query": f"q{n}"}
            search = Search(**names, time=n, ids=list("wxyz"), shown=4, clicks=[Click(wanted, n)])
            order, _, search.arm = arrange(experiment, search, ORDERS.get)
            logged.append(search.reordered(order))
    stores.log.add(logged)


@pytest.mark.parametrize("kind", ["split", "interleave"])
@pytest.mark.parametrize(
    ("wanted", "winner", "name"), [("z", "b", "B (new)"), ("w", "a", "A (the")]
)
def test_the_arm_that_ranks_the_clicked_result_higher_wins(stores, kind, wanted, winner, name):
    experiment = start_experiment(stores, kind, 0)
    log_traffic(stores, experiment, 200, wanted)
    found = report(experiment, stores.log, LATER)
    assert (found.winner, found.sessions) == (winner, 200)
    assert found.verdict.startswith(name)
    assert {measure.leader for measure in found.measures} - {None} == {winner}


@pytest.mark.parametrize(("wanted", "gain", "winner"), [("z", 3, "b"), ("w", -3, None)])
def test_shadow_mode_admits_its_bias_and_never_condemns_a_model(stores, wanted, gain, winner):
    experiment = start_experiment(stores, "shadow", 0)
    log_traffic(stores, experiment, 100, wanted)
    found = report(experiment, stores.log, LATER)
    assert (found.measures[0].interval.estimate, found.winner) == (gain, winner)
    assert "clicks favour the order shown" in found.notes[0]


def test_sessions_in_progress_wait_for_their_end_or_the_experiments(stores):
    experiment = start_experiment(stores, "interleave", 0)
    log_traffic(stores, experiment, 100, "z")
    early = report(experiment, stores.log, 60)
    assert (early.winner, early.sessions, early.in_progress) == (None, 0, 100)
    assert early.groups[0].sessions == 100
    assert report(stop_experiment(stores.shelf, 60), stores.log, 60).winner == "b"


def test_a_few_busy_sessions_cannot_decide(stores):
    experiment = start_experiment(stores, "interleave", 0)
    log_traffic(stores, experiment, 3, "z", searches=300)
    assert report(experiment, stores.log, LATER).winner is None


def test_the_commands_start_report_stop_and_list(stores, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "ctxrank", "experiment", *arguments, "--data", tmp_path]
        return subprocess.run(command, capture_output=True, text=True)

    assert run("report").returncode == 2
    assert "20% of sessions get B (new)" in run("start", "split", "--share", "0.2").stdout
    assert "No search has joined yet" in run("report").stdout
    assert json.loads(run("stop", "--json").stdout)["experiment"]["stopped"] > 0
    assert "engine  new" in run("list").stdout
