"""A corpus, sessions and models for the tests of scoring in the engine."""

import os
import random
import uuid
from contextlib import contextmanager

import numpy as np
import pytest
import requests
from msgspec.structs import replace

from ctxrank.context.session import Context
from ctxrank.engine.client import Engine, index_path
from ctxrank.engine.probe import Probe, category_paths
from ctxrank.engine.schema import fetch_schema
from ctxrank.features.catalog import catalog
from ctxrank.models.model import Model, Tree
from ctxrank.models.ranker import Ranker
from ctxrank.records import Click, Search, doc_name, hash_session
from ctxrank.settings import Settings
from tests.support.fake_ltr import fake_ltr

FIELDS = ["title", "text"]
WORDS = ["cat", "car", "speed", "jungle", "price", "guitar", "Dealer", "o'neil", "北京", "v8"]
AWKWARD = ['say "hi"', "back\\slash", "{{#toJson}}x{{/toJson}}", '"}]}},{', "new\nline", "$param"]
PATHS = [
    "Top/Science/Biology/Cats",
    "Top/Science/Biology",
    "Top/Science/Bio",  # a prefix of its sibling's name, yet not its ancestor
    "Top/Shopping/Cars/",
    'Arts/"Music"/{{Guitars}}\\*',
]
MAPPINGS = {
    "properties": {
        "title": {"type": "text"},
        "text": {"type": "text"},
        "categories": {"type": "keyword"},
    }
}


def corpus(size=90):
    """Every document matches "jaguar". The shortest, which rank first, have awkward ids."""
    rng = random.Random(1)
    ids = AWKWARD + [f"d{i}" for i in range(size - len(AWKWARD))]
    return {
        doc: {
            "title": " ".join(["jaguar", *rng.sample(WORDS, 2)]),
            "text": " ".join(["jaguar", *rng.sample(WORDS, 4), *["filler"] * i]),
            "categories": rng.sample(PATHS, rng.randint(0, 2)),
        }
        for i, doc in enumerate(ids)
    }


@contextmanager
def engine_with_ltr(start_engine):
    """The real plugin if CTXRANK_TEST_LTR_URL names an engine that has it, else the fake."""
    if url := os.environ.get("CTXRANK_TEST_LTR_URL", "").rstrip("/"):
        yield url, url
        return
    engine_url = start_engine("opensearch-3")
    with fake_ltr(engine_url) as url:
        yield url, engine_url


@contextmanager
def own_ltr_store(url):
    name = f"test-{uuid.uuid4().hex[:12]}"
    try:
        yield name
    finally:
        requests.delete(f"{url}/_ltr/{name}", timeout=60)


def engine_features(fields=FIELDS):
    return [name for name, feature in catalog(fields).items() if feature.in_engine]


def linear_model(scoring, seed=0, weights=None, fields=FIELDS):
    """With these weights, or with a random one for every feature that the engine can run."""
    rng = random.Random(seed)
    if weights is None:
        weights = {name: rng.uniform(-2, 2) for name in engine_features(fields)}
        weights["score"] = rng.uniform(0.3, 3)
    return Model(
        name=f"linear-{scoring}-{seed}",
        kind="ranksvm",
        scoring=scoring,
        fields=fields,
        features=list(weights),
        weights=list(weights.values()),
    )


def tree_model(seed=0, thresholds=None):
    """Random trees of depth two. Their thresholds are, as in training, values that occur."""
    rng = random.Random(seed)
    features = engine_features()
    splits = [
        (i, threshold)
        for i, name in enumerate(features)
        if name != "score"
        for threshold in (thresholds[name] if thresholds else (1 / 3, 0.5, 1.0))
    ]

    def tree():
        chosen = [rng.choice(splits) for _ in range(3)]
        return Tree(
            feature=[i for i, _ in chosen] + [-1] * 4,
            threshold=[float(np.float32(t)) for _, t in chosen] + [0.0] * 4,
            left=[1, 3, 5, -1, -1, -1, -1],
            right=[2, 4, 6, -1, -1, -1, -1],
            value=[0.0] * 3 + [rng.uniform(-0.3, 0.3) for _ in range(4)],
        )

    return Model(
        name=f"trees-{seed}",
        kind="lambdamart",
        scoring="ltr",
        fields=FIELDS,
        features=features,
        weights=[0.7 if name == "score" else 0.0 for name in features],
        trees=[tree() for _ in range(60)],
    )


