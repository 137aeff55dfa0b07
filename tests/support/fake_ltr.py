"""A stand-in for the LTR plugin, which no package registry carries, in front of a real OpenSearch.

It keeps the stores and evaluates the models. The engine renders the templates, runs the features
and does the rescoring: each `sltr` query is forwarded as a table of documents and their scores.
It acts as plugin 3.5 does, but cannot give a negative total.
"""

import json
import logging
import math
import threading
from contextlib import contextmanager

import numpy as np
import pytest
import requests
from flask import Flask, request
from werkzeug.serving import make_server

DEFAULT_STORE = "_default_"
NODE_KEYS = {"nodeid", "depth", "split", "split_condition", "yes", "no", "missing", "children"}


class Refusal(Exception):
    def __init__(self, status, kind, reason=""):
        cause = {"type": kind, "reason": reason}
        self.reply = {"error": {"root_cause": [cause], **cause}, "status": status}, status


def float32(value):
    return float(np.float32(value))


def illegal(reason, status=400):
    return Refusal(status, "illegal_argument_exception", reason)


def compile_model(model, names):
    """A function from {feature: value} to the score. Unmatched features are absent."""
    definition = model["definition"]
    if isinstance(definition, str):
        definition = json.loads(definition)
    if model["type"] == "model/linear":
        if any(f not in names or isinstance(w, str) for f, w in definition.items()):
            raise illegal("Error while parsing model")
        return lambda values: sum(w * values.get(f, 0) for f, w in definition.items())
    if model["type"] != "model/xgboost+json" or not definition:
        raise illegal("Error while parsing model")
    for tree in definition:
        prepare_tree(tree, names)
    return lambda values: sum(leaf(tree, values) for tree in definition)


def prepare_tree(node, names):
    if isinstance(node, dict) and set(node) == {"nodeid", "leaf"}:
        return
    if (
        not isinstance(node, dict)
        or set(node) - NODE_KEYS
        or node["split"] not in names
        or [child["nodeid"] for child in node["children"]] != [node["yes"], node["no"]]
    ):
        raise illegal("Error while parsing model")
    node["split_condition"] = float32(node["split_condition"])
    for child in node["children"]:
        prepare_tree(child, names)


def leaf(node, values):
    while "leaf" not in node:
        yes = values.get(node["split"], math.nan) < node["split_condition"]
        node = node["children"][0 if yes else 1]
    return node["leaf"]


