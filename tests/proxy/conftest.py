import pytest

from tests.support import zoo
from tests.support.proxy import running_proxy
from tests.support.wiretap import wiretap


@pytest.fixture(scope="session")
def zoo_index(make_index):
    """Engine URL -> the zoo on three shards."""
    made = {}

    def index(url):
        if url not in made:
            made[url] = make_index(url, zoo.documents(), zoo.MAPPINGS, shards=3)
        return made[url]

    return index


@pytest.fixture(scope="session")
def proxy(engine_url, zoo_index, tmp_path_factory):
    """A proxy on each engine, serving `zoo.model`. Tests leave that model active."""
    with running_proxy(engine_url, zoo_index(engine_url), tmp_path_factory.mktemp("d")) as proxy:
        proxy.model = zoo.model()
        proxy.activate(proxy.model)
        yield proxy


@pytest.fixture(scope="session")
def _tapped(one_engine_url, zoo_index, tmp_path_factory):
    options = ["--cors-origin", "https://shop.example", "--allow", "GET /_cluster/health"]
    options += ["--timeout", "3"]
    index, data = zoo_index(one_engine_url), tmp_path_factory.mktemp("d")
    with wiretap(one_engine_url) as tap, running_proxy(tap.url, index, data, *options) as proxy:
        proxy.tap = tap
        proxy.activate(zoo.model())
        yield proxy


@pytest.fixture
def tapped(_tapped):
    """A proxy whose `tap` shows and alters what passes between it and the engine."""
    _tapped.tap.seen.clear()
    yield _tapped
    _tapped.tap.fault = None
