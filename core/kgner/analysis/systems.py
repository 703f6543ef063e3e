"""The inputs and outputs of an evaluation: the task, a system, and the system's predictions."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from kgner.analysis.label_compatibility import LabelCompatibility, RunLabels, collect_labels
from kgner.analysis.prediction import Prediction
from kgner.analysis.prediction_cache import ProgressCallback, predict_cached
from kgner.analysis.prediction_join import MISSING_POLICIES, JoinMismatch, join_predictions
from kgner.base.messages import format_message
from kgner.data.formats import Dataset
from kgner.draw.cases import CaseRow
from kgner.tagging.decoding import get_window_results
from kgner.tagging.tagger import Tagger
from kgner.tagging.third_party import NOT_IN_TEXT
from kgner.text.doc import Doc
from kgner.text.evidence import format_evidence
from kgner.text.labels import format_label_mapping, map_doc_labels, map_labels


@dataclass(frozen=True)
class PredictionFile:
    docs: Sequence[Doc]
    rule: str = ""  # the repair rule for ill-formed tag sequences, if the file holds tags

    @cached_property
    def labels(self) -> frozenset[str]:
        return collect_labels(self.docs)


@dataclass(frozen=True)
class System:
    """A tagger or a prediction file; or several, one for each seed."""

    name: str
    runs: Mapping[str, Tagger | PredictionFile]  # by name
    precision: str = ""  # the numeric precision of its taggers, if they have that setting

    @property
    def tagger(self) -> Tagger | None:
        """The first run, unless that is a file."""
        first_run = next(iter(self.runs.values()))
        return first_run if isinstance(first_run, Tagger) else None

    @property
    def rule(self) -> str:
        """The repair rule of its files, if they hold tags."""
        return next((run.rule for run in self.runs.values() if isinstance(run, PredictionFile) and run.rule), "")

    @property
    def run_labels(self) -> list[RunLabels]:
        return [RunLabels(name, frozenset(run.labels), isinstance(run, Tagger)) for name, run in self.runs.items()]

    @property
    def labels(self) -> frozenset[str]:
        return frozenset(label for run in self.runs.values() for label in run.labels)


@dataclass(frozen=True)
class SystemOutput:
    """A system's predictions, with the label mapping applied."""

    system: System
    runs: tuple[Sequence[Prediction], ...]
    labels: frozenset[str]
    join_mismatches: tuple[JoinMismatch, ...] = ()

    @property
    def name(self) -> str:
        return self.system.name

    @property
    def predictions(self) -> Sequence[Prediction]:
        """Those of the first run, which sentence lists show."""
        return self.runs[0]

    @cached_property
    def speed(self) -> float | None:
        """Characters per second, as measured before the predictions were cached."""
        seconds = sum(prediction.seconds or 0 for prediction in self.predictions)
        return sum(len(prediction.doc.text) for prediction in self.predictions) / seconds if seconds else None

    @cached_property
    def hallucinated_strings(self) -> list[str]:
        """The entities that a language model returned and that do not occur in their text."""
        docs = (prediction.doc for prediction in self.predictions if prediction.citations is not None)
        return [entity["text"] for doc in docs for entity in doc.fields.get(NOT_IN_TEXT) or ()]

    @property
    def notes(self) -> list[str]:
        notes = [str(mismatch) for mismatch in self.join_mismatches]
        if strings := self.hallucinated_strings:
            examples = ", ".join(list(dict.fromkeys(strings))[:5])
            notes.append(
                format_message(
                    "{name}: strings not in their text, and not scored: {string_count:,}, such as {examples}.",
                    name=self.name,
                    string_count=len(strings),
                    examples=examples,
                )
            )
        return notes

    def format_speed(self) -> str:
        if not self.speed:
            return "–"
        return f"{self.speed:,.0f} ({self.system.precision})" if self.system.precision else f"{self.speed:,.0f}"

    def to_dict(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "speed": self.speed,
            "computed_in": self.system.precision,
            "rule": self.system.rule,
            "notes": self.notes,
        }

    def build_case_row(self, sentence_index: int, include_trees: bool = False) -> CaseRow:
        """`include_trees` runs the tagger again, since sentence trees are not cached."""
        prediction, tagger = self.predictions[sentence_index], self.system.tagger
        evidence = tuple(dict.fromkeys(format_evidence(citation.evidence) for citation in prediction.citations or ()))
        windows = get_window_results(tagger.tag(prediction.doc.text)) if include_trees and evidence and tagger else ()
        trees = tuple(window.input.tree for window in windows if window.input.tree.branches)
        return CaseRow(self.name, prediction.doc.entities, evidence, trees)


