"""Links the entities of a document to the entries of knowledge bases."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from kgner.base.fingerprint import compute_fingerprint
from kgner.knowledge.wikipedia.articles import split_title
from kgner.knowledge.word_boundaries import JiebaSegmenter
from kgner.linking.abbreviations import is_subsequence
from kgner.linking.candidates import find_candidates
from kgner.linking.coreference import add_declared_mentions, find_antecedents
from kgner.linking.entries import KnowledgeBase, KnowledgeEntry
from kgner.linking.features import LinkFeatureExtractor, LinkFeatures, NameContext
from kgner.linking.lexicon import classify_label, compute_article_compatibility, compute_list_compatibility
from kgner.text.doc import Doc
from kgner.text.labels import get_label_family
from kgner.text.link import Link
from kgner.text.normalization import normalize_text
from kgner.text.span import Span

LINKER_VERSION = 1  # increment it when the same entities get other links
MIN_LINK_SCORE = 0.5
# `python benchmarks/linking.py fit` prints these.
ARTICLE_WEIGHTS = LinkFeatures(
    bias=1.62,
    log_compatibility=0.82,
    is_qualified_title=-2.73,
    is_alias=-2.87,
    is_partial_name=-2.46,
    is_completed_name=-1.05,
    is_adjacent_name=0.57,
    is_shortened_title=0.8,
    is_only_candidate=1.12,
    prominence=0.86,
    name_length=0.08,
    name_frequency=0.25,
    word_overlap=0.79,
    shared_names=1.85,
    has_qualifier=3.81,
    topic_similarity=2.47,
    is_local_place=0.15,
    is_place_short_form=0.49,
    is_historical_place=-3.46,
    is_short_acronym=-1.2,
    is_personal_name=-1.02,
    personal_name_prominence=-0.1,
    personal_name_topic_similarity=1.46,
    is_anachronism=-2.92,
    has_private_role=-2.01,
)
# A list's entry is linked unless its type contradicts the label. The context only chooses among entries.
LIST_WEIGHTS = LinkFeatures(
    bias=5.0, log_compatibility=1.5, word_overlap=1.5, shared_names=1.5, has_qualifier=2.0, topic_similarity=3.0
)
_MAX_DOCUMENT_NAMES = 40  # the most frequent names of a text are context for each of its names
_UNINFORMATIVE_NAMES = ("中国", "中华人民共和国")


class RankedEntry(NamedTuple):
    """A candidate and its probability. What the candidates of a name leave of 1 is the probability of no entry."""

    entry: KnowledgeEntry
    score: float


class CandidateFeatures(NamedTuple):
    entries: list[KnowledgeEntry]
    features: list[LinkFeatures]
    weights: LinkFeatures


@dataclass(frozen=True)
class EntityLinker:
    """Scores each entry that has a mention's name, with a log-linear model that may also choose none.

    Attributes:
        knowledge_bases: In order of priority. The first that has a fitting entry for a name decides.
        segmenter: Gives word frequencies and word boundaries.
        label_descriptions: What a label such as DRUG means, if its own name does not say.
    """

    knowledge_bases: tuple[KnowledgeBase, ...]
    segmenter: JiebaSegmenter
    label_descriptions: Mapping[str, str] = field(default_factory=dict)

    @property
    def fingerprint(self) -> str:
        return compute_fingerprint(LINKER_VERSION, *(base.fingerprint for base in self.knowledge_bases))

    def link_document(self, doc: Doc, add_mentions: bool = True) -> Doc:
        """Return `doc` with a link, or None, on each entity. All mentions of an entity get the same link.

        Args:
            doc: A tagged text. An entity that already has a link keeps it.
            add_mentions: Also tag the later mentions of each short name that the text declares.
        """
        doc = add_declared_mentions(doc, self.segmenter) if add_mentions else doc
        names, entities = _list_frequent_names(doc), []
        for cluster in _cluster_mentions(doc):
            best = next(iter(self._rank_cluster(doc.text, cluster, names)), None)
            link = best.entry.to_link(round(best.score, 4)) if best and best.score > MIN_LINK_SCORE else None
            entities += [replace(span, link=link) if link and not span.link else span for span in cluster]
        return replace(doc, entities=tuple(entities), is_linked=True)

    def rank_entries(self, doc: Doc, span: Span) -> list[RankedEntry]:
        """List the entries that an entity may refer to.

        Args:
            doc: A tagged text.
            span: One of its entities.

        Returns:
            Each candidate as `entry`, with its probability as `score`, the best first. Empty if `doc` lacks `span`.
        """
        cluster = next((cluster for cluster in _cluster_mentions(doc) if span in cluster), None)
        return self._rank_cluster(doc.text, cluster, _list_frequent_names(doc)) if cluster else []

    def find_entry(self, link: Link) -> KnowledgeEntry | None:
        """Return the entry that `link` refers to, or None if no knowledge base has it."""
        entries = (
            candidate.entry
            for base in self.knowledge_bases
            for name in (link.name, split_title(link.name)[0])
            for candidate in base.find_candidates(normalize_text(name))
        )
        return next((entry for entry in entries if entry.to_link().key == link.key), None)

    def extract_features(self, doc: Doc, span: Span) -> CandidateFeatures:
        """Return the model's input for the entity `span` of `doc`, from which the weights are fitted."""
        mentions = [other for other in doc.entities if _get_name_key(other) == _get_name_key(span)]
        return self._extract_features(doc.text, mentions, _list_frequent_names(doc))

    def _rank_cluster(self, text: str, cluster: Sequence[Span], names: Sequence[str]) -> list[RankedEntry]:
        """Rank by the full name. If that gives no link, a short name may, to an entry that is named like the full."""
        mentions_by_name: dict[str, list[Span]] = {}
        for span in cluster:
            mentions_by_name.setdefault(normalize_text(span.text), []).append(span)
        (full_name, full_mentions), *short_names = mentions_by_name.items()
        ranking = _rank_candidates(self._extract_features(text, cluster, names))
        if (ranking and ranking[0].score > MIN_LINK_SCORE) or get_label_family(full_mentions[0].label) == "PER":
            return ranking
        for _, mentions in short_names:
            short_ranking = _rank_candidates(self._extract_features(text, mentions, names))
            if short_ranking and short_ranking[0].score > MIN_LINK_SCORE:
                title = normalize_text(split_title(short_ranking[0].entry.name)[0])
                if is_subsequence(title, full_name) or is_subsequence(full_name, title):
                    return short_ranking
        return ranking

    def _extract_features(self, text: str, mentions: Sequence[Span], names: Sequence[str]) -> CandidateFeatures:
        label = mentions[0].label
        description = self.label_descriptions.get(label, label)
        description = label if classify_label(label) and not classify_label(description) else description
        is_name = not label.endswith(".NOM") and mentions[0].value is None
        for base in self.knowledge_bases if is_name else ():
            candidates = find_candidates(base, text, mentions[0])
            compute_compatibility = compute_list_compatibility if base.is_curated else compute_article_compatibility
            compatibilities = [
                max(compute_compatibility(word, candidate.entry.types) for word in {label, description})
                if base.is_curated
                else compute_compatibility(description, candidate.entry.types)
                for candidate in candidates
            ]
            if any(compatibilities) or (candidates and base is self.knowledge_bases[-1]):
                context = NameContext.from_mentions(text, mentions, description, names)
                extractor = LinkFeatureExtractor(self.segmenter)
                return CandidateFeatures(
                    [candidate.entry for candidate in candidates],
                    [
                        extractor.extract_features(context, *pair, len(candidates))
                        for pair in zip(candidates, compatibilities, strict=True)
                    ],
                    LIST_WEIGHTS if base.is_curated else ARTICLE_WEIGHTS,
                )
        return CandidateFeatures([], [], ARTICLE_WEIGHTS)


