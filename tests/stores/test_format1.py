"""A data folder in format 1 must keep working in every later release."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from ctxrank.context.session import context_at
from ctxrank.models.ranker import Ranker
from ctxrank.records import Arm, Click, Snippet, hash_session
from ctxrank.stores import LOG_FILE, Stores
from ctxrank.stores.contract import LogSize
from tests.stores.samples import T0, search

ANN = hash_session("ann")


@pytest.fixture
def stores(embedded):
    shutil.copytree(Path(__file__).parent / "format1", embedded.data)
    with closing(sqlite3.connect(embedded.data / LOG_FILE)) as database:
        database.executescript((embedded.data / "log.sql").read_text())
    return Stores(embedded)


def test_the_log_reads_back_whole(stores):
    expected = search(
        1,
        query="jaguar speed",
        ids=["cat", "car", "os"],
        shown=3,
        jumped=["car"],
        ranks=[2, 1, 3],
        scores=[1.5, 2.0, None],
        terms=["speed"],
        matches={"title": [1, 0, 0]},
        categories=[("Science/Biology",), (), ()],
        grades=[2.0, None, 0.0],
        snippets=[Snippet("Jaguar", "A cat", "/cat"), Snippet(), Snippet()],
        seen={"cat": T0 + 2},
        model="old",
        arm=Arm("trial", "interleave", "ba-"),
        task="t",
    )
    click = Click("cat", T0 + 3, dwell=41.5, dwell_time=T0 + 45, conversion_time=T0 + 50)
    assert stores.log.session(ANN)[1] == replace(expected, clicks=[click])
    assert stores.log.tallies(0, 60) == {T0: {"reranked": 2}}


def test_the_log_takes_more_and_remembers_whom_it_forgot(stores):
    stores.log.record([search(0, clicked="a"), search(2, "cy"), search(0, "bob")])
    assert stores.log.size() == LogSize(3, 2, 3, T0, T0 + 2)


def test_the_active_model_scores_as_it_did(stores):
    ranker = Ranker(stores.models.load(stores.models.active("proxy")))
    session = stores.log.session(ANN)
    scores = ranker.scores(ranker.matrix(context_at(session, 1), session[1]))
    assert scores.tolist() == pytest.approx([1 / 2 - 2 + 0.25, 1, 1 / 3])
