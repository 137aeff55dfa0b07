import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from benchmarks.import_rate import simulated_searches
from ctxrank.files import importing
from ctxrank.files.exporting import export_log
from ctxrank.files.importing import import_log
from ctxrank.files.lines import write_lines
from ctxrank.files.reading import LogReader
from ctxrank.files.session_log import session_log_lines
from ctxrank.settings import load_settings
from ctxrank.stores import Stores

STUDY_LOGS = Path(__file__).parents[3] / "shared" / "data"


def imported(path, data, **options):
    settings = load_settings(data=data, **options)
    reader = LogReader(settings)
    reader.read_file(path)
    log = Stores(settings).log
    return import_log(reader, log), list(log.scan())


def test_an_export_fills_an_empty_store_without_an_engine_and_adds_nothing_to_its_own(tmp_path):
    searches = list(simulated_searches(300))
    log = Stores(load_settings(data=tmp_path / "first")).log
    log.add(searches)
    assert export_log(log, tmp_path / "log.gz") == 300
    unreachable = {"upstream": "http://engine.invalid", "index": ["products"]}
    report, stored = imported(tmp_path / "log.gz", tmp_path / "second", **unreachable)
    assert (report.added, stored) == (300, searches)
    export_log(log, tmp_path / "ubi", "ubi")
    for name in ("log.gz", "ubi"):
        report, stored = imported(tmp_path / name, tmp_path / "first")
        assert (report.added, report.already_logged, stored) == (0, 300, searches)


def test_large_batches_lose_nothing_while_live_searches_are_written(tmp_path, monkeypatch):
    searches = list(simulated_searches(7000, window=2))
    write_lines(tmp_path / "log", session_log_lines(searches[:-50]))
    monkeypatch.setattr(importing, "_BATCH_BYTES", 3_000_000)
    live = Stores(load_settings(data=tmp_path)).log
    with ThreadPoolExecutor(1) as pool:
        recorded = pool.map(lambda search: live.record([search]), searches[-50:])
        report, _ = imported(tmp_path / "log", tmp_path)
        list(recorded)
    assert (report.added, list(live.scan())) == (6950, searches)


def test_a_later_copy_of_a_search_adds_its_clicks(write, line, tmp_path):
    imported(write([line()]), tmp_path)
    report, (search,) = imported(write([line(clicks=[{"id": "b"}])]), tmp_path)
    assert (report.added, [click.doc for click in search.clicks]) == (0, ["b"])


def test_a_later_copy_fills_in_grades_categories_and_the_task(write, line, tmp_path):
    imported(write([line(results=[{"id": "a", "grade": 0}, {"id": "b"}])]), tmp_path)
    results = [{"id": doc, "grade": 2, "categories": "Cars"} for doc in "ab"]
    _, (search,) = imported(write([line(results=results, task="t")]), tmp_path)
    assert (search.grades, search.categories, search.task) == ([0, 2], [("Cars",)] * 2, "t")


def test_capitals_in_an_inner_key_lose_nothing(read, line):
    assert read([line(clicks=[{"id": "b", "Dwell": 40}])])[0].clicks[0].dwell == 40


def test_an_export_from_a_folder_without_a_log_spares_the_backup(ctxrank, write):
    backup = write("yesterday's searches")
    done = ctxrank("export", backup)
    assert (done.returncode, backup.read_text()) == (2, "yesterday's searches")
    assert "holds no log" in done.stderr


def test_the_commands_import_all_or_nothing_and_only_once(ctxrank, write, line, tmp_path):
    good = write([line(second=n) for n in range(3)], "good")
    failed = ctxrank("import", good, write([line(), {"session": "s"}], "bad"))
    assert (failed.returncode, failed.stdout) == (2, "")
    assert "bad, line 2: time is missing" in failed.stderr
    first = ctxrank("import", good, "--json")
    assert json.loads(first.stdout)["added"] == 3
    assert "3 searches have no term matches" in first.stderr
    assert "Added 0 searches" in ctxrank("import", good).stdout
    assert "Wrote 3 searches" in ctxrank("export", "out.jsonl").stdout
    exported = json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0])
    assert exported["results"][1] == {"id": "b", "engine_rank": 2}


@pytest.mark.parametrize(
    ("name", "size"), [("trec2012", 190), ("trec2014", 2597), ("thuir2016", 634)]
)
def test_the_study_logs_import_and_survive_an_export(name, size, tmp_path):
    if not (path := STUDY_LOGS / f"{name}.jsonl.gz").exists():
        pytest.skip("the study logs are not distributed with ctxrank")
    report, stored = imported(path, tmp_path / "first")
    export_log(Stores(load_settings(data=tmp_path / "first")).log, tmp_path / "out")
    assert report.added == size
    assert imported(tmp_path / "out", tmp_path / "second")[1] == stored
