import pytest

from ctxrank.context.session import Context
from ctxrank.engine.clauses import write_signals
from ctxrank.engine.probe import Probe
from ctxrank.engine.schema import Schema
from ctxrank.features.signals import Docs, Nodes, Terms
from ctxrank.records import doc_name
from tests.support.scoring import MAPPINGS, PATHS, WORDS, Site, corpus


@pytest.fixture(scope="module")
def site(engine_url, make_index):
    return Site(engine_url, make_index(engine_url, corpus(), MAPPINGS))


def assert_clauses_give_the_columns(site, signals):
    """Beside a full probe, in the same query."""
    found = site.search(Context([], " ".join(["jaguar", *WORDS]), 0.0))
    parts = write_signals(signals, site.schema, found.terms)
    clauses = [clause for part in parts for clause in part.clauses]
    probe = Probe(site.schema, [f"word{i}" for i in range(99)])
    query = {"bool": {"filter": probe.query(), "should": [clause.scored() for clause in clauses]}}
    reply = site.engine.request("POST", f"/{site.indices[0]}/_search", {"query": query, "size": 99})
    shift = -sum(clause.value for clause in clauses if clause.value < 0)
    columns = [column for part in parts if len(column := part.signal.column(found))]
    expected = {doc: shift + sum(c[i] for c in columns) for i, doc in enumerate(found.ids)}
    assert len(set(expected.values())) > 1
    scores = {hit["_id"]: hit["_score"] for hit in reply["hits"]["hits"]}
    assert scores == pytest.approx(expected, rel=1e-5, abs=1e-6)
    return parts


@pytest.mark.parametrize(
    "signal",
    [
        Docs({"d1": 1.0, "d2": 1.0, "d3": -0.25, "gone": 3.0, "": 1.0}),
        Terms("title", {"dealer": 0.5, "北京": -2.0, "o'neil": 4.0, "unprobed": 8.0}),
        Nodes({"Top/Science": 1.0, "Top/Science/Bio": 2.0, "Top/Shopping/Cars": -4.0, PATHS[4]: 8}),
    ],
)
def test_the_engine_gives_a_signal_the_values_that_we_do(site, signal):
    assert_clauses_give_the_columns(site, [signal])


@pytest.mark.every_engine
def test_past_the_clause_limit_the_smallest_values_are_left_out(site):
    docs = Docs({f"d{i}": -1 / (i + 1) for i in range(2000)})
    nodes = Nodes({"Top/Science": 1.0} | {f"Node/{i}": -1 / (i + 1.5) for i in range(2000)})
    kept_docs, kept_nodes = assert_clauses_give_the_columns(site, [docs, nodes])
    assert list(kept_docs.signal.values) == list(docs.values)[: len(kept_docs.clauses)]
    assert len(kept_docs.clauses) > 100 and len(kept_nodes.clauses) > 100


def test_a_name_from_when_other_indices_were_served_matches_nothing():
    docs = Docs({"plain": 1.0, doc_name("indexed", "a"): 1.0})
    for indices, expected in ((("a",), "plain"), (("a", "b"), "indexed")):
        ((_, (clause,)),) = write_signals([docs], Schema(indices, ("title",)), [])
        assert f"'values': ['{expected}']" in str(clause.matching)
