"""Patterns as engines write them, in which only `*` is special."""

from collections.abc import Iterable


def matches(pattern: str, text: str) -> bool:
    """Without a regular expression, which a caller's pattern could keep backtracking for ever."""
    first, *middle = pattern.split("*")
    if not middle:
        return pattern == text
    last = middle.pop()
    start, end = len(first), len(text) - len(last)
    if start > end or not text.startswith(first) or not text.endswith(last):
        return False
    for part in middle:
        if (found := text.find(part, start, end)) < 0:
            return False
        start = found + len(part)
    return True


def any_matches(patterns: Iterable[str], text: str) -> bool:
    return any(matches(pattern, text) for pattern in patterns)
