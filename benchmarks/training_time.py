"""Time and memory to train and evaluate: python -m benchmarks.training_time [--searches N ...]"""

import argparse
import tempfile
from itertools import islice
from pathlib import Path

from benchmarks.import_rate import measure, simulated_searches
from ctxrank.settings import load_settings
from ctxrank.stores import Stores

COMMANDS = ("train --model ranksvm", "train --model auto", "evaluate", "principles", "status")


def fill_log(folder: Path, count: int) -> None:
    log, searches = Stores(load_settings(data=folder)).log, simulated_searches(count)
    while batch := list(islice(searches, 10_000)):
        log.add(batch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--searches", type=int, nargs="*", default=[100_000, 1_000_000])
    for count in parser.parse_args().searches:
        with tempfile.TemporaryDirectory() as folder:
            fill_log(Path(folder), count)
            for command in COMMANDS:
                measure(command, count, *command.split(), "--data", folder)


if __name__ == "__main__":
    main()
