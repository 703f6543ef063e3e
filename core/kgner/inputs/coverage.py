"""Measures for how much of a data set a graph or a search has evidence."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from kgner.inputs.window_input import WindowInput, raise_on_source_error
from kgner.text.doc import Doc
from kgner.text.normalization import normalize_text


class SupportsPreprocess(Protocol):
    def preprocess(self, text: str) -> Iterator[WindowInput]: ...


class Coverage(NamedTuple):
    texts: int
    texts_with_evidence: int
    entities: int
    entities_with_evidence: int  # a fact's head is exactly the entity, or a passage contains it

    def __str__(self) -> str:
        return (
            f"evidence for {self.texts_with_evidence:,} of {self.texts:,} texts "
            f"({self.texts_with_evidence / max(self.texts, 1):.0%}) and {self.entities_with_evidence:,} of "
            f"{self.entities:,} entities ({self.entities_with_evidence / max(self.entities, 1):.0%})"
        )


def measure_coverage(preprocessor: SupportsPreprocess, docs: Sequence[Doc]) -> Coverage:
    """Count the texts and the gold entities of `docs` for which `preprocessor` finds evidence.

    Raises:
        SourceError: A live source failed.
    """
    text_count = entity_count = 0
    for doc in docs:
        inputs = list(raise_on_source_error(preprocessor.preprocess(doc.text)))
        heads = {(item.offsets[start], item.offsets[end - 1] + 1) for item in inputs for start, end, _ in item.matches}
        passages = "\n".join(normalize_text(passage.text) for item in inputs for passage in item.passages)
        text_count += any(item.evidence for item in inputs)
        entity_count += sum(
            (span.start, span.end) in heads or normalize_text(span.text) in passages for span in doc.entities
        )
    return Coverage(len(docs), text_count, sum(len(doc.entities) for doc in docs), entity_count)
