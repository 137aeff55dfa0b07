import json

import pytest

from ctxrank.errors import InputError, StoreError
from ctxrank.experiments.plan import CURRENT, Experiment, running_experiment
from ctxrank.records import hash_session
from ctxrank.stores import Stores
from ctxrank.stores.documents import write_document
from ctxrank.stores.migration import Migration
from tests.stores.samples import T0, ctxrank, model, search

TRIAL = Experiment(name="trial", kind="split", a=None, b="a", started=T0)


def migrate(settings):
    return Migration(settings).run(lambda _: None)


def fill(settings, session="ann"):
    stores = Stores(settings).embedded
    stores.log.add([search(n, session, time=T0, clicked="b") for n in range(5)])
    stores.log.add_tallies({(60, "reranked"): 5})
    activate(stores, "a")
    write_document(stores.shelf, CURRENT, TRIAL)
    return stores


def activate(stores, name):
    stores.models.save(model(name))
    stores.models.activate(name)


def test_everything_arrives_once_however_often_it_runs(shared, engine_url):
    settings = shared(engine_url)
    old, new = fill(settings), Stores(settings)
    first = json.loads(ctxrank(settings, "migrate", "--json").stdout)
    again = migrate(settings)
    assert (first["new_searches"], again.new_searches, again.copied, again.kept) == (5, 0, [], [])
    assert list(new.log.scan()) == list(old.log.scan())
    assert new.log.tallies(0, 60) == {60: {"reranked": 5}}
    assert new.models.load(new.models.active("proxy")) == model("a")
    assert running_experiment(new.shelf) == TRIAL


def test_a_second_run_brings_what_is_new_but_undoes_nothing(shared, one_engine_url):
    settings = shared(one_engine_url)
    old, new = fill(settings), Stores(settings)
    migrate(settings)
    old.log.add([search(0, time=T0, clicked="c"), search(9)])
    old.log.add_tallies({(60, "reranked"): 1})
    activate(old, "b")
    assert migrate(settings).copied == ["models/b", "active/proxy"]
    assert list(new.log.scan()) == list(old.log.scan())
    assert new.log.tallies(0, 60) == {60: {"reranked": 6}}

    activate(new, "c")
    new.log.forget(hash_session("ann"), T0 + 10)
    assert migrate(settings).kept == ["active/proxy"]
    assert (new.models.active("proxy"), new.log.size().searches) == ("c", 0)


def test_two_machines_add_up_after_an_interrupted_run(shared, relay):
    one, two = (shared(relay.upstream, name, log_url=relay.url) for name in ("one", "two"))
    fill(one, "ann")
    fill(two, "bob")
    relay.on_bulk = lambda path, body, send: None if "-searches" in path else send(body)
    with pytest.raises(StoreError):
        migrate(one)
    relay.on_bulk = None
    migrate(one)
    migrate(two)
    assert Stores(one).log.size()[:3] == (10, 2, 10)
    assert Stores(one).log.tallies(0, 60) == {60: {"reranked": 10}}


def test_it_needs_a_source_and_a_target(embedded, shared, one_engine_url):
    with pytest.raises(InputError, match="--log-url"):
        migrate(embedded)
    with pytest.raises(InputError, match="--data"):
        migrate(shared(one_engine_url))
