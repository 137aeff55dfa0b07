"""An experiment, and the order that it gives a search."""

import random
from collections.abc import Callable
from typing import Literal, NamedTuple, get_args

from msgspec import Struct

from ctxrank.records import Arm, Search, digest
from ctxrank.stores.contract import Shelf
from ctxrank.stores.documents import read_document

CURRENT = "active/experiment"

Kind = Literal["shadow", "split", "interleave"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Experiment(Struct, kw_only=True):
    """Compares `b` with `a`. Each names a model, or is None for the engine's order."""

    format: int = 1
    name: str
    kind: Kind
    a: str | None
    b: str | None
    share: float = 0.5  # of sessions that a split gives to b
    started: float
    stopped: float | None = None


class Arrangement(NamedTuple):
    order: list[int]
    model: str | None
    arm: Arm | None


def running_experiment(shelf: Shelf) -> Experiment | None:
    experiment = read_document(shelf, CURRENT, Experiment)
    return experiment if experiment and experiment.stopped is None else None


def split_arm(experiment: Experiment, session: str) -> Literal["a", "b"]:
    """A hash, so that every worker and machine agrees without asking the others."""
    draw = int(digest(experiment.name, session)[:8], 16) / 16**8
    return "b" if draw < experiment.share else "a"


def arrange(
    experiment: Experiment, search: Search, order_by: Callable[[str | None], list[int]]
) -> Arrangement:
    """`order_by` gives a model's order of the search's results, as indices."""
    name, a, b = experiment.name, experiment.a, experiment.b
    if experiment.kind == "split":
        arm = split_arm(experiment, search.session)
        model = b if arm == "b" else a
        return Arrangement(order_by(model), model, Arm(name, arm))
    first, second = order_by(a), order_by(b)
    if experiment.kind == "shadow":
        places = {index: place for place, index in enumerate(second, 1)}
        return Arrangement(first, a, Arm(name, "shadow", proposed=[places[i] for i in first]))
    coin = random.Random(digest(name, search.session, search.query))
    order, teams = team_draft(first, second, coin)
    return Arrangement(order, b or a, Arm(name, "interleave", teams=teams))


def team_draft(a: list[int], b: list[int], coin: random.Random) -> tuple[list[int], str]:
    """Teams take turns, in random order each round, to pick their best result still free.

    Where both want the same result at the start of a round it goes to neither ("-"): a click
    on it says nothing about the difference, and would only add noise.
    """
    picks: dict[int, str] = {}
    wishes = {"a": a[::-1], "b": b[::-1]}

    def wish(team: str) -> int:
        while wishes[team][-1] in picks:
            wishes[team].pop()
        return wishes[team][-1]

    while len(picks) < len(a):
        if wish("a") == wish("b"):
            picks[wish("a")] = "-"
            continue
        for team in "ab" if coin.random() < 0.5 else "ba":
            picks[wish(team)] = team
    return list(picks), "".join(picks.values())