def random_query(rng):
    return " ".join(["jaguar", *rng.sample(WORDS + AWKWARD, rng.randint(1, 3))])


class Site:
    """Searches an index as the proxy would, without the proxy."""

    def __init__(self, url, *indices, fields=FIELDS):
        self.url = url
        self.indices = list(indices)
        self.engine = Engine(Settings(upstream=url).engine)
        self.schema = fetch_schema(self.engine, indices, fields, None)

    def search(self, context, rescoring=None, window=30, size=200, start=0):
        probe = Probe(self.schema, context.terms_to_match())
        asked = Search(
            key=uuid.uuid4().hex,
            session=hash_session("s"),
            time=context.now,
            query=context.query,
            ids=[],
            shown=0,
            terms=probe.terms,
            window=window,
        )
        body = {
            "query": {"match": {"text": context.query}},
            "post_filter": probe.query(),
            "docvalue_fields": ["categories"],
            "_source": False,
            "from": start,
            "size": size,
        }
        if rescoring and (rescorers := rescoring.rescorers(rescoring.plan(context, asked), window)):
            body["rescore"] = rescorers
        reply = self.engine.request("POST", index_path(self.indices, "_search"), body)
        assert not reply["_shards"]["failed"], reply["_shards"]
        hits = reply["hits"]["hits"]
        clash = self.schema.ids_can_clash
        return replace(
            asked,
            ids=[doc_name(hit["_id"], hit["_index"] if clash else None) for hit in hits],
            shown=min(10, len(hits)),
            scores=[hit["_score"] for hit in hits],
            matches=probe.matches([hit.get("matched_queries", ()) for hit in hits]),
            categories=[category_paths(h.get("fields", {}).get("categories", ())) for h in hits],
        )

    def session(self, seed, length=4):
        """Searches with clicks, the third a return to the first."""
        rng = random.Random(seed)
        searches = []
        for i in range(length):
            now = 1e9 + 1e4 * seed + 60 * i
            query = searches[0].query if i == 2 else random_query(rng)
            search = self.search(Context(searches, query, now), size=30)
            clicks = [Click(doc, now + 5, dwell=40.0) for doc in rng.sample(search.ids[:8], 2)]
            searches.append(replace(search, session=hash_session(f"s{seed}"), clicks=clicks))
        return searches


def context_after(session, query="jaguar speed price"):
    return Context(session, query, session[-1].time + 60)


def model_scores(model, context, search):
    """By document, on the scale of the engine's own scores."""
    ranker = Ranker(model)
    weight = model.weights[model.features.index("score")]
    return dict(
        zip(search.ids, ranker.scores(ranker.matrix(context, search)) / weight, strict=True)
    )


def assert_scores_as_the_model(site, rescoring, context):
    """With every hit in the window, the engine's scores are the model's plus one constant."""
    plain = site.search(context)
    rescored = site.search(context, rescoring, window=200)
    expected = model_scores(rescoring.ranker.model, context, plain)
    assert sorted(rescored.ids) == sorted(plain.ids)
    assert rescored.ids != plain.ids
    shift = rescoring.plan(context, plain).shift
    assert rescored.scores == pytest.approx([expected[d] + shift for d in rescored.ids], rel=1e-5)
    first_pass = dict(zip(plain.ids, plain.scores, strict=True))
    recovered = rescoring.first_pass(rescoring.plan(context, rescored), rescored)
    assert recovered == pytest.approx([first_pass[d] for d in rescored.ids], abs=1e-4)


def assert_pages_join_up(site, rescoring, context):
    """On a window small enough for every shard to have a tail."""
    plain = site.search(context)
    whole = site.search(context, rescoring, window=8)
    starts = range(0, len(plain.ids), 7)
    pages = [site.search(context, rescoring, window=8, size=7, start=start) for start in starts]
    assert [doc for page in pages for doc in page.ids] == whole.ids != plain.ids
    first_pass = dict(zip(plain.ids, plain.scores, strict=True))
    assert all(score >= first_pass[doc] for doc, score in zip(whole.ids, whole.scores, strict=True))
    assert whole.scores[-1] == plain.scores[-1]
    recovered = rescoring.first_pass(rescoring.plan(context, whole), whole)
    assert recovered[:8] == pytest.approx([first_pass[doc] for doc in whole.ids[:8]], abs=1e-4)
    assert set(recovered[8:]) == {None}
