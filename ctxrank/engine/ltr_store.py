"""The LTR plugin's store, which has the same routes in Elasticsearch and OpenSearch."""

import re
from typing import Any

from msgspec import Struct

from ctxrank.engine.client import Engine, EngineRefusal, error_reason
from ctxrank.engine.ltr_model import LtrModel
from ctxrank.errors import EngineError, InputError

_STORE_NAME = re.compile(r"(?!(model|feature|featureset)$)[a-z0-9][a-z0-9_-]{0,99}")


class Request(Struct, omit_defaults=True):
    method: str
    path: str
    body: Any = None


class LtrStore:
    def __init__(self, engine: Engine, name: str | None) -> None:
        if name and not _STORE_NAME.fullmatch(name):
            raise InputError(
                f"{name!r} cannot name an LTR store. Use lower-case letters, digits, - and _, "
                "and not model, feature or featureset."
            )
        self._engine = engine
        self._name = name or "_default_"
        self._path = f"/_ltr/{name}" if name else "/_ltr"

    def creation(self) -> Request:
        return Request("PUT", self._path)

    def upload(self, model: LtrModel) -> Request:
        return Request("PUT", f"{self._path}/_model/{model.name}", model.body())

    def deletion(self, name: str) -> Request:
        return Request("DELETE", f"{self._path}/_model/{name}")

    def exists(self) -> bool:
        """Raises EngineError if the engine has no LTR plugin."""
        # Without the plugin, the engine takes _ltr for the name of an index.
        reply = self._engine.request("GET", "/_ltr", allow=(400, 404, 405))
        if isinstance(reply, dict) and "stores" in reply:
            return self._name in reply["stores"]
        cause = "" if "invalid_index_name" in str(reply) else f" ({error_reason(reply)})"
        raise EngineError(
            f"The engine at {self._engine.url} has no LTR plugin{cause}. "
            "Install it, or do without: `ctxrank train --scoring engine`, "
            "then `ctxrank serve --scoring engine`."
        )

    def put(self, model: LtrModel) -> bool:
        """Create the store if need be. Returns False if the model was already there."""
        if not self.exists():
            self._send(self.creation(), "resource_already_exists_exception")
        return self._send(self.upload(model), "version_conflict_engine_exception")

    def delete(self, name: str) -> None:
        request = self.deletion(name)
        self._engine.request(request.method, request.path, allow=(404,))

    def _send(self, request: Request, already_done: str) -> bool:
        try:
            self._engine.request(request.method, request.path, request.body)
        except EngineRefusal as refusal:
            if already_done not in str(refusal.body):
                raise
            return False
        return True
