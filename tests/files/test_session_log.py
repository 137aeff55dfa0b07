import gzip
import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctxrank.errors import InputError
from ctxrank.files import parsing
from ctxrank.files.line import decode_line, parse_json, validate_line
from ctxrank.files.session_log import Notes, session_log_lines, to_search
from ctxrank.records import Arm, Click, Search, Snippet, doc_name, hash_session, merge_clicks

TEN = 1706695200.0  # 2024-01-31T10:00:00Z

names = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\x1f"), min_size=1)
times = st.integers(0, 4 * 10**15).map(lambda microseconds: microseconds / 1e6)
numbers = st.none() | st.floats(allow_nan=False, allow_infinity=False)
words = st.none() | st.text()


@st.composite
def searches(draw):
    docs = st.builds(doc_name, names, st.none() | names)
    ids = draw(st.lists(docs, unique=True, max_size=5))
    shown = draw(st.integers(0, len(ids)))

    def column(values):
        return draw(st.just([]) | st.lists(values, min_size=len(ids), max_size=len(ids)))

    def some(docs):
        return [doc for doc in docs if draw(st.booleans())]

    later = st.none() | times
    dwell = st.none() | st.floats(0, 1e6)
    return Search(
        key=draw(names),
        id=draw(st.text()),
        session=hash_session(draw(names)),
        time=draw(times),
        query=draw(st.text()),
        ids=ids,
        shown=shown,
        jumped=some(ids[:shown]),
        ranks=draw(st.just([]) | st.permutations(list(range(1, len(ids) + 1)))),
        scores=column(numbers),
        terms=draw(st.lists(names, max_size=3)),
        matches={field: column(st.integers(0, 7)) for field in some(["title", "Body.Text"])},
        categories=column(st.sets(names, max_size=2).map(lambda paths: tuple(sorted(paths)))),
        grades=column(numbers),
        snippets=column(st.builds(Snippet, words, words, words)),
        clicks=merge_clicks(
            draw(st.builds(Click, st.just(doc), times, dwell, later, later)) for doc in some(ids)
        ),
        seen={doc: draw(times) for doc in some(ids)},
        model=draw(words),
        arm=draw(st.none() | st.builds(Arm, names, names, st.text("ab-"), st.just([2, 1]))),
        task=draw(words),
    )


@settings(max_examples=60)
@given(searches())
def test_any_search_comes_back_equal_from_its_line_by_either_reader(search):
    (line,) = session_log_lines([search])
    text = line.decode()
    assert to_search(decode_line(text), "secret", Notes()) == search
    lenient = to_search(validate_line(parse_json(text)), "secret", Notes())
    assert (lenient.ids, lenient.clicks, lenient.matches) == (
        search.ids,
        search.clicks,
        search.matches,
    )


def test_format_1_still_reads_and_is_what_export_writes(read):
    saved = (Path(__file__).parent / "format1.jsonl").read_bytes()
    (search,) = read(saved)
    wild = doc_name("b", "wild")
    assert (search.ids, search.on_pages(), search.ranks) == ([wild, "a", "c"], [wild], [2, 1, 3])
    assert search.clicks == [Click(wild, TEN + 9, 41.5, TEN + 60, TEN + 120)]
    assert (search.matches, search.seen) == ({"title": [2, 3, 0]}, {wild: TEN + 1})
    assert list(session_log_lines([search])) == [saved]


def test_sessions_are_hashed_with_the_secret(read, line):
    (search,) = read([line()], session_secret="pepper")
    assert search.session == hash_session("s", "pepper")


def test_a_click_without_a_time_is_at_the_search_and_repeats_count_once(read, line):
    clicks = [{"id": "b", "time": TEN + 5, "dwell": 30}, {"id": "b", "dwell": 2}]
    assert read([line(clicks=clicks)])[0].clicks == [Click("b", TEN, 30)]


