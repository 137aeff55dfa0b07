"""Logged searches, written briefly."""

from ctxrank.context.session import context_at
from ctxrank.records import Click, Search, hash_session, search_key

START = 1_700_000_000.0


def make_search(query="q", ids="abcd", *, session="s", time=START, clicks=(), **columns):
    """`clicks` holds Clicks, or ids that are clicked a second after the search."""
    session = hash_session(session)
    return Search(
        key=search_key(session, time, query, ",".join(ids)),
        session=session,
        time=time,
        query=query,
        ids=list(ids),
        clicks=[c if isinstance(c, Click) else Click(c, time + 1) for c in clicks],
        **{"shown": len(ids)} | columns,
    )


def replay(session):
    """Each search of a session, with the context that it had."""
    for index, search in enumerate(session):
        yield context_at(session, index), search
