"""Reading a log in any format into checked, complete searches. Nothing here is stored."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from ctxrank.engine.client import Engine
from ctxrank.errors import InputError
from ctxrank.files import ubi
from ctxrank.files.click_table import read_click_table
from ctxrank.files.completion import History, complete_from_index, complete_from_snippets
from ctxrank.files.entries import json_texts, sniff
from ctxrank.files.line import parse_json
from ctxrank.files.lines import Lines, bad_line, read_lines
from ctxrank.files.parsing import parse_log
from ctxrank.files.session_log import Notes
from ctxrank.files.spool import Packed, Spool
from ctxrank.files.staging import Staged, stage
from ctxrank.files.ubi_joining import Scan, joined_searches
from ctxrank.progress import progress, say
from ctxrank.records import Search
from ctxrank.settings import Settings


def read_log(
    path: Path, settings: Settings, *, with_documents: bool = False, day_first: bool | None = None
) -> Spool[Search]:
    """A file's searches in its order, with term matches. They can be iterated more than once."""
    reader = LogReader(settings, with_documents=with_documents, day_first=day_first)
    reader.read_file(path)
    return reader.finish()


class LogReader:
    """Takes any number of sources, as UBI keeps queries and events apart."""

    def __init__(
        self, settings: Settings, *, with_documents: bool = False, day_first: bool | None = None
    ) -> None:
        self._settings = settings
        self._with_documents = with_documents
        self._day_first = day_first
        self._searches = Spool(Search)
        self._ubi = Spool(ubi.Entry)
        self._matchable = 0
        self.notes = Notes()
        self.unmatched = 0  # searches that are left without term matches
        self.missing_ids = 0

    def read_file(self, path: Path) -> None:
        """The format is recognised from the content."""
        size = None
        with suppress(OSError):  # reading says what is wrong
            size = path.stat().st_size or None
        with progress(f"Reading {path.name}", size) as advance:
            kind, lines = sniff(read_lines(path, advance))
            if kind == "json":
                self._read_json(json_texts(lines, path), path)
            elif kind == "table":
                secret = self._settings.secret
                searches = read_click_table(lines, path, secret, self.notes, self._day_first)
                self._keep(map(stage, searches))

    def read_ubi_indices(self, indices: Sequence[str]) -> None:
        with progress(f"Reading {', '.join(indices)}"):
            self._ubi.extend(ubi.index_entries(Engine(self._settings.engine), indices, self.notes))

    def finish(self, history: History = lambda *_: (), scan: Scan = lambda _: ()) -> Spool[Search]:
        """Both arguments tell what is already in the log."""
        if self._ubi:
            self._join_ubi(scan)
        if self._matchable and self._with_documents:
            complete_from_snippets(self._searches, self._settings, history)
            self.unmatched -= self._matchable
        elif self._matchable and self._settings.index:
            self.missing_ids = complete_from_index(self._searches, self._settings, history)
            self.unmatched = 0
        self._report()
        return self._searches

    def _read_json(self, texts: Lines, path: Path) -> None:
        first = next(texts, None)
        if first is None:
            return
        try:
            is_ubi = ubi.is_ubi(parse_json(first[1]))
        except ValueError as error:
            raise bad_line(path, first[0], error) from None
        if is_ubi:
            self._ubi.extend(self._ubi_entries(chain([first], texts), path))
        else:
            self._keep(parse_log(chain([first], texts), path, self._settings.secret, self.notes))

    def _ubi_entries(self, texts: Lines, path: Path) -> Iterator[tuple[str, float, ubi.Entry]]:
        for number, text in texts:
            try:
                yield from ubi.to_entries(parse_json(text), self.notes)
            except ValueError as error:
                raise bad_line(path, number, error) from None

    def _join_ubi(self, scan: Scan) -> None:
        before = len(self._searches)
        with progress("Joining queries and events"):
            searches = joined_searches(self._ubi, self._settings.secret, self.notes, scan)
            self._keep(map(stage, searches))
        if len(self._searches) == before:
            raise InputError(
                f"The UBI data gives no search: {'; '.join(self._note_lines())}. "
                "Import the queries and the events together, in one command."
            )

    def _keep(self, searches: Iterable[Staged]) -> None:
        def counted() -> Iterator[Packed]:
            for record, lacks_matches, carries_text in searches:
                if lacks_matches:
                    self.unmatched += 1
                    self._matchable += carries_text or not self._with_documents
                yield record

        self._searches.extend_packed(counted())

    def _note_lines(self) -> list[str]:
        return [f"{count:,} {words}" for words, count in self.notes.items() if count]

    def _report(self) -> None:
        if not self._searches:
            say("There are no searches in what was read.")
        for line in self._note_lines():
            say(f"{line}.")
        if self.missing_ids:
            say(f"{self.missing_ids:,} ids are not in the index, and match no terms.")
        if self.unmatched and self._with_documents:
            say(f"{self.unmatched:,} searches carry no text, so they have no term matches.")
        elif self.unmatched:
            say(
                f"{self.unmatched:,} searches have no term matches. To add them, "
                "run this again with --index or --with-documents."
            )
