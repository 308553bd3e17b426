"""The passages and their BM25 index, as they were at one moment."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from tantivy import DocAddress, Document, Index, Occur, Query, SchemaBuilder

from studio.plugins.knowledge.terms import ANALYZER, FUNCTION_TERMS, MOST_TERMS, codes_in, query_terms, searchable

KEY_LENGTH = 16
FEEDBACK = 10
"""The best passages of a first search lend the query as many of their words. This is RM3, with its usual settings."""
_EXACT_CODE = 1000

_SCHEMA = (
    SchemaBuilder()
    .add_text_field("words", tokenizer_name="words", index_option="freq")
    .add_text_field("source", stored=True, tokenizer_name="raw", index_option="basic")
    .add_text_field("key", tokenizer_name="raw", index_option="basic")
    .add_text_field("codes", tokenizer_name="whitespace", index_option="basic")
    .add_bytes_field("text", stored=True)
    .add_bytes_field("sheet", stored=True)
    .add_unsigned_field("page", stored=True)
    .add_unsigned_field("position", stored=True)
    .build()
)


class Entry(NamedTuple):
    """What the index holds of one file."""

    stamp: str
    keys: str = ""
    """Those of its passages, joined."""
    problem: str = ""


class Stored(NamedTuple):
    """Sorts by its place, which settles ties the same way in every index."""

    source: str
    position: int
    page: int | None
    sheet: str
    text: str


def key_of(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=KEY_LENGTH // 2).hexdigest()


def open_index(folder: Path) -> Index:
    index = Index(_SCHEMA, str(folder))
    index.register_tokenizer("words", ANALYZER)
    index.config_reader("manual")
    return index


def as_document(passage: Stored, key: str) -> Document:
    document = Document()
    document.add_text("words", searchable(passage.text))
    document.add_text("source", passage.source)
    document.add_text("key", key)
    document.add_text("codes", " ".join(codes_in(passage.text, pieces=True)))
    document.add_bytes("sheet", passage.sheet.encode())
    document.add_bytes("text", passage.text.encode())
    document.add_unsigned("page", passage.page or 0)
    document.add_unsigned("position", passage.position)
    return document


class Words:
    """It stays whole while another process changes the index."""

    def __init__(self, index: Index, files: Mapping[str, Entry]) -> None:
        self.files = files
        self._searcher = index.searcher()

    def keys(self) -> list[str]:
        joined = "".join(self.files[source].keys for source in sorted(self.files))
        return list(dict.fromkeys(joined[start : start + KEY_LENGTH] for start in range(0, len(joined), KEY_LENGTH)))

    def search(self, query: str, limit: int) -> list[tuple[Stored, float]]:
        terms = query_terms(query)
        if len(terms) > MOST_TERMS:  # The rarest tell most.
            counts = {term: count for term in terms if (count := self._searcher.doc_freq("words", term))}
            terms = sorted(counts, key=counts.__getitem__)[:MOST_TERMS]
        if not terms:
            return []
        own = _any_of(dict.fromkeys(terms, 1.0))
        codes = [Query.term_query(_SCHEMA, "codes", code, "basic") for code in sorted(codes_in(query))[:MOST_TERMS]]
        exact = [Query.const_score_query(code, _EXACT_CODE) for code in codes]
        found = self._ranked(own, exact, max(limit, FEEDBACK + 1))
        if len(found) > FEEDBACK and found[0][1] < _EXACT_CODE and len(terms) > 1:
            found = self._ranked(own, [_any_of(_lent(found[:FEEDBACK], len(terms)))], limit)
        return found[:limit]

    def _ranked(self, needed: Query, raising: list[Query], limit: int) -> list[tuple[Stored, float]]:
        query = Query.boolean_query([(Occur.Must, needed), *((Occur.Should, each) for each in raising)])
        hits = self._hits(query if raising else needed, limit)
        return sorted(((self._stored(place), score) for score, place in hits), key=lambda hit: (-hit[1], hit[0]))

    def with_keys(self, keys: Iterable[str], copies: int = 1) -> list[Stored]:
        """In the order of `keys`. Several files may hold the same text; at most `copies` of each are given."""
        queries = (Query.term_query(_SCHEMA, "key", key, "basic") for key in keys)
        return [each for query in queries for each in sorted(self._stored(hit[1]) for hit in self._hits(query, copies))]

    def _hits(self, query: Query, limit: int) -> list[tuple[float, DocAddress]]:
        return self._searcher.search(query, min(limit, self._searcher.num_docs + 1), count=False).hits

    def _stored(self, place: DocAddress) -> Stored:
        found = self._searcher.doc(place)
        sheet, text = found["sheet"][0].decode(), found["text"][0].decode()
        return Stored(found["source"][0], found["position"][0], found["page"][0] or None, sheet, text)


def _any_of(weights: Mapping[str, float]) -> Query:
    terms = ((Query.term_query(_SCHEMA, "words", term, "freq"), weight) for term, weight in weights.items())
    return Query.boolean_query([(Occur.Should, term if by == 1 else Query.boost_query(term, by)) for term, by in terms])


def _lent(best: list[tuple[Stored, float]], total: float) -> dict[str, float]:
    """The commonest words of the best passages. Together they weigh `total`, as the query's own do."""
    weights: dict[str, float] = defaultdict(float)
    for passage, score in best:
        terms = ANALYZER.analyze(searchable(passage.text))
        for term, count in Counter(terms).items():
            weights[term] += score * count / len(terms)
    telling = (term for term in weights if term not in FUNCTION_TERMS and len(term) > 1 and not term.isdigit())
    chosen = sorted(telling, key=weights.__getitem__, reverse=True)[:FEEDBACK]
    return {term: total * weights[term] / sum(weights[each] for each in chosen) for term in chosen}
