import gzip
import json
from dataclasses import asdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctxrank.demo.corpus import Document, read_corpus
from ctxrank.errors import InputError
from ctxrank.files.lines import MAX_LINE_LENGTH

LINE = b'{"id": "1", "title": "Bass", "text": "A fish.", "categories": ["Nature/Fish"]}\n'
BASS = Document("1", "Bass", "A fish.", ("Nature/Fish",))


def read(folder, content, name="corpus.jsonl"):
    (folder / name).write_bytes(content)
    return read_corpus(folder / name)


@pytest.mark.parametrize(
    "content",
    [
        LINE.strip(),
        b"\xef\xbb\xbf" + LINE.replace(b"\n", b"\r\n"),
        b"\n" + LINE + b"  \n",
        b'{"ID": 1, "Title": "Bass ", "text": "A fish.", "categories": "Nature/Fish", "url": ""}',
    ],
)
def test_files_read_alike_however_they_were_saved(tmp_path, content):
    assert read(tmp_path, content) == [BASS]


def test_gzip_is_read(tmp_path):
    assert read(tmp_path, gzip.compress(LINE), "corpus.jsonl.gz") == [BASS]


def test_text_and_categories_are_optional(tmp_path):
    line = b'{"id": "1", "title": "Bass", "categories": null}'
    assert read(tmp_path, line) == [Document("1", "Bass", "", ())]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b"{", "Invalid JSON"),
        (b"[1]", "object"),
        (b'{"title": "x"}', "id: Field required"),
        (b'{"id": " ", "title": "x"}', "id must be"),
        (b'{"id": "2", "body": "x"}', "neither a title nor a text"),
        (b'{"id": "2", "title": "x", "categories": [{}]}', "categories"),
        (b'{"id": "2", "title": "caf\xe9"}', "UTF-8"),
        (b"[" * 100_000, "recursion limit"),
        (b"x" * (MAX_LINE_LENGTH + 1), "longer than"),
        (LINE, "already on line 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_line_is_named_with_its_cause(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"line 3: .*{cause}"):
        read(tmp_path, LINE + b"\n" + line)


def test_an_empty_missing_or_cut_off_file_is_explained(tmp_path):
    with pytest.raises(InputError, match="no documents"):
        read(tmp_path, b"\n")
    with pytest.raises(InputError, match="No such file"):
        read_corpus(tmp_path / "absent.jsonl")
    with pytest.raises(InputError, match="ended before"):
        read(tmp_path, gzip.compress(LINE)[:-10], "corpus.jsonl.gz")


texts = st.text(max_size=20).map(lambda text: f"<{text}>")
documents = st.builds(Document, texts, texts, texts, st.lists(texts, max_size=3).map(tuple))


@given(st.lists(documents, min_size=1, max_size=4, unique_by=lambda document: document.id))
def test_any_text_is_read_back_unchanged(tmp_path_factory, corpus):
    lines = "\n".join(json.dumps(asdict(document), ensure_ascii=False) for document in corpus)
    assert read(tmp_path_factory.getbasetemp(), lines.encode()) == corpus
