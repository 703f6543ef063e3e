"""Loads the systems that are selected on the Errors and Compare pages."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from threading import Lock

from cachetools import LRUCache, cached

from kgner.analysis.cells import CELL_PREFIX, load_cell
from kgner.analysis.system_loading import infer_target_labels
from kgner.analysis.systems import EvaluationTask, PredictionFile, System
from kgner.annotation import facts
from kgner.annotation.project import Project
from kgner.base.fingerprint import compute_fingerprint
from kgner.data import load_predictions
from kgner.knowledge.source_specs import NONE
from kgner.tagging.tagger import Tagger, add_facts_if_supported
from kgner_demo.model_registry import UPLOAD_PREFIX, ModelRegistry
from kgner_demo.workspace import get_file_signature

PROJECT_SOURCE = "project"  # the knowledge source that holds the term list and facts of the scored project


def is_model(run: str) -> bool:
    return not run.startswith((UPLOAD_PREFIX, CELL_PREFIX))


@dataclass(frozen=True)
class SystemSelection:
    name: str
    runs: tuple[str, ...]  # each a model, an uploaded file, or an experiment cell with all its seeds
    source: str

    @property
    def model(self) -> str | None:
        return self.runs[0] if is_model(self.runs[0]) else None


@dataclass(frozen=True)
class ScoringSetup:
    """The selected data and systems, loaded."""

    task: EvaluationTask
    systems: Sequence[System]
    labels: Mapping[str, str] | None  # with descriptions; passed to the models that take labels by name
    cache_key: Hashable  # changes whenever a result may


@dataclass(frozen=True)
class SystemLoader:
    registry: ModelRegistry
    task: EvaluationTask
    task_key: Hashable
    project: Project | None
    rule: str
    precision: str

    def load_setup(self, selections: Sequence[SystemSelection], labels: Mapping[str, str] | None) -> ScoringSetup:
        """Load `selections`. If `labels` is None, they are inferred from the gold or the other systems."""
        fixed_label_systems = {
            selection: self._load_system(selection, None)
            for selection in selections
            if not any("labels" in self.registry.get_supported_settings(run) for run in selection.runs if is_model(run))
        }
        labels = labels or infer_target_labels(self.task, fixed_label_systems.values())
        systems = [
            fixed_label_systems.get(selection) or self._load_system(selection, labels) for selection in selections
        ]
        uploads = (run for selection in selections for run in selection.runs if run.startswith(UPLOAD_PREFIX))
        taggers = [run.fingerprint for system in systems for run in system.runs.values() if isinstance(run, Tagger)]
        key = (
            self.task_key,
            *selections,
            get_file_signature(*map(self._get_path, uploads)),
            compute_fingerprint(self.precision, taggers),
        )
        return ScoringSetup(self.task, systems, labels, key)

    def _load_system(self, selection: SystemSelection, labels: Mapping[str, str] | None) -> System:
        runs: dict[str, Tagger | PredictionFile] = {}
        for run in selection.runs:
            if run.startswith(CELL_PREFIX):
                runs |= self._load_cell(run).runs
            elif run.startswith(UPLOAD_PREFIX):
                runs[run.removeprefix(UPLOAD_PREFIX)] = self._load_prediction_file(self._get_path(run))
            else:
                runs[run] = self._load_tagger(run, selection.source, labels)
        has_precision = selection.model and "precision" in self.registry.get_supported_settings(selection.model)
        return System(selection.name, runs, self.precision if has_precision else "")

    def _get_path(self, run: str) -> Path:
        assert self.registry.workspace is not None
        return self.registry.workspace.list_uploads("predictions")[run.removeprefix(UPLOAD_PREFIX)]

    @cached(LRUCache(24), key=lambda self, name: (name, self.task_key), lock=Lock())
    def _load_cell(self, name: str) -> System:
        return load_cell(name, self.task.docs)

    @cached(LRUCache(24), key=lambda self, path: (path, get_file_signature(path), self.task_key), lock=Lock())
    def _load_prediction_file(self, path: Path) -> PredictionFile:
        """The key includes the task, since some formats omit the texts and are read against the data's."""
        dataset = load_predictions(path, self.rule, self.task.docs)
        return PredictionFile(dataset.docs, dataset.rule)

    def _load_tagger(self, model: str, source: str, labels: Mapping[str, str] | None) -> Tagger:
        project = self.project if source == PROJECT_SOURCE else None
        labels = labels if "labels" in self.registry.get_supported_settings(model) else None
        tagger = self.registry.get_tagger(model, NONE if project else source, labels=labels, precision=self.precision)
        return _add_project_facts(tagger, project) if project else tagger


@cached(
    LRUCache(8), key=lambda tagger, project: (tagger.fingerprint, project.path, project.get_revision()), lock=Lock()
)
def _add_project_facts(tagger: Tagger, project: Project) -> Tagger:
    """Facts derived from dev or test sentences would leak their labels, and are excluded."""
    return add_facts_if_supported(tagger, facts.list_evaluation_facts(project))
