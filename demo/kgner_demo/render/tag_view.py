"""The input of the Tag page's renderers."""

from dataclasses import dataclass
from functools import cached_property

from kgner.inputs.window_input import WindowInput
from kgner.tagging.decoding import WindowResult
from kgner.tagging.effects import EvidenceEffect
from kgner.tagging.what_if import WhatIfResult
from kgner.text.doc import Doc
from kgner.text.evidence import Evidence, Fact
from kgner.text.palette import assign_colours
from kgner.text.span import Span


@dataclass(frozen=True)
class TagView:
    """A tagged text, and the one window of it that is displayed in detail."""

    trial: WhatIfResult
    source_kind: str | None  # "graph" or "search", if the tagger reads evidence
    labels: tuple[str, ...]
    window_index: int
    effects: tuple[EvidenceEffect, ...] = ()  # in that window
    previous_entities: tuple[Span, ...] | None = None  # before the user's last change
    selected_offset: int | None = None  # the start of the mention that the user selected in the entity table

    @property
    def doc(self) -> Doc:
        return self.trial.doc

    @property
    def has_model_input(self) -> bool:
        """False for the dictionary and third-party taggers, which have no `window_result` or `window_input`."""
        return bool(self.trial.window_results)

    @property
    def window_result(self) -> WindowResult:
        return self.trial.window_results[self.window_index]

    @property
    def window_input(self) -> WindowInput:
        return self.window_result.input

    @property
    def error(self) -> str:
        return self.window_input.error if self.has_model_input else self.doc.error

    @property
    def available_evidence(self) -> tuple[Evidence, ...]:
        """The window's evidence, enabled or not."""
        return self.trial.available_evidence[self.window_index]

    @cached_property
    def overruled_senses(self) -> set[Fact]:
        """The window's encyclopedia facts whose head is nowhere an entity with the label that the fact supports.

        A model with a fixed label set does not report that label, so for it any label counts.
        """
        if not self.has_model_input:
            return set()
        result, followed_facts = self.window_result, set()
        label_by_range = {(span.start, span.end): span.label for span in self.doc.entities}
        for index, (start, end, fact) in enumerate(result.citations):  # branches come first, in order
            label = label_by_range.get((start, end))
            if label and result.supported_labels[index : index + 1] in ((), (label,)):
                followed_facts.add(fact)
        return {fact for fact in result.evidence if isinstance(fact, Fact) and fact.source} - followed_facts

    @cached_property
    def palette(self) -> dict[str, str]:
        return assign_colours([*self.labels, *{span.label for span in self.doc.entities}])

    def get_label_style(self, span: Span) -> str:
        return f"--label:{self.palette.get(span.label, 'gray')}"
