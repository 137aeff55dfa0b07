import pytest

from tests.support.scoring import MAPPINGS, Site, corpus, engine_with_ltr, own_ltr_store


@pytest.fixture(scope="package")
def site(start_engine, make_index):
    """An index of three shards, on an engine that has the LTR plugin or its fake."""
    with engine_with_ltr(start_engine) as (url, direct_url):
        yield Site(url, make_index(direct_url, corpus(), MAPPINGS, shards=3))


@pytest.fixture(scope="package")
def sessions(site):
    return [site.session(seed) for seed in range(2)]


@pytest.fixture
def store(site):
    with own_ltr_store(site.url) as name:
        yield name
