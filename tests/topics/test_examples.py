import pytest

from ctxrank.errors import InputError
from ctxrank.topics import examples
from ctxrank.topics.classifier import Example


@pytest.mark.parametrize(
    "text",
    [
        '{"title": "Owl", "text": "A bird", "categories": ["Animals/Birds", "Night"]}\n{}',
        '{"Text": "Owl A bird", "Path": ["/Animals/Birds/", "Night", ""]}',
        "Examples\nCategory;Name;Description\nAnimals > Birds | Night;Owl;A bird\n;x;no label\n",
    ],
)
def test_json_lines_and_csv_give_the_same_examples(tmp_path, text):
    (path := tmp_path / "examples").write_text(text)
    assert examples.read_examples(path) == [Example("Owl A bird", ("Animals/Birds", "Night"))]


def test_spellings_of_a_path_are_one_topic(tmp_path):
    (path := tmp_path / "examples").write_text("text,path\na,cars\nb,Cars\nc,Cars\n")
    assert {example.paths for example in examples.read_examples(path)} == {("Cars",)}


def test_a_bad_line_is_named(tmp_path):
    (path := tmp_path / "examples").write_text('{"text": "a", "path": "A"}\n{"path": {}}\n')
    with pytest.raises(InputError, match="line 2: path"):
        examples.read_examples(path)


def test_a_large_source_sorted_by_topic_is_sampled_throughout(monkeypatch):
    monkeypatch.setattr(examples, "MAX_EXAMPLES", 100)
    kept = examples.sample(Example("text", (str(n // 1000),)) for n in range(4000))
    assert (len(kept), len({example.paths for example in kept})) == (100, 4)
