"""The document that contains a sentence, with one annotator's annotations."""

import json
from typing import NamedTuple

from kgner.annotation.project import Project, ProjectSentence
from kgner.annotation.storage.rows import read_segments


class ProjectDocument(NamedTuple):
    id: int
    text: str
    sentences: list[ProjectSentence]


def get_document(project: Project, sentence_id: int) -> ProjectDocument:
    with project.open_transaction() as db:
        document_id = project.get_sentence(sentence_id).document_id
        (text,) = db.execute("SELECT text FROM documents WHERE id = ?", [document_id]).fetchone()
        sentence_ids = [segment.sentence_id for segment in read_segments(db, document_id)]
        return ProjectDocument(document_id, text, project.get_sentences(sentence_ids))


def summarize_document(project: Project, document_id: int) -> tuple[str, bool]:
    """Return the document's imported `id` field, and whether it has several sentences."""
    query = "SELECT fields, (SELECT count(*) > 1 FROM sentences WHERE document = ?1) FROM documents WHERE id = ?1"
    with project.open_transaction() as db:
        fields, has_several_sentences = db.execute(query, [document_id]).fetchone()
    return str(json.loads(fields).get("id", "")), bool(has_several_sentences)
