"""The signals of the context baseline, which mixes earlier terms into the query."""

from collections.abc import Iterator

from ctxrank.features.feature import Evidence, Feature
from ctxrank.features.scope import shares
from ctxrank.features.signals import Terms, term_bits


def baseline_features(field: str) -> Iterator[Feature]:
    def earlier(evidence: Evidence) -> Terms:
        return Terms(field, shares(evidence.session.terms))

    def clicked(evidence: Evidence) -> Terms:
        """The log has no text of clicked results, only the query terms that they matched."""
        terms = {
            term: None
            for turn in evidence.context.turns
            for search in turn.searches
            for doc, mask in zip(search.ids, search.matches.get(field, ()), strict=False)
            if doc in turn.clicked
            for term, bit in term_bits(tuple(search.terms)).items()
            if mask & bit
        }
        return Terms(field, shares(terms))

    for signal, whose in ((earlier, "earlier queries"), (clicked, "clicked results")):
        words = f"matches, in {field}, the terms of {whose}"
        yield Feature(f"{signal.__name__}_terms:{field}", "baseline", words, signal)