class Plugin:
    def __init__(self, engine_url):
        self.engine_url = engine_url
        self.stores = {}
        self.http = requests.Session()
        self.http.trust_env = False

    def manage(self, method, parts, body):
        if not parts and method == "GET":
            return {"stores": {name: {"store": name} for name in self.stores}}, 200
        name = parts.pop(0) if parts and not parts[0].startswith("_") else DEFAULT_STORE
        if not parts:
            return self._manage_store(method, name)
        if parts == ["_clearcache"]:
            return {}, 200
        if name not in self.stores:
            if method in ("PUT", "POST"):
                raise illegal("Store does not exist, please create it first.")
            raise Refusal(404, "index_not_found_exception")
        store, key = self.stores[name], tuple(parts[:2])
        if method in ("GET", "HEAD", "DELETE"):
            found = store.pop(key, None) if method == "DELETE" else store.get(key)
            return {"found": bool(found)}, 200 if found else 404
        if parts[2:] == ["_createmodel"]:
            if key not in store:
                raise illegal("Stored feature set does not exist")
            features, key = store[key]["features"], ("_model", body["model"]["name"])
        else:
            features = (body.get("featureset") or body["model"]["feature_set"])["features"]
        if key in store and method == "PUT":
            raise Refusal(409, "version_conflict_engine_exception")
        if key in store and key[0] == "_model":
            raise illegal("Element of type [model] are not updatable", 405)
        status = 200 if key in store else 201
        element = {"features": features}
        if key[0] == "_model":
            element["score"] = compile_model(body["model"]["model"], [f["name"] for f in features])
        store[key] = element
        return {"result": "created"}, status

    def _manage_store(self, method, name):
        if method == "GET":
            return {"exists": name in self.stores}, 200 if name in self.stores else 404
        if method == "DELETE":
            if self.stores.pop(name, None) is None:
                raise Refusal(404, "index_not_found_exception")
        elif name in self.stores:
            raise Refusal(400, "resource_already_exists_exception")
        else:
            self.stores[name] = {}
        return {"acknowledged": True}, 200

    def without_sltr(self, value, index):
        if isinstance(value, list):
            return [self.without_sltr(item, index) for item in value]
        if not isinstance(value, dict):
            return value
        if "sltr" in value:
            return self._score_table(value["sltr"], index)
        return {key: self.without_sltr(item, index) for key, item in value.items()}

    def _score_table(self, sltr, index):
        if "params" not in sltr:
            raise Refusal(400, "parsing_exception", "Field [params] is mandatory.")
        store = self.stores.get(sltr.get("store", DEFAULT_STORE), {})
        if not (model := store.get(("_model", sltr["model"]))):
            raise Refusal(400, "query_shard_exception", f"Unknown model [{sltr['model']}]")
        table = {}
        for hit in self._feature_values(model["features"], sltr["params"], index):
            values = {name: float32(v) for name, v in hit.get("matched_queries", {}).items()}
            table.setdefault((float32(model["score"](values)), hit["_index"]), []).append(
                hit["_id"]
            )
        should = [
            {
                "constant_score": {
                    "filter": {
                        "bool": {"filter": [{"ids": {"values": ids}}, {"term": {"_index": name}}]}
                    },
                    "boost": score,
                }
            }
            for (score, name), ids in table.items()
        ]
        return {"bool": {"filter": {"match_all": {}}, "should": should}}

    def _feature_values(self, features, params, index):
        """In one query, so that the clause limit holds across features, as in the plugin."""
        if any(param not in params for feature in features for param in feature["params"]):
            raise Refusal(400, "query_shard_exception", "Missing required param(s)")
        templates = (feature["template"] for feature in features)
        listed = ", ".join(t if isinstance(t, str) else json.dumps(t) for t in templates)
        source = {"source": f'{{"queries": [{listed}]}}', "params": params}
        queries = self._ask("_render/template", source)["template_output"]["queries"]
        named = [
            {"bool": {"must": query, "_name": feature["name"]}}
            for feature, query in zip(features, queries, strict=True)
        ]
        body = {
            "query": {"bool": {"filter": {"match_all": {}}, "should": named}},
            "size": 10_000,
            "_source": False,
        }
        return self._ask(f"{index}/_search?include_named_queries_score=true", body)["hits"]["hits"]

    def _ask(self, path, body):
        reply = self.http.post(f"{self.engine_url}/{path}", json=body, timeout=60)
        if not reply.ok:
            raise Refusal(400, "query_shard_exception", reply.text[:500])
        return reply.json()


def _relay(plugin):
    app = Flask(__name__)
    app.register_error_handler(Refusal, lambda refusal: refusal.reply)

    @app.route("/<path:path>", methods=["GET", "HEAD", "PUT", "POST", "DELETE"])
    def answer(path):
        parts, data = path.split("/"), request.get_data()
        if parts[0] == "_ltr":
            return plugin.manage(request.method, parts[1:], json.loads(data or "null"))
        if parts[-1] == "_search" and b'"sltr"' in data:
            data = json.dumps(plugin.without_sltr(json.loads(data), parts[0]))
        reply = plugin.http.request(
            request.method,
            f"{plugin.engine_url}/{path}?{request.query_string.decode()}",
            data=data,
            headers={"Content-Type": request.content_type},
            timeout=60,
        )
        return reply.content, reply.status_code, {"Content-Type": reply.headers["Content-Type"]}

    return app


@contextmanager
def fake_ltr(engine_url):
    """Yield the URL of the engine with the fake in front."""
    if not requests.post(f"{engine_url}/_render/template", json={"source": "{}"}, timeout=60).ok:
        pytest.skip("The fake LTR plugin needs an engine with Mustache templates.")
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, _relay(Plugin(engine_url)), threaded=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}"
    finally:
        server.shutdown()
        server.server_close()
