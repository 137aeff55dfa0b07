import json
import struct

from msgspec.structs import replace

from ctxrank.features.counts import marks
from ctxrank.records import hash_session
from ctxrank.stores import Stores
from ctxrank.stores.erasure import forget_session
from ctxrank.stores.migration import Migration
from tests.stores.samples import ctxrank, folder_bytes, model, search
from tests.support.services import free_port

ANN = hash_session("ann")
PRIVATE = search(query="embarrassing rash", ids=["rash-cream"], clicked=["rash-cream"], shown=1)
OTHER = search(1, "bob")


def serve(stores):
    for served in (PRIVATE, OTHER):
        stores.state.add(served)
        stores.log.record([served])


def traces(settings):
    data = folder_bytes(settings.data)
    return [text for text in (ANN[2:], "rash", PRIVATE.key, PRIVATE.id) if text.encode() in data]


def test_no_trace_stays_in_the_folder_while_workers_have_it_open(embedded):
    stores = Stores(embedded)
    serve(stores)
    assert len(traces(embedded)) == 4
    result = ctxrank(embedded, "forget", "ann")
    assert (result.returncode, result.stdout) == (
        0,
        "Erased the session and its 1 logged search.\n",
    )
    assert traces(embedded) == []
    assert list(stores.log.scan()) == list(stores.state.recent(OTHER.session)) == [OTHER]


def test_an_exported_hash_erases_shared_stores_and_the_embedded_ones_left_behind(
    shared, one_engine_url, redis_url
):
    settings = shared(one_engine_url, redis_url=redis_url)
    stores = Stores(settings)
    serve(stores.embedded)
    Migration(settings).run(lambda _: None)
    serve(stores)
    assert json.loads(ctxrank(settings, "forget", ANN, "--json").stdout) == {"searches": 1}
    assert traces(settings) == list(stores.state.recent(ANN)) == []
    assert list(stores.log.scan()) == [OTHER]


def test_after_a_migration_the_embedded_log_is_not_all_there_is(embedded, shared, one_engine_url):
    serve(Stores(embedded))
    Migration(shared(one_engine_url)).run(lambda _: None)
    result = ctxrank(embedded, "forget", "ann")
    assert (result.returncode, traces(embedded)) == (1, [])
    assert "not fully erased" in result.stderr and "--log-url" in result.stderr


def test_a_damaged_spool_does_not_keep_the_session_in_the_engine(shared, one_engine_url):
    settings = shared(one_engine_url)
    log = Stores(settings).log
    log.add([PRIVATE, OTHER])
    settings.data.mkdir(exist_ok=True)
    (settings.data / f"{settings.log_prefix}.spool.db").write_text("damaged " * 100)
    assert ctxrank(settings, "forget", "ann").returncode == 1
    assert list(log.scan()) == [OTHER]


def test_a_raw_id_needs_the_proxys_secret(embedded):
    log = Stores(embedded).log
    log.add([replace(PRIVATE, session=hash_session("ann", "pepper"))])
    assert "CTXRANK_SESSION_SECRET" in ctxrank(embedded, "forget", "ann").stdout
    assert log.size().searches == 1
    ctxrank(embedded, "forget", "ann", CTXRANK_SESSION_SECRET="pepper")
    assert log.size().searches == 0


def test_a_store_that_is_down_is_reported_and_the_others_are_cleared(embedded):
    serve(Stores(embedded))
    result = ctxrank(embedded, "forget", "ann", "--redis-url", f"redis://127.0.0.1:{free_port()}")
    assert result.returncode == 1
    assert "not fully erased" in result.stderr and "Redis" in result.stderr
    assert traces(embedded) == []


def test_models_no_longer_list_the_session(settings, stores):
    ann, bob = (struct.pack("<I", mark) for mark in marks([ANN, OTHER.session]))
    stores.models.save(model("m", sessions=ann + bob))
    stores.shelf.put("models/damaged", b"{")
    forget_session(settings, ANN)
    assert stores.models.load("m") == model("m", sessions=bob)
