import pytest

from ctxrank.errors import InputError
from ctxrank.topics.classifier import Example, TopicClassifier
from ctxrank.topics.fitting import fit


def test_english_and_unspaced_chinese_get_their_topics(examples):
    classifier, accuracy = fit(examples)
    texts = ["A Feather in a nest.", "这辆SUV的发动机和车轮都很好", "河流里的鱼"]
    assert classifier.predict(texts) == ["Animals/Birds", "Cars", "Animals/Fish"]
    assert accuracy.examples == len(examples)
    assert accuracy.exact > 0.9 > 0.4 > accuracy.commonest


def test_an_unclear_text_gets_a_broader_topic_or_none(examples):
    reptiles = [Example(f"wild animal {word}", ("Animals/Reptiles",)) for word in "abcdef"]
    classifier = TopicClassifier([*examples, *reptiles])
    classifier.sharpness = 1.0
    assert classifier.predict(["animal wing fin", "unheard of", ""]) == ["Animals", None, None]


def test_rare_paths_count_toward_their_parent(examples):
    rare = [Example(f"leaf {kind}", (f"Plants/{kind}",)) for kind in ("Oak", "Elm", "Ash")]
    classifier = TopicClassifier([*examples, *rare, Example("comet", ("Space",))])
    assert classifier.topics == ["Animals/Birds", "Animals/Fish", "Cars", "Plants"]


def test_two_topics_are_enough_and_one_is_not(examples):
    assert fit(examples[30:])[0].predict(["gill", "brake"]) == ["Animals/Fish", "Cars"]
    with pytest.raises(InputError, match="two topics"):
        fit(examples[:30])


def test_accuracy_on_labels_that_are_noise_is_near_chance():
    noise = [Example(f"word{n} filler{n % 7}", (f"Topic{n % 4}",)) for n in range(200)]
    _, accuracy = fit(noise * 2)
    assert accuracy.exact < 0.35
    assert accuracy.answered < 0.1
