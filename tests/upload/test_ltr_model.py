import numpy as np
import pytest
from msgspec.structs import replace

from ctxrank.context.session import Context
from ctxrank.engine.ltr_model import LtrModel
from ctxrank.engine.ltr_store import LtrStore
from ctxrank.engine.rescore import LtrRescoring
from ctxrank.models.model import Tree
from ctxrank.models.ranker import Ranker
from ctxrank.records import Click
from tests.support.scoring import (
    AWKWARD,
    Site,
    assert_pages_join_up,
    assert_scores_as_the_model,
    context_after,
    linear_model,
    tree_model,
)


def stored(site, store, model):
    rescoring = LtrRescoring(Ranker(model), site.schema, store)
    LtrStore(site.engine, store).put(rescoring.stored)
    return rescoring


@pytest.mark.parametrize("model", [linear_model("ltr"), tree_model()], ids=lambda m: m.kind)
def test_sltr_gives_the_scores_of_the_model_and_pages_join_up(site, store, sessions, model):
    rescoring = stored(site, store, model)
    for session in sessions:
        assert_scores_as_the_model(site, rescoring, context_after(session))
    assert_pages_join_up(site, rescoring, context_after(sessions[0]))


def test_a_value_on_a_threshold_takes_the_same_branch_there_as_here(site, store, sessions):
    """The engine sums a feature's clauses from float32, and so can land just below our value."""
    context = context_after(sessions[0])
    found = site.search(context)
    model = tree_model()
    columns = Ranker(model).matrix(context, found).T
    stumps = [
        Tree([i, -1, -1], [float(value), 0.0, 0.0], [1, -1, -1], [2, -1, -1], [0.0, 0.0, 0.05])
        for i, column in enumerate(columns)
        if model.features[i] != "score"
        for value in np.unique(column)
    ]
    assert_scores_as_the_model(site, stored(site, store, replace(model, trees=stumps)), context)


def test_a_very_long_session_is_scored_exactly(site, store):
    context = context_after(site.session(3, length=25))
    assert_scores_as_the_model(site, stored(site, store, linear_model("ltr")), context)


def test_ids_with_quotes_braces_and_backslashes_stay_text(site, store, sessions):
    earlier = replace(sessions[0][0], clicks=[Click(doc, sessions[0][0].time) for doc in AWKWARD])
    model = linear_model("ltr", weights={"score": 1.0, "clicked_previous": 50.0})
    context = context_after([earlier], 'jaguar "}{{\\')
    found = site.search(context, stored(site, store, model), window=200)
    assert {d for d, score in zip(found.ids, found.scores, strict=True) if score > 50} == {*AWKWARD}


def test_a_field_with_a_dot_in_its_name_reaches_its_feature(site, store, sessions):
    field = {"type": "text", "fields": {"en": {"type": "text"}}}
    path = f"/{site.indices[0]}"
    site.engine.request("PUT", f"{path}/_mapping", {"properties": {"note": field}})
    update = {"doc": {"note": "speed"}}
    site.engine.request("POST", f"{path}/_update/d40", update, params={"refresh": "true"})
    dotted = Site(site.url, *site.indices, fields=["note.en"])
    weights = {"score": 1.0, "added_previous:note.en": 50.0}
    rescoring = stored(dotted, store, linear_model("ltr", weights=weights, fields=["note.en"]))
    context = context_after([replace(sessions[0][0], query="jaguar")], "jaguar speed")
    assert dotted.search(context, rescoring, window=200).ids[0] == "d40"


def test_trees_send_nothing_without_a_context(site, sessions):
    rescoring = LtrRescoring(Ranker(tree_model()), site.schema, None)
    assert rescoring.rescorers(rescoring.plan(Context([], "jaguar", 0.0), sessions[0][0]), 30) == []


def test_the_name_follows_the_content_alone():
    model = linear_model("ltr")
    assert LtrModel(replace(model, name="other", created=5.0)).name == LtrModel(model).name
    assert LtrModel(linear_model("ltr", seed=1)).name != LtrModel(model).name
    assert LtrModel(tree_model(1)).name != LtrModel(tree_model(2)).name
