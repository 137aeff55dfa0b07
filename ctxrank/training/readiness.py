"""Whether the log holds enough to train on."""

from msgspec import Struct

from ctxrank.stores import Stores

LEAST_SEARCHES = 30
LEAST_SESSIONS = 10
# On the study logs, models were first told apart from the engine at about this size.
ADVISED_SEARCHES = 500

_CENTURY = 60 * 60 * 24 * 365 * 100
_LOOKED_AT = 1000


class Readiness(Struct, kw_only=True):
    ready: bool
    message: str
    searches: int
    sessions: int
    clicks: int
    clicked_searches: int
    least_clicked_searches: int = LEAST_SEARCHES
    advised_clicked_searches: int = ADVISED_SEARCHES


def readiness(stores: Stores) -> Readiness:
    size = stores.log.size()
    clicked = sum(period.clicked for period in stores.log.timeline(0, _CENTURY))
    if clicked < ADVISED_SEARCHES:
        ready, message = _judge_small_log(stores, clicked, size.sessions)
    else:
        ready = is_enough(clicked, size.sessions)
        message = "Ready: run `ctxrank train`." if ready else shortfall(clicked, size.sessions)
    return Readiness(
        ready=ready,
        message=message,
        searches=size.searches,
        sessions=size.sessions,
        clicks=size.clicks,
        clicked_searches=clicked,
    )


def _judge_small_log(stores: Stores, clicked: int, sessions: int) -> tuple[bool, str]:
    latest = stores.log.latest(_LOOKED_AT)
    if len(latest) < _LOOKED_AT:
        sessions = len({search.session for search in latest if search.clicks})
    if is_enough(clicked, sessions):
        return True, (
            f"Enough to run `ctxrank train`, but a model seldom proves itself on fewer than"
            f" {ADVISED_SEARCHES} searches with a click: {ADVISED_SEARCHES - clicked} to go."
        )
    graded = [search.session for search in latest if len(set(search.grades) - {None}) > 1]
    if is_enough(len(graded), len(set(graded))):
        return True, "Ready: `ctxrank train` will learn from grades, as there are few clicks."
    return False, shortfall(clicked, sessions)


def is_enough(searches: int, sessions: int) -> bool:
    return searches >= LEAST_SEARCHES and sessions >= LEAST_SESSIONS


def shortfall(searches: int, sessions: int, from_grades: bool = False) -> str:
    what = "with differing grades" if from_grades else "with a click on the first page"
    needs = (
        (LEAST_SEARCHES - searches, f"searches {what}"),
        (LEAST_SESSIONS - sessions, "sessions"),
    )
    more = " and ".join(f"{count} more {noun}" for count, noun in needs if count > 0)
    return (
        f"Too little data: it takes {LEAST_SEARCHES} searches {what}, from {LEAST_SESSIONS}"
        f" sessions. Log {more} through `ctxrank serve`, or add a log with `ctxrank import`."
    )
