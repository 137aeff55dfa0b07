"""Simulated people who search a corpus.

They act from a hidden intent and a position-biased click model. They know nothing of how results
are ranked, so whatever a model gains on their clicks it has had to learn.
"""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ctxrank.demo.corpus import Document, words

# How one need is put into queries. `name` is an ambiguous word for the wanted document, `other`
# one for a second wanted document, `topic` a word for their field, `detail` one from the text.
_SCRIPTS = (
    ("{topic}", "{name}"),
    ("{topic}", "{name}", "{other}"),
    ("{topic}", "{name}", "{name} {detail}"),
    ("{name}", "{name} {topic}"),
    ("{name}", "{name} {detail}", "{other}"),
    ("{name} {detail}", "{name}"),
    ("{name} {detail}", "{name} {topic}", "{other}"),
    ("{other} {topic}", "{name}"),
)
_SWITCH_CHANCE = 0.15

_FIRST_SCREEN = 4
_PAGE = 10
_SCROLL_CHANCE = 0.85
_STOP_CHANCE = 0.6
_CONVERSION_CHANCE = 0.25
# By relevance grade.
_APPEAL = (0.04, 0.35, 0.6, 0.95)
_MEDIAN_DWELL = (4.0, 15.0, 35.0, 70.0)
_WANTED = 3


@dataclass(frozen=True)
class Intent:
    """What a person is really after. The search engine never sees it."""

    topic: str
    targets: tuple[Document, ...]

    def relevance(self, document: Document) -> int:
        """3 for a target, 2 in a target's own category, 1 elsewhere in the topic, else 0."""
        if document in self.targets:
            return _WANTED
        if any(set(target.categories) & set(document.categories) for target in self.targets):
            return 2
        return int(bool(self.topic) and self.topic in _topics(document))


@dataclass(frozen=True)
class Search:
    query: str
    intent: Intent


@dataclass(frozen=True)
class Click:
    id: str
    dwell: float
    converted: bool


@dataclass(frozen=True)
class Reaction:
    on_screen: tuple[str, ...]
    clicks: tuple[Click, ...]


class Session:
    """One person's visit. Send each of `searches` in turn and show the results to `react`."""

    def __init__(self, searches: list[Search], documents: dict[str, Document], seed: str) -> None:
        self.searches = searches
        self._documents = documents
        self._seed = seed
        self._read: set[str] = set()

    def relevance(self, search: Search, document_id: str) -> int:
        """The true grade, from 0 to 3."""
        document = self._documents.get(document_id)
        return search.intent.relevance(document) if document else 0

    def react(self, search: Search, ranking: Sequence[str]) -> Reaction:
        """Read down the results, less and less closely, until satisfied or tired of scrolling."""
        chance = random.Random(f"{self._seed}/{search.query}")
        depth = _FIRST_SCREEN
        while depth < _PAGE and chance.random() < _SCROLL_CHANCE:
            depth += 1
        clicks = []
        for rank, document_id in enumerate(ranking[:depth], start=1):
            grade = self.relevance(search, document_id)
            looked = chance.random() < 1 / math.sqrt(rank)
            if not (looked and self._appeals(document_id, grade, chance)):
                continue
            self._read.add(document_id)
            dwell = round(_MEDIAN_DWELL[grade] * chance.lognormvariate(0, 0.6), 1)
            found = grade == _WANTED
            clicks.append(Click(document_id, dwell, found and chance.random() < _CONVERSION_CHANCE))
            if found and chance.random() < _STOP_CHANCE:
                depth = max(rank, _FIRST_SCREEN)
                break
        return Reaction(tuple(ranking[:depth]), tuple(clicks))

    def _appeals(self, document_id: str, grade: int, chance: random.Random) -> bool:
        # A person judges a snippet the same way each time, and seldom reads a page twice.
        taste = random.Random(f"{self._seed}/taste/{document_id}").random()
        return taste < _APPEAL[grade] and (document_id not in self._read or chance.random() < 0.2)


