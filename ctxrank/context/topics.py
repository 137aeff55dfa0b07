"""Topics: the nodes of ODP-style category paths such as `Science/Biology/Birds`."""

from functools import lru_cache

from ctxrank.records import Search

TOP_HITS = 10
MAX_DEPTH = 8

Topics = dict[str, float]


@lru_cache(maxsize=8192)
def nodes(paths: tuple[str, ...]) -> Topics:
    """A document's paths and their ancestors. Do not mutate.

    The nodes of a path share its weight equally, so a document that shares only an ancestor
    collects less of it than one that shares the leaf. ODP's root, `Top`, says nothing.
    """
    weights: Topics = {}
    for path in paths:
        parts = path.rstrip("/").split("/")[:MAX_DEPTH]
        prefixes = ("/".join(parts[: i + 1]) for i in range(len(parts)))
        lineage = [prefix for prefix in prefixes if prefix not in ("", "Top")]
        for node in lineage:
            weights[node] = weights.get(node, 0.0) + 1 / (len(lineage) * len(paths))
    return weights


@lru_cache(maxsize=1024)  # a query's topics are needed again for each later query of its session
def average(documents: tuple[tuple[str, ...], ...]) -> Topics:
    """Do not mutate."""
    topics: Topics = {}
    get, count = topics.get, len(documents)
    for paths in documents:
        for node, weight in nodes(paths).items():
            topics[node] = get(node, 0.0) + weight / count
    return topics


def query_topics(search: Search) -> Topics:
    """A query's topics are those of the engine's top hits, whatever order we showed."""
    if not search.categories:
        return {}
    if not search.ranks:
        return average(tuple(search.categories[:TOP_HITS]))
    ranked = sorted(zip(search.ranks, search.categories, strict=True))
    return average(tuple([paths for _, paths in ranked[:TOP_HITS]]))


def common(first: Topics, second: Topics) -> Topics:
    return {node: min(weight, second[node]) for node, weight in first.items() if node in second}
