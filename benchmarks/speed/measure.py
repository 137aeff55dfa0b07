"""Timing every arm on one case, in turns, so that all meet the same engine and machine."""

import json
import random
import time
from typing import NamedTuple

import numpy as np

from benchmarks.speed.corpus import Session
from benchmarks.speed.load import Client, click_call, search_call

ROUNDS = 8
_USES_OF_A_LONG_SESSION = 10


class Case(NamedTuple):
    documents: int = 100_000
    large: bool = False
    window: int = 30
    kind: str = "plain"
    queries: int = 2
    clients: int = 1


class Figures(NamedTuple):
    median: float  # milliseconds
    p99: float
    rate: float  # requests a second


def measure(case, index, arms, count, rng: random.Random):
    """Each arm gets `count` queries of its own, which the engine has not seen."""
    calls = {arm: _calls(case, index, arm, count, rng) for arm in arms}
    clients = {arm: Client(case.clients) for arm in arms}
    times, elapsed = {arm: [] for arm in arms}, dict.fromkeys(arms, 0.0)
    # A single client changes arm every few requests; many need longer turns to fill the queues.
    turn = 10 if case.clients == 1 else count // ROUNDS
    for start in range(0, count, turn):
        for arm in rng.sample(arms, len(arms)):
            started = time.perf_counter()
            results = clients[arm].run(calls[arm][start : start + turn])
            if arm.reranks:
                assert all(b"ctxrank.query_id" in reply for _, reply in results), arm.name
            if start:  # the first turn opens the connections
                elapsed[arm] += time.perf_counter() - started
                times[arm] += [seconds * 1000 for seconds, _ in results]
            if arm.reranks and case.clients > 1:
                time.sleep(0.25)  # or the next arm would pay for this one's logging
    return {
        arm.name: Figures(*np.percentile(times[arm], [50, 99]), len(times[arm]) / elapsed[arm])
        for arm in arms
    }


def _calls(case, index, arm, count, rng):
    """Queries whose sessions already hold `case.queries - 1` others, each with a click."""
    uses = 1 if case.queries == 2 else _USES_OF_A_LONG_SESSION
    sessions, client = [Session(rng) for _ in range(-(-count // uses))], Client(4)
    for _ in range(case.queries - 1):
        earlier = [search_call(arm.url, index, "plain", session) for session in sessions]
        if arm.reranks:
            replies = [json.loads(reply) for _, reply in client.run(earlier)]
            client.run([_click(arm.url, reply, rng) for reply in replies if reply["hits"]["hits"]])
    return [
        search_call(arm.url, index, case.kind, session, identified=arm.reranks)
        for _ in range(uses)
        for session in sessions
    ][:count]


def _click(url, reply, rng):
    doc = rng.choice(reply["hits"]["hits"][:5])["_id"]
    return click_call(url, reply["ext"]["ubi"]["query_id"], [doc])
