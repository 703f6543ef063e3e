"""A small network that gives each sense of a name the probability that an occurrence of the string means it."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from kgner.knowledge.dictionaries import read_jieba_words
from kgner.knowledge.wikipedia.articles import NameKind
from kgner.knowledge.wikipedia.entity_types import load_entity_types
from kgner.knowledge.word_boundaries import JiebaSegmenter

# A sense is a pair of a name and an entity.
SENSE_DTYPE = np.dtype([("name", "i4"), ("entity", "i4"), ("kind", "u1"), ("type", "u1"), ("probability", "f4")])
# The categories that public data labels. Any other is judged by its string and its article alone.
LABELLED_CATEGORIES = ("person", "organization", "location", "work", "product", "goods", "medical")
_KIND_PRIORS = np.array([6, 1, 1, 1, 2, 1], np.float32)  # by NameKind: an unqualified title is the main sense
_PROPER_NOUN_TAGS = ("nr", "ns", "nt", "nz")
_MAX_PHRASE_LENGTH = 6  # a longer name is not an everyday phrase by chance
_BATCH_SIZE = 100_000


class NameFeatureExtractor:
    """Computes the features of senses: what the string is in everyday language, and how the article competes."""

    def __init__(
        self,
        names: Sequence[str],
        senses: NDArray[np.void],
        prominences: NDArray[np.float32],
        type_confidences: NDArray[np.float32],
        segmenter: JiebaSegmenter,
    ) -> None:
        """`names` are normalized and indexed by `senses["name"]`. The two arrays are indexed by `senses["entity"]`."""
        self._senses, self._prominences, self._type_confidences = senses, prominences, type_confidences
        words = {word.lower(): (count, tag) for word, count, tag in read_jieba_words()}
        rows = (_extract_string_features(name, words, segmenter) for name in names)
        self._string_features = np.fromiter(rows, (np.float32, 13), len(names))
        self._categories = np.array([entity_type.category for entity_type in load_entity_types()])
        self._sense_counts = np.bincount(senses["name"], minlength=len(names))
        self._top_prominences = np.zeros(len(names), np.float32)
        np.maximum.at(self._top_prominences, senses["name"], prominences[senses["entity"]])
        titles = senses[senses["kind"] == NameKind.TITLE]
        self._title_types = np.full(len(names), -1)
        self._title_types[titles["name"]] = titles["type"]

    def extract(self, indices: NDArray[np.int64]) -> NDArray[np.float32]:
        """Return the features of the senses at `indices`, with shape `[len(indices), feature_count]`."""
        senses = self._senses[indices]
        prominences, title_types = self._prominences[senses["entity"]], self._title_types[senses["name"]]
        categories, title_categories = self._categories[senses["type"]], self._categories[title_types]
        has_title = title_types >= 0
        columns = [
            prominences / 3 - 2,
            (self._top_prominences[senses["name"]] - prominences) / 2,
            self._type_confidences[senses["entity"]],
            np.log(self._sense_counts[senses["name"]]),
            has_title & (title_categories == categories),
            has_title & (title_categories != categories),
            has_title & (title_categories == "concept"),
            *(senses["kind"] == kind for kind in NameKind),
            *(categories == category for category in LABELLED_CATEGORIES),
        ]
        return np.column_stack([self._string_features[senses["name"]], *columns]).astype(np.float32)

    def predict(self, weights: Mapping[str, NDArray[np.float32]]) -> NDArray[np.float32]:
        """Return the probability of every sense. That of a concept is 0.

        The network predicts a category. Among a name's senses of one category, the most prominent one gets the
        category's highest probability, and the others a share of it in proportion to their prominence.
        """
        probabilities = np.zeros(len(self._senses), np.float32)
        indices = np.flatnonzero(self._categories[self._senses["type"]] != "concept")
        for start in range(0, len(indices), _BATCH_SIZE):
            batch = indices[start : start + _BATCH_SIZE]
            hidden = np.maximum(self.extract(batch) @ weights["name.hidden"] + weights["name.hidden_bias"], 0)
            probabilities[batch] = expit(hidden @ weights["name.output"] + weights["name.output_bias"])[:, 0]
        category_ids = np.unique(self._categories, return_inverse=True)[1][self._senses["type"]]
        groups = np.unique(self._senses["name"].astype("i8") * 256 + category_ids, return_inverse=True)[1]
        priors = np.exp(self._prominences[self._senses["entity"]]) * _KIND_PRIORS[self._senses["kind"]]
        return _compute_group_maxima(probabilities, groups) * priors / _compute_group_maxima(priors, groups)


def _compute_group_maxima(values: NDArray[np.float32], groups: NDArray[np.int64]) -> NDArray[np.float32]:
    """Return, for each element of `values`, the maximum of its group."""
    maxima = np.zeros(len(values), np.float32)
    np.maximum.at(maxima, groups, values)
    return maxima[groups]


def _extract_string_features(name: str, words: Mapping[str, tuple[int, str]], segmenter: JiebaSegmenter) -> list[float]:
    count, tag = words.get(name, (0, ""))
    is_latin = name.isascii()
    is_short = len(name) <= _MAX_PHRASE_LENGTH and not is_latin
    phrase_log_probability = _score_phrase(name, segmenter) if is_short else -50.0
    return [
        min(len(name), 10) / 5,
        len(name) == 2,
        is_latin,
        is_latin and len(name) <= 3,
        "·" in name,
        any(character.isdigit() for character in name),
        max(phrase_log_probability, -50.0) / 15 + 2,
        count.bit_length() / 8,
        *(tag.startswith(prefix) for prefix in _PROPER_NOUN_TAGS),
        tag != "" and not tag.startswith(_PROPER_NOUN_TAGS),
    ]


def _score_phrase(name: str, segmenter: JiebaSegmenter) -> float:
    """Return the unigram log probability of the best segmentation, which is high for a title such as 在一起."""
    words = (name[start:end] for start, end in pairwise([*segmenter.segment_sentence(name), len(name)]))
    return sum(segmenter.log_probabilities[segmenter.words.get(word, -1)] for word in words)
