"""Finding the session of a UBI query that names only its client and has no events."""

from bisect import bisect_left
from collections.abc import Iterable

from ctxrank.context.session import IDLE_SECONDS

_NEIGHBOURS = 5  # on each side


class Visits:
    """Built from the client, time and session of each search that has all three."""

    def __init__(self, known: Iterable[tuple[str, float, str]]) -> None:
        self._by_client: dict[str, list[tuple[float, str]]] = {}
        for client, time, session in known:
            self._by_client.setdefault(client, []).append((time, session))
        for moments in self._by_client.values():
            moments.sort()

    def session(self, client: str, time: float) -> str | None:
        """The client's session that is nearest in time, within one sitting."""
        moments = self._by_client.get(client, [])
        place = bisect_left(moments, (time, ""))
        around = moments[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS]
        near = [(abs(t - time), session) for t, session in around if abs(t - time) <= IDLE_SECONDS]
        # So many sessions at once are no person's: a server sends this id for all its users.
        is_shared = len({session for _, session in near}) > _NEIGHBOURS
        return min(near)[1] if near and not is_shared else None
