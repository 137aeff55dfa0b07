"""The demo's search page, served on the proxy's port."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Any
from wsgiref.types import StartResponse

import flask
import msgspec
from flask.typing import ResponseReturnValue

from ctxrank.context.session import context_at
from ctxrank.demo.indexing import search_body
from ctxrank.engine.client import Engine, index_path
from ctxrank.models.explain import explain
from ctxrank.models.ranker import Ranker
from ctxrank.proxy.app import create_app
from ctxrank.settings import Settings
from ctxrank.stores import Stores

_ROOT = "/_ctxrank/demo"


@dataclass(frozen=True)
class DemoSite:
    """Called with the settings in each worker, to give the proxy with the page added."""

    credit: str
    examples: list[tuple[str, str]]

    def __call__(self, settings: Settings) -> Any:
        app = create_app(settings)
        app.register_blueprint(self._pages(settings))

        def with_home_page(environ: dict[str, Any], start: StartResponse) -> Iterable[bytes]:
            if environ["PATH_INFO"] == "/":
                environ["PATH_INFO"] = f"{_ROOT}/"
            return app(environ, start)

        return with_home_page

    def _pages(self, settings: Settings) -> flask.Blueprint:
        stores, engine = Stores(settings), Engine(settings.engine)
        pages = flask.Blueprint(
            "demo", __name__, "static", template_folder="templates", url_prefix=_ROOT
        )
        ranker = cache(lambda name: Ranker(stores.models.load(name)))

        @pages.get("/")
        def home() -> ResponseReturnValue:
            page = flask.render_template(
                "demo.html",
                site=self,
                index=settings.index[0],
                dashboard=f"http://127.0.0.1:{settings.dashboard_port}",
            )
            return page, {"Content-Security-Policy": "default-src 'self'; img-src data:"}

        @pages.get("/comparison/<search_id>")
        def comparison(search_id: str) -> ResponseReturnValue:
            """The engine's own answer to a search, and why ours differs."""
            search = next(iter(stores.state.find(search_id)), None) or flask.abort(404)
            session = stores.state.recent(search.session)
            context = context_at(session, [other.key for other in session].index(search.key))
            path = index_path(settings.index, "_search")
            direct = engine.request("POST", path, search_body(search.query))["hits"]["hits"]
            why = explain(ranker(search.model) if search.model else None, context, search)
            return {"engine": direct, "explanation": msgspec.to_builtins(why)}

        return pages
