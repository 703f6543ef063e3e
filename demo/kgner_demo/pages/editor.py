"""The calls of the editor script. Through them, an annotator reaches only their own annotations."""

from typing import Annotated, Any

from pydantic import Field

from kgner.annotation import bulk_labeling, documents, facts, history, labels, queues, suggestions, team
from kgner.annotation.project import EditConflictError, ProjectSentence
from kgner.annotation.records import Annotation
from kgner.base.errors import InputError
from kgner_demo.frame.actions import NonNegativeInt64
from kgner_demo.pages.annotate_base import AnnotateBase
from kgner_demo.pages.pre_annotator import PreAnnotator
from kgner_demo.pages.projects import ProjectAddress
from kgner_demo.render import editor

SentenceIds = Annotated[list[NonNegativeInt64], Field(max_length=20)]
Positions = list[tuple[NonNegativeInt64, NonNegativeInt64]]  # (sentence id, start offset)


class EditorActions(AnnotateBase):
    def do_queue(self, where: ProjectAddress) -> str:
        """Return the queue's sentence ids as one comma-separated string, which serializes faster than a list."""
        state = self.state
        with self.open_project(where) as project:
            model_name = PreAnnotator(self.registry, project).model_name
        if not project.is_adjudicator and state.show == "todo":
            team.assign_documents(project)
        sentence_ids = queues.build_queue(project, state.order, state.show, state.search, state.label, model_name)
        return ",".join(map(str, sentence_ids))

    def do_sentences(self, where: ProjectAddress, ids: SentenceIds) -> list[dict[str, Any]]:
        with self.open_project(where) as project:
            sentences = project.get_sentences(ids)
            model, _ = PreAnnotator(self.registry, project).try_load_model()
            shows_alternatives = project.is_adjudicator and self.state.order in ("mistakes", "disagreement")
            records = []
            for sentence, result in zip(sentences, suggestions.get_suggestions(project, model, sentences), strict=True):
                external_id, is_in_article = documents.summarize_document(project, sentence.document_id)
                alternatives = queues.find_alternatives(project, sentence) if shows_alternatives else []
                records.append(
                    _serialize_sentence(sentence)
                    | {"found": list(map(_serialize_span, result.suggestions)), "isCurrent": result.is_current}
                    | {"externalId": external_id, "inArticle": is_in_article}
                    | {"alternatives": list(map(_serialize_span, alternatives))}
                )
            return records

    def do_suggest(self, where: ProjectAddress, ids: SentenceIds) -> list[dict[str, Any]]:
        with self.open_project(where) as project:
            model = PreAnnotator(self.registry, project).load_model()
        if model:
            list(suggestions.pre_annotate(project, model, ids))
        return self.do_sentences(where, ids)

    def do_article(self, where: ProjectAddress, id: NonNegativeInt64) -> dict[str, Any]:
        with self.open_project(where) as project:
            document = documents.get_document(project, id)
        sentences = [
            {"id": item.id, "start": item.start, "length": len(item.text), "answer": item.annotation.to_dict()}
            for item in document.sentences
        ]
        return {"id": document.id, "text": document.text, "sentences": sentences}

    def do_save(
        self,
        where: ProjectAddress,
        id: NonNegativeInt64,
        text: str,
        before: dict[str, Any],
        after: dict[str, Any],
        edit: Annotated[str, Field(min_length=1, max_length=64)],
        insist: bool = False,
    ) -> dict[str, Any]:
        """Store an edit and assign the annotator's next document, in one write transaction."""
        with self.open_project(where, write=True) as project:
            base, edited = ProjectSentence(id, text, Annotation.from_dict(before)), Annotation.from_dict(after)
            is_finishing = edited.status == "done" and base.annotation.status != "done"
            try:
                saved = project.save_annotation(base, edited, force=insist, edit_id=edit)
            except EditConflictError as conflict:
                return {"theirs": conflict.stored_sentence.annotation.to_dict()}
            if is_finishing and not labels.list_labels(project):
                raise InputError("the project has no labels, so no sentence can be finished. Add a label first.")
            if not project.is_adjudicator and base.annotation.status == "todo" != edited.status:
                team.assign_documents(project)
        if is_finishing:
            PreAnnotator(self.registry, project).retrain_if_due(self.jobs)
        return _serialize_sentence(saved)

    def do_versions(self, where: ProjectAddress, id: NonNegativeInt64) -> list[dict[str, Any]]:
        with self.open_project(where) as project:
            return [
                {"time": time, "author": author, "person": annotator, "answer": annotation.to_dict()}
                for time, author, annotator, annotation in history.list_versions(project, id)
            ]

    def do_evidence(
        self, where: ProjectAddress, id: NonNegativeInt64, start: NonNegativeInt64, end: NonNegativeInt64
    ) -> str:
        with self.open_project(where) as project:
            model, sentence = PreAnnotator(self.registry, project).load_model(), project.get_sentence(id)
        if not model:
            raise InputError("no model pre-labels this project. Choose one first.")
        doc, effects = suggestions.explain_suggestions(project, model.tagger, sentence)
        return str(editor.render_evidence_panel(doc, effects, start, end, self.words))

    def do_add_fact(self, where: ProjectAddress, id: NonNegativeInt64, string: str, label: NonNegativeInt64) -> str:
        self.require_reviewer()  # a fact changes every annotator's suggestions
        with self.open_project(where, write=True) as project:
            return str(facts.add_mention_fact(project, string, label, id))

    def do_occurrences(self, where: ProjectAddress, string: str, name: str) -> str:
        with self.open_project(where) as project:
            occurrences = bulk_labeling.find_occurrences(project, string)
        return str(editor.render_occurrences_panel(string, name, occurrences, self.words))

    def do_label_all(self, where: ProjectAddress, string: str, label: NonNegativeInt64, leave: Positions) -> Positions:
        with self.open_project(where, write=True) as project:
            return bulk_labeling.label_occurrences(project, string, label, set(leave))

    def do_undo_all(self, where: ProjectAddress, string: str, label: NonNegativeInt64, places: Positions) -> bool:
        with self.open_project(where, write=True) as project:
            bulk_labeling.unlabel_occurrences(project, string, label, places)
        return True


def _serialize_span(span: suggestions.Suggestion | queues.AlternativeSpan) -> dict[str, Any]:
    return {"label" if name == "label_id" else name: value for name, value in span._asdict().items()}


def _serialize_sentence(sentence: ProjectSentence) -> dict[str, Any]:
    others = sentence.other_annotations.items()
    return {
        "id": sentence.id,
        "text": sentence.text,
        "document": sentence.document_id,
        "disputed": sentence.is_disputed,
        "answer": sentence.annotation.to_dict(),
        "others": {annotator: annotation.to_dict() for annotator, annotation in others if annotation.status != "todo"},
    }
