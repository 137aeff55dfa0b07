import pytest

from ctxrank.settings import load_settings
from ctxrank.stores import Stores
from tests.stores.relay import faulty_relay
from tests.stores.samples import delete_store_indices, new_prefix
from tests.support.engines import chosen_engines


@pytest.fixture
def shared(tmp_path):
    """Makes settings for one set of shared stores. Each `machine` has its own data folder."""
    prefix = new_prefix()
    engines = set()

    def make(url, machine="one", **options):
        engines.add(url)
        options.setdefault("log_url", url)
        return load_settings(data=tmp_path / machine, log_prefix=prefix, **options)

    yield make
    for url in engines:
        delete_store_indices(url, prefix)


@pytest.fixture
def embedded(tmp_path):
    return load_settings(data=tmp_path / "one")


@pytest.fixture(params=["embedded", *chosen_engines(every=False)])
def settings(request, embedded, shared, start_engine):
    """Runs the test on the embedded log and shelf, and on those in each engine."""
    return embedded if request.param == "embedded" else shared(start_engine(request.param))


@pytest.fixture
def stores(settings):
    return Stores(settings)


@pytest.fixture(params=["embedded", "redis"])
def state_settings(request, embedded):
    if request.param == "embedded":
        return embedded
    prefix = new_prefix()
    url = request.getfixturevalue("redis_url")
    return load_settings(data=embedded.data, redis_url=url, log_prefix=prefix)


@pytest.fixture
def relay(one_engine_url):
    with faulty_relay(one_engine_url) as running:
        yield running
