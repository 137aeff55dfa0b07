"""A checked search on its way to the spool, and what it still lacks."""

from ctxrank.context.terms import split_terms
from ctxrank.files.spool import Packed, pack
from ctxrank.records import Search

# The record; whether it lacks term matches; and whether it has text of its own to get them from.
# Plain tuples, because workers send a great many.
Staged = tuple[Packed, bool, bool]


def stage(search: Search) -> Staged:
    lacking = lacks_matches(search)
    return pack(search.session, search.time, search), lacking, lacking and carries_text(search)


def lacks_matches(search: Search) -> bool:
    """A logged search without words can have no terms, and yet be complete."""
    if search.terms or not search.ids:
        return False
    return not search.scores or bool(split_terms(search.query))


def carries_text(search: Search) -> bool:
    return any(snippet.title or snippet.text for snippet in search.snippets)
