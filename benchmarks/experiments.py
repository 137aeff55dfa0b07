"""Simulated experiments: how often equal arms are called different, and the traffic a win needs.

    python benchmarks/experiments.py

Sessions are simulated once through the real assignment, interleaving and credit code. Each run
then draws its traffic from that pool.
"""

import random
import statistics

import numpy as np

from ctxrank.cli.output import print_table
from ctxrank.experiments.measures import deciding_measure, tabulate
from ctxrank.experiments.plan import Experiment, arrange
from ctxrank.records import Click, Search
from ctxrank.stores.contract import Outcome
from ctxrank.stores.encoding import summarise

RESULTS = 10
IDS = [str(i) for i in range(RESULTS)]


def simulate_session(experiment, number, noise, rng, eagerness=1.0):
    """Each arm sees a result's relevance through its own `noise`, but only after a first search.

    The user reads down the page, and may stop after each result, more likely after a click.
    Users differ in how readily they click, so the searches of a session are not independent.
    """
    session, summaries = f"s{number}", []
    eagerness *= rng.uniform(0.3, 1.0)
    while not summaries or rng.random() < 0.6:
        relevance = [rng.random() ** 3 for _ in IDS]
        orders = {
            model: sorted(range(RESULTS), key=lambda i: rng.gauss(-relevance[i], spread))
            for model, spread in noise.items()
        }
        if not summaries:
            orders = dict.fromkeys(orders, orders[experiment.a])
        query = f"q{len(summaries)}"
        search = Search(key=query, session=session, time=0, query=query, ids=IDS, shown=RESULTS)
        order, _, search.arm = arrange(experiment, search, orders.__getitem__)
        search = search.reordered(order)
        for result in order:
            clicked = rng.random() < eagerness * (0.05 + 0.9 * relevance[result])
            if clicked:
                search.clicks.append(Click(IDS[result], 0))
            if rng.random() < (0.6 if clicked else 0.15):
                break
        summaries.append(summarise(search))
    hits = [summary for summary in summaries if summary.clicks]
    totals = (sum(getattr(s, name) for s in hits) for name in ("position", "reciprocal", "credit"))
    return Outcome(session, summaries[0].arm, 0.0, len(summaries), len(hits), *totals)


def simulate_pool(kind, noise, size, *, share=0.5, eagerness=1.0):
    """`noise` maps A's name, then B's, to its noise. One entry makes the arms identical."""
    names = list(noise)
    experiment = Experiment(name="x", kind=kind, a=names[0], b=names[-1], share=share, started=0)
    rng = random.Random(0)
    pool = tabulate(simulate_session(experiment, n, noise, rng, eagerness) for n in range(size))
    return experiment, pool


def first_verdicts(experiment, pool, looks, runs):
    """Per run: the side first called better and the sessions it took, or None and infinity."""
    rng = np.random.default_rng(0)
    for _ in range(runs):
        traffic = pool[rng.integers(len(pool), size=looks[-1])]
        if experiment.a == experiment.b:
            # Drawn afresh, or the pool's own chance difference would be a real one in every run.
            traffic["in_b"] = rng.random(len(traffic)) < experiment.share
        verdicts = ((deciding_measure(experiment.kind, traffic[:n]).leader, n) for n in looks)
        yield next((verdict for verdict in verdicts if verdict[0]), (None, float("inf")))


def false_alarms(experiment, pool, per_day, days, runs):
    looks = range(per_day, per_day * days + 1, per_day)
    return sum(side is not None for side, _ in first_verdicts(experiment, pool, looks, runs)) / runs


def sessions_needed(experiment, pool, most, runs):
    """The median traffic to a verdict for B, looking whenever it has grown by a tenth."""
    looks = np.geomspace(50, most, int(np.log(most / 50) / np.log(1.1))).astype(int)
    verdicts = first_verdicts(experiment, pool, looks, runs)
    return statistics.median(n if side == "b" else float("inf") for side, n in verdicts)


def main():
    same, equal = {"a": 0.5}, {"a": 0.5, "b": 0.5}
    nulls = {
        "split, identical arms": simulate_pool("split", same, 20_000),
        "split, identical arms, 10% to B, rare clicks": simulate_pool(
            "split", same, 20_000, share=0.1, eagerness=0.05
        ),
        "interleave, identical arms": simulate_pool("interleave", same, 5_000),
        "interleave, different but equally good arms": simulate_pool("interleave", equal, 100_000),
    }
    print_table(
        ("1,000 runs of 60 daily looks, 200 sessions a day", "called different"),
        ((name, f"{false_alarms(*pool, 200, 60, 1000):.1%}") for name, pool in nulls.items()),
    )
    rows = []
    for spread in (0.2, 0.3, 0.4):
        noise = {"a": 0.5, "b": spread}
        experiment, pool = simulate_pool("split", noise, 200_000)
        a, b = (
            s["reciprocal_sum"] / s["searches"] for s in (pool[~pool["in_b"]], pool[pool["in_b"]])
        )
        split = sessions_needed(experiment, pool, 200_000, 100)
        mixed = sessions_needed(*simulate_pool("interleave", noise, 100_000), 100_000, 100)
        gain = b.mean() / a.mean() - 1
        rows.append((f"{gain:+.1%}", f"{split:,.0f}", f"{mixed:,.0f}", f"{split / mixed:.1f}"))
    print()
    print_table(("B's reciprocal rank", "split: sessions", "interleave: sessions", "ratio"), rows)


if __name__ == "__main__":
    main()
