"""Turns a generator's claims into the facts or passages that the model reads."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from kgner.inputs.graph_preprocessor import GraphPreprocessor
from kgner.inputs.preprocessor import Preprocessor
from kgner.knowledge.graph import FactSource
from kgner.knowledge.retrieval import select_user_passages
from kgner.text.doc import Doc
from kgner.text.evidence import HeadMatch, RetrievalResult
from kgner.text.normalization import normalize_text
from kgner.training.augmentation.synthetic import OTHER_LABEL, ExampleGenerator, SyntheticExample
from kgner.training.examples import Example, build_examples


@dataclass(frozen=True)
class SubsampledGraph:
    """`graph` without the fraction `drop_rate` of its heads, to simulate the unknown names of new texts."""

    graph: FactSource
    drop_rate: float
    seed: int

    def find_matches(self, sentence: str, offsets: Sequence[int], per_head: int) -> Iterator[HeadMatch]:
        for match in self.graph.find_matches(sentence, offsets, per_head):
            if random.Random(f"{self.seed}{match.facts[0].head}").random() >= self.drop_rate:
                yield match


@dataclass(frozen=True)
class EvidenceAugmenter:
    generator: ExampleGenerator
    preprocessor: Preprocessor
    rng: random.Random

    def augment_docs(self, docs: Sequence[Doc], synthetic_count: int) -> Iterator[Example]:
        """Yield one epoch's examples: those of `docs`, then those of up to `synthetic_count` generated sentences."""
        examples: list[SyntheticExample | None] = [self.generator.add_claims(doc) for doc in docs]
        examples += [self.generator.generate_example() for _ in range(synthetic_count)]
        for example in filter(None, examples):
            yield from self.augment_example(example)

    def augment_example(self, example: SyntheticExample) -> Iterator[Example]:
        """Attach evidence to one sentence.

        Args:
            example: Its claims become facts if `preprocessor` reads a graph, and passages otherwise.
                They are added to a random part of what the preprocessor's own source finds.

        Returns:
            A training example for each window of the sentence.
        """
        if isinstance(self.preprocessor, GraphPreprocessor):
            return self._attach_facts(example, self.preprocessor)
        return self._attach_passages(example)

    def _attach_facts(self, example: SyntheticExample, preprocessor: GraphPreprocessor) -> Iterator[Example]:
        rng, graph, facts = self.rng, preprocessor.graph, self.generator.build_facts(example)
        fact_labels = {fact: None if label == OTHER_LABEL else label for fact, label in facts.items() if label}
        graph = None if graph is None or rng.random() < 0.12 else SubsampledGraph(graph, 0.08, rng.getrandbits(32))
        preprocessor = replace(preprocessor, graph=graph)
        add_facts = preprocessor.with_global_facts if example.is_global else preprocessor.with_text_evidence
        for window in build_examples(example.doc, add_facts(rng.sample(list(facts), len(facts)))):
            yield replace(window, fact_labels=fact_labels)

    def _attach_passages(self, example: SyntheticExample) -> Iterator[Example]:
        doc, k = example.doc, self.preprocessor.config.options.k
        passages = self.generator.build_passages(example)[:k]
        plain_preprocessor = Preprocessor(self.preprocessor.config)
        passage_tags = {
            passage.text.strip(): window.tags
            for passage in passages
            for window in build_examples(passage, plain_preprocessor)
            if len(window.tags) == len(normalize_text(passage.text))
        }
        uses_retrieval = self.rng.random() < (0.25 if passages else 0.6)
        for window in build_examples(doc, self.preprocessor if uses_retrieval else plain_preprocessor):
            generated_passages = select_user_passages(doc.text, passage_tags, k).passages
            retrieval = RetrievalResult(passages=(*generated_passages, *window.input.passages)[:k])
            yield replace(window, input=replace(window.input, retrieval=retrieval), passage_tags=passage_tags)
