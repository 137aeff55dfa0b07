"""`ctxrank topics`: train, then show or write the categories that documents lack."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from msgspec import Struct

from ctxrank.engine.client import Engine
from ctxrank.engine.documents import Hit
from ctxrank.errors import InputError
from ctxrank.progress import progress
from ctxrank.settings import Settings
from ctxrank.topics.category_field import CategoryField, text_of
from ctxrank.topics.classifier import Example, TopicClassifier
from ctxrank.topics.examples import read_examples
from ctxrank.topics.fitting import Accuracy, fit

_DRY_RUN_PAGES = 4
_SAMPLES = 10


class Sample(Struct):
    id: str
    path: str
    text: str


class Filling(Struct, kw_only=True):
    field: str
    dry_run: bool
    unlabelled: int
    examined: int = 0
    labelled: int = 0  # in a dry run: would be
    unsure: int = 0
    changed: int = 0  # by someone else meanwhile, and so left alone
    paths: dict[str, int] = {}
    samples: list[Sample] = []


class Report(Struct):
    examples: int
    topics: int
    accuracy: Accuracy | None
    filling: Filling | None


def run_topics(settings: Settings, file: Path | None, *, write: bool) -> Report:
    """With a file and no index, only trains and measures."""
    field = None
    if write or settings.index or not file:
        field = CategoryField(Engine(settings.engine), settings)
        field.check_writable()
    with progress("Reading examples"):
        examples = read_examples(file) if file else _labelled_part(field)
    if not examples:
        raise InputError(f"{file} has no entry with both a text and categories.")
    with progress("Training"):
        classifier, accuracy = fit(examples)
    filling = fill(field, classifier, write=write) if field else None
    return Report(len(examples), len(classifier.topics), accuracy, filling)


def _labelled_part(field: CategoryField | None) -> list[Example]:
    if field and (examples := field.examples()):
        return examples
    raise InputError(
        "No document in the index has a category to learn from. Name a file of examples, "
        "or the field with --category-field."
    )


def fill(field: CategoryField, classifier: TopicClassifier, *, write: bool) -> Filling:
    """Labelled documents are never read, so a run that was stopped resumes where it was."""
    filling = Filling(field=field.name, dry_run=not write, unlabelled=field.count_gaps())
    paths: Counter[str] = Counter()
    if write and filling.unlabelled:
        field.add_to_mappings()
    pages = field.gaps() if write else islice(field.gaps(), _DRY_RUN_PAGES)
    with progress("Classifying", filling.unlabelled if write else None) as advance:
        for page in pages:
            answers = classifier.predict([text_of(hit) for hit in page])
            labels = [(hit, path) for hit, path in zip(page, answers, strict=True) if path]
            done = field.write(labels) if write else len(labels)
            filling.examined += len(page)
            filling.unsure += len(page) - len(labels)
            filling.changed += len(labels) - done
            filling.labelled += done
            filling.samples += islice(_samples(labels), _SAMPLES - len(filling.samples))
            paths.update(path for _, path in labels)
            advance(len(page))
    if write:
        field.refresh()
    filling.paths = dict(paths.most_common())
    return filling


def _samples(labels: Iterable[tuple[Hit, str]]) -> Iterator[Sample]:
    return (Sample(hit["_id"], path, text_of(hit)[:60]) for hit, path in labels)
