"""Compares a name's context with a candidate entry. No encoder runs: the features come from words and their counts."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise, starmap
from operator import add
from typing import NamedTuple

from kgner.knowledge.wikipedia.articles import split_title
from kgner.knowledge.word_boundaries import JiebaSegmenter
from kgner.linking.abbreviations import is_subsequence, remove_division_suffix
from kgner.linking.entries import LinkCandidate, NameRelation
from kgner.linking.lexicon import classify_label, load_private_role_pattern, load_topic_by_word, load_type_classes
from kgner.text.normalization import normalize_text
from kgner.text.span import Span

CONTEXT_WIDTH = 60  # characters on each side of a mention
MAX_CONTEXT_MENTIONS = 3
_ROLE_PREFIX_WIDTH, _ROLE_SUFFIX_WIDTH = 7, 2
_UNKNOWN_BIGRAM_WEIGHT = 0.5  # of a pair of characters that is no dictionary word
_TYPICAL_PROMINENCE = 7.0
_CHINESE_PERSONAL_NAME = re.compile(r"[\u3400-\u9fff]{2,3}")
_HAN_BIGRAM = re.compile(r"[\u3400-\u9fff]{2}")
_FORMER_PLACE = re.compile(r"\((?:中华民国|清|古代|.+朝)\)|[旧古]县名|已撤[销消]|曾经?存在|时设置|历史上的?一?个|昔日")
_PREMODERN_PERSON = re.compile("，字|[汉晋隋唐宋元明清][朝代末初]|[东西][汉晋]|[南北][宋朝]|三国|进士")
_LOCAL_TYPES = ("村镇", "道路", "车站", "建筑", "景点")  # their names repeat from town to town


class LinkFeatures(NamedTuple):
    """The features of one candidate. As weights, they give its log-odds against having no entry."""

    bias: float = 0.0
    log_compatibility: float = 0.0
    is_qualified_title: float = 0.0
    is_alias: float = 0.0
    is_partial_name: float = 0.0
    is_completed_name: float = 0.0
    is_adjacent_name: float = 0.0
    is_shortened_title: float = 0.0  # the title has the name's characters in order, and more
    is_only_candidate: float = 0.0
    prominence: float = 0.0
    name_length: float = 0.0
    name_frequency: float = 0.0  # in jieba's dictionary
    word_overlap: float = 0.0
    shared_names: float = 0.0  # other names of the text that the description has
    has_qualifier: float = 0.0  # the text has the title's qualifier
    topic_similarity: float = 0.0
    is_local_place: float = 0.0
    is_place_short_form: float = 0.0  # 杭州 for 杭州市
    is_historical_place: float = 0.0
    is_short_acronym: float = 0.0
    is_personal_name: float = 0.0  # a Chinese one, which many people share
    personal_name_prominence: float = 0.0
    personal_name_topic_similarity: float = 0.0
    is_anachronism: float = 0.0  # an obscure person of a dynasty, in a context that is not about history
    has_private_role: float = 0.0


@dataclass(frozen=True)
class NameContext:
    """What a text says around the mentions of one name. All strings are normalized."""

    name: str
    label: str
    bigrams: frozenset[str]
    topics: Counter[str]
    other_names: Collection[str]
    has_private_role: bool

    @classmethod
    def from_mentions(cls, text: str, mentions: Sequence[Span], label: str, other_names: Iterable[str]) -> NameContext:
        """`mentions` share one name. `label` is their label's description, and `other_names` are normalized."""
        name, mentions = normalize_text(mentions[0].text), mentions[:MAX_CONTEXT_MENTIONS]
        windows = " ".join(_get_window(text, span, CONTEXT_WIDTH, CONTEXT_WIDTH) for span in mentions)
        bigrams = frozenset(_iter_bigrams(windows.replace(name, " ") if name else windows))
        role_windows = " ".join(_get_window(text, span, _ROLE_PREFIX_WIDTH, _ROLE_SUFFIX_WIDTH) for span in mentions)
        return cls(
            name,
            label,
            bigrams,
            _count_topics(bigrams),
            [other for other in other_names if other not in name and name not in other],
            load_private_role_pattern().search(role_windows) is not None,
        )


def _get_window(text: str, span: Span, prefix_width: int, suffix_width: int) -> str:
    return normalize_text(text[max(span.start - prefix_width, 0) : span.end + suffix_width])


def _iter_bigrams(text: str) -> Iterator[str]:
    return starmap(add, pairwise(text))


