"""The effects of evidence on a result, as `Tagger.explain` returns them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from kgner.text.evidence import Evidence, Fact
from kgner.text.span import Span


class EvidenceCause(NamedTuple):
    """Evidence whose removal alone reverses the outcome, and the span's probability then."""

    evidence: Evidence
    without: float


@dataclass(frozen=True)
class EvidenceEffect:
    """The effect of a window's evidence on one span. `str(effect)` states it as a sentence.

    Attributes:
        span: Its `score` is the probability with the evidence.
        outcome: `found` (tagged only with evidence), `removed` (tagged only without it), `same`, `no_evidence`, or
            `unfit` (the head of a fact that supports no label).
        without: The probability with no evidence at all.
        causes: Each fact or passage whose removal alone reverses the outcome, as `evidence`, with the probability
            then, as `without`. Empty where several pieces would each be enough.
        differs_from_baseline: False where the span has the same status without any evidence.
    """

    span: Span
    outcome: str
    without: float
    causes: tuple[EvidenceCause, ...] = ()
    differs_from_baseline: bool = True

    @property
    def is_in_baseline(self) -> bool:
        """Whether the span is tagged without any evidence."""
        if self.outcome in ("found", "removed"):
            return (self.outcome == "removed") == self.differs_from_baseline
        return self.outcome != "unfit"

    def __str__(self) -> str:
        if self.outcome == "unfit":  # the span is the fact's head, and its label the fact's tail
            return f"{self.span.text}: no label fits the fact {self.causes[0].evidence}, so it cannot make an entity."
        prefix = f"{self.span.text}: {self.span.label} {self.span.score:.2f}"
        if self.outcome == "no_evidence":
            return f"{prefix}; there was no evidence."
        if self.outcome == "same":
            return f"{prefix} with the evidence, {self.without:.2f} without; it made no difference."
        if not self.causes:
            return f"{prefix} with the evidence, {self.without:.2f} without any; no single piece decides it."
        evidence, without = self.causes[0]
        description = f"the fact {evidence}" if isinstance(evidence, Fact) else f"the passage “{evidence.text}”"
        return f"{prefix} with {description}, {without:.2f} without."

    def to_dict(self) -> dict[str, Any]:
        """Return the effect as a JSON object."""
        causes = [
            {"fact" if isinstance(evidence, Fact) else "passage": evidence._asdict(), "without": without}
            for evidence, without in self.causes
        ]
        return self.span.to_dict() | {"outcome": self.outcome, "without": self.without, "causes": causes}
