"""`ctxrank forget`."""

from typing import TYPE_CHECKING, Annotated

import typer

from ctxrank.cli.options import Json, with_settings
from ctxrank.cli.output import print_json, print_text
from ctxrank.errors import InputError

if TYPE_CHECKING:
    from ctxrank.settings import Settings

app = typer.Typer()

Session = Annotated[
    str, typer.Argument(help="The id that your site sent, or its hash (h:...) from an export.")
]


@app.command()
@with_settings()
def forget(settings: "Settings", session: Session, as_json: Json = False) -> None:
    """Erase a session from the session state and the log."""
    from ctxrank.records import stored_session
    from ctxrank.stores.erasure import forget_session

    if not session.strip():
        raise InputError("The session id is empty.")
    erased = forget_session(settings, stored_session(session, settings.secret))
    if as_json:
        print_json({"searches": erased})
    elif erased:
        print_text(f"Erased the session and its {erased:,} logged search{'es' * (erased > 1)}.")
    else:
        place = settings.log_engine.url if settings.log_engine else settings.data
        print_text(
            f"The log in {place} has no search of that session. Unless an earlier run erased"
            " them, check that --data, --log-url and CTXRANK_SESSION_SECRET are the proxy's."
        )
