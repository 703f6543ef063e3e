"""A local corpus: its files as passages, and a tantivy index over them."""

import html
import random
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import tantivy

from kgner.base.files import iter_lines, read_text
from kgner.base.messages import format_message, replace_in_message
from kgner.data.formats import tables
from kgner.data.formats.json_values import is_json, make_reporter, parse_json_records
from kgner.data.formats.mentions import normalize_key
from kgner.data.formats.record_schemas import TEXT_KEYS
from kgner.data.formats.texts import read_table_records
from kgner.knowledge.keywords import extract_search_terms
from kgner.knowledge.retrieval import split_passage
from kgner.text.evidence import Passage
from kgner.text.normalization import normalize_text

_SOURCE_KEYS = ("source", "title", "url", "来源", "标题")
_DOCUMENT_TAG = re.compile(r"<doc(\s[^<>]*)?>|</doc>", re.IGNORECASE)  # WikiExtractor wraps each article in these


def read_passages(path: Path, skipped: list[str]) -> Iterator[Passage]:
    """Yield the passages of a corpus file. A long text is split into several.

    Args:
        path: One text per line, WikiExtractor's output, JSON records, SQuAD-style JSON, CSV or Excel.
        skipped: Receives a message, with the line number, for each record that is not used.

    Raises:
        InputError: The file is unreadable, or a table's text column is ambiguous.
    """
    if not tables.is_workbook(path) and not tables.is_csv(path):
        yield from parse_passages(read_text(path), path.name, skipped)
        return
    notes: list[str] = []
    for location, record in read_table_records(path, notes):
        for body, source in _extract_texts(record, path.name + location.removeprefix(str(path))):
            yield from split_passage(body, source)
    skipped += [replace_in_message(note, str(path), path.name) for note in notes]


def parse_passages(text: str, name: str, skipped: list[str]) -> Iterator[Passage]:
    """Like `read_passages`, for the content of the plain-text or JSON file `name`."""
    if not is_json(text):
        yield from _parse_line_passages(text, name)
        return
    skip_record = make_reporter(name, skipped)
    for line_number, record in parse_json_records(text, name, skip_record):
        texts = list(_extract_texts(record, f"{name}:{line_number}"))
        if not texts:
            skip_record(line_number, format_message('the record has no text. Put it under "text".'))
        for body, source in texts:
            yield from split_passage(body, source)


def _parse_line_passages(text: str, name: str) -> Iterator[Passage]:
    """Inside a `<doc>` element, the title is the source, and the line that repeats it is not a passage."""
    title = ""
    for line_number, line in enumerate(iter_lines(text), 1):
        if _DOCUMENT_TAG.fullmatch(line.strip()):
            match = re.search(r'\btitle="([^"]*)"', line)
            title = html.unescape(match[1]) if match else ""
        elif not title or html.unescape(line.strip()) != title:
            yield from split_passage(line.rstrip("\r\n"), title or f"{name}:{line_number}")


def _extract_texts(record: Any, source: str) -> Iterator[tuple[str, str]]:
    """Yield `(text, source)` for each text in `record`. A record's own source overrides `source`."""
    if isinstance(record, str):
        yield record, source
    for item in record if isinstance(record, list) else ():
        yield from _extract_texts(item, source)
    if not isinstance(record, dict):
        return
    record = {normalize_key(key): value for key, value in record.items()}
    source = next((str(record[key]) for key in _SOURCE_KEYS if record.get(key)), source)
    if body := next((record[key] for key in TEXT_KEYS if isinstance(record.get(key), str)), None):
        yield body, source
    for key in ("data", "paragraphs"):
        if isinstance(record.get(key), list):
            yield from _extract_texts(record[key], source)


def _to_exact_term(word: str) -> str:
    return f"={normalize_text(word)}"


class Corpus:
    """A tantivy index of passages, searched by character bigrams."""

    is_control = False

    def __init__(self, directory: Path) -> None:
        index = tantivy.Index.open(str(directory))
        # The index never changes. By default a thread reloads it, and crashes the process if a file is truncated.
        index.config_reader(reload_policy="manual")
        self._schema, self._searcher = index.schema, index.searcher()

    @staticmethod
    def build(directory: Path, passages: Iterable[Passage], entries: Iterable[tuple[str, Passage]] = ()) -> int:
        """Index `passages` and `entries` in `directory`, and return their count.

        Each of `entries` is retrieved only by its exact word: by bigrams, the query 咖啡馆 would retrieve 咖啡因.
        """
        schema = tantivy.SchemaBuilder()
        schema.add_text_field("terms", tokenizer_name="whitespace", index_option="freq")
        schema.add_integer_field("number", indexed=True)
        schema.add_bytes_field("text", stored=True)
        schema.add_bytes_field("source", stored=True)
        index = tantivy.Index(schema.build(), path=str(directory))
        index.config_reader(reload_policy="manual")
        # One thread keeps passages in file order, which is what breaks ties between them.
        writer = index.writer(512_000_000, 1)
        count = 0
        terms_and_passages = chain(
            ((extract_search_terms(passage.text), passage) for passage in passages),
            (([_to_exact_term(word)], passage) for word, passage in entries),
        )
        for search_terms, passage in terms_and_passages:
            document = tantivy.Document()
            document.add_text("terms", " ".join(search_terms))
            document.add_integer("number", count)
            document.add_bytes("text", passage.text.encode(errors="replace"))
            document.add_bytes("source", passage.source.encode(errors="replace"))
            writer.add_document(document)
            count += 1
        writer.commit()
        writer.wait_merging_threads()
        return count

    def search(self, words: Sequence[str], count: int) -> list[Passage]:
        query_terms = dict.fromkeys(
            term for word in words for term in (_to_exact_term(word), *extract_search_terms(word))
        )
        clauses = [
            (tantivy.Occur.Should, tantivy.Query.term_query(self._schema, "terms", term, "freq"))
            for term in query_terms
        ]
        return self._run_query(tantivy.Query.boolean_query(clauses), count)

    def sample_passages(self, rng: random.Random, count: int) -> list[Passage]:
        size = self._searcher.num_docs
        numbers = rng.sample(range(size), min(count, size))
        query = tantivy.Query.term_set_query(self._schema, "number", numbers)
        return self._run_query(query, count)

    def _run_query(self, query: tantivy.Query, count: int) -> list[Passage]:
        documents = (
            self._searcher.doc(address) for _, address in self._searcher.search(query, count, count=False).hits
        )
        return [Passage(document["text"][0].decode(), document["source"][0].decode()) for document in documents]


class RandomPassages:
    """The control for a search: the same query always gets the same passages, drawn at random."""

    is_control = True

    def __init__(self, sample_passages: Callable[[random.Random, int], list[Passage]]) -> None:
        self._sample_passages = sample_passages

    def search(self, words: Sequence[str], count: int) -> list[Passage]:
        return self._sample_passages(random.Random(" ".join(words)), count)