class SimulatedUsers:
    """Any number of sessions on a corpus. The same seed and number give the same session."""

    def __init__(self, documents: Sequence[Document], seed: int = 0) -> None:
        self._seed = seed
        self._documents = {document.id: document for document in documents}
        self._overall: Counter[str] = Counter()
        self._by_topic: dict[str, Counter[str]] = defaultdict(Counter)
        self._members: dict[str, list[Document]] = defaultdict(list)
        for document in documents:
            vocabulary = _vocabulary(document)
            self._overall.update(vocabulary)
            for topic in _topics(document):
                self._by_topic[topic].update(vocabulary)
                self._members[topic].append(document)
        # Words in more documents than this are like "the": nobody searches for them.
        self._too_common = max(20, len(documents) // 20)
        self._topic_words = {topic: self._typical_words(topic) for topic in self._members}
        self._wanted = self._worth_wanting()

    def session(self, number: int) -> Session:
        """Two to four searches; fewer only where the corpus has too few words to vary them."""
        seed = f"{self._seed}/{number}"
        chance = random.Random(seed)
        searches = self._searches(chance)
        if chance.random() < _SWITCH_CHANCE:
            searches = [*searches[:2], *self._searches(chance)[: chance.randint(1, 2)]]
        distinct = {search.query: search for search in searches}
        return Session(list(distinct.values()), self._documents, seed)

    def _searches(self, chance: random.Random) -> list[Search]:
        topics = list(self._wanted)
        [topic] = chance.choices(topics, [len(self._wanted[topic]) for topic in topics])
        targets = chance.sample(self._wanted[topic], min(2, len(self._wanted[topic])))
        name, other = (self._name(targets[i], topic, chance) for i in (0, -1))
        field = chance.choice(
            [w for w in self._topic_words[topic] if w not in (name, other)] or [""]
        )
        details = [w for w in _vocabulary(targets[0]) if w not in (name, field)]
        detail = chance.choice(self._most_typical(details, topic, 3) or [""])
        intent = Intent(topic, tuple(targets))
        queries = (
            step.format(name=name, other=other, topic=field, detail=detail).strip()
            for step in chance.choice(_SCRIPTS)
        )
        return [Search(query, intent) for query in queries if query]

    def _worth_wanting(self) -> dict[str, list[Document]]:
        """By topic, the documents that an ambiguous word names; failing any, all of them."""
        ambiguous = {
            topic: [document for document in members if self._ambiguous_words(document, topic)]
            for topic, members in self._members.items()
        }
        return {topic: found for topic, found in ambiguous.items() if found} or self._members

    def _ambiguous_words(self, document: Document, topic: str) -> list[str]:
        return [
            word
            for word in words(document.title)
            if 5 <= self._overall[word] <= self._too_common
            and self._by_topic[topic][word] <= 0.7 * self._overall[word]
        ]

    def _name(self, document: Document, topic: str, chance: random.Random) -> str:
        plain = words(document.title) or _vocabulary(document) or [document.title or document.id]
        return chance.choice(self._ambiguous_words(document, topic) or plain)

    def _typical_words(self, topic: str) -> list[str]:
        return self._most_typical(list(self._by_topic[topic]), topic, 4)

    def _most_typical(self, candidates: list[str], topic: str, count: int) -> list[str]:
        """Words that are both frequent in the topic and rare outside it."""
        inside = self._by_topic[topic]
        usable = (word for word in candidates if self._overall[word] <= self._too_common)
        return sorted(usable, key=lambda word: -(inside[word] ** 2) / self._overall[word])[:count]


def _vocabulary(document: Document) -> list[str]:
    return list(dict.fromkeys(words(f"{document.title} {document.text}")))


def _topics(document: Document) -> list[str]:
    """People think in fields, not leaves: a path counts to its third level. "" stands for none."""
    fields = ("/".join(path.split("/")[:3]) for path in document.categories)
    return list(dict.fromkeys(fields)) or [""]
