"""Batches for the Wikipedia models. An episode is one batch of sentences under freshly drawn labels."""

import random
import re
from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace

from kgner import Doc, Span
from kgner.inputs.factory import create_preprocessor
from kgner.inputs.graph_preprocessor import GraphPreprocessor
from kgner.inputs.preprocessor import Preprocessor
from kgner.knowledge.wikipedia.index import WikipediaIndex
from kgner.text.normalization import normalize_text, normalize_with_offsets
from kgner.training.augmentation.augmenter import EvidenceAugmenter, SubsampledGraph
from kgner.training.augmentation.custom_generator import CustomExampleGenerator
from kgner.training.augmentation.synthetic import OTHER_LABEL
from kgner.training.examples import IGNORED_TAG, UNCERTAIN_LABEL, Example, build_examples
from wiki_corpora import COARSE_DESCRIPTIONS, COARSE_LABELS, TrainingCorpus, to_coarse_labels
from wiki_sentences import CATEGORY_BY_TYPE

SENTENCE_COUNT = 42
USER_EVIDENCE_COUNT = 6  # further sentences, in which a user's fact or passage decides
NO_EVIDENCE_SHARE = 0.12  # of the sentences
MISSING_NAME_SHARE = 0.1  # of the matches, which are dropped so that names without an article are still found
# Descriptions that cover several of Wikipedia's types, besides each type's own name.
TYPE_GROUPS = {
    "影视作品 影视剧 剧名或片名 电影或电视剧": "电影 电视剧 动漫 节目",
    "音乐 音乐作品 歌名": "歌曲 专辑",
    "明星 艺人": "歌手 演员",
    "企业 公司 品牌": "公司 品牌 车企 航空企业",
    "应用 软件 App": "软件 网站 应用",
    "电子产品 数码产品 设备": "产品 数码",
    "车型 汽车": "汽车 车型",
    "书名 书籍 小说": "书",
    "人名 人物 姓名": "歌手 演员 作家 运动员 教练 政治家 军人 学者 企业家 人物 角色",
    "地名 地点": "城市 村镇 地区 国家 山水 景点 建筑 车站 道路",
    "食品 零食或饮料": "食物 饮料 零食",
}


