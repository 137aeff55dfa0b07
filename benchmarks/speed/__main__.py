"""Run with `uv run python -m benchmarks.speed`. Prints Markdown tables."""

import argparse
import contextlib
import random
import sys
import tempfile
from itertools import groupby
from pathlib import Path

import psutil

from benchmarks.speed import corpus
from benchmarks.speed.arms import running_arms, train_models
from benchmarks.speed.measure import Case, measure
from ctxrank.demo.local_engine import local_engine
from ctxrank.engine.client import Engine
from ctxrank.progress import say
from ctxrank.settings import load_settings

LARGE_DOCUMENTS = 10_000
# Each departs from the first in one or two respects.
CASES = {
    "base": Case(),
    "16 clients": Case(clients=16),
    "highlighted": Case(kind="highlighted"),
    "faceted": Case(kind="faceted"),
    "msearch": Case(kind="msearch"),
    "50 queries": Case(queries=50),
    "window 100": Case(window=100),
    "window 100, 16 clients": Case(window=100, clients=16),
    "1M": Case(documents=1_000_000),
    "1M, 16 clients": Case(documents=1_000_000, clients=16),
    "50 KB": Case(documents=LARGE_DOCUMENTS, large=True),
    "50 KB, highlighted": Case(documents=LARGE_DOCUMENTS, large=True, kind="highlighted"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--upstream", help="an engine that may be filled; default: a new one")
    parser.add_argument("--case", action="append", choices=CASES, help="default: all")
    parser.add_argument("--requests", type=int, default=1000, help="for each arm and case")
    parser.add_argument("--soak", type=int, default=200_000, help="searches, to watch memory")
    options = parser.parse_args()
    chosen = {name: case for name, case in CASES.items() if name in (options.case or CASES)}
    rng, results = random.Random(), {}
    with contextlib.ExitStack() as stack:
        url = options.upstream or stack.enter_context(local_engine(java_options=""))
        engine = Engine(load_settings(upstream=url).engine, timeout=1800)
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        with contextlib.redirect_stdout(sys.stderr):
            modes = train_models(engine, _index(engine, Case()), data)
            for _, group in groupby(chosen.items(), lambda item: item[1][:3]):
                cases = dict(group)
                first = next(iter(cases.values()))
                index = _index(engine, first)
                with running_arms(url, index, first.window, data, modes) as arms:
                    for name, case in cases.items():
                        results[name] = _run(name, case, index, arms, options.requests, rng)
            soak = _soak(url, _index(engine, Case()), data, options.soak, rng)
    _print_tables(chosen, results, modes)
    print(soak)


def _index(engine, case):
    words = corpus.LARGE_WORDS if case.large else corpus.SMALL_WORDS
    return corpus.ensure_index(engine, case.documents, words)


def _run(name, case, index, arms, requests, rng):
    count = requests // 5 if case.large else requests * 2 if case.clients > 1 else requests
    measure(case._replace(queries=2, clients=4), index, arms, count // 2, rng)  # warms the JVM
    figures = measure(case, index, arms, count, rng)
    say(f"{name}: " + ", ".join(f"{arm} {f.median:.2f} ms" for arm, f in figures.items()))
    return figures


def _soak(url, index, data, searches, rng):
    """Memory and latency at each tenth of a long run, as the log and the sessions grow."""
    lines = ["| Searches | Largest worker, MB | Added, ms |", "|---|---|---|"]
    if not searches:
        return ""
    with running_arms(url, index, 30, data, ["proxy"]) as arms:
        direct, proxy = arms[0], arms[4]
        for step in range(1, 11):
            measure(Case(clients=16), index, [proxy], searches // 20 - 400, rng)
            figures = measure(Case(), index, [direct, proxy], 400, rng)
            workers = psutil.Process(proxy.pid).children()
            megabytes = max(worker.memory_info().rss for worker in workers) / 1e6
            added = figures["proxy"].median - figures["direct"].median
            lines.append(f"| {searches * step // 10:,} | {megabytes:.0f} | {added:.2f} |")
    return "\n".join(lines)


def _print_tables(cases, results, modes):
    plain = ["nginx", "bare Flask", "passed through"]

    def table(title, names, cell):
        print(f"{title}\n\n| Case | direct | " + " | ".join([*plain, "usual", *modes]) + " |")
        print("|---" * (len(plain) + len(modes) + 3) + "|")
        for name in names:
            figures = results[name]
            cells = [cell(figures, arm) for arm in ("direct", *plain, "usual", *modes)]
            print(f"| {name} | " + " | ".join(cells) + " |")
        print()

    def added(figure):
        def cell(figures, arm):
            direct = getattr(figures["direct"], figure)
            more, usual = (getattr(figures[name], figure) - direct for name in (arm, "usual"))
            if arm == "direct":
                return f"{direct:.2f}"
            return f"{more:+.2f}" + (f" ({more / usual:.2f})" if arm in modes else "")

        return cell

    def rate(figures, arm):
        ratio = figures[arm].rate / figures["usual"].rate
        return f"{figures[arm].rate:,.0f}" + (f" ({ratio:.2f})" if arm in modes else "")

    table("Median, ms added (and as a share of what the usual adds)", cases, added("median"))
    table("99th percentile, ms added", cases, added("p99"))
    busy = [name for name, case in cases.items() if case.clients > 1]
    table("Requests a second (and as a multiple of the usual)", busy, rate)


if __name__ == "__main__":
    main()
