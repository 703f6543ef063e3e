"""A linear classifier over hashed character n-grams that gives an article its distribution over entity types."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import softmax

from kgner.knowledge.wikipedia.articles import Article

BUCKET_COUNT = 2**15  # the lower half is for the lead's bigrams, and the upper half for suffixes
LEAD_WIDTH = 72  # characters of the lead that give bigram features
_CLAUSE_COUNT = 3
_SUFFIX_LENGTH = 4
_PREDICATE = re.compile(r"(?:是|(?<![称名译作成认因以行])为)(.*)")
_CLAUSE_SEPARATOR = re.compile(r"[，,；;。：]")
_ITEM_SEPARATOR = re.compile("[、及兼和与]")
_TRAILING_WORDS = re.compile(r"(?:之一|的?一种|等|[》」”\s])+$")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def extract_clauses(article: Article) -> list[str]:
    """Return the first clauses of what the lead says of its subject. They usually end in the noun for its type."""
    sentence = article.lead.replace(article.name, "", 1).partition("。")[0]
    predicate = _PREDICATE.search(sentence)
    clauses = _CLAUSE_SEPARATOR.split(predicate[1] if predicate else sentence)
    return [trimmed for clause in clauses if (trimmed := _TRAILING_WORDS.sub("", clause))]


def extract_type_features(articles: Sequence[Article]) -> NDArray[np.int32]:
    """Return feature indices of shape `[article_count, feature_count]`. Index 0 is padding.

    The first `LEAD_WIDTH - 1` columns are bigrams of the lead. The others are the suffixes of the name, of the
    qualifier, of the first list item and of the first clauses, `_SUFFIX_LENGTH` columns each.
    """
    leads = _to_code_points([article.lead.replace(article.name, "□") for article in articles], LEAD_WIDTH)
    columns = [_hash_to_buckets(leads[:, :-1] * _MULTIPLIER + leads[:, 1:], 0) * (leads[:, 1:] > 0)]
    fields = list(map(_list_suffix_fields, articles))
    for field_index in range(3 + _CLAUSE_COUNT):
        reversed_suffixes = _to_code_points([row[field_index][::-1] for row in fields], _SUFFIX_LENGTH)
        keys = np.full(len(articles), min(field_index, 4) + 1, np.uint64)  # later clauses share their features
        for code_points in reversed_suffixes.T:
            keys = keys * _MULTIPLIER + code_points
            columns.append((_hash_to_buckets(keys, BUCKET_COUNT // 2) * (code_points > 0))[:, None])
    return np.hstack(columns).astype(np.int32)


def predict_types(features: NDArray[np.int32], weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return probabilities `[article_count, type_count]`, given `weights` of shape `[BUCKET_COUNT, type_count]`."""
    row_starts = np.arange(0, features.size + 1, features.shape[1])
    matrix = csr_array(
        (np.ones(features.size, np.float32), features.ravel(), row_starts), (len(features), BUCKET_COUNT)
    )
    return softmax(matrix @ weights, axis=1)


def extract_first_list_item(clauses: Sequence[str]) -> str:
    """Return the first item of the first enumeration, which is a person's main occupation."""
    return next((items[0] for clause in clauses if len(items := _ITEM_SEPARATOR.split(clause)) > 1), "")


def _list_suffix_fields(article: Article) -> list[str]:
    clauses = extract_clauses(article)
    return [article.name, article.qualifier, extract_first_list_item(clauses), *clauses, *[""] * _CLAUSE_COUNT]


def _to_code_points(texts: Sequence[str], width: int) -> NDArray[np.uint64]:
    return np.array(texts, dtype=f"U{width}").view(np.uint32).reshape(len(texts), width).astype(np.uint64)


def _hash_to_buckets(keys: NDArray[np.uint64], first_bucket: int) -> NDArray[np.int64]:
    mixed = (keys * _MULTIPLIER) >> np.uint64(40)
    return first_bucket + 1 + (mixed % np.uint64(BUCKET_COUNT // 2 - 1)).astype(np.int64)
