"""The `filter_path` parameter, applied here because we need the parts that it would remove."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import msgspec
from msgspec import Raw

from ctxrank.proxy.messages import bad_request
from ctxrank.proxy.wildcards import matches

MAX_STEPS = 200

Paths = frozenset[tuple[str, ...]]

_split = msgspec.json.Decoder(dict[str, Raw] | list[Raw] | str | float | bool | None).decode


class PathFilter(NamedTuple):
    """What is left of each path at some depth. An empty path has been matched in full."""

    include: Paths
    exclude: Paths

    def child(self, key: str) -> "PathFilter":
        return PathFilter(_advance(self.include, key), _advance(self.exclude, key))

    def apply(self, node: Any) -> Any:
        """The node with only the wanted parts, or None if it has none."""
        whole = () in self.include
        if () in self.exclude or not self.include:
            return None
        if isinstance(node, Raw):
            if whole and not self.exclude:
                return node
            parts = _split(node)
            node = parts if isinstance(parts, dict | list) else node
        if isinstance(node, dict) and node:
            kept = ((key, self.child(key).apply(_raw(value))) for key, value in node.items())
            return {key: value for key, value in kept if value is not None} or None
        if isinstance(node, list) and node:
            return [item for item in map(self.apply, node) if item is not None] or None
        return node if whole else None


def parse_filter_path(params: Mapping[str, str]) -> PathFilter | None:
    paths = [path.strip() for path in params.get("filter_path", "").split(",") if path.strip()]
    if not paths:
        return None
    if sum(path.count(".") + 1 for path in paths) > MAX_STEPS:
        raise bad_request(f"filter_path has more than {MAX_STEPS} steps")
    include = frozenset(_steps(path) for path in paths if not path.startswith("-"))
    exclude = frozenset(_steps(path[1:]) for path in paths if path.startswith("-"))
    return PathFilter(include or frozenset([()]), exclude)


def _steps(path: str) -> tuple[str, ...]:
    steps = [step.replace("\0", ".") for step in path.replace("\\.", "\0").split(".")]
    return tuple(step for i, step in enumerate(steps) if steps[i : i + 2] != ["**", "**"])


def _advance(paths: Paths, key: str) -> Paths:
    remaining: set[tuple[str, ...]] = set()
    for path in paths:
        if path[:1] == ("**",):
            remaining.add(path)
            path = path[1:]
        if not path or matches(path[0], key):
            remaining.add(path[1:])
    return frozenset(remaining)


def _raw(value: Any) -> Any:
    """None stands for "nothing left" here, so a real null travels as bytes."""
    return Raw(b"null") if value is None else value
