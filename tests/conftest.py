"""Real engines, Valkey and Chromium, each started at most once and only if a test asks for it."""

import os
import uuid
from contextlib import ExitStack

import pytest
import requests
from hypothesis import HealthCheck, settings

from tests.support.engines import ENGINES, chosen_engines, create_index, own_engine_url
from tests.support.services import chromium_path, redis_server

settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_configure(config):
    config.addinivalue_line("markers", "every_engine: also run on the older engine versions")
    if unknown := set(chosen_engines(every=True)) - {*ENGINES, "own-engine"}:
        raise pytest.UsageError(
            f"CTXRANK_TEST_ENGINES names {', '.join(sorted(unknown))}; "
            f"choose from {', '.join(ENGINES)}."
        )


def pytest_generate_tests(metafunc):
    if "engine_url" in metafunc.fixturenames:
        every = metafunc.definition.get_closest_marker("every_engine") is not None
        metafunc.parametrize("engine_url", chosen_engines(every), indirect=True, scope="session")


@pytest.fixture(scope="session", autouse=True)
def _no_developer_settings():
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.upper().startswith("CTXRANK_") and not name.startswith("CTXRANK_TEST_"):
                patch.delenv(name)
        yield


@pytest.fixture(scope="session")
def start_engine():
    """Name -> URL. Engines stay up to the end, as pytest may come back to one."""
    outcomes = {}

    def start(name):
        if name not in outcomes:
            try:
                outcomes[name] = own_engine_url() or running.enter_context(ENGINES[name]())
            except Exception as error:
                outcomes[name] = error
        if isinstance(outcomes[name], Exception):
            raise outcomes[name]
        return outcomes[name]

    with ExitStack() as running:
        yield start


@pytest.fixture(scope="session")
def engine_url(request, start_engine):
    """Runs the test once on each engine."""
    return start_engine(request.param)


@pytest.fixture(scope="session")
def one_engine_url(start_engine):
    """For tests that do not depend on the kind of engine."""
    return start_engine("opensearch-3")


@pytest.fixture(scope="session")
def make_index(start_engine):
    """Index {id: source} under a new name, which is returned.

    Depends on `start_engine` so that the indices are deleted before the engines stop.
    """

    def make(url, documents, mappings=None, shards=1):
        name = f"test-{uuid.uuid4().hex[:12]}"
        made.callback(requests.delete, f"{url}/{name}", timeout=120)
        create_index(url, name, documents, mappings, shards)
        return name

    with ExitStack() as made:
        yield make


@pytest.fixture(scope="session")
def redis_url():
    with redis_server() as url:
        yield url


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium_path(playwright))
