"""Stores blind judgments of disagreements, and estimates from them which system is better."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from kgner.analysis.confidence_sequence import compute_sequential_interval
from kgner.analysis.disagreement import Candidate, DisagreementComparison, SpanDisagreement
from kgner.analysis.sqlite_table import open_table
from kgner.draw.cases import SYSTEM_LETTERS, ComparisonSnapshot, serialize_spans
from kgner.text.doc import Doc
from kgner.text.span import Span

FORMAT_VERSION = 1
NEITHER, UNSURE = "neither", "unsure"
EQUIVALENCE_MARGIN = 0.1  # two systems are equivalent once the interval of the lead lies within it
Judgment = Candidate | str  # the correct candidate, NEITHER or UNSURE
_SCHEMA = """CREATE TABLE judgments (
    dispute TEXT PRIMARY KEY, text TEXT NOT NULL, choices TEXT NOT NULL, judgment TEXT NOT NULL)"""
_VERDICT_TEMPLATES = {
    "open": "It is too early to say whether {b} or {a} is right more often",
    "inconclusive": "Most disagreements of {b} and {a} were marked Cannot tell, so there is no verdict",
    "better": "{b} is right more often than {a}",
    "worse": "{b} is right less often than {a}",
    "close": "{b} and {a} are right about as often",
}


@dataclass(frozen=True)
class JudgmentStore:
    """Judgments by `SpanDisagreement.key`, so that one applies to every comparison with the same candidates."""

    path: Path

    def read_judgments(self) -> dict[str, Judgment]:
        """Return the judgments by key, the oldest first."""
        if not self.path.exists():
            return {}
        with open_table(self.path, FORMAT_VERSION, _SCHEMA) as db:
            rows = db.execute("SELECT dispute, judgment FROM judgments ORDER BY rowid").fetchall()
        return {
            key: value if isinstance(value := json.loads(judgment), str) else tuple(Span(*span) for span in value)
            for key, judgment in rows
        }

    def save_judgment(self, disagreement: SpanDisagreement, judgment: Judgment) -> None:
        candidates = [serialize_spans(candidate) for candidate in disagreement.blind_candidates]
        values = disagreement.text, candidates, judgment if isinstance(judgment, str) else serialize_spans(judgment)
        with open_table(self.path, FORMAT_VERSION, _SCHEMA, write=True) as db:
            db.execute("REPLACE INTO judgments VALUES (?, ?, ?, ?)", [disagreement.key, *map(json.dumps, values)])

    def delete_judgment(self, key: str) -> None:
        with open_table(self.path, FORMAT_VERSION, _SCHEMA, write=True) as db:
            db.execute("DELETE FROM judgments WHERE dispute = ?", [key])


class LeadEstimate(NamedTuple):
    """A system's lead: its accuracy minus that of A, on those of their disagreements that can be decided."""

    win_count: int
    loss_count: int
    decided_count: int  # the judgments other than UNSURE
    disagreement_count: int
    interval: tuple[float, float]
    unsure_count: int

    @property
    def value(self) -> float:
        return (self.win_count - self.loss_count) / self.decided_count if self.decided_count else 0.0

    @property
    def verdict(self) -> str:
        """One of better, worse and close; open while the interval is too wide; inconclusive if most are UNSURE."""
        low, high = self.interval
        if self.unsure_count > self.decided_count:
            return "inconclusive"
        if low > 0 or high < 0:
            return "better" if low > 0 else "worse"
        return "close" if max(-low, high) <= EQUIVALENCE_MARGIN else "open"


