"""Checks of the engine and the user's indices. None of them writes."""

from collections.abc import Generator, Iterator

from ctxrank.doctor.finding import Finding
from ctxrank.engine.client import Engine, EngineRefusal, error_reason, index_path
from ctxrank.engine.ltr_store import LtrStore
from ctxrank.engine.probe import Probe
from ctxrank.engine.schema import Schema, fetch_schema
from ctxrank.errors import CtxrankError, EngineError
from ctxrank.settings import Settings

TIMEOUT_SECONDS = 10.0

_CREDENTIALS = "Set CTXRANK_API_KEY, or put user:password in CTXRANK_UPSTREAM."
_PRIVILEGES = "The credentials need `read` and `view_index_metadata` on the index."
_NO_TOPICS = "To use topics, name a field of paths such as Science/Biology with --category-field."


def check_engine(settings: Settings) -> Generator[Finding, None, Schema | None]:
    try:
        engine = Engine(settings.engine, TIMEOUT_SECONDS)
        version = _version(engine)
    except EngineError as error:
        yield _unreachable(error)
        yield Finding("index", "skipped", "It needs the engine.")
        return None
    yield Finding("engine", "ok", f"{version} at {engine.url}")
    yield from _connection(settings)
    if settings.scoring == "ltr":
        yield _ltr_plugin(engine, settings.ltr_store)
    try:
        indices = settings.require_index()
        schema = fetch_schema(engine, indices, settings.text_field, settings.category_field)
        yield from _fields(engine, schema, indices)
    except CtxrankError as error:
        refused = isinstance(error, EngineRefusal) and error.status in (401, 403)
        advice = _PRIVILEGES if refused else "Check --index, --text-field and --category-field."
        yield Finding("index", "failed", str(error), advice)
        return None
    return schema


def _version(engine: Engine) -> str:
    """Credentials that may only search are not allowed to ask, which is no fault."""
    root = engine.request("GET", "/", allow=[403, 405])
    root = root if isinstance(root, dict) else {}
    if isinstance(version := root.get("version"), dict):
        name = "OpenSearch" if version.get("distribution") == "opensearch" else "Elasticsearch"
        return f"{name} {version.get('number')}"
    if "error" not in root:
        raise EngineError(f"What answers at {engine.url} is not Elasticsearch or OpenSearch.")
    params = {"filter_path": "nodes.*.version"}
    nodes = engine.request("GET", "/_nodes/_local", params=params, allow=[403]).get("nodes", {})
    return next((f"Version {node['version']}" for node in nodes.values()), "An engine")


def _unreachable(error: EngineError) -> Finding:
    if isinstance(error, EngineRefusal) and error.status == 401:
        return Finding("credentials", "failed", error_reason(error.body), _CREDENTIALS)
    if "SSL" in str(error):
        advice = (
            "Give the PEM file of the engine's CA with --ca-cert, and use a host name that its"
            " certificate lists. If the engine has no TLS, use http://."
        )
        return Finding("tls", "failed", str(error), advice)
    advice = "Start the engine, or check the address and scheme in --upstream."
    return Finding("engine", "failed", str(error), advice)


def _connection(settings: Settings) -> Iterator[Finding]:
    endpoint = settings.engine
    yield Finding("credentials", "ok", "Accepted." if endpoint.authorization else "None needed.")
    if endpoint.url.startswith("https:"):
        yield Finding("tls", "ok", "The engine's certificate is trusted.")
    elif endpoint.authorization:
        yield Finding("tls", "warning", "Credentials travel unencrypted.", "Use an https:// URL.")


def _ltr_plugin(engine: Engine, store: str | None) -> Finding:
    try:
        LtrStore(engine, store).exists()
    except CtxrankError as error:
        return Finding("ltr", "failed", str(error), "Only --scoring ltr needs the plugin.")
    return Finding("ltr", "ok", "The plugin answers.")


def _fields(engine: Engine, schema: Schema, indices: list[str]) -> Iterator[Finding]:
    """Runs the clauses that the proxy adds to a search."""
    probe = Probe(schema, ["ctxrank"])
    body = {"size": 0, "track_total_hits": True, "query": probe.query()}
    path, params = index_path(indices, "_search"), {"allow_partial_search_results": "false"}
    total = engine.request("POST", path, body, params=params)["hits"]["total"]["value"]
    names = ", ".join(schema.indices[:5]) + ", ..." * (len(schema.indices) > 5)
    if total:
        yield Finding("index", "ok", f"{total:,} documents in {names}")
    else:
        yield Finding("index", "warning", f"No documents in {names}", "Index some documents.")
    if schema.text_fields:
        yield Finding("fields", "ok", ", ".join(schema.text_fields))
    else:
        advice = "Name the fields that users search with --text-field."
        yield Finding("fields", "failed", "The mapping has no text field.", advice)
    if not (field := schema.category_field):
        yield Finding("categories", "warning", "No category field was found.", _NO_TOPICS)
        return
    filled = engine.request(
        "POST", index_path(indices, "_count"), {"query": {"exists": {"field": field}}}
    )["count"]
    detail = f"{field} is filled in {filled:,} documents."
    if filled:
        yield Finding("categories", "ok", detail)
    else:
        yield Finding("categories", "warning", detail, _NO_TOPICS)