def _count_topics(bigrams: Iterable[str]) -> Counter[str]:
    topic_by_word = load_topic_by_word()
    return Counter(topic_by_word[word] for word in topic_by_word.keys() & bigrams)


@lru_cache(50_000)
def _count_description_topics(description: str) -> Counter[str]:
    return _count_topics(_iter_bigrams(description))


def _compute_cosine(left: Counter[str], right: Counter[str]) -> float:
    """The norms are smoothed, so that one shared word does not give a similarity of 1."""
    product = sum(count * right[topic] for topic, count in left.items())
    return product and product / (math.hypot(1, *left.values()) * math.hypot(1, *right.values()))


class LinkFeatureExtractor:
    """Computes `LinkFeatures`. The segmenter's dictionary gives the frequency of each word."""

    def __init__(self, segmenter: JiebaSegmenter) -> None:
        self._segmenter = segmenter

    def extract_features(
        self, context: NameContext, candidate: LinkCandidate, compatibility: float, candidate_count: int
    ) -> LinkFeatures:
        """`compatibility`, from 0 to 1, is that of the mention's label with the candidate's types."""
        entry, relation, name = candidate.entry, candidate.relation, context.name
        top_type = next(iter(entry.types), "")
        entry_class = load_type_classes().get(top_type) or classify_label(context.label)
        is_person = entry_class is not None and entry_class.category == "person"
        is_place = entry_class is not None and entry_class.category == "location"
        is_personal_name = is_person and _CHINESE_PERSONAL_NAME.fullmatch(name) is not None and "·" not in entry.name
        prominence = entry.prominence - _TYPICAL_PROMINENCE
        topic_similarity = _compute_cosine(context.topics, _count_description_topics(entry.description))
        title, qualifier = normalize_text(split_title(entry.name)[0]), entry.qualifier[:2]
        return LinkFeatures(
            bias=1.0,
            log_compatibility=math.log(compatibility + 0.01),
            is_qualified_title=relation is NameRelation.QUALIFIED_TITLE,
            is_alias=relation is NameRelation.ALIAS,
            is_partial_name=relation is NameRelation.PARTIAL,
            is_completed_name=relation is NameRelation.COMPLETED,
            is_adjacent_name=relation is NameRelation.ADJACENT,
            is_shortened_title=title != name and is_subsequence(name, title),
            is_only_candidate=candidate_count == 1 and not is_personal_name,
            prominence=prominence,
            name_length=0.0 if name.isascii() else min(len(name), 6) - 3,
            name_frequency=(self._get_log_probability(name) - self._segmenter.log_probabilities[-1]) / 5,
            word_overlap=math.log1p(self._compute_word_overlap(context, entry.description)),
            shared_names=math.log1p(sum(other in entry.description for other in context.other_names)),
            has_qualifier=bool(qualifier)
            and (qualifier in context.bigrams or any(qualifier in other for other in context.other_names)),
            topic_similarity=topic_similarity,
            is_local_place=top_type in _LOCAL_TYPES,
            is_place_short_form=is_place and title != name and remove_division_suffix(title) == name,
            is_historical_place=is_place
            and _FORMER_PLACE.search(f"({entry.qualifier}){entry.description[:50]}") is not None,
            is_short_acronym=name.isascii() and len(name) <= 4,
            is_personal_name=is_personal_name,
            personal_name_prominence=is_personal_name * prominence,
            personal_name_topic_similarity=is_personal_name * topic_similarity,
            is_anachronism=is_personal_name
            and prominence < 1
            and not context.topics["history"]
            and _PREMODERN_PERSON.search(entry.description, 0, 60) is not None,
            has_private_role=is_person and context.has_private_role,
        )

    def _get_log_probability(self, word: str) -> float:
        return self._segmenter.log_probabilities[self._segmenter.words.get(word, -1)]

    def _compute_word_overlap(self, context: NameContext, description: str) -> float:
        """Sum, over the shared words, the surprisal of meeting each in a random context of the same length."""
        overlap, log_length = 0.0, math.log(len(context.bigrams) + CONTEXT_WIDTH)
        for bigram in sorted(context.bigrams.intersection(_iter_bigrams(description))):
            if bigram in self._segmenter.words:
                overlap += min(max(-self._get_log_probability(bigram) - log_length - 2, 0), 5)
            elif _HAN_BIGRAM.fullmatch(bigram):
                overlap += _UNKNOWN_BIGRAM_WEIGHT
        return overlap
