"""Filters and orders a project's sentences for the editor."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from sqlite3 import Connection
from typing import NamedTuple

from kgner.annotation.labels import ProjectLabelResolver
from kgner.annotation.project import Project, ProjectSentence
from kgner.annotation.storage.rows import FROM_PENDING_SQL, IS_ASSIGNED_SQL, fetch_column, normalize_mention
from kgner.annotation.suggestions import parse_prediction
from kgner.base.errors import InputError

ORDERS = ("order", "uncertain", "disagreement", "mistakes")
CONFIDENCE_THRESHOLD = 0.9
_HAS_ANNOTATION_SQL = "id IN (SELECT sentence FROM answers WHERE {})"
REVIEWER_FILTERS = {
    **{state: f"state = '{state}'" for state in ("todo", "done", "skipped", "disputed")},
    "flagged": _HAS_ANNOTATION_SQL.format("flagged"),
    "noted": _HAS_ANNOTATION_SQL.format("note != ''"),
    "all": "1",
}
ANNOTATOR_FILTERS = {
    "todo": f"id IN (SELECT id {FROM_PENDING_SQL})",
    "done": _HAS_ANNOTATION_SQL.format("person = :annotator AND status = 'done'"),
    "skipped": _HAS_ANNOTATION_SQL.format("person = :annotator AND status = 'skipped'"),
    "flagged": _HAS_ANNOTATION_SQL.format("person = :annotator AND flagged"),
    "noted": _HAS_ANNOTATION_SQL.format("person = :annotator AND note != ''"),
    "all": IS_ASSIGNED_SQL,
}
_MATCHES_ID_SQL = (
    "document IN (SELECT id FROM documents WHERE json_valid(fields) AND json_extract(fields, '$.id') || '' = :search)"
)
_FROM_GOLD_SPANS_SQL = "FROM spans JOIN sentences ON id = sentence WHERE person = coalesce(gold, '')"


class AlternativeSpan(NamedTuple):
    """A span that contradicts an annotation: a model's prediction, or the same mention's label elsewhere."""

    start: int
    end: int
    label_id: int
    score: float | None = None
    model: str = ""
    occurrence_count: int = 0


def build_queue(
    project: Project,
    order: str = "order",
    filter_name: str = "todo",
    search: str = "",
    label_id: int = 0,
    model: str = "",
) -> list[int]:
    """Return sentence ids in the order in which to annotate them.

    Args:
        project: An annotator gets only their own sentences, in import order.
        order: One of `ORDERS`.
        filter_name: A key of `REVIEWER_FILTERS` or `ANNOTATOR_FILTERS`.
        search: A substring of the text or a note, or a document's `id` field.
        label_id: Keep sentences with a span of this label; 0 keeps all.
        model: The model whose cached predictions rank `uncertain` and `mistakes`.

    Raises:
        InputError: `order` or `filter_name` is not available to this annotator.
    """
    orders, filters = (ORDERS, REVIEWER_FILTERS) if project.is_adjudicator else (ORDERS[:1], ANNOTATOR_FILTERS)
    if order not in orders or filter_name not in filters:
        raise InputError(
            "your queue is one of {orders}, and its filter one of {filters}.",
            orders=", ".join(orders),
            filters=", ".join(filters),
        )
    is_visible = "1" if project.is_adjudicator else "person = :annotator"
    conditions = [filters[filter_name]]
    if search:
        matches_note = _HAS_ANNOTATION_SQL.format(f"{is_visible} AND instr(lower(note), lower(:search))")
        conditions.append(f"(instr(lower(text), lower(:search)) OR {matches_note} OR {_MATCHES_ID_SQL})")
    if label_id:
        conditions.append(f"id IN (SELECT sentence FROM spans WHERE label = :label AND {is_visible})")
    parameters = {"search": search, "label": label_id, "annotator": project.annotator}
    with project.open_transaction() as db:
        ids = sorted(fetch_column(db, f"SELECT id FROM sentences WHERE {' AND '.join(conditions)}", parameters))
        if order == "order":
            return ids
        if order == "uncertain":
            uncertainty = dict(
                db.execute("SELECT sentence, doubt FROM opinions WHERE model = ? AND person = ''", [model])
            )
            return sorted(ids, key=lambda sentence_id: -uncertainty.get(sentence_id, -1))
        resolver = ProjectLabelResolver(project)
        scores = _score_label_errors(db, resolver, model) if order == "mistakes" else _count_disagreements(db, resolver)
    return sorted(filter(scores.get, ids), key=lambda sentence_id: -scores[sentence_id])


def find_alternatives(project: Project, sentence: ProjectSentence) -> list[AlternativeSpan]:
    """Return the spans that put `sentence` in the `disagreement` or `mistakes` queue."""
    is_same_mention = "substr(folded, 1, 4) = substr(?1, 1, 4) AND folded = ?1"
    query = f"SELECT label, count(*) {_FROM_GOLD_SPANS_SQL} AND {is_same_mention} AND label != ?2 GROUP BY label"
    spans, is_done = sentence.annotation.spans, sentence.annotation.status == "done"
    with project.open_transaction() as db:
        resolver = ProjectLabelResolver(project)
        other_labels = [
            AlternativeSpan(span.start, span.end, label_id, occurrence_count=count)
            for span in sorted(spans)
            for label_id, count in db.execute(
                query, [normalize_mention(sentence.text[span.start : span.end]), span.label_id]
            )
        ]
        rows = db.execute("SELECT model, entities FROM opinions WHERE sentence = ? AND person = ''", [sentence.id])
        predictions = {model: parse_prediction(entities, resolver) for model, entities in rows}
    span_sets = [{entity[:3] for entity in entities} for entities in predictions.values()]
    return other_labels + [
        AlternativeSpan(*entity, model)
        for model, entities in predictions.items()
        for entity in entities
        if entity[:3] not in spans and (is_done or any(entity[:3] not in span_set for span_set in span_sets))
    ]


def _count_disagreements(db: Connection, resolver: ProjectLabelResolver) -> Mapping[int, float]:
    """Count, per sentence, the spans that one model predicts and another does not."""
    span_sets = defaultdict(list)
    for sentence_id, entities in db.execute("SELECT sentence, entities FROM opinions WHERE person = ''"):
        span_sets[sentence_id].append({entity[:3] for entity in parse_prediction(entities, resolver)})
    return {sentence_id: len(set.union(*sets) - set.intersection(*sets)) for sentence_id, sets in span_sets.items()}


def _score_label_errors(db: Connection, resolver: ProjectLabelResolver, model: str) -> Mapping[int, float]:
    """Score sentences in [0, 1]: the share of a mention's spans with another label, or a missing entity's score."""
    rows = db.execute(f"SELECT sentence, spans.start, stop, label, folded {_FROM_GOLD_SPANS_SQL}").fetchall()
    mention_counts, pair_counts = Counter(row[4] for row in rows), Counter(row[3:] for row in rows)
    scores: dict[int, float] = defaultdict(float)
    gold_spans = defaultdict(set)
    for sentence_id, start, end, label_id, mention in rows:
        gold_spans[sentence_id].add((start, end, label_id))
        scores[sentence_id] = max(scores[sentence_id], 1 - pair_counts[label_id, mention] / mention_counts[mention])
    query = "SELECT id, entities FROM opinions JOIN sentences ON id = sentence WHERE model = ? AND state = 'done'"
    for sentence_id, entities in db.execute(query, [model]):
        for entity in parse_prediction(entities, resolver):
            if entity[:3] not in gold_spans[sentence_id] and (score := entity.score or 0) >= CONFIDENCE_THRESHOLD:
                scores[sentence_id] = max(scores[sentence_id], score)
    return scores