@dataclass(frozen=True)
class JudgedComparison:
    comparison: DisagreementComparison
    judgments: Mapping[str, Judgment]

    @cached_property
    def judged_disagreements(self) -> list[SpanDisagreement]:
        """The oldest judgment first."""
        by_key = self.comparison.disagreements_by_key
        return [by_key[key] for key in self.judgments if key in by_key]

    @cached_property
    def pending_disagreements(self) -> list[SpanDisagreement]:
        """In a fixed random order."""
        by_key = self.comparison.disagreements_by_key
        return [disagreement for key, disagreement in by_key.items() if key not in self.judgments]

    @cached_property
    def leads(self) -> dict[int, LeadEstimate]:
        """The lead over A, by system index. The intervals have 95% coverage jointly (Bonferroni correction)."""
        indices = range(1, len(self.comparison.systems))
        return {index: self._estimate_lead(index, 0.05 / len(indices)) for index in indices}

    def _estimate_lead(self, system_index: int, alpha: float) -> LeadEstimate:
        """Only the judged prefix of the random order is an unbiased sample. UNSURE is missing data, not a tie."""
        population = [
            disagreement
            for disagreement in self.comparison.disagreements_by_key.values()
            if disagreement.candidates[system_index] != disagreement.candidates[0]
        ]
        sample = list(takewhile(lambda disagreement: disagreement.key in self.judgments, population))
        values = [
            (judgment == disagreement.candidates[system_index]) - (judgment == disagreement.candidates[0])
            for disagreement in sample
            if (judgment := self.judgments[disagreement.key]) != UNSURE
        ]
        unsure_count = len(sample) - len(values)
        interval = (-1.0, 1.0)
        if values or not unsure_count:
            interval = compute_sequential_interval(values, len(population) - unsure_count, alpha)
        return LeadEstimate(values.count(1), values.count(-1), len(values), len(population), interval, unsure_count)

    @property
    def is_conclusive(self) -> bool:
        return all(lead.verdict not in ("open", "inconclusive") for lead in self.leads.values())

    def format_verdicts(self) -> list[str]:
        names = [output.name for output in self.comparison.systems]
        return [
            _VERDICT_TEMPLATES[lead.verdict].format(a=names[0], b=names[index])
            + f": of {lead.decided_count:,} judged among their {lead.disagreement_count:,} disagreements,"
            f" {SYSTEM_LETTERS[index]} has {lead.win_count:,} right and A {lead.loss_count:,}"
            f" (a lead of {lead.value:+.0%}, 95% interval {lead.interval[0]:+.0%} to {lead.interval[1]:+.0%})."
            + (f" Marked Cannot tell, and not counted: {lead.unsure_count:,}." if lead.unsure_count else "")
            for index, lead in self.leads.items()
            if lead.decided_count or lead.unsure_count
        ]

    @property
    def snapshot(self) -> ComparisonSnapshot:
        snapshot = self.comparison.snapshot
        return replace(snapshot, verdicts=(*snapshot.verdicts, *self.format_verdicts()))

    def build_draft_docs(self) -> list[Doc]:
        """Return each text with a judgment, with the spans judged correct and the unverified ones that all predict."""
        correct_spans: dict[int, set[Span]] = {}
        for disagreement in self.comparison.disagreements:
            if (judgment := self.judgments.get(disagreement.key)) is not None:
                spans = correct_spans.setdefault(disagreement.sentence_index, set())
                spans.update(() if isinstance(judgment, str) else judgment)
        for index, spans in correct_spans.items():
            spans.update(replace(span, score=None) for span in self.comparison.find_agreed_spans(index))
        docs = self.comparison.task.docs
        return [replace(docs[index], entities=tuple(spans)) for index, spans in correct_spans.items()]

    def to_records(self) -> Iterator[dict[str, Any]]:
        """Yield a JSON record for each judgment."""
        for disagreement in self.judged_disagreements:
            judgment, doc = self.judgments[disagreement.key], self.comparison.task.docs[disagreement.sentence_index]
            yield {
                **doc.fields,
                "text": doc.text,
                "string": disagreement.covered_text,
                "judgment": judgment if isinstance(judgment, str) else "chosen",
                "answers": [
                    {"system": output.name, "entities": [span.to_dict() for span in spans], "right": spans == judgment}
                    for output, spans in zip(self.comparison.systems, disagreement.candidates, strict=True)
                ],
            }
