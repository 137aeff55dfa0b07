import pytest

from ctxrank.errors import InputError

CLEAN = """session,time,query,position,doc_id,clicked,dwell
s,2024-01-31T10:00:00Z,jaguar,1,a,0,
s,2024-01-31T10:00:00Z,jaguar,2,b,1,41.5
s,2024-01-31T10:01:00Z,"jaguar, cat",1,c,0,
s,2024-01-31T10:01:00Z,"jaguar, cat",2,a,0,
"""


def test_rows_give_the_searches_of_the_equal_session_log(read, line):
    first = line(ids="ab", clicks=[{"id": "b", "dwell": 41.5}])
    assert read(CLEAN) == read([first, line("jaguar, cat", "ca", second=60)])


def test_a_spreadsheet_sorted_another_way_reads_the_same(read):
    saved = """Clicks in January;;;;;;;\r
ID;Session ID;Date;Time;Search Term;Rank;Product ID;Click;Dwell (ms)\r
1;s;31.01.2024;10:00;Jaguar;2;b;WAHR;41500\r
2;s;31.01.2024;10:01;jaguar, cat;2;a;FALSCH;\r
;;;;;;;\r
3;s;31.01.2024;10:01;jaguar, cat;1;c;FALSCH;n/a\r
4;s;31.01.2024;10:00;jaguar;1;a;FALSCH;\r
"""
    assert read(saved) == read(CLEAN)


def test_a_search_id_holds_together_rows_with_different_times(read):
    (search,) = read(
        "query_id,session,time,query,id,clicked_at,converted,category\n"
        "q,s,1000,jaguar,a,,,Cars|Animals/Cats\nq,s,1001,jaguar,b,1005,yes,\n"
    )
    assert (search.id, search.time, search.ids) == ("q", 1000, ["a", "b"])
    assert search.categories == [("Animals/Cats", "Cars"), ()]
    assert [(c.doc, c.time, c.conversion_time) for c in search.clicks] == [("b", 1005, 1005)]


def test_placeholders_are_not_clicks_and_a_click_may_come_after_midnight(read):
    (search,) = read(
        "session,date,time,query,position,id,clicked,click_time\n"
        "s,2024-01-31,23:59:58,q,,e,,0000-00-00 00:00:00\n"
        "s,2024-01-31,23:59:58,q,1,a,0,00:00:04\n"
        "s,2024-01-31,23:59:58,q,2,b,1,00:00:04\n"
        "s,2024-01-31,23:59:58,q,3,c,,0\n"
        "s,2024-01-31,23:59:58,q,4,d,,1970-01-01 00:00:00\n"
    )
    assert search.ids == [*"abcde"]
    assert [(click.doc, click.time - search.time) for click in search.clicks] == [("b", 6)]


def test_ignored_columns_are_named(read, capsys):
    read(CLEAN.replace("position", "Slot"))
    assert "Ignoring these columns of log: Slot." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("41.5", "long"), "line 3: dwell"),
        (CLEAN.replace(",b,1", ",b,maybe"), "line 3: clicked"),
        (CLEAN.replace(",b,", ",4.00638E+12,"), "line 3: a spreadsheet has rounded doc_id"),
        (CLEAN.replace(",2,b", ",1,b"), "lines 2 and 3 put different results at position 1"),
        (CLEAN.replace("\ns,", "\nNULL,"), "line 2: session is empty"),
        (CLEAN.replace("doc_id", "id").replace("dwell", "url"), "both id and url"),
        (CLEAN.replace("doc_id", "other"), "no column doc_id"),
        (CLEAN.replace("clicked", "other"), "no column clicked"),
        ("session,time,query,id,click\ns,1,q,a,1\ns,2,q,b,1\ns,3,q,c,1\n", "search of its own"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)
