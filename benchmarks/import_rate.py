"""How fast `ctxrank import` is: python -m benchmarks.import_rate [--searches N] [--upstream URL]"""

import argparse
import os
import random
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from ctxrank.engine.client import Engine
from ctxrank.engine.documents import bulk
from ctxrank.files.lines import write_lines
from ctxrank.files.session_log import key_of, session_log_lines
from ctxrank.records import Click, Search, Snippet, hash_session
from ctxrank.settings import load_settings

DOCUMENTS = 100_000
WORDS = [f"word{n}" for n in range(5000)]
PATHS = [(f"Area{n % 12}/Field{n % 60}/Topic{n}",) for n in range(300)]
CONCURRENT_SESSIONS = 200
START = 1_700_000_000


def simulated_searches(count: int, window: int = 30, seed: int = 0) -> Iterator[Search]:
    """Searches as the proxy logs them, in order of time, from overlapping sessions of four.

    The simulated users prefer results near the top that match the word they have just added,
    and seldom click a result twice, so there is something to learn.
    """
    chance = random.Random(seed)
    sessions = [_session(chance, window) for _ in range(CONCURRENT_SESSIONS)]
    for number in range(count):
        slot = chance.randrange(CONCURRENT_SESSIONS)
        while not (search := next(sessions[slot], None)):
            sessions[slot] = _session(chance, window)
        now = round(START + number * 0.25 + chance.random() / 10, 6)
        search.time = now
        search.key = key_of(search.session, now, search.query, search.id, search.ids)
        search.clicks = [Click(c.doc, round(now + 1, 6), c.dwell) for c in search.clicks]
        yield search


def _session(chance: random.Random, window: int) -> Iterator[Search]:
    session = hash_session(str(chance.getrandbits(64)))
    subject = int(len(WORDS) * chance.random() ** 2)
    pool = [(subject * 20 + n) % DOCUMENTS for n in range(2 * window)]
    terms, read = [WORDS[subject]], set()
    for _ in range(chance.randint(1, 7)):
        terms = [chance.choice(WORDS), *terms]
        docs = chance.sample(pool, window)
        title, text = ([chance.getrandbits(len(terms)) for _ in docs] for _ in range(2))
        clicked = [
            doc
            for place, doc in enumerate(docs[:10])
            if chance.random() < (0.5 if title[place] & 1 else 0.15) / (place + 1) ** 0.7
            if doc not in read or chance.random() < 0.2
        ]
        read.update(clicked)
        yield Search(
            key="",
            id=f"{chance.getrandbits(128):032x}",
            session=session,
            time=0,
            query=f"{terms[-1]} {terms[0]}",
            ids=[f"doc-{doc}" for doc in docs],
            shown=min(10, window),
            scores=sorted((round(5 + 10 * chance.random(), 6) for _ in docs), reverse=True),
            terms=terms,
            matches={"title": title, "text": text},
            categories=[PATHS[doc % len(PATHS)] for doc in docs],
            clicks=[Click(f"doc-{doc}", 0, chance.randint(1, 120)) for doc in clicked],
        )


def write_simulated_log(path: Path, count: int, window: int = 30, seed: int = 0) -> None:
    """A session log with stored features, which imports without an engine."""
    write_lines(path, session_log_lines(simulated_searches(count, window, seed)))


def measure(label: str, count: int, *arguments: object) -> None:
    command = [sys.executable, "-m", "ctxrank", *map(str, arguments)]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    os.sync()  # or the command would share the disk with the file just generated
    start = time.perf_counter()
    _, status, usage = os.wait4(
        os.posix_spawn(command[0], command, os.environ, file_actions=quiet), 0
    )
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    if status:
        sys.exit(f"{label} failed")
    megabytes = usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
    print(
        f"{label}: {count:,} searches in {seconds:.1f} s, {count / seconds:,.0f} a second "
        f"({count / cpu:,.0f} a CPU second), {megabytes:,.0f} MB",
        flush=True,
    )


def measure_with_engine(folder: Path, upstream: str, count: int) -> None:
    """Ten results a search, against 100,000 documents of 55 words."""
    chance = random.Random(0)

    def words(length: int) -> str:
        return " ".join(chance.choices(WORDS, k=length))

    def bare(search: Search) -> Search:
        snippets = [Snippet(words(5), words(25)) for _ in search.ids]
        return replace(search, terms=[], matches={}, scores=[], categories=[], snippets=snippets)

    file = folder / "bare.jsonl"
    write_lines(file, session_log_lines(map(bare, simulated_searches(count, window=10))))
    engine, index = Engine(load_settings(upstream=upstream).engine), f"bench-{uuid.uuid4().hex}"
    try:
        for start in range(0, DOCUMENTS, 5000):
            lines = []
            for n in range(start, start + 5000):
                source = {"title": words(5), "text": words(50), "categories": PATHS[n % len(PATHS)]}
                lines += {"index": {"_index": index, "_id": f"doc-{n}"}}, source
            bulk(engine, lines, refresh=start + 5000 == DOCUMENTS)
        command = ("import", file, "--upstream", upstream, "--index", index, "--data")
        measure("import --index", count, *command, folder / "index")
        measure("import --with-documents", count, *command, folder / "own", "--with-documents")
    finally:
        engine.request("DELETE", f"/{index}", allow=[404])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, nargs="*", default=[100_000, 1_000_000])
    parser.add_argument("--upstream", help="also measure imports that need this engine")
    options = parser.parse_args()
    for count in options.searches:
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "log.jsonl")
            write_simulated_log(file, count)
            measure("import", count, "import", file, "--data", folder)
            measure("export", count, "export", file, "--data", folder)
    if options.upstream:
        with tempfile.TemporaryDirectory() as folder:
            measure_with_engine(Path(folder), options.upstream, 5000)


if __name__ == "__main__":
    main()
