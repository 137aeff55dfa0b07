"""Generated documents on 200 topics, and sessions of queries about them."""

import json
import random

import numpy as np

from ctxrank.engine.client import Engine
from ctxrank.progress import progress

TOPICS = 200
WORDS_PER_TOPIC = 100
COMMON_WORDS = 5000
SMALL_WORDS = 80  # about 0.6 KB
LARGE_WORDS = 7500  # about 50 KB

_VOCABULARY = np.array([f"w{i:05d}" for i in range(COMMON_WORDS + TOPICS * WORDS_PER_TOPIC)])
_FIELDS = {"title": "text", "text": "text", "categories": "keyword", "brand": "keyword"}


def category(topic):
    return f"Area{topic % 5}/Field{topic % 40}/Topic{topic}"


def ensure_index(engine: Engine, count, words):
    """The index's name. One that an earlier run filled is used again."""
    name = f"ctxrank-speed-{count}-{words}"
    if engine.request("GET", f"/{name}/_count", allow=[404]).get("count") == count:
        return name
    engine.request("DELETE", f"/{name}", allow=[404])
    settings = {"number_of_shards": 1, "number_of_replicas": 0, "refresh_interval": -1}
    mappings = {"properties": {field: {"type": kind} for field, kind in _FIELDS.items()}}
    engine.request("PUT", f"/{name}", {"settings": settings, "mappings": mappings})
    rng, batch = np.random.default_rng(0), 400_000 // words
    with progress(f"Indexing {count:,} documents of {words} words", count) as advance:
        for start in range(0, count, batch):
            size = min(batch, count - start)
            reply = engine.request("POST", f"/{name}/_bulk", list(_bulk(rng, start, size, words)))
            assert not reply["errors"]
            advance(size)
        engine.request("POST", f"/{name}/_refresh")
        engine.request("POST", f"/{name}/_forcemerge", params={"max_num_segments": "5"})
        engine.request("POST", f"/{name}/_refresh")
    return name


def _bulk(rng, start, size, words):
    """Of each text's words, 20 are from its topic, 10 from any topic and the rest common."""
    topics = rng.integers(TOPICS, size=(size, 1))
    own = COMMON_WORDS + topics * WORDS_PER_TOPIC + rng.integers(WORDS_PER_TOPIC, size=(size, 23))
    stray = rng.integers(COMMON_WORDS, len(_VOCABULARY), size=(size, 13))
    common = (COMMON_WORDS ** rng.random((size, words - 30))).astype(int)
    titles = _VOCABULARY[np.hstack([own[:, :3], stray[:, :3]])].tolist()
    texts = _VOCABULARY[rng.permuted(np.hstack([own[:, 3:], stray[:, 3:], common]), axis=1)]
    for i, (title, text) in enumerate(zip(titles, texts.tolist(), strict=True)):
        yield b'{"index":{"_id":"%d"}}' % (start + i)
        source = {"title": " ".join(title), "text": " ".join(text), "brand": f"b{i % 50}"}
        yield json.dumps(source | {"categories": [category(int(topics[i, 0]))]}).encode()


class Session:
    """Each query has a word of the session's topic, one of any topic and a common one."""

    def __init__(self, rng: random.Random):
        self.id = f"{rng.getrandbits(128):032x}"
        self.topic = rng.randrange(TOPICS)
        self.queries = []
        self._rng = rng
        self._words = [self._word(slot) for slot in range(3)]

    def next_query(self):
        """One word changes, so that a query has an added, a dropped and two kept terms."""
        slot = self._rng.randrange(2)
        before = self._words[slot]
        while self._words[slot] == before:
            self._words[slot] = self._word(slot)
        self.queries.append(" ".join(self._words))
        return self.queries[-1]

    def _word(self, slot):
        first = COMMON_WORDS + self.topic * WORDS_PER_TOPIC
        spans = (first, first + WORDS_PER_TOPIC), (COMMON_WORDS, len(_VOCABULARY)), (200, 2000)
        return str(_VOCABULARY[self._rng.randrange(*spans[slot])])
