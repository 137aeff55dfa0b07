"""Splitting a query into terms. The engine analyses each term; we only find the boundaries."""

import re
import unicodedata
from functools import lru_cache

MAX_QUERY_LENGTH = 1000
MAX_TERMS = 16

_CJK = "\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0002fa1f"
# \w leaves out combining marks, without which Indic, Thai and Arabic words fall apart.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x1E00)) if unicodedata.category(c)[0] == "M")
_LETTER = rf"(?:[^\W{_CJK}]|[{_MARKS}])"
# As in Lucene's standard tokenizer, "o'neil" and "3.14" are one word.
_WORD = re.compile(rf"([{_CJK}]+)|{_LETTER}+(?:['\u2019.]{_LETTER}+)*")
_CJK_CHARACTER = re.compile(f"[{_CJK}]")


@lru_cache(maxsize=4096)
def fold(text: str) -> str:
    """The form in which two spellings of a query or term are compared."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_cjk(character: str) -> bool:
    return _CJK_CHARACTER.match(character) is not None


@lru_cache(maxsize=4096)
def split_terms(query: str) -> dict[str, str]:
    """Words and CJK bigrams, each folded and mapped to the user's spelling. Do not mutate."""
    terms: dict[str, str] = {}
    for match in _WORD.finditer(query[:MAX_QUERY_LENGTH]):
        word = match[0]
        bigrams = [word[i : i + 2] for i in range(len(word) - 1)] if match[1] else []
        for term in bigrams or [word]:
            if len(terms) < MAX_TERMS:
                terms.setdefault(fold(term), term)
    return terms
