"""The usual way to rerank: fetch the window, ask again for its features, score with XGBoost.

It is spared two jobs that ctxrank does: it keeps no session (the earlier queries arrive in a
header) and writes no log.
"""

import json
import os

import flask
import numpy as np
import urllib3
import xgboost

FIELDS = ("title", "text")
MAX_TERMS = 24
FEATURES = 9
WINDOW = int(os.environ.get("WINDOW", 30))

app = flask.Flask(__name__)
engine = urllib3.connection_from_url(os.environ["UPSTREAM"], maxsize=16)
rng = np.random.default_rng(0)
examples = xgboost.DMatrix(rng.random((2000, FEATURES)), rng.random(2000))
booster = xgboost.train({"max_depth": 4, "nthread": 1}, examples, num_boost_round=150)


def post(path, body):
    return json.loads(
        engine.request("POST", path, body, headers={"Content-Type": "application/json"}).data
    )


def feature_request(body, reply):
    now = body["query"]["multi_match"]["query"].split()
    earlier = flask.request.headers.get("X-Earlier", "").split()
    terms = list(dict.fromkeys(now + earlier[::-1]))[:MAX_TERMS]

    def kind(term):
        return "dropped" if term not in now else "kept" if term in earlier else "added"

    clauses = [
        {"match": {field: {"query": term, "_name": f"{kind(term)}:{field}:{term}"}}}
        for term in terms
        for field in FIELDS
    ]
    ids = [hit["_id"] for hit in reply["hits"]["hits"]]
    query = {"bool": {"filter": {"ids": {"values": ids}}, "should": clauses}}
    return {"query": query, "size": len(ids), "_source": False, "docvalue_fields": ["categories"]}


def reorder(body, reply, answer):
    hits, found = reply["hits"]["hits"], {hit["_id"]: hit for hit in answer["hits"]["hits"]}
    columns = [f"{kind}:{field}" for kind in ("added", "dropped", "kept") for field in FIELDS]
    rows = []
    for rank, hit in enumerate(hits, 1):
        matched = [name.rpartition(":")[0] for name in found[hit["_id"]].get("matched_queries", ())]
        same_topic = found[hit["_id"]]["fields"] == found[hits[0]["_id"]]["fields"]
        rows.append([1 / rank, hit["_score"], same_topic, *map(matched.count, columns)])
    if hits:
        scores = booster.inplace_predict(np.array(rows, np.float32))
        reply["hits"]["hits"] = [hits[i] for i in np.argsort(-scores)[: body.get("size", 10)]]
    return reply


@app.post("/<index>/_search")
def search(index):
    body, path = flask.request.get_json(), f"/{index}/_search"
    reply = post(path, json.dumps(body | {"size": WINDOW}))
    answer = post(path, json.dumps(feature_request(body, reply)))
    return json.dumps(reorder(body, reply, answer)), {"Content-Type": "application/json"}


@app.post("/<index>/_msearch")
def msearch(index):
    def ask(bodies):
        lines = "".join(f"{{}}\n{json.dumps(body)}\n" for body in bodies)
        return post(f"/{index}/_msearch", lines)

    bodies = [json.loads(line) for line in flask.request.data.splitlines()[1::2]]
    reply = ask(body | {"size": WINDOW} if body.get("size") != 0 else body for body in bodies)
    ranked = [
        pair for pair in zip(bodies, reply["responses"], strict=True) if pair[0].get("size") != 0
    ]
    answers = ask(feature_request(*pair) for pair in ranked)["responses"]
    for pair, answer in zip(ranked, answers, strict=True):
        reorder(*pair, answer)
    return json.dumps(reply), {"Content-Type": "application/json"}
