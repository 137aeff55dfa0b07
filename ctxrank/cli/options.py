"""Options that are also settings. Their defaults and checks live in `ctxrank.settings`."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
DayFirst = Annotated[
    bool | None, typer.Option("--day-first/--month-first", help="How a CSV file means 01/02/2024.")
]

# name: (type, placeholder, help)
_OPTIONS: dict[str, tuple[Any, str | None, str]] = {
    "upstream": (str, "URL", "The engine. Default: http://localhost:9200."),
    "index": (list[str], "NAME", "An index, alias or pattern. Repeatable."),
    "data": (Path, "DIR", "State, log and models. Default: your data folder."),
    "ca_cert": (Path, "FILE", "The CA that signed the engine's certificate."),
    "text_field": (list[str], "FIELD", "Repeatable. Default: found from the mapping."),
    "category_field": (str, "FIELD", "Holds ODP-style paths. Default: found from the mapping."),
    "redis_url": (str, "URL", "Keep session state in Redis or Valkey."),
    "log_url": (str, "URL", "Keep the log and models in this Elasticsearch or OpenSearch."),
    "window": (int, "N", "How many of the engine's top hits can move. Default: 30."),
    "scoring": (str, "proxy|engine|ltr", "Where results are scored. Default: proxy."),
    "ltr_store": (str, "NAME", "A named LTR store. Default: the plugin's default store."),
    "host": (str, "ADDRESS", "Where the proxy listens. Default: 127.0.0.1."),
    "port": (int, "N", "The proxy's port. Default: 9280."),
    "admin_host": (str, "ADDRESS", "Off loopback it needs CTXRANK_ADMIN_TOKEN."),
    "admin_port": (int, "N", "The dashboard and metrics. Default: port + 1."),
    "workers": (int, "N", "Worker processes. Default: 2."),
    "timeout": (float, "SECONDS", "How long to wait for the engine. Default: 30."),
    "cors_origin": (list[str], "ORIGIN", "A site whose pages may call the proxy. Repeatable."),
    "allow": (list[str], "'METHOD /PATH'", "Also forward these requests; * is a wildcard."),
    "lend_credentials": (bool, None, "Search with our credentials for callers that have none."),
    "retention_days": (float, "DAYS", "Erase older searches. Default: keep them."),
}
_COMMON = (
    "upstream",
    "index",
    "data",
    "text_field",
    "category_field",
    "ca_cert",
    "redis_url",
    "log_url",
)

Command = Callable[..., None]


def with_settings(*extra: str, common: bool = True) -> Callable[[Command], Command]:
    """Give a command the common options and `extra`, loaded into its first parameter."""
    names = (*_COMMON, *extra) if common else extra

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            from ctxrank.settings import load_settings

            command(load_settings(**{name: arguments.pop(name) for name in names}), **arguments)

        own = list(inspect.signature(command).parameters.values())[1:]
        parameters = [*own, *map(_parameter, names)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    kind, placeholder, text = _OPTIONS[name]
    flag = f"--{name.replace('_', '-')}"
    option = typer.Option(flag, metavar=placeholder, help=text, show_default=False)
    annotation: Any = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