def _rank_candidates(candidates: CandidateFeatures) -> list[RankedEntry]:
    odds = [math.exp(math.sumprod(features, candidates.weights)) for features in candidates.features]
    total = 1 + sum(odds)
    ranking = [RankedEntry(entry, value / total) for entry, value in zip(candidates.entries, odds, strict=True)]
    return sorted(ranking, key=lambda ranked: -ranked.score)


def _get_name_key(span: Span) -> tuple[str, str]:
    return normalize_text(span.text), span.label


def _cluster_mentions(doc: Doc) -> list[list[Span]]:
    """Group the entities of `doc` by full name and label. A group starts with a mention of its full name."""
    antecedents = find_antecedents(doc)
    clusters: dict[tuple[str, str], list[Span]] = {}
    for span in sorted(doc.entities, key=antecedents.__contains__):
        clusters.setdefault(_get_name_key(antecedents.get(span, span)), []).append(span)
    return list(clusters.values())


def _list_frequent_names(doc: Doc) -> list[str]:
    counts = Counter(normalize_text(span.text) for span in doc.entities)
    names = (name.rstrip("省市") for name, _ in counts.most_common(_MAX_DOCUMENT_NAMES))
    return [name for name in dict.fromkeys(names) if len(name) > 1 and name not in _UNINFORMATIVE_NAMES]
