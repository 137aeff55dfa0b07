"""Finding, in a client's query, the words that the user typed and the results that are pinned."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from ctxrank.context.terms import MAX_QUERY_LENGTH

# Where each compound query keeps the clauses that score. Filters and exclusions are not the
# user's words.
_SCORING_CLAUSES = {
    "bool": ("must", "should"),
    "boosting": ("positive",),
    "dis_max": ("queries",),
    "function_score": ("query",),
    "has_child": ("query",),
    "nested": ("query",),
    "pinned": ("organic",),
    "rule": ("organic",),
    "script_score": ("query",),
}
_ONE_FIELD = ("match", "match_phrase", "match_phrase_prefix", "match_bool_prefix")
_MANY_FIELDS = ("multi_match", "combined_fields")
_LUCENE_SYNTAX = ("query_string", "simple_query_string")
_TEXT_WEIGHT = 1000

_LUCENE_TOKEN = re.compile(
    r"""(?P<not>(?<!\w)[-!]|\bNOT\s+)?
        (?:(?P<field>\w[\w.*]{0,100}):\s*)?
        (?: (?P<open>\() | "(?P<phrase>(?:\\.|[^"\\])*)" | [\[{][^\]}]*[\]}]
          | (?P<word>(?:\\.|[^\s()"\\^~+|])+) )
      | (?P<close>\)) | [\^~][\d.]*""",
    re.VERBOSE,
)


def scoring_clauses(query: object) -> Iterator[tuple[str, dict[str, Any]]]:
    if isinstance(query, list):
        for item in query:
            yield from scoring_clauses(item)
    elif isinstance(query, dict):
        for kind, clause in query.items():
            if isinstance(clause, dict):
                yield kind, clause
                for key in _SCORING_CLAUSES.get(kind, ()):
                    if key in clause:
                        yield from scoring_clauses(clause[key])


def user_text(clauses: Sequence[tuple[str, dict[str, Any]]], text_fields: Sequence[str]) -> str:
    """The text that most clauses search for, a match on a text field outweighing any other."""
    votes: dict[str, int] = {}
    for kind, clause in clauses:
        for text, weight in _searched_for(kind, clause, text_fields):
            if isinstance(text, str) and text.strip():
                votes[text] = votes.get(text, 0) + weight
    return max(votes, key=votes.__getitem__, default="")


def _searched_for(
    kind: str, clause: dict[str, Any], text_fields: Sequence[str]
) -> list[tuple[object, int]]:
    if kind in _MANY_FIELDS:
        return [(clause.get("query"), _TEXT_WEIGHT)]
    if kind in _LUCENE_SYNTAX:
        return [(lucene_words(str(clause.get("query", "")), text_fields), _TEXT_WEIGHT)]
    if kind not in _ONE_FIELD:
        return []
    return [
        (
            match.get("query") if isinstance(match, dict) else match,
            _TEXT_WEIGHT if _is_text(field, text_fields) else 1,
        )
        for field, match in clause.items()
    ]


def lucene_words(query: str, text_fields: Sequence[str]) -> str:
    """The words of a query string, without operators, exclusions and field filters."""
    words = []
    ignored = [False]  # for each open parenthesis
    for token in _LUCENE_TOKEN.finditer(query[:MAX_QUERY_LENGTH]):
        filters = token["field"] and not _is_text(token["field"], text_fields)
        ignore = bool(ignored[-1] or token["not"] or filters)
        if token["open"]:
            ignored.append(ignore)
        elif token["close"] and len(ignored) > 1:
            ignored.pop()
        elif not ignore and token["word"] not in ("AND", "OR", "&&", "*:*"):
            words.append(token["phrase"] or (token["word"] or "").strip("*"))
    return re.sub(r"\\(.)", r"\1", " ".join(filter(None, words)))


def _is_text(field: str, text_fields: Sequence[str]) -> bool:
    stem = field.partition(".")[0]
    return any(stem == known.partition(".")[0] for known in text_fields)


def pinned_ids(clauses: Sequence[tuple[str, dict[str, Any]]]) -> set[str]:
    pinned = [clause for kind, clause in clauses if kind == "pinned"]
    ids = [doc for clause in pinned for doc in clause.get("ids") or ()]
    ids += [doc["_id"] for clause in pinned for doc in clause.get("docs") or ()]
    return set(map(str, ids))
