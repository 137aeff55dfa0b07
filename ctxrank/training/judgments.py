"""What people have judged: grades of results, and relations between queries."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from ctxrank.context.relations import Relation
from ctxrank.context.session import Context
from ctxrank.context.terms import fold
from ctxrank.errors import InputError
from ctxrank.files.lines import Lines, bad_line, read_lines
from ctxrank.files.tables import DOC_ID_ALIASES, MAX_LINES_ABOVE_HEADER, read_table, table_rows
from ctxrank.files.values import parse_number
from ctxrank.progress import say
from ctxrank.records import Search, split_doc, stored_session

RelationLabels = dict[tuple[str, str], Relation]
_Grades = Iterator[tuple[int, tuple[str, str, str]]]  # a line's number; query, document and grade

_GRADE_COLUMNS = {
    "query": ["query id", "qid", "search id", "search", "topic", "session", "task", "query text"],
    "doc": ["doc id", *DOC_ID_ALIASES, "id"],
    "grade": ["relevance", "rating", "judgment", "judgement", "label", "rel"],
}
_RELATION_COLUMNS = {
    "previous": ["previous query", "prev", "before", "from"],
    "query": ["current", "current query", "next", "next query", "after", "to"],
    "relation": ["label", "type"],
}


class Judgments:
    """Grades from a TREC qrels or CSV file, by search id, query text, session or task."""

    def __init__(self, path: Path, secret: str = "") -> None:
        self._path = path
        self._grades: dict[str, dict[str, float]] = {}
        for number, (topic, doc, text) in _grades(path):
            try:
                grade = parse_number(text)
            except ValueError as error:
                raise bad_line(path, number, error) from None
            if not topic or not doc:
                raise bad_line(path, number, "a grade needs both a query and a document")
            for name in (fold(topic), stored_session(topic, secret)):
                if self._grades.setdefault(name, {}).setdefault(doc, grade) != grade:
                    raise bad_line(path, number, f"{doc!r} already has another grade for {topic!r}")

    def grade(self, search: Search) -> bool:
        """Put the file's grades in place of the log's. False if it has none for this search."""
        names = (fold(search.id), fold(search.query), search.session, fold(search.task or ""))
        known = next((self._grades[name] for name in names if name in self._grades), {})
        search.grades = [known.get(split_doc(doc)[0]) for doc in search.ids] if known else []
        return any(grade is not None for grade in search.grades)

    def apply(self, sessions: Iterable[Iterable[Search]]) -> None:
        self.report(sum(self.grade(search) for session in sessions for search in session))

    def report(self, graded: int) -> None:
        if not graded:
            raise InputError(
                f"No grade in {self._path} is for a logged result. Its query must be a search id,"
                " a query's text, a session or a task, and its document a result's id."
            )
        say(f"{graded:,} searches have grades in {self._path.name}.")


def read_relations(path: Path) -> RelationLabels:
    labels: RelationLabels = {}
    for number, row in read_table(path, _RELATION_COLUMNS):
        word = fold(row["relation"]).replace("isation", "ization").removeprefix("general ")
        if word not in list(Relation):
            problem = f"{row['relation']!r} is not one of {', '.join(Relation)}"
            raise bad_line(path, number, problem)
        if labels.setdefault((fold(row["previous"]), fold(row["query"])), Relation(word)) != word:
            raise bad_line(path, number, "this pair of queries already has another relation")
    return labels


def labelled(context: Context, labels: RelationLabels) -> Relation | None:
    previous = context.previous
    return labels.get((fold(previous.query), fold(context.query))) if previous else None


def _grades(path: Path) -> _Grades:
    """The file is opened once, since it may be a pipe."""
    lines = read_lines(path)
    start = list(islice(lines, MAX_LINES_ABOVE_HEADER))
    first = next((line for _, line in start if not _is_remark(line)), "")
    return (_qrels if _is_qrels(first) else _csv)(chain(start, lines), path)


def _is_remark(line: str) -> bool:
    return line.isspace() or (line.startswith("#") and not _is_qrels(line))


def _is_qrels(line: str) -> bool:
    """Four fields, of which the second is the unused iteration and the last a number."""
    fields = line.split()
    with suppress(ValueError):
        return len(fields) == 4 and bool([float(fields[1].lstrip("Qq")), float(fields[3])])
    return False


def _qrels(lines: Lines, path: Path) -> _Grades:
    for number, line in lines:
        if not _is_remark(line):
            fields = line.split()
            if len(fields) != 4:
                raise bad_line(path, number, "a qrels line is: query, 0, document, grade")
            yield number, (fields[0], fields[2], fields[3])


def _csv(lines: Lines, path: Path) -> _Grades:
    for number, row in table_rows(lines, path, _GRADE_COLUMNS):
        if row["grade"]:
            yield number, (row["query"], row["doc"], row["grade"])
