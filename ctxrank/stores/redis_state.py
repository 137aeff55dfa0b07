"""Session state in Redis or Valkey, shared by several machines.

A session is one hash, with a field per search. A public id is a sorted set of pointers to such
fields. Both are capped, and expire when they can no longer be context.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from ctxrank.context.session import HORIZON_SECONDS, MAX_SEARCHES
from ctxrank.errors import InputError, StoreError
from ctxrank.records import Search, digest
from ctxrank.stores.encoding import LOG_FORMAT, Records, decode, encode

TIMEOUT_SECONDS = 0.5
_MERGE_ATTEMPTS = 100

# Writes the record if the field holds what the caller expects; else returns what it holds.
_SWAP = f"""
local session, pointers = KEYS[1], KEYS[2]
local field, expected, record, time = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local stored = redis.call('HGET', session, field)
if stored and stored ~= expected then return stored end
if not stored and expected ~= '' then return false end
redis.call('HSET', session, field, record)
if redis.call('HLEN', session) > {MAX_SEARCHES} then
    local fields = redis.call('HKEYS', session)
    table.sort(fields)
    redis.call('HDEL', session, fields[1])
end
redis.call('EXPIRE', session, {HORIZON_SECONDS})
redis.call('ZADD', pointers, time, session .. ' ' .. field)
redis.call('ZREMRANGEBYRANK', pointers, 0, {-MAX_SEARCHES - 1})
redis.call('EXPIRE', pointers, {HORIZON_SECONDS})
return false
"""


class RedisState:
    def __init__(self, url: str, prefix: str) -> None:
        self._redis = _client(url)
        self._swap = self._redis.register_script(_SWAP)
        self._prefix = f"{prefix}:{LOG_FORMAT}"

    def add(self, search: Search) -> None:
        """One round trip for a new search, and one more to merge into a stored one."""
        keys = (self._session_key(search.session), self._id_key(search.id))
        expected, record = b"", encode(search)
        with _connected():
            for _ in range(_MERGE_ATTEMPTS):
                expected = self._swap(keys, (_field(search), expected, record, search.time))
                if expected is None:
                    return
                record = encode(decode(expected).merged(search))
        raise StoreError("Cannot update a search in Redis: too many others are updating it.")

    def recent(self, session: str) -> Sequence[Search]:
        with _connected():
            records = self._redis.hgetall(self._session_key(session))
        return Records(records[field] for field in sorted(records))

    def find(self, search_id: str) -> list[Search]:
        with _connected(), self._redis.pipeline(transaction=False) as batch:
            for pointer in self._redis.zrevrange(self._id_key(search_id), 0, -1):
                batch.hget(*pointer.split(b" ", 1))
            return [decode(record) for record in batch.execute() if record]

    def forget(self, session: str) -> None:
        key = self._session_key(session)
        with _connected(), self._redis.pipeline() as batch:
            for search in self.recent(session):
                batch.zrem(self._id_key(search.id), f"{key} {_field(search)}")
            batch.delete(key).execute()

    def maintain(self, now: float) -> None:
        """The server expires the keys."""

    def _session_key(self, session: str) -> str:
        # Hashed again, since pointers to searches beyond the cap outlive `forget`.
        return f"{self._prefix}:session:{digest(session)}"

    def _id_key(self, search_id: str) -> str:
        return f"{self._prefix}:id:{digest(search_id)}"


@contextmanager
def _connected() -> Iterator[None]:
    try:
        yield
    except redis.RedisError as error:
        raise StoreError(f"Cannot use Redis: {error}") from error


def _client(url: str) -> Any:
    try:
        # A search waits on this store, so it waits briefly and only once.
        client = redis.Redis.from_url(
            url,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
            max_connections=2048,
            protocol=2,
        )
        # Records are bytes, and an option in the URL would win over an argument above.
        client.connection_pool.connection_kwargs["decode_responses"] = False
        client.connection_pool.make_connection()  # checks the options, without connecting
    except (TypeError, ValueError, redis.RedisError) as error:
        raise InputError(f"Bad setting. redis_url has a wrong option: {error}") from error
    return client


def _field(search: Search) -> str:
    """Sorts by time."""
    return f"{search.time * 1e6:020.0f}{search.key}"
