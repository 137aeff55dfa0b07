"""A small made-up index for the proxy's tests, and a model whose effect is easy to see."""

import random

from tests.support.proxy import linear_model

MAPPINGS = {
    "properties": {
        "title": {"type": "text"},
        "text": {"type": "text"},
        "categories": {"type": "keyword"},
        "brand": {"type": "keyword"},
        "price": {"type": "double"},
        "hint": {"type": "completion"},
    }
}
_KINDS = [
    ("Science/Biology/Cats", "cat jungle prey spots"),
    ("Science/Biology/Birds", "bird nest wing"),
    ("Recreation/Autos/Makes", "car speed engine dealer"),
]
JAGUARS = 75


def documents():
    rng = random.Random(1)
    zoo = {}
    for i in range(JAGUARS):
        category, words = _KINDS[i % 3]
        zoo[f"d{i}"] = {
            "title": " ".join(["jaguar", *rng.sample(words.split(), rng.randint(0, 2))]),
            "text": " ".join(["jaguar", *rng.choices(words.split(), k=rng.randint(1, 9))]),
            "categories": [category],
            "brand": f"b{i % 40}",
            "price": i * 1.5,
            "hint": {"input": f"jag{i}", "weight": i},
        }
    zoo["beijing"] = {"title": "北京 大学", "text": "北京大学的历史", "brand": "b0"}
    zoo["tokyo"] = {"title": "东京 大学", "text": "东京在日本的北方", "brand": "b1"}
    return zoo


def model(**more):
    """Sinks what was clicked or skipped, and lifts the previous query's topic."""
    weights = {"rank": 1.0, "clicked_previous": -9.0, "skipped_previous": -5.0}
    return linear_model(weights | {"topic_previous": 2.0, "added_previous:text": 0.5}, **more)


def reversing_model():
    return linear_model({"rank": -1.0})
