"""The fake plugin against recordings of the real one, which are not in this repository."""

import json
import os
from pathlib import Path

import pytest
import requests

from tests.support.fake_ltr import fake_ltr

TRANSCRIPTS = Path(
    os.environ.get("CTXRANK_TEST_LTR_TRANSCRIPTS")
    or Path(__file__).parents[3] / "shared" / "ltr" / "transcripts"
)
# Left out is what ctxrank never sends and the fake lacks: queries on feature sets, expressions,
# normalisers, objectives, validation, versions, boosts and negative totals.
REPLAYED = {
    "01-store": [*range(6), *range(7, 11), *range(13, 20)],
    "02-featureset": [0, 1, 2, 3, 4, 5, 16, 20, 21],
    "03-model-linear": [*range(7), *range(8, 14), *range(17, 21), 22, 23, 24],
    "04-immutability-cache": [0, 1, 2, 4, *range(6, 15), 16],
    "07-negative-scores": [0, 11, 12, 13],
    "08-xgboost-semantics": [0, *range(2, 14), *range(16, 24), 33, 34],
    "17-recommended-recipe": [0, 1, 2],
}

pytestmark = pytest.mark.skipif(
    not TRANSCRIPTS.is_dir(),
    reason="CTXRANK_TEST_LTR_TRANSCRIPTS names no folder of recordings of the real plugin.",
)


def recorded(name):
    return json.loads((TRANSCRIPTS / f"{name}.json").read_text())


def gist(status, body):
    if "hits" in body:
        return [
            (hit["_id"], pytest.approx(hit["_score"], rel=1e-6)) for hit in body["hits"]["hits"]
        ]
    cause = body["error"]["root_cause"][0]["type"] if "error" in body else None
    return status, cause, sorted(body.get("stores", ()))


def without_expressions(body):
    if feature_set := (body or {}).get("featureset"):
        features = feature_set["features"]
        features[:] = [f for f in features if f.get("template_language") != "derived_expression"]
    return body


def test_the_fake_answers_as_the_real_plugin_did(one_engine_url, make_index):
    writes = [exchange["request"] for exchange in recorded("00-corpus")[2:9]]
    documents = {write["path"].rpartition("/")[2]: write["body"] for write in writes[1:]}
    index = make_index(one_engine_url, documents, writes[0]["body"]["mappings"])
    with fake_ltr(one_engine_url) as url:
        for name, numbers in REPLAYED.items():
            exchanges = recorded(name)
            for number in numbers:
                sent, real = exchanges[number]["request"], exchanges[number]["response"]
                body = without_expressions(sent["body"])
                (body or {}).pop("ext", None)
                path = sent["path"].replace("/docs/", f"/{index}/")
                reply = requests.request(sent["method"], url + path, json=body, timeout=60)
                ours = gist(reply.status_code, reply.json() if reply.content else {})
                assert ours == gist(real["status"], real["body"] or {}), (name, number, reply.text)
