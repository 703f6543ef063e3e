"""The Annotate page's actions and cards for the pre-annotation model, the term list and the facts."""

from pathlib import Path
from typing import Literal

from kgner.annotation import facts, labels, queues, retraining, suggestion_quality, suggestions
from kgner.annotation.project import Project
from kgner.base.errors import InputError
from kgner.knowledge.graph_files import read_facts
from kgner_demo.frame.actions import NonNegativeInt64, UploadPath
from kgner_demo.jobs import Job, ProgressCallback
from kgner_demo.pages.annotate_base import AnnotateBase
from kgner_demo.pages.pre_annotator import PRE_ANNOTATION_JOB, RETRAINING_JOB, PreAnnotator
from kgner_demo.render import pre_annotation
from kgner_demo.render.parts import render_notice


class PreAnnotationActions(AnnotateBase):
    def stop_background_work(self, project: Project) -> None:
        self.do_stop_pre_annotation()
        self.jobs.cancel_detached((RETRAINING_JOB, project.path))

    def do_choose_model(self, value: str) -> None:
        """A project without labels takes the model's, unless the model accepts labels by name."""
        project = self.get_managed_project()
        tagger = PreAnnotator(self.registry, project).load_base_tagger(value) if value else None
        self.stop_background_work(project)
        if tagger and not labels.list_labels(project) and not suggestions.accepts_labels(tagger):
            labels.add_labels(project, tagger.labels)
        project.set_setting("model", value)
        self.reload_suggestions()

    def do_map_label(self, name: str, value: NonNegativeInt64 | Literal["", "new"]) -> None:
        project = self.get_managed_project()
        labels.set_alias(project, name, labels.add_label(project, name) if value == "new" else value or None)
        self.reload_suggestions()

    def do_set_retraining(self, value: bool) -> None:
        project = self.get_managed_project()
        project.set_setting("learns", str(int(value)))
        if not value:
            self.jobs.cancel_detached((RETRAINING_JOB, project.path))

    def do_pre_annotate(self) -> None:
        project = self.get_managed_project()
        model = PreAnnotator(self.registry, project).load_model()

        def pre_annotate_all(report: ProgressCallback) -> None:
            assert model
            ids = list(dict.fromkeys([*queues.build_queue(project), *queues.build_queue(project, filter_name="all")]))
            report(0, len(ids))
            for done_count in suggestions.pre_annotate(project, model, ids):
                report(done_count, len(ids))

        if model:
            self.jobs.start_detached((PRE_ANNOTATION_JOB, project.path), pre_annotate_all)

    def do_stop_pre_annotation(self) -> None:
        self.jobs.cancel_detached((PRE_ANNOTATION_JOB, self.get_managed_project().path))

    def do_add_terms(self, file: UploadPath) -> None:
        self._add_terms(file)
        self.store_upload("graph", file)

    def do_add_terms_upload(self, value: str) -> None:
        self._add_terms(self.get_upload("graph", value))

    def _add_terms(self, file: Path) -> None:
        """A file with types keeps them. A bare word list takes the label chosen on the page, or the only label."""
        project, skipped = self.get_managed_project(), list[str]()
        label_names = list(labels.get_label_descriptions(project))
        default_label = self.state.term_label.strip() or (label_names[0] if len(label_names) == 1 else "")
        try:
            terms = list(read_facts(file, skipped))
        except InputError:
            terms = list(read_facts(file, skipped := [], default_label or "?"))  # raises for any other cause
            if not default_label:
                raise InputError(
                    "{file_name}: this list has words but no labels. "
                    "Enter its label under the term list, and add it again.",
                    file_name=file.name,
                ) from None
            labels.add_label(project, default_label)
        added_count = facts.add_terms(project, terms, self.limits.term_count)
        self.add_notes(self.words("terms_added", count=added_count), *skipped)
        self.reload_suggestions()

    def do_clear_terms(self) -> None:
        facts.clear_terms(self.get_managed_project())
        self.reload_suggestions()

    def do_delete_fact(self, head: str) -> None:
        facts.delete_fact(self.get_managed_project(), head)
        self.reload_suggestions()

    def draw_pre_annotation(self, project: Project) -> None:
        pre_annotator, words, job = PreAnnotator(self.registry, project), self.words, self._poll_job(project)
        model_name, (model, error) = pre_annotator.model_name, pre_annotator.try_load_model()
        model_labels = model.tagger.labels if model else () if model_name else suggestions.list_imported_labels(project)
        resolver, project_labels = labels.ProjectLabelResolver(project), labels.list_labels(project)
        mapping = pre_annotation.render_label_mapping(
            {name: resolver[name] for name in model_labels}, project_labels, words
        )
        terms = pre_annotation.render_term_list(
            facts.count_terms(project),
            list(self.workspace.list_uploads("graph")),
            self.state.term_label,
            project_labels,
            words,
        )
        details = [terms, render_notice(self.localize_message(error), is_error=True) if error else mapping]
        self.parts["model"] = pre_annotation.render_model_card(
            self.registry.get_model_names(), model_name, details, job, words
        )
        self.parts["facts"] = pre_annotation.render_facts_card(facts.list_facts(project), words)
        status = pre_annotation.RetrainingStatus(
            pre_annotator.is_retraining_enabled,
            self.jobs.get_detached((RETRAINING_JOB, project.path)) is not None,
            retraining.get_next_threshold(project, model_name),
            retraining.list_rounds(project),
        )
        if status.is_running:
            self.response.setdefault("poll", 3000)
        points = suggestion_quality.compute_quality_curve(project)
        self.parts["curve"] = pre_annotation.render_quality_card(
            points, status if pre_annotator.can_retrain else None, words, self.localize_message
        )

    def _poll_job(self, project: Project) -> Job[None] | None:
        """Return the running pre-annotation job. A job that has ended is removed, and its error is reported."""
        job = self.jobs.get_detached((PRE_ANNOTATION_JOB, project.path))
        if job and job.end_event.is_set():
            self.response |= {"problem": self.localize_message(job.error)} if job.error else {}
            self.reload_queue()
            return None
        if job:
            self.response["poll"] = 1000
        return job
