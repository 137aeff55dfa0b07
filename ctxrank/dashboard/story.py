"""A logged search explained: the model's reasons, beside what was really shown and clicked."""

from collections.abc import Sequence

from msgspec.structs import asdict

from ctxrank.context.session import context_at
from ctxrank.dashboard.titles import find_titles
from ctxrank.errors import InputError
from ctxrank.experiments.lifecycle import list_experiments
from ctxrank.models.explain import Explanation, Hit, explain
from ctxrank.models.ranker import Ranker
from ctxrank.records import Search
from ctxrank.settings import Settings
from ctxrank.stores import Stores
from ctxrank.stores.contract import Log

_RESCORED = (
    " Where the engine rescores, it does not tell its earlier order: ranks before are then"
    " only among the first page's results."
)


class LoggedHit(Hit, kw_only=True):
    shown: int | None  # its position, if it was on a page
    clicked: bool
    team: str | None  # in an interleaving, the arm that picked it

    def effects(self) -> list[tuple[str, float]]:
        """For reading: features that come down to the same words are summed. Largest first."""
        sums: dict[str, float] = {}
        for part in self.contributions:
            sums[part.words] = sums.get(part.words, 0.0) + part.effect
        return sorted(sums.items(), key=lambda pair: -abs(pair[1]))


class Story(Explanation, kw_only=True):
    id: str
    session: str
    time: float
    served: bool  # whether the order explained is the one that the user got
    note: str
    hits: list[LoggedHit]  # type: ignore[assignment]
    titles: dict[str, str]


def find_search(log: Log, search_id: str) -> Search:
    """Callers may reuse an id: the newest search has it."""
    if found := log.find(search_id.strip()):
        return found[0]
    raise InputError(
        f"No logged search has the id {search_id[:100]!r}. Take it from a reply's"
        " `ext.ubi.query_id`, or browse the dashboard's sessions."
    )


def tell(settings: Settings, stores: Stores, session: str, key: str) -> Story:
    searches = stores.log.session(session)
    index = next((i for i, search in enumerate(searches) if search.key == key), None)
    if index is None:
        raise InputError("That search is not in the log. It may have expired or been forgotten.")
    search, context = searches[index], context_at(searches, index)
    name = _model_to_explain(settings, stores, search)
    ranker = Ranker(stores.models.load(name)) if name else None
    # The log does not keep the window. Unless the user paged past it, it is all the results.
    tries = [explain(ranker, context, search, size) for size in (settings.window, len(search.ids))]
    exact = [found for found in tries if [hit.id for hit in found.hits] == search.ids]
    explanation = (exact or tries)[0]
    earlier = {doc for turn in explanation.turns for doc in (*turn.clicked, *turn.skipped)}
    may_be_rescored = ranker and name == search.model and ranker.model.scoring != "proxy"
    return Story(
        query=explanation.query,
        model=explanation.model,
        turns=explanation.turns,
        relation=explanation.relation,
        hits=_as_logged(explanation.hits, search),
        id=search.id or search.key,
        session=search.session,
        time=search.time,
        served=bool(exact),
        note=_note(search, name, bool(exact)) + (_RESCORED if may_be_rescored else ""),
        titles=find_titles(settings, searches[: index + 1], {*search.ids, *earlier}),
    )


def _model_to_explain(settings: Settings, stores: Stores, search: Search) -> str | None:
    """The model in shadow, else the one that served the search, else the one that would now."""
    names = [search.model, stores.models.active(settings.scoring)]
    if (arm := search.arm) and arm.name == "shadow":
        names[:0] = [e.b for e in list_experiments(stores.shelf) if e.name == arm.experiment]
    saved = stores.models.names()
    return next((name for name in names if name in saved), None)


def _as_logged(hits: Sequence[Hit], search: Search) -> list[LoggedHit]:
    on_pages, clicked = set(search.on_pages()), {click.doc for click in search.clicks}
    places = {doc: place for place, doc in enumerate(search.ids, 1) if doc in on_pages}
    picks = zip(search.ids, search.arm.teams if search.arm else "", strict=False)
    teams = {doc: team for doc, team in picks if team != "-"}
    return [
        LoggedHit(
            **asdict(hit),
            shown=places.get(hit.id),
            clicked=hit.id in clicked,
            team=teams.get(hit.id),
        )
        for hit in hits
    ]


def _note(search: Search, model: str | None, exact: bool) -> str:
    given = f"the order of {search.model}" if search.model else "the engine's order"
    if search.arm and search.arm.name == "interleave":
        given = f"two rankings interleaved by experiment {search.arm.experiment}"
    elif model and model == search.model:
        if exact:
            return f"Reranked by {model}."
        return f"Reranked by {model}, but shown in another order, as pinned results can cause."
    if model is None:
        return f"The user got {given}. There is no model to explain: `ctxrank train` makes one."
    return f"The user got {given}. This is what {model} would have shown."
