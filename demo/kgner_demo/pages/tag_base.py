"""The base of the Tag page's action classes: the tagger that the state describes, and its result."""

from contextlib import suppress

from kgner.base.errors import KgnerError
from kgner.knowledge.source_specs import NONE
from kgner.tagging.tagger import Capability, Tagger
from kgner.tagging.what_if import EvidenceEdits
from kgner_demo.frame.page import Page
from kgner_demo.jobs import JobManager
from kgner_demo.model_registry import UPLOAD_PREFIX
from kgner_demo.pages.tag_state import OPTION_NAMES, TagCase, TagState
from kgner_demo.trials import TRIAL_CACHE, ExplainedTrial

MAX_SYNCHRONOUS_CHARACTERS = 1000  # a longer text is tagged in a job


class TagPageBase(Page[TagState]):
    state_type = TagState
    allows_annotators = True

    @property
    def jobs(self) -> JobManager:
        return self.workspace.tagging_jobs

    def accepts_labels(self, model: str) -> bool:
        return "labels" in self.registry.get_supported_settings(model)

    def get_default_source(self, model: str) -> str | None:
        """Return the source that `model` reads unless the user selects another: the operator's, or else its own."""
        kind, checkpoint = self.registry.get_source_kind(model), self.registry.checkpoints.get(model)
        source = kind and (self.registry.default_sources[kind] or (checkpoint and checkpoint.config.knowledge_source))
        return source if source and source != NONE else None

    def get_tagger(self, case: TagCase) -> Tagger:
        kind = self.registry.get_source_kind(case.model)
        source: str | list[str] = case.get_source(kind)
        if kind == "graph" and case.keeps_model_graph and case.graph.startswith(UPLOAD_PREFIX):
            model_graph = self.get_default_source(case.model)
            if model_graph and model_graph in self.registry.get_sources(kind):
                source = [case.graph, model_graph]
        labels = case.labels.strip() if self.accepts_labels(case.model) else ""
        tagger = self.registry.get_tagger(case.model, source, labels=labels)
        options = {name: getattr(case, name) for name in OPTION_NAMES} | {"doubt": 0.0 if case.full else None}
        supported_options = {name: value for name, value in options.items() if name in tagger.settings}
        return tagger.using(**supported_options) if supported_options else tagger

    def get_previous_setup(self) -> tuple[Tagger, EvidenceEdits] | None:
        """Return the tagger and the edits before the last change, or None if there is none or it cannot be loaded."""
        if (case := self.state.earlier) is not None:
            with suppress(KgnerError):
                return self.get_tagger(case), case.edits
        return None

    def tag_text(self, tagger: Tagger, text: str) -> tuple[ExplainedTrial, ExplainedTrial | None]:
        """Return the result with the current settings, and the result before the last change.

        Raises:
            JobPendingError: The text is being tagged in a job.
        """
        edits, previous_setup = self.state.edits, self.get_previous_setup()
        previous_tagger, previous_edits = previous_setup or (None, edits)

        def compute_results(_report_progress: object = None) -> tuple[ExplainedTrial, ExplainedTrial | None]:
            previous = TRIAL_CACHE.get_or_compute(previous_tagger, text, previous_edits) if previous_tagger else None
            return TRIAL_CACHE.get_or_compute(tagger, text, edits, previous), previous

        is_local = Capability.EXPLANATIONS in tagger.capabilities  # a third-party tagger may be slow
        if len(self.limits.validate_text(text)) <= MAX_SYNCHRONOUS_CHARACTERS and is_local:
            self.jobs.unsubscribe(f"{self.subscriber_id}/waiting")
            return compute_results()
        key = (tagger.fingerprint, text, edits, previous_tagger and previous_tagger.fingerprint, previous_edits)
        return self.get_job_result(key, compute_results)
