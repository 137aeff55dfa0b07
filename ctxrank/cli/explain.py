"""`ctxrank explain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from ctxrank.cli.options import Json, with_settings
from ctxrank.cli.output import print_json, print_table, print_text

if TYPE_CHECKING:
    from ctxrank.dashboard.story import LoggedHit, Story
    from ctxrank.settings import Settings

app = typer.Typer()

_TITLE_WIDTH = 48


@app.command()
@with_settings("window", "scoring")
def explain(
    settings: "Settings",
    search_id: Annotated[str, typer.Argument(help="From a reply's ext.ubi.query_id.")],
    as_json: Json = False,
) -> None:
    """Say why each result of a logged search moved."""
    from ctxrank.dashboard.story import find_search, tell
    from ctxrank.stores import Stores

    stores = Stores(settings)
    search = find_search(stores.log, search_id)
    story = tell(settings, stores, search.session, search.key)
    if as_json:
        return print_json(story)
    print_text(f"{story.query!r}\n{story.note}\n")
    _print_context(story)
    rows = (row for hit in story.hits for row in _rows(story, hit))
    print_table(("After", "Before", "Shown", "Result"), rows)


def _print_context(story: "Story") -> None:
    if not story.turns:
        return print_text("No context: this was the session's first query.\n")
    print_table(
        ("Earlier query", "Clicked", "Skipped"),
        ((turn.query, _ids(turn.clicked), _ids(turn.skipped)) for turn in story.turns),
    )
    print_text(f"\nInferred relation to the previous query: {story.relation}\n")


def _rows(story: "Story", hit: "LoggedHit") -> list[tuple[object, ...]]:
    label = f"[{_ids([hit.id])}] {story.titles.get(hit.id, '')[:_TITLE_WIDTH]}"
    shown = f"{hit.shown or '-'}{' clicked' if hit.clicked else ''}"
    parts = [("", "", "", f"{effect:+.2f} {words}") for words, effect in hit.effects()]
    return [(hit.after, hit.before, shown, label), *parts]


def _ids(docs: list[str]) -> str:
    from ctxrank.dashboard.formats import doc_id

    return ", ".join(map(doc_id, docs)) or "-"
