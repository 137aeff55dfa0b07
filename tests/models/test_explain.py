from ctxrank.context.session import Context
from ctxrank.models.explain import explain
from ctxrank.models.influence import influences
from ctxrank.models.model import Model
from ctxrank.models.ranker import Ranker
from ctxrank.training.run import train_model
from tests.support.clicks import Site
from tests.support.searches import START, make_search, replay

WEIGHTS = {"rank": 1.0, "skipped_previous": -2.0, "added_previous:title": 3.0, "topic_previous": 2}
MODEL = Model(
    name="m", kind="k", fields=["title"], features=[*WEIGHTS], weights=[*WEIGHTS.values()]
)
EARLIER = make_search("jaguar", "ax", categories=[("Animals/Cats",)] * 2)
CONTEXT = Context([EARLIER], "jaguar speed", START + 60)
SEARCH = make_search(
    "jaguar speed",
    terms=["speed"],
    matches={"title": [0, 0, 0, 1]},
    categories=[(), (), ("Animals/Cats",), ()],
)


def test_each_move_has_a_specific_reason():
    explanation = explain(Ranker(MODEL), CONTEXT, SEARCH)
    assert explanation.relation == "specialization"
    assert [(hit.id, hit.before, hit.after, hit.reason) for hit in explanation.hits] == [
        ("d", 4, 1, "matches the added term 'speed' in title"),
        ("c", 3, 2, "shares the topic 'Animals/Cats' with earlier results"),
        ("b", 2, 3, "results below it rose"),
        ("a", 1, 4, "skipped for 'jaguar'"),
    ]


def test_without_a_model_nothing_moves_and_the_context_is_still_told():
    explanation = explain(None, CONTEXT, SEARCH)
    assert all(hit.before == hit.after and not hit.reason for hit in explanation.hits)
    assert explanation.turns[0].skipped == ["a", "x"]


def test_a_trained_model_is_explained_in_the_order_that_it_serves():
    sessions = Site(results=15).sessions(60)
    ranker = Ranker(train_model(sessions, "lambdamart"))
    for context, search in (step for session in sessions[:10] for step in replay(session)):
        hits = explain(ranker, context, search, 12).hits
        assert [hit.id for hit in hits] == [
            search.ids[i] for i in ranker.order(context, search, 12)
        ]
        assert all(bool(hit.reason) == (hit.before != hit.after) for hit in hits)


def test_weights_are_put_in_words_strongest_first():
    assert [found.words for found in influences(MODEL)][:2] == [
        "A result rises if it matches, in title, the terms added since the previous query",
        "A result falls if it was skipped for the previous query",
    ]
