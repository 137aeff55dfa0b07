"""Giving imported searches the term matches that the proxy would have logged."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence

from ctxrank.context.session import MAX_SEARCHES, Context
from ctxrank.engine.client import Engine
from ctxrank.engine.matching import IndexMatcher, Question
from ctxrank.engine.schema import fetch_schema
from ctxrank.engine.scratch import SnippetMatcher, snippet_matcher
from ctxrank.files.batches import batches
from ctxrank.files.spool import Spool
from ctxrank.files.staging import carries_text, lacks_matches
from ctxrank.progress import progress
from ctxrank.records import Search
from ctxrank.settings import Settings

_RESULTS_PER_REQUEST = 3000

# A session's searches that are already logged, given its id and its first time in the file.
History = Callable[[str, float], Sequence[Search]]


def _lacks_snippet_matches(search: Search) -> bool:
    return lacks_matches(search) and carries_text(search)


def complete_from_index(searches: Spool[Search], settings: Settings, history: History) -> int:
    """Returns the number of ids that the index lacks."""
    engine = Engine(settings.engine)
    schema = fetch_schema(engine, settings.index, settings.text_field, settings.category_field)
    matcher = IndexMatcher(engine, schema, settings.index)
    _complete(searches, matcher, lacks_matches, history)
    return len(matcher.missing)


def complete_from_snippets(searches: Spool[Search], settings: Settings, history: History) -> None:
    with snippet_matcher(Engine(settings.engine), settings) as matcher:
        _complete(searches, matcher, _lacks_snippet_matches, history)


def _complete(
    searches: Spool[Search],
    matcher: IndexMatcher | SnippetMatcher,
    wanted: Callable[[Search], bool],
    history: History,
) -> None:
    def questions() -> Iterator[tuple[int, Question]]:
        for _, session in searches.groups():
            for number, search, earlier in _with_earlier(session, history):
                advance(1)
                if wanted(search):
                    context = Context(list(earlier), search.query, search.time)
                    yield number, Question(search, context.terms_to_match())

    with progress("Matching terms", len(searches)) as advance:
        for batch in batches(questions(), _RESULTS_PER_REQUEST, lambda q: len(q[1].search.ids) + 5):
            numbers, asked = zip(*batch, strict=True)
            for number, search in zip(numbers, matcher.match(asked), strict=True):
                searches.replace(number, search)


def _with_earlier(
    session: Iterator[tuple[int, Search]], history: History
) -> Iterator[tuple[int, Search, deque[Search]]]:
    """Each search with those before it, from the file or, if it began there, from the log."""
    earlier: deque[Search] = deque(maxlen=MAX_SEARCHES)
    logged: deque[Search] | None = None
    for number, search in session:
        if logged is None:
            logged = deque(history(search.session, search.time))
        while logged and logged[0].time < search.time:
            if not earlier or logged[0].time > earlier[-1].time:
                earlier.append(logged[0])
            logged.popleft()
        yield number, search, earlier
        earlier.append(search)