def test_what_a_data_frame_writes_reads_like_a_clean_line(read, line):
    clean = line(ids=["7", "8"], clicks=[{"id": "8"}], session="1")
    messy = {
        "Session": 1,
        "Time": TEN * 1000,
        "Query": "jaguar",
        "model": None,
        "Results": [{"ID": 7, "grade": float("nan")}, {"ID": 8.0, "title": None}],
        "Clicks": [{"id": 8, "time": None, "dwell": float("nan")}],
    }
    assert read([messy]) == read([clean])


def test_unknown_keys_are_ignored_even_if_we_store_something_of_that_name(read, line):
    assert read([line(terms=3, arm="A", format="web", seen=True)]) == read([line()])


def test_a_repeated_result_keeps_its_first_place(read, line, capsys):
    results = [{"id": doc, "grade": n} for n, doc in enumerate("abac")]
    (search,) = read([line(results=results)])
    assert (search.ids, search.shown, search.grades) == (["a", "b", "c"], 3, [0, 1, 3])
    assert "list a result twice" in capsys.readouterr().err


def test_a_line_that_names_a_model_ranks_as_shown(read, line):
    assert read([line(model="theirs")])[0].ranks == [1, 2, 3]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: "\ufeff\n" + text.replace("\n", "\r\n \r\n"),
        lambda text: json.dumps([*map(json.loads, text.splitlines())], indent=2),
        lambda text: json.dumps([*map(json.loads, text.splitlines())]),
        lambda text: "\n".join(json.dumps(json.loads(one), indent=1) for one in text.splitlines()),
    ],
)
def test_other_ways_to_save_a_log_read_the_same(read, line, save):
    lines = [line(), line("美洲豹", second=9)]
    assert read(save("".join(json.dumps(one) + "\n" for one in lines))) == read(lines)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"session": ""}, "session"),
        ({"query": None}, "query is missing"),
        ({"time": "soon"}, "'soon' is not a date"),
        ({"time": True}, "time"),
        ({"time": "1960-01-01"}, "1970"),
        ({"results": [{"title": "x"}]}, r"results\[0\].id is missing"),
        ({"results": [{"id": "a", "score": float("inf")}]}, r"results\[0\].score"),
        ({"results": [{"id": "a", "engine_rank": 0}]}, "engine_rank"),
        ({"results": [{"id": n} for n in range(10_001)]}, "10,000 results"),
        ({"clicks": [{"id": "z"}]}, "'z' is not among the results"),
        ({"clicks": [{"id": "a", "dwell": -1}]}, r"clicks\[0\].dwell"),
        ({"ctxrank": {"format": 1, "matches": {"title": [1]}}}, "does not fit"),
        ({"ctxrank": {"format": 2}, "clicks": []}, "format 2: upgrade"),
        ({"ctxrank": {"format": 2}, "results": "new"}, "format 2: upgrade"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(read, line, change, cause):
    with pytest.raises(InputError, match=f"line 2: .*{cause}"):
        read([line(), line() | change])


@pytest.mark.parametrize("bad", [b'{"session": ', b"[1]", b'{"a":' * 5000, b'{"query": "\xe9"}'])
def test_a_line_that_is_no_json_object_is_named(read, line, bad):
    with pytest.raises(InputError, match="line 3: "):
        read(json.dumps(line()).encode() + b"\n\n" + bad)


def test_a_bad_first_line_is_named_as_json(read, line):
    with pytest.raises(InputError, match="line 1: not valid JSON"):
        read("# searches of May\n" + json.dumps(line()))


def test_a_file_that_is_cut_short_is_refused(read, line):
    for content in (gzip.compress(json.dumps(line()).encode())[:-9], f"[{json.dumps(line())},"):
        with pytest.raises(InputError, match=r"ended before|cut short"):
            read(content)


def test_workers_keep_the_order_and_name_the_first_bad_line(read, line, monkeypatch):
    lines = [line(f"query {n}", second=n) for n in range(60)]
    alone = read(lines)
    monkeypatch.setattr(parsing, "CHUNK_LENGTH", 300)
    monkeypatch.setattr(parsing, "CHUNKS_BEFORE_WORKERS", 2)
    assert read(lines) == alone
    with pytest.raises(InputError, match="line 61: "):
        read([*lines, {}, *lines, {}])