class EpisodeSampler:
    """Draws the episodes of one corpus."""

    def __init__(
        self, corpus: TrainingCorpus, preprocessor: Preprocessor, index: WikipediaIndex, rng: random.Random
    ) -> None:
        self.corpus, self.preprocessor, self.index, self.rng = corpus, preprocessor, index, rng
        self.docs_by_label: dict[str, list[Doc]] = {}
        for doc in corpus.docs:
            for label in {span.label for span in doc.entities} - {UNCERTAIN_LABEL}:
                self.docs_by_label.setdefault(label, []).append(doc)
        self.fine_generator = CustomExampleGenerator(corpus.docs[:8000], corpus.descriptions, rng)
        coarse_docs = [to_coarse_labels(doc, corpus.categories) for doc in corpus.docs[:8000]]
        self.coarse_generator = CustomExampleGenerator(coarse_docs, COARSE_DESCRIPTIONS, rng)

    def draw_coarse_episode(self) -> Iterator[Example]:
        """Yield sentences under the default labels."""
        rng, categories = self.rng, self.corpus.categories
        labels = list(COARSE_DESCRIPTIONS) if "person" in categories.values() else ["WORK"]
        if rng.random() < 0.2:
            labels = rng.sample(labels, rng.randint(1, len(labels)))
        is_default = rng.random() < 0.6
        descriptions = {
            label: COARSE_DESCRIPTIONS[label][0] if is_default else rng.choice(COARSE_DESCRIPTIONS[label])
            for label in labels
        }
        docs = rng.choices(self.corpus.docs, k=SENTENCE_COUNT)
        docs = [self._mask_unlabelled_names(to_coarse_labels(doc, categories)) for doc in docs]
        label_by_type = {name: COARSE_LABELS.get(category) for name, category in CATEGORY_BY_TYPE.items()}
        return self._build_examples(docs, descriptions, label_by_type, self.coarse_generator)

    def draw_fine_episode(self) -> Iterator[Example]:
        """Yield sentences under most of the corpus's own labels."""
        rng = self.rng
        label_by_description = {
            rng.choice(options): label for label, options in self.corpus.descriptions.items() if rng.random() < 0.9
        }
        descriptions = {label: description for description, label in label_by_description.items()}
        docs = rng.choices(self.corpus.docs, k=SENTENCE_COUNT)
        return self._build_examples(docs, descriptions, {}, self.fine_generator) if descriptions else iter(())

    def draw_type_episode(self) -> Iterator[Example]:
        """Yield generated sentences under a few types, or groups of types."""
        rng, label_by_type = self.rng, {}
        groups = [(rng.choice(key.split()), types.split()) for key, types in TYPE_GROUPS.items()] * 2
        groups += [(name, [name]) for name in self.docs_by_label]
        for label, types in rng.sample(groups, rng.randint(2, 8)):
            if label not in label_by_type.values() and label_by_type.keys().isdisjoint(types):
                label_by_type |= dict.fromkeys(types, label)
        pools = [self.docs_by_label[name] for name in label_by_type if name in self.docs_by_label]
        docs = [
            rng.choice(rng.choice(pools) if pools and rng.random() < 0.6 else self.corpus.docs)
            for _ in range(SENTENCE_COUNT)
        ]
        # Within a category, types overlap: a singer may act.
        uncertain_categories = {CATEGORY_BY_TYPE[name] for name in label_by_type} - {"work"}
        mapping = {
            name: UNCERTAIN_LABEL if category in uncertain_categories else ""
            for name, category in CATEGORY_BY_TYPE.items()
        }
        mapping |= label_by_type
        docs = [
            Doc(doc.text, tuple(Span(s.start, s.end, mapping[s.label]) for s in doc.entities if mapping[s.label]))
            for doc in docs
        ]
        known_types = {name: label or None for name, label in mapping.items() if label != UNCERTAIN_LABEL}
        return self._build_examples(docs, {label: label for label in label_by_type.values()}, known_types, None)

    def _mask_unlabelled_names(self, doc: Doc) -> Doc:
        """Leave titles, and likely names of a category that the corpus does not label, out of the loss."""
        labelled_categories, (sentence, offsets) = (
            set(self.corpus.categories.values()),
            normalize_with_offsets(doc.text, 0, len(doc.text)),
        )
        ranges = (
            [] if "work" in labelled_categories else [title.span(1) for title in re.finditer("《([^》]+)》", doc.text)]
        )
        for start, end, name_id in self.index.find_mentions(sentence, offsets):
            sense = self.index.get_senses(name_id)[0]
            if (
                sense.probability >= 0.35
                and CATEGORY_BY_TYPE[sense.type_name] in COARSE_LABELS.keys() - labelled_categories
            ):
                ranges.append((offsets[start], offsets[end - 1] + 1))
        spans = list(doc.entities)
        for span in (Span(start, end, UNCERTAIN_LABEL) for start, end in ranges):
            if not any(span.overlaps(other) for other in spans):
                spans.append(span)
        return Doc(doc.text, tuple(spans))

    def _build_examples(
        self,
        docs: Sequence[Doc],
        descriptions: dict[str, str],
        label_by_type: dict[str, str | None],
        generator: CustomExampleGenerator | None,
    ) -> Iterator[Example]:
        rng, preprocessor = (
            self.rng,
            replace(self.preprocessor, config=self.preprocessor.config.with_labels(descriptions)),
        )
        for doc in docs:
            doc_preprocessor = preprocessor
            if rng.random() < NO_EVIDENCE_SHARE:
                doc_preprocessor = create_preprocessor(preprocessor.config)
            elif isinstance(preprocessor, GraphPreprocessor) and preprocessor.graph:
                doc_preprocessor = replace(
                    preprocessor, graph=SubsampledGraph(preprocessor.graph, MISSING_NAME_SHARE, rng.getrandbits(32))
                )
            for example in build_examples(_keep_labels(doc, descriptions), doc_preprocessor):
                yield _label_evidence(example, doc, label_by_type)
        if generator:
            generator = copy(generator)
            generator.label_descriptions = {
                label: [descriptions.get(label, words[0])] for label, words in generator.label_descriptions.items()
            }
            augmenter = EvidenceAugmenter(generator, preprocessor, rng)
            for synthetic in filter(None, (generator.generate_example() for _ in range(USER_EVIDENCE_COUNT))):
                if all(label in descriptions or label == OTHER_LABEL for _, label in synthetic.claims):
                    yield from augmenter.augment_example(
                        replace(synthetic, doc=_keep_labels(synthetic.doc, descriptions))
                    )


def _keep_labels(doc: Doc, labels: dict[str, str]) -> Doc:
    return Doc(doc.text, tuple(span for span in doc.entities if span.label in labels or span.label == UNCERTAIN_LABEL))


def _label_evidence(example: Example, doc: Doc, label_by_type: dict[str, str | None]) -> Example:
    """Add the label that each fact supports, and the tags of an entity's name in the one passage that defines it."""
    facts = (branch.fact for branch in example.input.tree.branches if branch.fact.tail in label_by_type)
    labels = example.config.labels
    fact_labels = {fact: label if (label := label_by_type[fact.tail]) in labels else None for fact in facts}
    passage_tags, sentence = {}, example.input.sentence
    for name in (normalize_text(span.text) for span in doc.entities if span.label in labels):
        texts = [
            passage.text for passage in example.input.passages if 0 <= normalize_text(passage.text).find(name) <= 1
        ]
        if len(texts) == 1 and name in sentence:
            tags, start = [IGNORED_TAG] * len(normalize_text(texts[0])), normalize_text(texts[0]).find(name)
            tags[start : start + len(name)] = example.tags[sentence.find(name) :][: len(name)]
            passage_tags[texts[0]] = tags
    return replace(example, fact_labels=fact_labels, passage_tags=passage_tags)
