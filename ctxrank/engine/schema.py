"""Which fields of the user's indices hold text and categories."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ctxrank.engine.client import Engine, EngineRefusal, index_path
from ctxrank.errors import InputError

MAX_TEXT_FIELDS = 4

_TEXT_TYPES = ("text", "match_only_text", "search_as_you_type")
_TELLING_NAMES = ("title", "name", "headline", "text", "body", "content", "description", "summary")
_CATEGORY_NAMES = ("categories", "category", "topics", "topic", "category_path", "odp")


@dataclass(frozen=True)
class Schema:
    indices: tuple[str, ...]  # the concrete ones
    text_fields: tuple[str, ...]
    nested: Mapping[str, str] = field(default_factory=dict)  # text field -> its nested path
    category_field: str | None = None
    category_is_keyword: bool = False  # so it can be read from doc values and matched exactly
    category_is_stored: bool = False

    @property
    def ids_can_clash(self) -> bool:
        return len(self.indices) > 1


@dataclass(frozen=True)
class _Leaf:
    name: str
    spec: Mapping[str, Any]
    nested: str | None
    parent: str | None = None  # of a multi-field


def fetch_schema(
    engine: Engine, indices: Sequence[str], text_fields: Sequence[str], category_field: str | None
) -> Schema:
    try:
        mappings = engine.request("GET", index_path(indices, "_mapping"))
    except EngineRefusal as refusal:
        if refusal.status != 404:
            raise
        mappings = {}
    if not mappings:
        raise InputError(f"The engine at {engine.url} has no index {', '.join(indices)}.")
    return read_schema(mappings, text_fields, category_field)


def read_schema(
    mappings: Mapping[str, Any], text_fields: Sequence[str], category_field: str | None
) -> Schema:
    """`mappings` is a reply to `GET /{index}/_mapping`. Named fields win over guesses."""
    leaves: dict[str, list[_Leaf]] = {}
    for mapping in mappings.values():
        for leaf in _leaves(mapping["mappings"].get("properties", {})):
            leaves.setdefault(leaf.name, []).append(leaf)
    for name in (*text_fields, *filter(None, [category_field])):
        if name not in leaves:
            known = ", ".join(sorted(leaves)[:30])
            raise InputError(f"The index has no field {name!r}. Its fields are: {known}.")
    category = category_field or _guess_category(leaves)
    chosen = tuple(text_fields) or _guess_text(leaves, category)
    keyword = _keyword_form(leaves, category) if category else None
    sources = (mapping["mappings"].get("_source", {}) for mapping in mappings.values())
    if not all(source.get("enabled", True) for source in sources):
        category = None  # without doc values or _source, there is nowhere to read it from
    chosen_category = keyword or category
    return Schema(
        indices=tuple(sorted(mappings)),
        text_fields=chosen,
        nested={name: path for name in chosen if (path := leaves[name][0].nested)},
        category_field=chosen_category,
        category_is_keyword=keyword is not None,
        category_is_stored=any(f.spec.get("store") for f in leaves.get(chosen_category or "", ())),
    )


def _leaves(
    properties: Mapping[str, Any], prefix: str = "", nested: str | None = None
) -> Iterator[_Leaf]:
    for key, spec in properties.items():
        name = prefix + key
        if "properties" in spec:
            inner = name if spec.get("type") == "nested" else nested
            yield from _leaves(spec["properties"], f"{name}.", inner)
            continue
        yield _Leaf(name, spec, nested)
        for sub, sub_spec in spec.get("fields", {}).items():
            yield _Leaf(f"{name}.{sub}", sub_spec, nested, parent=name)


def _guess_category(leaves: Mapping[str, list[_Leaf]]) -> str | None:
    usable = {
        name.lower(): name
        for name, forms in leaves.items()
        if all(f.spec.get("type") in ("keyword", "text") and not f.nested for f in forms)
    }
    return next((usable[name] for name in _CATEGORY_NAMES if name in usable), None)


def _keyword_form(leaves: Mapping[str, list[_Leaf]], name: str) -> str | None:
    """The field or one of its multi-fields, if it has keyword doc values in every index."""
    for candidate, forms in leaves.items():
        if name in (candidate, forms[0].parent) and len(forms) == len(leaves[name]):
            specs = [form.spec for form in forms]
            if all(s.get("type") == "keyword" and s.get("doc_values", True) for s in specs):
                return candidate
    return None


def _takes_phrases(spec: Mapping[str, Any]) -> bool:
    """A phrase query fails on a field that is not indexed with positions."""
    return bool(spec.get("index", True)) and spec.get("index_options") not in ("docs", "freqs")


def _guess_text(leaves: Mapping[str, list[_Leaf]], category: str | None) -> tuple[str, ...]:
    """One analysed form of each field, the likeliest to describe a document first."""
    forms: dict[str, str] = {}
    for name, (leaf, *others) in leaves.items():
        source = leaf.parent or name
        is_text = leaf.spec.get("type") in _TEXT_TYPES and source != category
        if is_text and all(_takes_phrases(form.spec) for form in (leaf, *others)):
            forms.setdefault(source, name)

    def priority(source: str) -> tuple[int, str]:
        last = source.lower().rpartition(".")[2]
        places = [i for i, word in enumerate(_TELLING_NAMES) if word in last]
        return min(places, default=len(_TELLING_NAMES)), source

    ordered = sorted(forms, key=priority)
    telling = [source for source in ordered if priority(source)[0] < len(_TELLING_NAMES)]
    return tuple(forms[s] for s in (telling if len(telling) > 1 else ordered)[:MAX_TEXT_FIELDS])
