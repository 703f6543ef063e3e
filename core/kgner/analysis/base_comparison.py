"""What comparisons with and without gold labels have in common."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from kgner.analysis.label_compatibility import collect_labels
from kgner.analysis.systems import EvaluationTask, SystemOutput
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.markup import Child, Html, h, join_html
from kgner.draw import documents
from kgner.draw.cases import CaseRow, ComparisonCase, ComparisonSnapshot, serialize_spans
from kgner.text.aligned import add_stylesheet
from kgner.text.doc import Doc
from kgner.text.palette import assign_colours
from kgner.text.span import Span

SentenceList = Sequence[tuple[int, Collection[Span]]]  # each sentence's index, with the spans to highlight


@dataclass(frozen=True)
class BaseComparison(ABC):
    """Several systems' predictions for the same texts, as `kgner.compare` returns them.

    `str(comparison)` states the conclusions, and a notebook displays the scores and example sentences.
    """

    task: EvaluationTask
    systems: Sequence[SystemOutput]
    notes: Sequence[str] = ()

    @abstractmethod
    def build_table(self) -> list[list[str]]:
        """Return a header row, and a row of formatted metrics for each system."""

    @abstractmethod
    def format_verdicts(self) -> list[str]:
        """Return the conclusions, one sentence each."""

    @abstractmethod
    def get_sentence_lists(self) -> dict[str, SentenceList]:
        """Return the sentences to report, by section title."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """Return the record that `kgner compare --json` prints."""

    @cached_property
    def differing_indices(self) -> list[int]:
        """The indices of the texts on which the systems do not all agree."""
        rows = enumerate(zip(*(output.predictions for output in self.systems), strict=True))
        return [index for index, row in rows if len({frozenset(prediction.doc.entities) for prediction in row}) > 1]

    @cached_property
    def palette(self) -> dict[str, str]:
        return assign_colours(sorted(collect_labels(self.task.gold).union(*(output.labels for output in self.systems))))

    @property
    def description(self) -> str:
        return self.task.describe_settings([output.system for output in self.systems])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the data, the settings and every prediction. Pins and links store it."""
        gold, names = self.task.gold, [output.name for output in self.systems]
        predicted = [
            [_serialize_entities(prediction.doc for prediction in run) for run in output.runs]
            for output in self.systems
        ]
        return compute_fingerprint(
            self.description, names, [doc.text for doc in gold], _serialize_entities(gold), predicted
        )

    @cached_property
    def snapshot(self) -> ComparisonSnapshot:
        table, verdicts = tuple(map(tuple, self.build_table())), tuple(self.format_verdicts())
        return ComparisonSnapshot(self.task.name, self.fingerprint, self.description, table, verdicts)

    def _build_gold_rows(self, sentence_index: int) -> list[CaseRow]:
        return []

    def build_case(
        self, sentence_index: int, snapshot: ComparisonSnapshot | None = None, include_trees: bool = False
    ) -> ComparisonCase:
        """Return one sentence with every system's spans. `include_trees` runs the taggers on it again."""
        system_rows = (output.build_case_row(sentence_index, include_trees) for output in self.systems)
        rows = (*self._build_gold_rows(sentence_index), *system_rows)
        return ComparisonCase(self.task.docs[sentence_index].text, rows, snapshot=snapshot)

    def to_html(self, max_sentences: int | None = None) -> Html:
        """Render the metrics, the conclusions and the sentences on which the systems differ.

        Args:
            max_sentences: The most sentences in each list. By default, all.

        Returns:
            An HTML fragment, without its stylesheet.
        """
        notes = [*self.notes, *(note for output in self.systems for note in output.notes)]
        parts: list[Child] = [h("p", self.description), documents.render_table(self.build_table())]
        parts += [[h("p", note) for note in notes], [h("p", h("b", verdict)) for verdict in self.format_verdicts()]]
        for title, sentences in self.get_sentence_lists().items():
            cases = ((self.build_case(index), spans) for index, spans in sentences[:max_sentences])
            parts.append(documents.render_collapsed_cases(title, cases, len(sentences), self.palette))
        return join_html(parts)

    def __str__(self) -> str:
        return "\n".join(self.format_verdicts())

    def _repr_html_(self) -> str:
        return add_stylesheet(self.to_html(max_sentences=5))


def _serialize_entities(docs: Iterable[Doc]) -> list[list[tuple[int, int, str]]]:
    return [serialize_spans(doc.entities) for doc in docs]
