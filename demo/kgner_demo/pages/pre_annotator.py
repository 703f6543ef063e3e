"""The tagger behind a project's suggestions: the selected model, or the checkpoint retrained from it."""

from contextlib import suppress
from dataclasses import dataclass

from kgner.annotation import labels, retraining
from kgner.annotation.background import run_retraining_process
from kgner.annotation.project import Project
from kgner.annotation.suggestions import IMPORTED_MODEL, NamedTagger, apply_project_labels
from kgner.base.errors import KgnerError
from kgner.inputs.config import OPEN_MODEL
from kgner.knowledge.source_specs import NONE
from kgner.model.checkpoint import Checkpoint
from kgner.tagging.dictionary import DICTIONARY_TAGGER_NAME
from kgner.tagging.tagger import Tagger
from kgner_demo.jobs import JobManager, ProgressCallback, ServerBusyError, raise_if_cancelled
from kgner_demo.model_registry import ModelRegistry
from kgner_demo.wikipedia_fetcher import IndexNotReadyError

PRE_ANNOTATION_JOB, RETRAINING_JOB = "pre-annotation", "retraining"


@dataclass(frozen=True)
class PreAnnotator:
    registry: ModelRegistry
    project: Project

    @property
    def model_name(self) -> str:
        """The selected model; `IMPORTED_MODEL` if the app no longer offers it."""
        name = self.project.get_setting("model", OPEN_MODEL)
        return name if name in self.registry.get_model_names() else IMPORTED_MODEL

    def load_base_tagger(self, name: str) -> Tagger:
        """The dictionary gets no graph, so that it matches only the project's own terms."""
        return self.registry.get_tagger(name, NONE if name == DICTIONARY_TAGGER_NAME else None)

    def load_model(self) -> NamedTagger | None:
        if not (name := self.model_name) or not labels.list_labels(self.project):
            return None
        if directory := retraining.find_retrained_checkpoint(self.project, name):
            return NamedTagger(name, self.registry.get_tagger_from_directory(directory))
        return NamedTagger(name, apply_project_labels(self.load_base_tagger(name), self.project))

    def try_load_model(self) -> tuple[NamedTagger | None, str]:
        """Return the model and an error message, so that annotation continues when loading fails."""
        try:
            return self.load_model(), ""
        except KgnerError as error:
            return None, str(error)

    def _get_start_checkpoint(self, name: str) -> str:
        checkpoint = self.registry.checkpoints.get(OPEN_MODEL if name == DICTIONARY_TAGGER_NAME else name)
        return str(checkpoint.directory.resolve()) if checkpoint else ""

    @property
    def can_retrain(self) -> bool:
        return not self.registry.public and bool(self._get_start_checkpoint(self.model_name))

    @property
    def is_retraining_enabled(self) -> bool:
        return self.can_retrain and self.project.get_setting("learns", "1") == "1"

    def retrain_if_due(self, jobs: JobManager) -> None:
        """Start a retraining round as a job. One round runs at a time, across all projects."""
        project = Project(self.project.path)
        with project.open_transaction():
            if not self.is_retraining_enabled or not retraining.is_round_due(project, name := self.model_name):
                return
        start = self._get_start_checkpoint(name)
        model_spec, graph = (name, NONE) if name == DICTIONARY_TAGGER_NAME else (start, "")

        def run_round(_: ProgressCallback) -> None:
            run_retraining_process(project, name, model_spec, start, graph, raise_if_cancelled)

        with suppress(ServerBusyError, IndexNotReadyError):  # the next finished sentence tries again
            config = Checkpoint.open(start).config
            self.registry.wikipedia.require_indexes(config.knowledge_source, config.knowledge_kind)
            jobs.start_detached((RETRAINING_JOB, project.path), run_round, exclusive=True)
