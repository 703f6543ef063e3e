"""Builds, samples and batches training examples."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, islice, takewhile
from operator import itemgetter

import numpy as np
from numpy.typing import NDArray

from kgner.inputs.config import ModelConfig
from kgner.inputs.preprocessor import Preprocessor
from kgner.inputs.window_input import WindowInput, raise_on_source_error
from kgner.model.lattice import encode_tags
from kgner.text.doc import Doc
from kgner.text.evidence import Fact

UNCERTAIN_LABEL = "\0unsure"  # marks a span whose true tags are unknown
IGNORED_TAG = -100  # the tag of such a span's characters: the loss's ignore_index
MAX_UNSORTED_EXAMPLES = 2000  # more are batched by length, which reduces padding on a GPU


@dataclass(frozen=True, slots=True)
class Example:
    """One window with its targets."""

    input: WindowInput
    config: ModelConfig  # has the labels that `tags` index
    tags: list[int]
    passage_tags: dict[str, list[int]] = field(default_factory=dict)  # by passage text, where known
    fact_labels: Mapping[Fact, str | None] = field(default_factory=dict)  # where known; None supports no label
    teacher_log_probs: NDArray[np.float16] | None = None  # [characters, tags]; replaces `tags` in distillation


def build_examples(doc: Doc, preprocessor: Preprocessor) -> Iterator[Example]:
    """Yield an example for each window of `doc`. An entity that crosses a window's edge is truncated there."""
    first_index, labels = 0, preprocessor.config.labels
    for window_input in raise_on_source_error(preprocessor.preprocess(doc.text)):
        window = window_input.window
        while first_index < len(doc.entities) and doc.entities[first_index].end <= window.start:
            first_index += 1
        tags = [0] * len(window_input.offsets)
        for span in takewhile(lambda span: span.start < window.end, islice(doc.entities, first_index, None)):  # noqa: B023
            if indices := window_input.get_character_range(span):
                tags[indices.start : indices.stop] = _encode_span(len(indices), span.label, labels)
        yield Example(window_input, preprocessor.config, tags)


def _encode_span(length: int, label: str, labels: Sequence[str]) -> list[int]:
    if label == UNCERTAIN_LABEL:
        return [IGNORED_TAG] * length
    return encode_tags(length, [(0, length, labels.index(label))])


def sample_doc_indices(docs: Sequence[Doc], count: int, rng: random.Random) -> Sequence[int]:
    """Return `count` indices into `docs`, or all if `count` is 0. Documents with rare entities are more likely."""
    if not 0 < count < len(docs):
        return range(len(docs))
    frequencies = Counter(span.text for doc in docs for span in doc.entities)
    keys = [rng.expovariate(0.12 + sum(1 / frequencies[span.text] for span in doc.entities)) for doc in docs]
    return sorted(range(len(docs)), key=keys.__getitem__)[:count]


def build_batches(examples: Sequence[Example], batch_size: int, rng: random.Random) -> list[list[Example]]:
    """Return shuffled batches. Each has one label set, and about the tokens of `batch_size` average examples."""
    token_budget = batch_size * sum(map(_count_tokens, examples)) / len(examples)
    groups = defaultdict(list)
    for example in rng.sample(examples, len(examples)):
        groups[example.config.labels, example.config.options.meanings].append(example)
    batches: list[list[Example]] = []
    for group in groups.values():
        if len(group) > MAX_UNSORTED_EXAMPLES:  # the noise varies the batches between epochs
            group.sort(key=lambda example: _count_tokens(example) * rng.uniform(1, 1.1))
        token_totals = list(accumulate(map(_count_tokens, group)))
        batch_count = max(round(token_totals[-1] / token_budget), 1)
        batch_indices = ((total - 1) * batch_count // token_totals[-1] for total in token_totals)
        pairs = zip(batch_indices, group, strict=True)
        batches += [[example for _, example in batch] for _, batch in groupby(pairs, key=itemgetter(0))]
    rng.shuffle(batches)
    return batches


def _count_tokens(example: Example) -> int:
    return len(example.input.tree.tokens)
