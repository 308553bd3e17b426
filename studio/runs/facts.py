"""A graph's facts. Each is an entry of the run store, found by its subject and its words."""

import hashlib
import json
import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self

from studio.base.placeholders import placeholders
from studio.base.problems import StudioError
from studio.engine.log.events import RunEvent
from studio.runs.identity import Identity
from studio.sdk.facts import Facts, Subject
from studio.sdk.store import Entry, Query, StoreError
from studio.store.blobs import from_bytes, to_bytes
from studio.store.commits import Update
from studio.store.store import Store
from studio.store.summary import position_at
from studio.store.words import words_in

FACT, FACT_FORMAT = "fact", 1
_MOST_TERMS = 32
_STEM = 5


class Fact(NamedTuple):
    subject: Subject
    text: str
    time: float

    @classmethod
    def of(cls, entry: Entry) -> Self:
        stored = from_bytes(entry.about, entry.id)
        if stored["format"] > FACT_FORMAT:
            raise StoreError(f"a newer Agent Graph Studio wrote the fact {entry.id}")
        return cls(Subject(stored["about"], tuple(stored["values"])), stored["text"], (entry.position >> 10) / 1e6)

    @property
    def whose(self) -> str:
        """Such as `customer: ada`."""
        about, values = self.subject
        named = zip(placeholders(about), values, strict=True)
        return ", ".join(f"{str(name).strip('{?}')}: {value}" for name, value in named) or about


class StoredFacts(Facts):
    def __init__(self, store: Callable[[], Store], graph: Identity) -> None:
        self._open_store, self._graph = store, graph
        self._earlier_keys = graph.keys[1:]

    @property
    def _store(self) -> Store:
        return self.gather()

    def gather(self) -> Store:
        """Facts follow a graph that has been given a file, or an id with which its file may move next."""
        store = self._open_store()
        for key in self._earlier_keys:
            if entries := list(store.entries(Query({"kind": FACT, "graph": key}))):
                StoredFacts(self._open_store, self._graph._replace(keys=self._graph.keys[:1])).add(
                    *map(Fact.of, entries)
                )
                store.delete_all((entry.id for entry in entries), compact=False)
        self._earlier_keys = ()
        return store

    def listed(self) -> Iterator[Fact]:
        """Newest first."""
        return map(Fact.of, self._store.entries(Query({"kind": FACT, "graph": self._graph.key})))

    def version(self) -> str:
        return _digest([entry.id for entry in self._store.entries(Query({"kind": FACT, "graph": self._graph.key}))])

    def add(self, *facts: Fact) -> int:
        """Gives how many were new."""
        updates = []
        for subject, text, when in facts:
            label = self._label(subject)
            about = to_bytes(json.dumps({"format": FACT_FORMAT, **subject._asdict(), "text": text}))
            entry = Entry(self._id(subject, text), position_at(when), about, FACT, self._graph.key, thread=label)
            updates.append(Update(entry, [label + term for term in _terms(text)]))
        return self._store.add(*updates)

    def delete(self, *facts: Fact) -> None:
        self._store.delete_all((self._id(each.subject, each.text) for each in facts), compact=False)

    def reword(self, fact: Fact, text: str) -> None:
        if not (text := " ".join(text.split())):
            raise StudioError("a fact cannot be empty")
        if is_same := _plain(text) == _plain(fact.text):
            self.delete(fact)
        self.add(fact._replace(text=text))
        if not is_same:
            self.delete(fact)

    def change(self, subject: Subject, text: str, is_kept: bool) -> bool:
        if is_needed := self._has(subject, text) != is_kept:
            (self.add if is_kept else self.delete)(Fact(subject, text, time.time()))
        return is_needed

    def recall(self, subject: Subject, query: str, most: int) -> list[str]:
        """It reads a few entries for each word of the query, however many facts there are."""
        store, label = self._store, self._label(subject)
        found = {each.id: each for each in store.page(Query({"kind": FACT, "thread": label}, limit=most + 1))}
        scores = defaultdict[str, float](float)
        terms = sorted(_terms(query), key=len, reverse=True)[:_MOST_TERMS] if len(found) > most else []
        for term in terms:
            # No word can claim much more than its share of the places, and one that would is too common to tell much.
            hits = store.page(Query(words=[label + term], limit=(limit := most // len(terms) + 2)))
            for entry in hits:
                found[entry.id] = entry
                scores[entry.id] += math.log((limit + 1) / len(hits))
        best = sorted(found.values(), key=lambda entry: (scores[entry.id], entry.position))[-most:]
        return [Fact.of(entry).text for entry in sorted(best, key=lambda entry: entry.position)]

    def _has(self, subject: Subject, text: str) -> bool:
        return self._store.entry(self._id(subject, text)) is not None

    def _label(self, subject: Subject) -> str:
        return _digest(self._graph.key, subject)

    def _id(self, subject: Subject, text: str) -> str:
        return f"{FACT}-{_digest(self._graph.key, subject, _plain(text))}"


class TrialFacts(StoredFacts):
    """Its changes are read from the run's notes, so that a resume, and a step that is reused, have them too."""

    def __init__(self, store: Callable[[], Store], graph: Identity, past: Iterable[RunEvent]) -> None:
        super().__init__(store, graph)
        self._changes: dict[Subject, dict[str, str]] = {}
        """A fact's plain form → its text, or nothing if it is forgotten."""
        for event in past:
            self.take(event)

    def take(self, event: RunEvent) -> None:
        match event.event == "note" and event.data:
            case {"kind": "fact", "details": {"about": about, "values": values, "text": text, "is_kept": is_kept}}:
                self._changes.setdefault(Subject(about, tuple(values)), {})[_plain(text)] = text * is_kept

    def change(self, subject: Subject, text: str, is_kept: bool) -> bool:
        changed = self._changes.get(subject, {}).get(_plain(text))
        return (self._has(subject, text) if changed is None else bool(changed)) != is_kept

    def recall(self, subject: Subject, query: str, most: int) -> list[str]:
        changes = dict(self._changes.get(subject, {}))
        stored = (text for text in super().recall(subject, query, most) if _plain(text) not in changes)
        return [*stored, *filter(None, changes.values())]


def _plain(text: str) -> str:
    """Facts that are alike in this are one."""
    return " ".join(text.casefold().split()).rstrip(".")


def _terms(text: str) -> list[str]:
    """A word's start stands for its other forms, in most languages."""
    return list(dict.fromkeys(word.removesuffix("s")[:_STEM] if word.isalpha() else word for word in words_in(text)))


def _digest(*parts: object) -> str:
    """Long enough that nobody can choose a subject which shares another's."""
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).hexdigest()
