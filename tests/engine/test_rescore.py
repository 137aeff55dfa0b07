import pytest
from msgspec.structs import replace

from ctxrank.context.session import Context
from ctxrank.engine.rescore import StockRescoring, obstacle, rescoring
from ctxrank.engine.schema import Schema
from ctxrank.models.ranker import Ranker
from ctxrank.records import Click, Search
from ctxrank.stores.file_shelf import FileShelf
from tests.support.scoring import (
    AWKWARD,
    FIELDS,
    MAPPINGS,
    Site,
    assert_pages_join_up,
    assert_scores_as_the_model,
    context_after,
    corpus,
    linear_model,
    tree_model,
)

SCHEMA = Schema(("docs",), tuple(FIELDS), category_field="categories", category_is_keyword=True)
EARLIER = Search(
    key="k",
    session="s",
    time=0.0,
    query="jaguar",
    ids=["a", "b", "c", "d"],
    shown=4,
    clicks=[Click("c", 1.0)],
)


@pytest.fixture(scope="module")
def site(engine_url, make_index):
    return Site(engine_url, make_index(engine_url, corpus(), MAPPINGS, shards=3))


def stock(schema, **options):
    return StockRescoring(Ranker(linear_model("engine", **options)), schema)


def clauses(weights, query="jaguar speed", terms=("speed", "jaguar")):
    search = replace(EARLIER, query=query, terms=list(terms))
    rescoring = stock(SCHEMA, weights=weights)
    rescorers = rescoring.rescorers(rescoring.plan(Context([EARLIER], query, 9), search), 30)
    return [c for r in rescorers for c in r["query"]["rescore_query"]["bool"]["should"]]


@pytest.mark.every_engine
def test_stock_rescore_gives_the_scores_of_random_linear_models(site):
    for seed in range(6):
        context = context_after(site.session(seed))
        assert_scores_as_the_model(site, stock(site.schema, seed=seed), context)


@pytest.mark.every_engine
def test_pages_join_up_on_three_shards_when_every_feature_demotes(site):
    model = linear_model("engine")
    weights = {name: -abs(w) for name, w in zip(model.features, model.weights, strict=True)}
    demoting = stock(site.schema, weights=weights | {"score": 1.0})
    assert_pages_join_up(site, demoting, context_after(site.session(0)))


def test_ids_with_quotes_braces_and_backslashes_stay_text(site):
    earlier = replace(EARLIER, ids=AWKWARD, shown=6, clicks=[Click(doc, 1.0) for doc in AWKWARD])
    promoting = stock(site.schema, weights={"score": 1.0, "clicked_previous": 50.0})
    found = site.search(context_after([earlier], 'jaguar "}{{\\'), promoting, window=200)
    assert {d for d, score in zip(found.ids, found.scores, strict=True) if score > 50} == {*AWKWARD}


def test_a_click_counts_only_in_its_own_index(engine_url, make_index):
    site = Site(engine_url, *(make_index(engine_url, corpus(20), MAPPINGS) for _ in range(2)))
    assert_scores_as_the_model(site, stock(site.schema), context_after(site.session(1)))


def test_terms_are_matched_inside_nested_fields(engine_url, make_index):
    documents = {k: v | {"parts": [{"name": v["title"]}]} for k, v in corpus(20).items()}
    parts = {"type": "nested", "properties": {"name": {"type": "text"}}}
    index = make_index(
        engine_url, documents, {"properties": MAPPINGS["properties"] | {"parts": parts}}
    )
    site = Site(engine_url, index, fields=["parts.name"])
    nested = stock(site.schema, fields=["parts.name"])
    assert_scores_as_the_model(site, nested, context_after(site.session(1)))


def test_a_very_long_session_is_scored_exactly(site):
    context = context_after(site.session(3, length=25))
    assert_scores_as_the_model(site, stock(site.schema), context)


def test_features_are_merged_into_one_clause_per_value():
    weights = {"score": 2.0, "clicked_previous": 3.0, "clicked_session": 1.0}
    assert clauses(weights | {"skipped_previous": -1.0}) == [
        {"constant_score": {"filter": {"ids": {"values": ["c"]}}, "boost": 2.0}},
        {
            "constant_score": {
                "filter": {"bool": {"must_not": {"ids": {"values": ["a", "b", "d"]}}}},
                "boost": 0.5,
            }
        },
    ]


def test_nothing_is_sent_when_the_weights_cancel_or_there_is_no_context():
    assert clauses({"score": 1.0, "clicked_previous": 1.0, "clicked_session": -1.0}) == []
    first, search = Context([], "jaguar", 0.0), replace(EARLIER, scores=[4.0, 3.0, 2.0, 1.0])
    plan = stock(SCHEMA).plan(first, search)
    assert stock(SCHEMA).rescorers(plan, 30) == []
    assert stock(SCHEMA).first_pass(plan, search) == search.scores


def test_a_term_that_was_not_probed_does_not_count():
    weights = {"score": 1.0, "added_previous:title": 1.0}
    assert len(clauses(weights, "jaguar speed car", ["speed", "car"])) == 2
    assert len(clauses(weights, "jaguar speed car", ["speed"])) == 1


def _splitting_on_score():
    model = tree_model()
    model.trees[0].feature[0] = model.features.index("score")
    return model


TOPICS = linear_model("engine", weights={"score": 1.0, "topic_previous": 1.0})


@pytest.mark.parametrize(
    ("model", "schema", "words"),
    [
        (linear_model("proxy"), SCHEMA, "only the proxy knows"),
        (linear_model("engine", weights={"score": 1.0, "rank": 1.0}), SCHEMA, "uses rank"),
        (linear_model("engine", weights={"score": -1.0}), SCHEMA, "no positive weight"),
        (linear_model("engine", weights={"clicked_previous": 1.0}), SCHEMA, "no positive weight"),
        (replace(tree_model(), scoring="engine"), SCHEMA, "has trees"),
        (replace(tree_model(), weights=[1.0] * len(tree_model().weights)), SCHEMA, "mixes"),
        (_splitting_on_score(), SCHEMA, "read the engine's score"),
        (linear_model("engine"), Schema(("docs",), ("title",), {}, "c", True), "--text-field"),
        (TOPICS, Schema(("docs",), tuple(FIELDS), category_field="c"), "--category-field"),
    ],
)
def test_a_model_that_the_engine_cannot_run_whole_is_left_to_the_proxy(
    model, schema, words, tmp_path
):
    assert words in obstacle(Ranker(model), schema)
    assert rescoring(Ranker(model), schema, FileShelf(tmp_path), None) is None


def test_a_feature_without_weight_is_no_obstacle(tmp_path):
    ranker = Ranker(replace(TOPICS, weights=[1.0, 0.0]))
    schema = Schema(("docs",), tuple(FIELDS))
    assert isinstance(rescoring(ranker, schema, FileShelf(tmp_path), None), StockRescoring)
