"""A text and its entities."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from operator import attrgetter
from typing import Any

from kgner.base.errors import InputError
from kgner.text.aligned import add_stylesheet, render_aligned_spans, render_citations
from kgner.text.evidence import Citation, WindowEvidence, format_evidence
from kgner.text.palette import assign_colours
from kgner.text.span import Span

_SPAN_SORT_KEY = attrgetter("start", "end", "label")  # faster than comparing Span objects


@dataclass(frozen=True, slots=True)
class Doc:
    """A text and its entities. Equality compares only these two.

    Attributes:
        text: The original text.
        entities: Sorted by offset on creation, with each span's `text` filled in.
        readings: The tagger's input for each window, with its evidence.
        confidence: The tagger's probability for the whole tag sequence, if it gives one.
        fields: The other keys of the user's record, such as `id`.
        is_linked: Whether linking ran, so that an entity without a link has no entry.

    Raises:
        InputError: A span ends after the text, or its `text` differs from the text at its offsets.
    """

    text: str
    entities: tuple[Span, ...] = ()
    readings: tuple[WindowEvidence, ...] = field(default=(), compare=False, repr=False)
    confidence: float | None = field(default=None, compare=False, repr=False)
    fields: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)
    is_linked: bool = field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        spans = sorted(self.entities, key=_SPAN_SORT_KEY)
        object.__setattr__(self, "entities", tuple([self._attach_text(span) for span in spans]))

    def _attach_text(self, span: Span) -> Span:
        if span.end > len(self.text):
            raise InputError(
                "the span {start} to {end} ends after the text, which has {text_count} characters. "
                "Count code points from 0, end excluded.",
                start=span.start,
                end=span.end,
                text_count=len(self.text),
            )
        covered_text = self.text[span.start : span.end]
        if span.text and span.text != covered_text:
            raise InputError(
                'the span {start} to {end} says "{text}", but the text there is "{covered_text}". '
                "Count code points from 0, end excluded.",
                start=span.start,
                end=span.end,
                text=span.text,
                covered_text=covered_text,
            )
        if span.text:
            return span
        return Span(span.start, span.end, span.label, covered_text, span.score, span.link, span.value)

    @property
    def is_flat(self) -> bool:
        """Whether no two entities overlap."""
        return all(a.end <= b.start for a, b in pairwise(self.entities))

    def outermost(self) -> Doc:
        """Return a copy without nested entities. Of two entities that cross, the earlier is retained."""
        if self.is_flat:
            return self
        outermost_spans: list[Span] = []
        for span in sorted(self.entities, key=lambda span: (span.start, -span.end)):
            if not outermost_spans or outermost_spans[-1].end <= span.start:
                outermost_spans.append(span)
        return replace(self, entities=tuple(outermost_spans))

    def _repr_html_(self) -> str:
        palette = assign_colours([span.label for span in self.entities])
        evidence = dict.fromkeys(format_evidence(citation.evidence) for citation in self.citations)
        return add_stylesheet(
            render_aligned_spans(self.text, [("", self.entities)], palette), render_citations("", evidence)
        )

    @property
    def citations(self) -> tuple[Citation, ...]:
        """Each fact and passage in the tagger's input, with its character range."""
        return tuple(citation for reading in self.readings for citation in reading.citations)

    @property
    def error(self) -> str:
        """The first error message of a live source, or "". The text was tagged without that source."""
        return next((reading.error for reading in self.readings if reading.error), "")

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON record that files, the command line and the `/tag` endpoint share."""
        entities = [span.to_dict() for span in self.entities]
        if self.is_linked or any(span.link for span in self.entities):
            entities = [entity | {"link": entity.get("link")} for entity in entities]
        record = {"text": self.text, "entities": entities}
        if not self.fields:
            return record
        id_field = {"id": self.fields["id"]} if "id" in self.fields else {}
        return id_field | record | {name: value for name, value in self.fields.items() if name not in record}
