import os
from pathlib import Path

import pytest

from ctxrank.errors import InputError
from ctxrank.training.judgments import Judgments, read_relations
from tests.support.searches import make_search


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "labels").write_text(text)
        return tmp_path / "labels"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "s 0 a 2\n\ns\tQ0\tc\t0\n",
        "7 0 a 2\n7 0 c 0\n",
        "# round one\n7 0 a 2\n# round two\n7 0 c 0\n",
        "#,query,doc,grade\n1,7,a,2\n2,7,c,0\n",
        "query,doc,grade\nBig  Cat,a,2\nbig cat,b,\nbig cat,c,0\n",
        "\ufeffOur grades\r\n\r\nSearch ID;Document;Rating\r\nid1;a;2,0\r\nid1;c;0\r\n",
    ],
)
def test_grades_are_found_by_session_task_text_or_id(file, text):
    search = make_search("big cat", id="id1", task="7")
    Judgments(file(text)).apply([[search]])
    assert search.grades == [2, None, 0, None]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("s 0 a 2\ns 0 b\n", "line 2"),
        ("s 0 a 2\ns 0 a 1\n", "another grade"),
        ("query,doc,grade\nq,a,good\n", "line 2: 'good' is not a number"),
        ("query,doc,grade\n,a,1\n", "line 2"),
        ("other 0 a 2\n", "No grade"),
        ("", "no header row"),
    ],
)
def test_bad_judgments_name_their_cause(file, text, message):
    with pytest.raises(InputError, match=message):
        Judgments(file(text)).apply([[make_search()]])


@pytest.mark.parametrize("text", [b"s 0 a 2\n", b"query,doc,grade\ns,a,2\n"])
def test_grades_can_come_through_a_pipe(text):
    source, sink = os.pipe()
    os.write(sink, text)
    os.close(sink)
    search = make_search()
    Judgments(Path(f"/dev/fd/{source}")).apply([[search]])
    os.close(source)
    assert search.grades[0] == 2


def test_relations_may_be_spelled_as_people_do(file):
    text = "Previous query;Query;Label\nCat;big cat;Specialisation\na;b;General association\n"
    expected = {("cat", "big cat"): "specialization", ("a", "b"): "association"}
    assert read_relations(file(text)) == expected
    with pytest.raises(InputError, match="line 2: 'odd' is not one of"):
        read_relations(file("previous,query,relation\na,b,odd\n"))
