from ctxrank.context.topics import nodes, query_topics
from tests.support.searches import make_search


def test_a_path_shares_its_weight_with_its_ancestors_but_not_the_root():
    assert nodes(("Top/A/B/",)) == {"Top/A": 0.5, "Top/A/B": 0.5}


def test_a_querys_topics_are_of_the_engines_top_hits_whatever_was_shown():
    search = make_search(ids="abcdefghijk", categories=[("Top ten",)] * 10 + [("Other",)])
    assert list(query_topics(search.reordered(range(10, -1, -1)))) == ["Top ten"]
