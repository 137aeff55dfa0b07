"""The dashboard on the admin port: pages rendered on the server, with no scripts."""

from flask import Blueprint, current_app, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import HTTPException

from ctxrank.dashboard import experiments, formats, models, overview, safety, sessions
from ctxrank.errors import CtxrankError, InputError
from ctxrank.settings import Settings
from ctxrank.stores import Stores


def create_dashboard(settings: Settings, stores: Stores) -> Blueprint:
    pages = Blueprint(
        "dashboard",
        __name__,
        template_folder="templates",
        static_folder="static",
        static_url_path="/assets",
    )
    for section in (overview, sessions, models, experiments):
        section.add_pages(pages, settings, stores)
    safety.protect(pages)
    for format_ in formats.FILTERS:
        pages.add_app_template_filter(format_)
    pages.context_processor(lambda: {"indices": settings.index, "scoring": settings.scoring})
    pages.register_error_handler(CtxrankError, _failure)
    pages.register_error_handler(HTTPException, _refusal)
    return pages


def _failure(error: CtxrankError) -> ResponseReturnValue:
    if isinstance(error, InputError):
        return _problem(400 if request.method == "POST" else 404, str(error))
    current_app.logger.warning("%s", error)
    return _problem(503, str(error))


def _refusal(error: HTTPException) -> ResponseReturnValue:
    return _problem(error.code or 500, error.description or "")


def _problem(status: int, message: str) -> ResponseReturnValue:
    if request.path.startswith("/api/"):
        return {"error": message}, status
    return render_template("problem.html", status=status, message=message), status
