import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ctxrank.errors import InputError
from ctxrank.files.tables import SEPARATORS, read_table

COLUMNS = {"query": ["q"], "doc_id": ["id"], "grade": []}

cells = st.text(",;|\t\"'\n xé豹", min_size=1).map(str.strip).filter(bool)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(cells, cells), max_size=4), st.sampled_from(SEPARATORS))
def test_any_cells_come_back_whatever_the_separator(write, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("Query", "Doc ID"), *rows])
    read = read_table(write(text.getvalue()), COLUMNS, ["grade"])
    assert [(row["query"], row["doc_id"]) for _, row in read] == rows


def test_titles_blank_rows_and_repeated_headers_are_passed_over(write):
    path = write('\ufeffJudgments, May\n\nID; Q;Grade;\n1;"a\nb";2;\n;;;\nID; Q;Grade;\n2;c\n')
    assert list(read_table(path, COLUMNS)) == [
        (4, {"doc_id": "1", "query": "a\nb", "grade": "2"}),
        (8, {"doc_id": "2", "query": "c", "grade": ""}),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("query,grade\n", "no header row with these columns: doc_id or id"),
        ("query,id,grade\na,b,c,2\n", "line 2: more cells"),
        ('query,id,grade\n"a,1,2\nb,1,2\n', "line 2: .*quotes"),
        ("query,id,grade,Grade\n", "two columns hold the grade"),
    ],
)
def test_an_unclear_table_is_refused(write, text, cause):
    with pytest.raises(InputError, match=cause):
        list(read_table(write(text), COLUMNS))
