"""What is particular to the embedded stores."""

import random
import re
import sqlite3
import stat
import threading
from collections import Counter
from contextlib import closing

import pytest

from ctxrank.context.session import HORIZON_SECONDS
from ctxrank.errors import StoreError
from ctxrank.records import hash_session
from ctxrank.stores import LOG_FILE, STATE_FILE, Stores
from ctxrank.stores.sqlite import Database
from tests.stores.samples import T0, folder_bytes, search

ANN = hash_session("ann")


@pytest.fixture
def stores(embedded):
    return Stores(embedded)


def connect(path):
    path.parent.mkdir(exist_ok=True)
    return closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False))


def test_a_new_database_waits_for_the_worker_that_is_creating_it(embedded, stores):
    with connect(embedded.data / LOG_FILE) as other:
        other.execute("BEGIN IMMEDIATE")
        release = threading.Timer(0.2, other.rollback)
        release.start()
        assert stores.log.add([search()]) == 1
        release.join()


def test_large_batches_can_be_read_at_once_and_reach_the_main_file(embedded, stores):
    path = embedded.data / LOG_FILE
    for start in (0, 2500):
        assert stores.log.add([search(n) for n in range(start, start + 2500)]) == 2500
        with connect(path) as other:
            assert other.execute("SELECT count(*) FROM searches").fetchone() == (start + 2500,)
    stores.log.finish()
    with closing(sqlite3.connect(f"file:{path}?immutable=1", uri=True)) as main_file_alone:
        assert main_file_alone.execute("SELECT count(*) FROM searches").fetchone() == (5000,)


def test_locked_state_can_be_read_and_refuses_writes_until_it_is_free(embedded, stores):
    stores.state.add(search(0))
    with connect(embedded.data / STATE_FILE) as other:
        other.execute("BEGIN IMMEDIATE")
        assert list(stores.state.recent(ANN)) == [search(0)]
        with pytest.raises(StoreError, match="locked"):
            stores.state.add(search(1))
    stores.state.add(search(2))
    assert list(stores.state.recent(ANN)) == [search(0), search(2)]


def test_a_full_database_keeps_what_it_had(tmp_path):
    schema = "CREATE TABLE IF NOT EXISTS t (x)"
    db = Database(tmp_path / "t.db", 1, schema, "PRAGMA max_page_count=8", wait=1.0)
    db.rows("INSERT INTO t VALUES (1)")
    with pytest.raises(StoreError, match="full"), db.transaction() as writing:
        writing.executemany("INSERT INTO t VALUES (?)", [(2,), (bytes(100_000),)])
    db.rows("INSERT INTO t VALUES (3)")
    assert db.rows("SELECT x FROM t") == [(1,), (3,)]


def test_a_newer_format_is_refused(embedded, stores):
    with connect(embedded.data / LOG_FILE) as newer:
        newer.execute("PRAGMA user_version=999")
    with pytest.raises(StoreError, match="format 999: upgrade"):
        stores.log.add([search()])


def test_a_file_that_is_no_database_is_named_and_left_alone(embedded, stores):
    embedded.data.mkdir()
    (embedded.data / LOG_FILE).write_text("notes " * 100)
    with pytest.raises(StoreError, match=r"log\.db: file is not a database"):
        stores.log.size()
    assert (embedded.data / LOG_FILE).read_text() == "notes " * 100


def test_a_damaged_record_is_a_store_error(embedded, stores):
    stores.state.add(search())
    with connect(embedded.data / STATE_FILE) as other:
        other.execute("UPDATE searches SET record = substr(record, 1, 20)")
    with pytest.raises(StoreError, match="damaged"):
        list(stores.state.recent(ANN))


def test_only_the_owner_can_read_the_files(embedded, stores):
    stores.log.add([search()])
    stores.state.add(search())
    stores.shelf.put("models/m", b"{}")
    paths = [embedded.data, *(path for path in embedded.data.rglob("*") if path.is_file())]
    assert {stat.S_IMODE(path.stat().st_mode) for path in paths} == {0o700, 0o600}


def test_state_drops_what_is_too_old_or_too_much(stores, monkeypatch):
    for n in range(600):
        stores.state.add(search(n))
    stores.state.maintain(T0 + 590 + HORIZON_SECONDS)
    assert list(stores.state.recent(ANN)) == [search(n) for n in range(590, 600)]
    monkeypatch.setattr("ctxrank.stores.sqlite_state.MAX_ROWS", 2)
    stores.state.maintain(T0)
    assert list(stores.state.recent(ANN)) == [search(598), search(599)]


def test_a_forgotten_session_leaves_no_stale_copy_in_a_rearranged_page(embedded, stores):
    draw = random.Random(0)
    for clicked in ("", "abcd"):  # the clicks make rows outgrow their pages
        sizes = (draw.randint(1, 300) for _ in range(1500))
        stores.log.add(
            [search(n, f"s{n}", clicked, query="x" * size) for n, size in enumerate(sizes)]
        )
    stores.log.forget(ANN, T0)  # empties the write-ahead log
    copies = Counter(re.findall(rb"h:[0-9a-f]{32}", folder_bytes(embedded.data)))
    stale = [session for session, count in copies.items() if count > min(copies.values())]
    assert stale
    for session in stale[:10]:
        stores.log.forget(session.decode(), T0)
    remains = folder_bytes(embedded.data)
    assert [session for session in stale[:10] if session in remains] == []
    assert stores.log.size().searches == 1500 - len(stale[:10])


def test_forget_says_so_if_a_reader_keeps_the_erased_rows_alive(embedded, stores, monkeypatch):
    monkeypatch.setattr("ctxrank.stores.sqlite._SCRUB_SECONDS", 0.01)
    stores.state.add(search())
    with connect(embedded.data / STATE_FILE) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM searches")
        with pytest.raises(StoreError, match="another program reads it"):
            stores.state.forget(ANN)
