"""Samples general-open's training episodes. An episode is a few sentences with newly sampled label descriptions."""

import random
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

from kgner import Doc, Fact, Span
from kgner.inputs.config import ModelConfig
from kgner.inputs.graph_preprocessor import GraphPreprocessor
from kgner.knowledge.graph import FactSource, Graph
from kgner.knowledge.keywords import load_harvesttext
from kgner.text.evidence import HeadMatch
from kgner.training.augmentation.augmenter import SubsampledGraph
from kgner.training.augmentation.custom_generator import CustomExampleGenerator
from kgner.training.augmentation.synthetic import OTHER_LABEL, SyntheticExample
from kgner.training.examples import UNCERTAIN_LABEL, Example, build_examples
from open_sets import DescribedDataset, FineTypeMention

CONFIG = ModelConfig.from_settings(arch="kgner", labels=("LOC", "ORG", "PER"), head="named", crf=False)
EPISODE_SIZE = 12  # sentences


class GazetteerMode(NamedTuple):
    sampling_weight: int
    dropout_range: tuple[float, float]  # of the fraction of the dataset's names that the gazetteer lacks


GAZETTEER_MODES = {
    "none": GazetteerMode(32, (1.0, 1.0)),
    "catalogue": GazetteerMode(26, (0.0, 0.3)),
    "glossary": GazetteerMode(12, (0.5, 0.9)),
    "noisy": GazetteerMode(10, (0.2, 0.8)),  # it also has common words
    "relabelled": GazetteerMode(10, (0.08, 0.08)),  # it has other boundaries and labels, which the targets follow
    "anonymous": GazetteerMode(10, (0.08, 0.08)),  # as "relabelled", with unrelated label descriptions
}


@dataclass(frozen=True)
class RelabelledGraph:
    """Maps a gazetteer's labels to `tails`. Drops entries with no tail, or with an excluded substring."""

    graph: FactSource
    tails: dict[str, str]
    excluded_substrings: Collection[str]

    def find_matches(self, sentence: str, offsets: Sequence[int], per_head: int) -> Iterator[HeadMatch]:
        for match in self.graph.find_matches(sentence, offsets, per_head):
            fact = match.facts[0]
            if fact.tail in self.tails and not any(substring in fact.head for substring in self.excluded_substrings):
                yield match._replace(facts=(fact._replace(tail=self.tails[fact.tail]),))


@dataclass(frozen=True)
class Episode:
    mode: str  # a key of GAZETTEER_MODES
    config: ModelConfig
    tails: dict[str, str]  # the tail that the gazetteer and the facts use for each label
    gazetteer: Graph
    dropout: float
    generator: CustomExampleGenerator
    rng: random.Random

    def build_examples(self, sentence: SyntheticExample) -> Iterator[Example]:
        if any(label not in self.tails and label != OTHER_LABEL for _, label in sentence.claims):
            return
        doc, asserted_facts, extra_entries = sentence.doc, self.generator.build_facts(sentence), []
        if self.mode in ("relabelled", "anonymous") and not sentence.claims:
            doc, extra_entries = self._relabel_entities(doc)
        if self.mode == "noisy" and (tail := self.tails.get(self.config.labels[0])):
            words = (word for word in load_harvesttext()[0].seg(doc.text) if len(word) > 1)
            extra_entries = [Fact(word, "", tail, guess=True) for word in words if self.rng.random() < 0.15]
        gazetteer = SubsampledGraph(self.gazetteer, self.dropout, self.rng.getrandbits(32))
        graph = RelabelledGraph(gazetteer, self.tails, [fact.head for fact in extra_entries])
        preprocessor = GraphPreprocessor(self.config, graph=graph)
        add_facts = preprocessor.with_global_facts if sentence.is_global else preprocessor.with_text_evidence
        preprocessor = add_facts([*asserted_facts, *extra_entries])
        spans = [span for span in doc.entities if span.label in (*self.config.labels, UNCERTAIN_LABEL)]
        if self.mode == "anonymous":
            head_ranges = {
                citation[:2] for window in preprocessor.preprocess(doc.text) for citation in window.citations
            }
            spans = [
                span if (span.start, span.end) in head_ranges else replace(span, label=UNCERTAIN_LABEL)
                for span in spans
            ]
        for example in build_examples(Doc(doc.text, tuple(spans)), preprocessor):
            fact_labels = {} if self.mode == "anonymous" else self._get_fact_labels(example, asserted_facts)
            yield replace(example, fact_labels=fact_labels)

    def _get_fact_labels(self, example: Example, asserted_facts: dict[Fact, str | None]) -> dict[Fact, str | None]:
        """Return the label that each asserted fact supports, and each gazetteer entry whose tail is no label."""
        label_by_tail = {tail: label for label, tail in self.tails.items()}
        facts = (branch.fact for branch in example.input.tree.branches)
        labels = {
            fact: asserted_facts.get(fact) or label_by_tail.get(fact.tail)
            for fact in facts
            if not fact.guess or self.config.options.get_label_index(fact.tail) is None
        }
        return {fact: label if label in self.config.labels else None for fact, label in labels.items()}

    def _relabel_entities(self, doc: Doc) -> tuple[Doc, list[Fact]]:
        """Split and relabel half of the entities at random. Also return a gazetteer entry for each new span."""
        rng, spans, entries = self.rng, [], []
        for span in doc.entities:
            if span.label not in self.tails or rng.random() < 0.5:
                spans.append(span)
                continue
            words, names, start = load_harvesttext()[0].seg(span.text), [span.text], span.start
            if len(words) > 1 and "".join(words) == span.text and rng.random() < 0.6:
                split_index = len("".join(words[: rng.randrange(1, len(words))]))
                names = [span.text[:split_index], span.text[split_index:]]
            for name in names:
                label = span.label if rng.random() < 0.6 else rng.choice(list(self.tails))
                if name.strip() == name and len(name) <= 40:
                    spans.append(Span(start, start + len(name), label))
                    entries.append(Fact(name, "", self.tails[label], guess=True))
                start += len(name)
        return Doc(doc.text, tuple(spans)), entries