def has_gold(dataset: Dataset) -> bool:
    return dataset.is_labelled and any(doc.entities for doc in dataset.docs)


@dataclass(frozen=True)
class EvaluationTask:
    """The texts to evaluate on, with their gold labels if any, and the settings for reading predictions."""

    name: str
    docs: Sequence[Doc]
    mapping: Mapping[str, str] = field(default_factory=dict)
    missing: str = MISSING_POLICIES[0]
    unfinished_count: int = 0  # texts excluded because their annotation is unfinished
    cache_directory: Path | None = None
    ignored_labels: frozenset[str] = frozenset()  # the gold labels, when the gold is ignored

    @classmethod
    def from_labelled(cls, dataset: Dataset, name: str = "", **options: Any) -> EvaluationTask:
        """Return the task whose gold is the finished texts of `dataset`."""
        unfinished_count = len(dataset.entries) - len(dataset.docs)
        return cls(name or dataset.name, dataset.docs, unfinished_count=unfinished_count, **options)

    @classmethod
    def from_unlabelled(cls, dataset: Dataset, name: str = "", **options: Any) -> EvaluationTask:
        """Return the task of all texts of `dataset`, finished or not, without their entities."""
        docs = [replace(entry.doc, entities=()) for entry in dataset.entries]
        return cls(name or dataset.name, docs, ignored_labels=collect_labels(dataset.docs), **options)

    @cached_property
    def gold(self) -> Sequence[Doc]:
        """`docs` with `mapping` applied."""
        return [map_doc_labels(doc, self.mapping) for doc in self.docs] if self.mapping else self.docs

    @cached_property
    def labels(self) -> frozenset[str]:
        """The gold labels before `mapping`."""
        return collect_labels(self.docs)

    @cached_property
    def texts(self) -> frozenset[str]:
        return frozenset(doc.text for doc in self.docs)

    @cached_property
    def dropped_label_counts(self) -> Counter[str]:
        """The number of gold entities that `mapping` drops, by label."""
        return Counter(span.label for doc in self.docs for span in doc.entities if self.mapping.get(span.label) == "")

    def describe_settings(self, systems: Sequence[System]) -> str:
        """Return the data and the settings that the scores depend on.

        The fingerprints of stored pins hash this text, so rewording it would mark them all as outdated.
        """
        parts = [format_message("On {name}, {doc_count:,} texts.", name=self.name, doc_count=len(self.docs))]
        if self.unfinished_count:
            parts.append(
                format_message(
                    "Unfinished texts left out: {unfinished_count:,}.", unfinished_count=self.unfinished_count
                )
            )
        if self.mapping:
            parts.append(
                format_message("Labels are read as {label_mapping}.", label_mapping=format_label_mapping(self.mapping))
            )
        if self.missing == "empty":
            parts.append(format_message("A text without an answer counts as empty."))
        rules = sorted({system.rule for system in systems} - {""})
        return " ".join([*parts, *(format_message("Tags are read by the {rule} rule.", rule=rule) for rule in rules)])

    def to_dict(self) -> dict[str, Any]:
        return {"texts": len(self.docs), "unfinished": self.unfinished_count}

    def get_label_compatibility(self, systems: Sequence[System]) -> LabelCompatibility:
        return LabelCompatibility(self.labels, [system.run_labels for system in systems], self.mapping)

    def predict_texts(
        self, tagger: Tagger, texts: Sequence[str], explain: bool = False, progress: ProgressCallback | None = None
    ) -> list[Prediction]:
        """Tag `texts` through the prediction cache, and apply `mapping`."""
        return self._map_labels(
            predict_cached(tagger, texts, explain=explain, progress=progress, cache_directory=self.cache_directory)
        )

    def run_system(
        self, system: System, explain: bool = False, progress: ProgressCallback | None = None
    ) -> SystemOutput:
        """Return the predictions of each run of `system`. `explain` also runs each text without its evidence.

        Raises:
            MissingPredictionsError: If a file lacks a text, and `missing` is "refuse".
        """
        runs, mismatches = [], []
        for name, run in system.runs.items():
            if isinstance(run, Tagger):
                runs.append(self.predict_texts(run, [doc.text for doc in self.docs], explain, progress))
            else:
                docs, run_mismatches = join_predictions(name, self.docs, run.docs, self.missing)
                runs.append(self._map_labels([Prediction(doc) for doc in docs]))
                mismatches += run_mismatches
        return SystemOutput(system, tuple(runs), map_labels(system.labels, self.mapping), tuple(mismatches))

    def _map_labels(self, predictions: list[Prediction]) -> list[Prediction]:
        return [prediction.map_labels(self.mapping) for prediction in predictions] if self.mapping else predictions
