"""The tables of docs/quality.md: python -m benchmarks.quality FOLDER [--upstream URL]

FOLDER holds session logs (*.jsonl.gz) and, optionally, schools-wikipedia.jsonl.gz for topics.
"""

import argparse
import math
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from pathlib import Path

from msgspec.structs import replace

from ctxrank.demo.local_engine import local_engine
from ctxrank.files.reading import read_log
from ctxrank.models.model import Scoring
from ctxrank.progress import console
from ctxrank.records import Search
from ctxrank.settings import load_settings
from ctxrank.topics.examples import joined_text, read_examples
from ctxrank.topics.fitting import fit
from ctxrank.training.evaluation import Evaluation, evaluate
from ctxrank.training.principles import principles_in
from ctxrank.training.sample import Sample, by_session

TOPIC_EXAMPLES = "schools-wikipedia.jsonl.gz"

Row = tuple[str, Iterable[object]]


def sample_of(searches: list[Search]) -> Sample:
    return Sample(by_session(sorted(searches, key=lambda search: search.time)), len(searches))


def print_table(title: str, logs: Iterable[str], rows: Iterable[Row]) -> None:
    names = list(logs)
    print(f"\n| {title} | {' | '.join(names)} |\n|---|{'---|' * len(names)}")
    for label, cells in rows:
        print(f"| {label} | {' | '.join(str(cell or '-') for cell in cells)} |", flush=True)


def adds(result: Evaluation, group: str) -> object:
    return next((row.adds for row in result.ablation if row.without == group), None)


def print_models(results: dict[str, Evaluation]) -> None:
    def row(label: str, cell: Callable[[Evaluation], object]) -> Row:
        return label, [cell(result) for result in results.values()]

    cards = list(zip(*(result.models for result in results.values()), strict=True))
    rows = [
        row("Cases", lambda r: r.cases),
        row("Engine's mean click position", lambda r: f"{r.models[0].mean_click_position:.2f}"),
        *((f"`{same[0].name}`", [card.gain for card in same]) for same in cards[1:]),
        row("`auto` passes the gate", lambda r: "yes" if r.gate and r.gate.earned else "no"),
        row("Session context adds", lambda r: adds(r, "session context")),
        row("Click counts add", lambda r: adds(r, "click counts")),
        row("`ranksvm-r1`, folds by task", lambda r: r.by_task.get("ranksvm-r1")),
        row("`auto`, folds by task", lambda r: r.by_task.get("auto")),
        row("`auto`, MRR", lambda r: r.models[-1].mrr_gain),
        row("`auto`, NDCG@5", lambda r: r.models[-1].ndcg_gain),
        row("`auto`, NDCG within the first five", lambda r: r.models[-1].top_ndcg_gain),
    ]
    print_table("Gain", results, rows)


def print_modes(logs: dict[str, list[Search]]) -> None:
    """The logs lack the engine's scores, so a function of the rank stands in for them."""

    def gain(searches: list[Search], scoring: Scoring, kind: str) -> object:
        scored = [replace(s, scores=[5 - math.log(r) for r in s.engine_ranks]) for s in searches]
        return evaluate(sample_of(scored), kind=kind, scoring=scoring).models[-1].gain

    modes: list[tuple[Scoring, str]] = [("engine", "auto"), ("ltr", "auto"), ("ltr", "lambdamart")]
    rows = (
        (f"`{m}`, `{kind}`", [gain(log, m, kind) for log in logs.values()]) for m, kind in modes
    )
    print_table("Scoring mode and model", logs, rows)


def print_topics(logs: dict[str, list[Search]], examples: Path) -> None:
    classifier, _ = fit(read_examples(examples))
    columns = {}
    for name, searches in logs.items():
        if not any(snippet.text for search in searches for snippet in search.snippets):
            continue
        labelled = []
        for search in searches:
            texts = [joined_text([s.title or "", s.text or ""]) for s in search.snippets]
            paths = [(path,) if path else () for path in classifier.predict(texts)]
            labelled.append(replace(search, categories=paths))
        hits = [paths for search in labelled for paths in search.categories]
        findings = principles_in(sample_of(labelled)).principles
        delta = next(found.overall for found in findings if "topics" in found.words)
        columns[name] = (
            f"{sum(map(bool, hits)) / len(hits):.0%}",
            delta.adjusted,
            adds(evaluate(sample_of(labelled)), "topics"),
        )
    labels = ("Results given a topic", "Δ at equal position, all pairs", "Topics add")
    print_table(
        "Principle 4", columns, zip(labels, zip(*columns.values(), strict=True), strict=False)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--upstream", help="the engine that matches terms; default: start one")
    options = parser.parse_args()
    paths = [p for p in sorted(options.folder.glob("*.jsonl.gz")) if p.name != TOPIC_EXAMPLES]
    if not paths:
        sys.exit(f"{options.folder} holds no session log (*.jsonl.gz). See docs/quality.md.")
    with nullcontext(options.upstream) if options.upstream else local_engine() as url:
        settings = load_settings(upstream=url)
        logs = {p.name.split(".")[0]: [*read_log(p, settings, with_documents=True)] for p in paths}
    console.quiet = True
    print_models({name: evaluate(sample_of(searches)) for name, searches in logs.items()})
    print_modes(logs)
    if (examples := options.folder / TOPIC_EXAMPLES).exists():
        print_topics(logs, examples)


if __name__ == "__main__":
    main()
