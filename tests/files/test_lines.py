import pytest

from ctxrank.errors import InputError, StoreError
from ctxrank.files.lines import MAX_LINE_LENGTH, read_lines, write_lines


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(tmp_path):
    def failing():
        yield b"new\n"
        raise StoreError("gone")

    path = tmp_path / "out.jsonl.gz"
    write_lines(path, [b"old\n"])
    with pytest.raises(StoreError):
        write_lines(path, failing())
    assert list(read_lines(path)) == [(1, "old\n")]
    assert list(tmp_path.iterdir()) == [path]


def test_a_path_that_cannot_be_used_is_named(tmp_path):
    for path in (tmp_path, tmp_path / "no" / "file"):
        with pytest.raises(InputError, match="Cannot read"):
            list(read_lines(path))
        with pytest.raises(InputError, match="Cannot write"):
            write_lines(path, [])


def test_an_endless_line_is_refused(write):
    with pytest.raises(InputError, match="line 2: longer than"):
        list(read_lines(write("\n" + "x" * (MAX_LINE_LENGTH + 1))))


def test_bytes_that_are_not_utf8_are_found_by_line(write):
    with pytest.raises(InputError, match=r"line 5001: .*UTF-8"):
        list(read_lines(write(b"a line of text\n" * 5000 + b"caf\xe9\n")))
