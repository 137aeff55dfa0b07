import pytest

from ctxrank.context.relations import infer_relation
from ctxrank.context.session import Context
from ctxrank.context.topics import nodes
from tests.support.searches import START, make_search


@pytest.mark.parametrize(
    ("query", "path", "relation"),
    [
        ("jaguar top speed", "Cars", "specialization"),
        ("jaguar", "Cars", "generalization"),
        ("jaguar pace", "Cars", "reformulation"),
        ("jaguar food and habitat", "Cars", "association"),
        ("leopard", "Animals/Cats", "association"),
        ("tax", "Money", "unrelated"),
    ],
)
def test_relations_follow_from_terms_and_topics(query, path, relation):
    earlier = make_search("jaguar speed", "a", categories=[("Animals/Cats",)])
    assert infer_relation(Context([earlier], query, START + 60), nodes((path,))) == relation


def test_a_first_query_has_no_relation():
    assert infer_relation(Context([], "jaguar", START), {}) is None
