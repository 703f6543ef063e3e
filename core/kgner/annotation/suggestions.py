"""Pre-annotation: runs a tagger with the project's knowledge, and caches its predictions in the project."""

import json
from collections.abc import Iterable, Iterator, Sequence
from sqlite3 import Connection
from typing import TYPE_CHECKING, NamedTuple

from kgner.annotation.labels import ProjectLabelResolver, get_label_descriptions
from kgner.annotation.project import Project, ProjectSentence
from kgner.annotation.sentence_knowledge import SentenceKnowledge, Suggestion, collect_knowledge
from kgner.annotation.storage.rows import fetch_column
from kgner.base.fingerprint import compute_fingerprint
from kgner.tagging.tagger import Capability, Tagger, add_facts_if_supported
from kgner.text.doc import Doc
from kgner.text.span import Span

if TYPE_CHECKING:
    from kgner.tagging.effects import EvidenceEffect

IMPORTED_MODEL = ""  # the model name of suggestions that were imported from a file
BATCH_SIZE = 32  # sentences


class NamedTagger(NamedTuple):
    """A tagger, and the model name under which a project stores its predictions."""

    name: str
    tagger: Tagger


class SentenceSuggestions(NamedTuple):
    suggestions: list[Suggestion]
    is_current: bool  # False until the model has tagged the sentence with the project's current knowledge


def accepts_labels(tagger: Tagger) -> bool:
    return Capability.LABELS in tagger.capabilities


def apply_project_labels(tagger: Tagger, project: Project) -> Tagger:
    """Return `tagger` with the project's labels and descriptions, if it accepts labels by name."""
    return tagger.using(labels=get_label_descriptions(project)) if accepts_labels(tagger) else tagger


def store_prediction(
    db: Connection,
    sentence_id: int,
    model: str,
    annotator: str,
    input_fingerprint: str,
    spans: Iterable[Span],
    uncertainty: float,
) -> None:
    entities = [[span.start, span.end, span.label, round(1 if span.score is None else span.score, 4)] for span in spans]
    row = [sentence_id, model, annotator, input_fingerprint, json.dumps(entities), uncertainty]
    db.execute("REPLACE INTO opinions VALUES (?, ?, ?, ?, ?, ?)", row)


def parse_prediction(entities_json: str, resolver: ProjectLabelResolver) -> list[Suggestion]:
    """Return the stored entities whose label maps to a project label."""
    entities = json.loads(entities_json)
    return [
        Suggestion(start, end, label.id, score) for start, end, name, score in entities if (label := resolver[name])
    ]


def list_imported_labels(project: Project) -> list[str]:
    """Return the label names that occur in imported suggestions."""
    query = "SELECT DISTINCT json_extract(value, '$[2]') FROM opinions, json_each(entities) WHERE model = ? ORDER BY 1"
    with project.open_transaction() as db:
        return fetch_column(db, query, [IMPORTED_MODEL])


def _collect_knowledge(project: Project, sentences: Sequence[ProjectSentence]) -> list[SentenceKnowledge]:
    """A finished sentence gets no knowledge from annotations, since its own would leak into the prediction."""
    with project.open_transaction() as db:
        resolver = ProjectLabelResolver(project)
        return [
            collect_knowledge(db, sentence.text, None if _is_done(sentence) else project.annotator, resolver)
            for sentence in sentences
        ]


def _is_done(sentence: ProjectSentence) -> bool:
    return sentence.annotation.status == "done"


def get_suggestions(
    project: Project, model: NamedTagger | None, sentences: Sequence[ProjectSentence]
) -> list[SentenceSuggestions]:
    """Return the cached suggestions for each of `sentences`, without running a model.

    Args:
        project: Opened as the annotator who will see the suggestions.
        model: The pre-annotation model; None selects the imported suggestions.
        sentences: Sentences of `project`.
    """
    name, model_fingerprint = (model.name, model.tagger.fingerprint) if model else (IMPORTED_MODEL, "")
    query = (
        "SELECT basis, entities FROM opinions WHERE sentence = ?1 AND model = ?2 AND (?3 IN (basis, '') OR person = ?4)"
    )
    results = []
    with project.open_transaction() as db:
        resolver = ProjectLabelResolver(project)
        for sentence, knowledge in zip(sentences, _collect_knowledge(project, sentences), strict=True):
            input_fingerprint = compute_fingerprint(model_fingerprint, knowledge.facts) if model else ""
            cache = dict(db.execute(query, [sentence.id, name, input_fingerprint, project.annotator]))
            predicted = parse_prediction(cache.get(input_fingerprint) or next(iter(cache.values()), "[]"), resolver)
            is_current = input_fingerprint in cache or not model
            results.append(SentenceSuggestions(knowledge.apply_overrides(sentence.text, predicted), is_current))
    return results


def pre_annotate(project: Project, model: NamedTagger, sentence_ids: Sequence[int]) -> Iterator[int]:
    """Tag the sentences whose cached prediction is stale. After each batch, yield how many ids are processed."""
    for start in range(0, len(sentence_ids), BATCH_SIZE):
        with project.open_transaction():
            sentences = project.get_sentences(sentence_ids[start : start + BATCH_SIZE])
            cached = get_suggestions(project, model, sentences)
        stale = [sentence for sentence, result in zip(sentences, cached, strict=True) if not result.is_current]
        for is_done in (False, True):  # the two groups can have different facts for one mention
            if group := [sentence for sentence in stale if _is_done(sentence) == is_done]:
                _predict_and_store(project, model, group)
        yield start + len(sentences)


def _predict_and_store(project: Project, model: NamedTagger, sentences: Sequence[ProjectSentence]) -> None:
    fact_lists = [knowledge.facts for knowledge in _collect_knowledge(project, sentences)]
    all_facts = list(dict.fromkeys(fact for facts in fact_lists for fact in facts))
    docs = add_facts_if_supported(model.tagger, all_facts).tag_many(sentence.text for sentence in sentences)
    model_fingerprint = model.tagger.fingerprint
    with project.open_transaction(write=True) as db:
        for sentence, facts, doc in zip(sentences, fact_lists, docs, strict=True):
            key, uncertainty = compute_fingerprint(model_fingerprint, facts), 1 - (doc.confidence or 0)
            store_prediction(db, sentence.id, model.name, project.annotator, key, doc.entities, uncertainty)


def explain_suggestions(
    project: Project, tagger: Tagger, sentence: ProjectSentence
) -> tuple[Doc, list[EvidenceEffect]]:
    """Return the prediction for `sentence`, and the effect of the evidence on each of its entities."""
    tagger = add_facts_if_supported(tagger, _collect_knowledge(project, [sentence])[0].facts)
    doc = tagger.tag(sentence.text)
    return doc, tagger.explain(doc)
