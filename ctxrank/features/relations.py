"""The relation to the previous query, as features.

A relation is the same for all results of a search, so by itself it can only steer a tree. For a
linear model, signals are repeated for unrelated queries alone: a weight there cancels the usual.
"""

from collections.abc import Iterator, Sequence

from ctxrank.context.relations import Relation
from ctxrank.features.feature import Evidence, Feature
from ctxrank.features.signals import Signal, Values

_MISLEADING = ("dropped_previous:", "topic_previous", "clicked_topic")


def relation_features(context_features: Sequence[Feature]) -> Iterator[Feature]:
    yield from map(_is_relation, Relation)
    yield from (_if_unrelated(f) for f in context_features if f.name.startswith(_MISLEADING))


def _is_relation(relation: Relation) -> Feature:
    def signal(evidence: Evidence) -> Values:
        return Values([1.0] * len(evidence.search.ids) if evidence.relation is relation else ())

    words = f"answers a query whose relation to the last is “{relation}”"
    return Feature(f"relation:{relation}", "relation", words, signal, in_engine=False)


def _if_unrelated(feature: Feature) -> Feature:
    def signal(evidence: Evidence) -> Signal:
        return feature.signal(evidence) if evidence.relation is Relation.UNRELATED else Values(())

    words = f"{feature.words}, after a change of subject"
    name = f"unrelated_{feature.name}"
    return Feature(name, "relation", words, signal, in_engine=False, leeway=feature.leeway)
