"""A labelled sentence with the claims that its evidence will make, and the protocol of its generators."""

from dataclasses import dataclass, field
from typing import Protocol

from kgner.text.doc import Doc
from kgner.text.evidence import Fact
from kgner.text.span import Span

OTHER_LABEL = "\0other"  # the label in a claim whose type is none of the model's labels


@dataclass
class SyntheticExample:
    doc: Doc
    claims: list[tuple[str, str]] = field(default_factory=list)  # (name, the label that its evidence supports)
    is_global: bool = False  # the claims become global facts, which need not hold in this text


class ExampleGenerator(Protocol):
    """Creates examples, and expresses their claims as facts or as passages."""

    def add_claims(self, doc: Doc) -> SyntheticExample:
        """Return the real sentence `doc` with zero or more random claims."""

    def generate_example(self) -> SyntheticExample | None:
        """Return a new sentence with its claims, or None if the random draw is unusable."""

    def build_facts(self, example: SyntheticExample) -> dict[Fact, str | None]:
        """Return facts, each with the label that it supports, `OTHER_LABEL`, or None if it gives no type."""

    def build_passages(self, example: SyntheticExample) -> list[Doc]:
        """Return labelled passages that make the claims of `example`."""


def replace_entity(doc: Doc, span: Span, name: str, label: str) -> Doc:
    """Return `doc` with the entity `span` replaced by `name`, labelled `label`. Later offsets are shifted."""
    length_change = len(name) - len(span.text)
    spans = [Span(span.start, span.end + length_change, label)]
    for other in doc.entities:
        shift = length_change if other.start > span.start else 0
        if other != span:
            spans.append(Span(other.start + shift, other.end + shift, other.label))
    return Doc(doc.text[: span.start] + name + doc.text[span.end :], tuple(spans))
