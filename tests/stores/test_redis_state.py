import socket
import subprocess
import sys

import pytest
import redis

from ctxrank.context.session import HORIZON_SECONDS, MAX_SEARCHES
from ctxrank.errors import InputError, StoreError
from ctxrank.records import hash_session
from ctxrank.stores.redis_state import RedisState
from tests.stores.samples import search
from tests.support.services import free_port, redis_server

ANN = hash_session("ann")


@pytest.fixture
def url():
    with redis_server() as own:
        yield own


def test_a_search_costs_one_round_trip_to_read_and_one_to_write(url):
    state, server = RedisState(url, "p"), redis.Redis.from_url(url)
    state.add(search(0))
    before = server.info("stats")["total_reads_processed"]
    state.recent(ANN)
    state.add(search(1))
    assert server.info("stats")["total_reads_processed"] - before == 2 + 1  # the last is INFO


def test_a_url_shared_with_an_app_may_ask_for_decoded_replies(url):
    state = RedisState(f"{url}?decode_responses=True", "p")
    state.add(search())
    assert list(state.recent(ANN)) == [search()]


def test_every_key_expires_and_is_capped(url):
    state, server = RedisState(url, "p"), redis.Redis.from_url(url)
    for n in range(2 * MAX_SEARCHES):
        state.add(search(n, id="same"))
    pointers, session = sorted(server.keys())
    assert server.zcard(pointers) == server.hlen(session) == MAX_SEARCHES
    assert all(0 < server.ttl(key) <= HORIZON_SECONDS for key in (pointers, session))


def test_forget_leaves_no_key(url):
    state = RedisState(url, "p")
    for added in (search(0), search(1), search(1, clicked="a")):
        state.add(added)
    state.forget(ANN)
    assert redis.Redis.from_url(url).keys() == []


def test_it_fails_while_the_server_is_down_and_then_recovers():
    port = free_port()
    with redis_server(port=port) as url:
        state = RedisState(url, "p")
        state.add(search(0))
    with pytest.raises(StoreError, match="Cannot use Redis"):
        state.add(search(1))
    with redis_server(port=port):
        state.add(search(2))
        assert list(state.recent(ANN)) == [search(2)]


def test_a_full_server_refuses_writes_but_can_forget(url):
    state = RedisState(url, "p")
    state.add(search(0))
    redis.Redis.from_url(url).config_set("maxmemory", 1)
    with pytest.raises(StoreError, match="maxmemory"):
        state.add(search(1))
    state.forget(ANN)
    assert list(state.recent(ANN)) == []


def test_a_server_that_hangs_times_out():
    with socket.create_server(("127.0.0.1", 0)) as silent:
        state = RedisState(f"redis://127.0.0.1:{silent.getsockname()[1]}", "p")
        with pytest.raises(StoreError, match="Timeout"):
            state.recent(ANN)


def test_a_password_is_used_and_never_quoted():
    with redis_server("--requirepass", "open/sesame") as url:
        RedisState(url.replace("//", "//:open%2Fsesame@"), "p").add(search())
        with pytest.raises(StoreError, match="password") as refusal:
            RedisState(url.replace("//", "//:hunter2@"), "p").add(search())
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize("option", ["socket_timeout=soon", "colour=red"])
def test_a_wrong_option_in_the_url_is_named(option):
    with pytest.raises(InputError, match=option.partition("=")[0]):
        RedisState(f"redis://127.0.0.1:{free_port()}/0?{option}", "p")


def test_the_embedded_stores_import_neither_client():
    code = (
        "import sys; from ctxrank.settings import Settings; from ctxrank.stores import Stores;"
        "s = Stores(Settings()); s.state, s.log, s.shelf;"
        "print({'redis', 'elasticsearch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
