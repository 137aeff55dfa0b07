"""Telling search-as-you-type requests from queries that the user meant."""

from collections.abc import Iterable, Iterator, Sequence
from math import inf

from ctxrank.context.terms import fold, is_cjk
from ctxrank.records import Search

PAUSE_SECONDS = 2.0
MID_WORD_PAUSE_SECONDS = 10.0


def without_keystrokes(latest_first: Iterable[Search], query: str, now: float) -> Iterator[Search]:
    """Drop the searches that were only steps in typing a later one, the last being `query`."""
    later, later_time, later_was_partial = fold(query), now, False
    for search in latest_first:
        text = fold(search.query)
        if text != later:
            later_was_partial = _is_step(text, later, later_time - search.time, later_was_partial)
        if later_was_partial and any(click.time <= now for click in search.clicks):
            later_was_partial = False
        if not later_was_partial:
            yield search
        later, later_time = text, search.time


def meant(session: Sequence[Search]) -> list[int]:
    """The indices of the searches that were not just steps in typing another."""
    kept = set(map(id, without_keystrokes(reversed(session), "", inf)))
    return [i for i, search in enumerate(session) if id(search) in kept]


def _is_step(text: str, later: str, pause: float, later_was_partial: bool) -> bool:
    if pause > MID_WORD_PAUSE_SECONDS:
        return False
    shorter, longer = (text, later) if len(text) < len(later) else (later, text)
    if not longer.startswith(shorter):
        return False
    change = longer[len(shorter) :]
    if shorter is text and change[0].isalnum() and not is_cjk(change[0]):
        return True
    # A whole word that appears at once was submitted, not typed into a live box.
    return pause <= PAUSE_SECONDS and (later_was_partial or len(change.strip()) == 1)
