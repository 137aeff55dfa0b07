"""Telling search-as-you-type requests from queries that the user meant."""

from collections.abc import Sequence

from ctxrank.context.terms import fold, is_cjk
from ctxrank.records import Search

PAUSE_SECONDS = 2.0
MID_WORD_PAUSE_SECONDS = 10.0


def without_keystrokes(searches: Sequence[Search], query: str, now: float) -> list[Search]:
    """Drop the searches that were only steps in typing a later one, the last being `query`."""
    kept: list[Search] = []
    later, later_time, later_was_partial = fold(query), now, False
    for search in reversed(searches):
        text = fold(search.query)
        if text != later:
            later_was_partial = _is_step(text, later, later_time - search.time, later_was_partial)
        if later_was_partial and any(click.time <= now for click in search.clicks):
            later_was_partial = False
        if not later_was_partial:
            kept.append(search)
        later, later_time = text, search.time
    return kept[::-1]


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
