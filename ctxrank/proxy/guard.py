"""The closed door: which indices a request may reach."""

import base64
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ctxrank.proxy.bodies import as_list, objects, parse_object
from ctxrank.proxy.messages import bad_request, forbidden
from ctxrank.proxy.wildcards import any_matches

# What an index name or wildcard may hold. It leaves out date math and remote clusters.
_PLAIN = re.compile(r'[^\\/?"<>| ,#:+_-][^\\/?"<>| ,#:]*')
_LOOKUP_KEYS = frozenset(("index", "_index", "target_index", "indexed_shape", "wrapper"))
_MAX_WRAPPERS = 3


class Guard:
    def __init__(self, indices: Sequence[str], log_prefix: str) -> None:
        self._exact = frozenset(index for index in indices if "*" not in index)
        self._given = [index for index in indices if not index.startswith("-")]
        self._excluded = [index[1:] for index in indices if index.startswith("-")]
        self._dotted = [index for index in indices if index.startswith(".")]
        self._ours = f"{log_prefix}-"

    def check_target(self, target: object) -> None:
        """`target` is a name or comma list, or a list of those. None means every index."""
        parts = target if isinstance(target, list) and target else [target]
        names = [name for part in parts for name in str(part or "*").split(",")]
        for place, name in enumerate(names):
            excludes = place > 0 and name.startswith("-") and _PLAIN.fullmatch(name[1:])
            if not excludes and not self._allows("*" if name == "_all" else name):
                raise forbidden(
                    f"[{name[:100]}] is not among the indices it was given. "
                    "Name one that is, or add it with --index (setting: index)."
                )

    def _allows(self, name: str) -> bool:
        if name.startswith(self._ours):
            return False
        if name in self._exact:
            return True
        if self._excluded and ("*" in name or any_matches(self._excluded, name)):
            return False
        # A wildcard in the name is matched as a plain character, which only a wildcard of
        # ours can do: so the name passes only if all that it stands for does.
        given = self._dotted if name.startswith(".") else self._given
        return bool(_PLAIN.fullmatch(name) and any_matches(given, name))

    def check_options(self, options: Mapping[str, Any]) -> None:
        """`options` are URL parameters, or a header line of `_msearch`."""
        for key in ("index", "indices"):
            if key in options:
                self.check_target(options[key])
        # Our log's indices are hidden, which keeps them from every other wildcard.
        for key in ("expand_wildcards", "expandWildcards"):
            if key in options and re.search("all|hidden", str(options[key]).lower()):
                raise forbidden("wildcards may not reach hidden indices. Add them with --index.")

    def check_body(self, body: dict[str, Any], wrappers: int = 0) -> None:
        """Refuse whatever in a search reads from an index of its own choosing."""
        if "pit" in body or isinstance(body.get("search_pipeline"), dict):
            raise forbidden(
                "a point in time or inline pipeline can reach any index. "
                "--allow 'POST /_search' lets it through, but opens every index (setting: allow)."
            )
        pins: set[int] = set()  # these name an index too, but only to pick among the hits
        for node in objects(body):
            if isinstance(pinned := node.get("pinned"), dict):
                pins.update(map(id, as_list(pinned.get("docs"))))
            if not _LOOKUP_KEYS.isdisjoint(node):
                if id(node) in pins and node.keys() == {"_index", "_id"}:
                    continue
                self._check_lookup(node, wrappers)

    def _check_lookup(self, node: dict[str, Any], wrappers: int) -> None:
        # Beside these keys, `index` names an index; alone, it is a field of the user's.
        if "index" in node and not node.keys().isdisjoint(("id", "path")):
            self._check_name(node["index"])
        if "_index" in node and not node.keys().isdisjoint(("_id", "doc")):
            self._check_name(node["_index"])
        if "target_index" in node:
            self._check_name(node["target_index"])
        if isinstance(shape := node.get("indexed_shape"), dict):
            self._check_name(shape.get("index", "shapes"))
        if isinstance(wrapper := node.get("wrapper"), dict) and "query" in wrapper:
            if wrappers == _MAX_WRAPPERS:
                raise bad_request(f"wrapper queries nest more than {_MAX_WRAPPERS} deep")
            try:
                wrapped = base64.b64decode(wrapper["query"], validate=True)
            except (ValueError, TypeError) as error:
                raise bad_request("a wrapper query is not base64") from error
            self.check_body(parse_object(wrapped), wrappers + 1)

    def _check_name(self, name: object) -> None:
        if not isinstance(name, dict):
            self.check_target(name)