class DatasetEpisodeSampler:
    """Samples the episodes of one dataset. `unrelated_descriptions` describe the labels of other datasets."""

    def __init__(self, dataset: DescribedDataset, unrelated_descriptions: Sequence[str], rng: random.Random) -> None:
        self.dataset, self.unrelated_descriptions, self.rng = dataset, unrelated_descriptions, rng
        self.generator = CustomExampleGenerator(dataset.docs, dataset.descriptions, rng)
        self.doc_weights = [
            0.25 + min(sum(span.label != UNCERTAIN_LABEL for span in doc.entities), 2) for doc in dataset.docs
        ]
        label_counts: dict[str, Counter[str]] = defaultdict(Counter)
        for _, span in self.generator.mentions:
            label_counts[span.text][span.label] += 1
        entries = (Fact(name, "", counts.most_common(1)[0][0], guess=True) for name, counts in label_counts.items())
        self.gazetteer = Graph.from_facts(entries, is_user_graph=False)

    def sample_episode(self) -> Iterator[Example]:
        rng, alternatives = self.rng, self.dataset.descriptions
        (mode,) = rng.choices(list(GAZETTEER_MODES), [weight for weight, _ in GAZETTEER_MODES.values()])
        docs = rng.choices(self.dataset.docs, self.doc_weights, k=EPISODE_SIZE - 3)
        sentences = [self.generator.add_claims(doc) for doc in docs]
        sentences += filter(None, (self.generator.generate_example() for _ in range(3)))
        has_passage = mode != "anonymous" and rng.random() < 0.7
        passage_spans = [rng.choice(self.generator.mentions)[1]] if has_passage else []
        gold_labels = {span.label for sentence in sentences for span in (*sentence.doc.entities, *passage_spans)}
        labels = [
            label for label in alternatives if rng.random() < (0.88 if label in gold_labels else 3 / len(alternatives))
        ]
        descriptions = {label: rng.choice(alternatives[label]) for label in labels or [rng.choice(list(alternatives))]}
        if mode == "anonymous":
            descriptions = dict(
                zip(descriptions, rng.sample(self.unrelated_descriptions, len(descriptions)), strict=True)
            )
        if len(set(descriptions.values())) < len(descriptions):
            return
        tails = descriptions
        if mode != "anonymous" and rng.random() < 0.25:  # tails that support a label by similarity, or support none
            synonyms = {label: rng.choice(choices) for label, choices in alternatives.items()}
            tails = {
                label: tail
                for label, tail in synonyms.items()
                if tail == descriptions.get(label) or tail not in descriptions.values()
            }
        generator = copy(self.generator)
        generator.label_descriptions = {
            label: [tails.get(label, choices[0])] for label, choices in alternatives.items()
        }
        for span in passage_spans:  # a fusion model tags its passages with the same weights
            name = span.text if rng.random() < 0.4 else generator.sample_name()
            sentences.append(SyntheticExample(generator.sample_passage(name, span.label)))
        dropout = rng.uniform(*GAZETTEER_MODES[mode].dropout_range)
        episode = Episode(mode, CONFIG.with_labels(descriptions), tails, self.gazetteer, dropout, generator, rng)
        for sentence in sentences:
            yield from episode.build_examples(sentence)


def sample_fine_type_episode(mentions: Sequence[FineTypeMention], rng: random.Random) -> Iterator[Example]:
    """Label each sampled mention with one of its fine types. A fact may give another of them."""
    mentions_by_label: dict[str, list[FineTypeMention]] = {}
    label_by_coarse_type: dict[str, str] = {}  # so that no two labels fit one mention
    for mention in rng.sample(mentions, 400):
        if mention.fine_types and sum(map(len, mentions_by_label.values())) < EPISODE_SIZE:
            label = next(filter(None, map(label_by_coarse_type.get, mention.coarse_types)), None)
            matching_labels = mentions_by_label.keys() & set(mention.fine_types)
            if label is None and not matching_labels:
                label = rng.choice(mention.fine_types)
                label_by_coarse_type |= dict.fromkeys(mention.coarse_types, label)
            if label in mention.fine_types and matching_labels <= {label} and len(mentions_by_label.get(label, ())) < 3:
                mentions_by_label.setdefault(label, []).append(mention)
    preprocessor = GraphPreprocessor(CONFIG.with_labels({label: label for label in mentions_by_label}))
    for label, label_mentions in mentions_by_label.items():
        for doc, fine_types, _ in label_mentions:
            spans = tuple(
                span if span.label == UNCERTAIN_LABEL else replace(span, label=label) for span in doc.entities
            )
            name = next(span.text for span in spans if span.label == label)
            has_fact = rng.random() < 0.4 and len(name) < 40
            facts = [Fact(name, rng.choice(["", "类别"]), rng.choice(fine_types))] if has_fact else []
            for example in build_examples(Doc(doc.text, spans), preprocessor.with_text_evidence(facts)):
                yield replace(example, fact_labels=dict.fromkeys(facts, label))
