"""Builds the index of an export in one pass over its articles."""

import json
import math
import sqlite3
from array import array
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from itertools import batched
from pathlib import Path

import marisa_trie
import numpy as np
import tantivy
from numpy.typing import NDArray
from safetensors.numpy import load_file

from kgner.knowledge.wikipedia import layout
from kgner.knowledge.wikipedia.articles import (
    Article,
    DisambiguationPage,
    NameKind,
    RawArticle,
    extract_definition,
    parse_article,
)
from kgner.knowledge.wikipedia.entity_types import load_entity_types
from kgner.knowledge.wikipedia.name_classifier import SENSE_DTYPE, NameFeatureExtractor
from kgner.knowledge.wikipedia.name_matcher import NameMatcher
from kgner.knowledge.wikipedia.type_classifier import extract_type_features, predict_types
from kgner.knowledge.word_boundaries import JiebaSegmenter
from kgner.text.normalization import normalize_text

_BATCH_SIZE = 5000
_STORED_TYPE_COUNT = 3
_MIN_TYPE_PROBABILITY = 0.1
_WRITER_HEAP_SIZE = 200_000_000


def build_index(directory: Path, articles: Iterable[RawArticle], segmenter: JiebaSegmenter) -> int:
    """Write the index of `articles` into the empty `directory`, and return the number of entities."""
    weights = load_classifier_weights()
    collector = SenseCollector(weights["types"])
    writer = layout.open_search_index(directory).writer(_WRITER_HEAP_SIZE, 1)  # one thread keeps the order for ties
    with closing(sqlite3.connect(directory / layout.ENTITIES_FILE)) as database:
        database.executescript(f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; {layout.SCHEMA}")
        for batch in batched(articles, _BATCH_SIZE):  # noqa: B911
            first_index = collector.entity_count
            for index, (article, types) in enumerate(collector.add_articles(batch), first_index):
                aliases = [name for name, kind in article.names.items() if kind in (NameKind.ALIAS, NameKind.LATIN)]
                row = (article.id, article.title, article.url, "\n".join(aliases), article.lead, types, article.length)
                database.execute("INSERT INTO entity VALUES (?, ?, ?, ?, ?, ?, ?, ?)", (index, *row))
                document = tantivy.Document()
                document.add_text("text", normalize_text(f"{article.name}。{extract_definition(article.lead)}"))
                document.add_unsigned("entity", index)
                writer.add_document(document)
        database.commit()
    writer.commit()
    writer.wait_merging_threads()
    if not collector.entity_count:
        return 0
    names, senses, extractor = collector.build_senses(segmenter)
    senses["probability"] = extractor.predict(weights)
    senses = senses[np.lexsort((-senses["probability"], senses["name"]))]
    offsets = np.searchsorted(senses["name"], np.arange(len(names) + 1)).astype("i4")
    NameMatcher.from_names(names, segmenter, senses["probability"][offsets[:-1]]).save(directory)
    np.save(directory / layout.SENSES_FILE, senses)
    np.save(directory / layout.OFFSETS_FILE, offsets)
    return collector.entity_count


def load_classifier_weights() -> dict[str, NDArray[np.float32]]:
    """Return the weights of both classifiers. The type weights are stored in int8."""
    weights = load_file(layout.CLASSIFIER_PATH)
    return weights | {"types": weights["types"] * weights["types.scale"]}


class SenseCollector:
    """Classifies articles, and collects each pair of a name and an entity."""

    def __init__(self, type_weights: NDArray[np.float32]) -> None:
        self._type_weights = type_weights
        self._name_keys: list[str] = []
        self._sense_entities, self._sense_kinds = array("i"), array("B")
        self._types, self._type_confidences, self._prominences = array("B"), array("f"), array("f")
        self._entity_by_title: dict[str, int] = {}
        self._disambiguation_pages: list[DisambiguationPage] = []

    @property
    def entity_count(self) -> int:
        return len(self._types)

    def add_articles(self, raw_articles: Sequence[RawArticle]) -> list[tuple[Article, str]]:
        """Return each article that is about an entity, with its type distribution as JSON."""
        pages = [parse_article(raw_article) for raw_article in raw_articles]
        self._disambiguation_pages += [page for page in pages if isinstance(page, DisambiguationPage) and page.titles]
        articles = [page for page in pages if isinstance(page, Article)]
        if not articles:
            return []
        probabilities = predict_types(extract_type_features(articles), self._type_weights)
        top_types = np.argsort(-probabilities, axis=1)[:, :_STORED_TYPE_COUNT]
        top_probabilities = np.take_along_axis(probabilities, top_types, axis=1)
        distributions = [
            dict(zip(*row, strict=True)) for row in zip(top_types.tolist(), top_probabilities.tolist(), strict=True)
        ]
        for article, distribution in zip(articles, distributions, strict=True):
            self._add_entity(article, distribution)
        return list(zip(articles, map(_serialize_distribution, distributions), strict=True))

    def build_senses(
        self, segmenter: JiebaSegmenter
    ) -> tuple[marisa_trie.Trie, NDArray[np.void], NameFeatureExtractor]:
        """Return the trie of names, their senses without probabilities, and the extractor of the senses' features."""
        for page in self._disambiguation_pages:
            for title in page.titles:
                if (entity := self._entity_by_title.get(_normalize_title(title))) is not None:
                    self._add_sense(page.name, entity, NameKind.ALIAS)
        self._entity_by_title.clear()
        names = marisa_trie.Trie(self._name_keys)
        senses = np.zeros(len(self._name_keys), SENSE_DTYPE)
        senses["name"] = [names[key] for key in self._name_keys]
        senses["entity"], senses["kind"] = self._sense_entities, self._sense_kinds
        senses["type"] = np.asarray(self._types)[senses["entity"]]
        _, first_indices = np.unique(senses["name"].astype("i8") << 32 | senses["entity"], return_index=True)
        senses = senses[first_indices]
        keys = [names.restore_key(index) for index in range(len(names))]
        prominences, confidences = np.asarray(self._prominences), np.asarray(self._type_confidences)
        return names, senses, NameFeatureExtractor(keys, senses, prominences, confidences, segmenter)

    def _add_entity(self, article: Article, distribution: Mapping[int, float]) -> None:
        for name, kind in article.names.items():
            self._add_sense(name, self.entity_count, kind)
        self._entity_by_title[_normalize_title(article.title)] = self.entity_count
        type_index, confidence = next(iter(distribution.items()))
        self._types.append(type_index)
        self._type_confidences.append(confidence)
        self._prominences.append(math.log(article.length))

    def _add_sense(self, name: str, entity: int, kind: NameKind) -> None:
        key = normalize_text(name)
        if 2 <= len(key) <= layout.MAX_NAME_LENGTH and not key.isdigit():
            self._name_keys.append(key)
            self._sense_entities.append(entity)
            self._sense_kinds.append(kind)


def _normalize_title(title: str) -> str:
    return normalize_text(title.strip("《》").replace("（", "(").replace("）", ")"))


def _serialize_distribution(distribution: Mapping[int, float]) -> str:
    top_probability, entity_types = max(distribution.values()), load_entity_types()
    probabilities = {
        entity_types[index].name: round(probability, 2)
        for index, probability in distribution.items()
        if probability >= min(_MIN_TYPE_PROBABILITY, top_probability)
    }
    return json.dumps(probabilities, ensure_ascii=False, separators=(",", ":"))
