"""Labels every occurrence of a mention in one undoable step."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from kgner.annotation.project import Project, ProjectSentence, resolve_label_id
from kgner.annotation.records import AnnotatedSpan
from kgner.annotation.storage.rows import IS_ASSIGNED_SQL, fetch_column
from kgner.base.errors import InputError

_IS_REVIEWABLE_SQL = "(state != 'todo' OR NOT EXISTS (SELECT 1 FROM assignments))"


class MentionOccurrence(NamedTuple):
    sentence_id: int
    start: int
    sentence_text: str


def find_occurrences(project: Project, mention: str) -> list[MentionOccurrence]:
    """Return the unlabeled occurrences: in an annotator's assigned texts, or in a reviewer's submitted ones."""
    with project.open_transaction() as db:
        if not mention.strip():
            raise InputError("there is no string to look for. Select one first.")
        condition = _IS_REVIEWABLE_SQL if project.is_adjudicator else IS_ASSIGNED_SQL
        query = f"SELECT id FROM sentences WHERE instr(text, :mention) AND {condition} ORDER BY id"
        sentence_ids = fetch_column(db, query, {"mention": mention, "annotator": project.annotator})
        return [
            MentionOccurrence(sentence.id, match.start(), sentence.text)
            for sentence in map(project.get_sentence, sentence_ids)
            for match in re.finditer(re.escape(mention), sentence.text)
            if not any(span.overlaps(*match.span()) for span in sentence.annotation.spans)
        ]


def label_occurrences(
    project: Project, mention: str, label_id: int, excluded: Collection[tuple[int, int]] = ()
) -> list[tuple[int, int]]:
    """Label the occurrences that are not `excluded`. Return each `(sentence id, start)`, for `unlabel_occurrences`."""
    with project.open_transaction(write=True):
        positions = [item[:2] for item in find_occurrences(project, mention) if item[:2] not in excluded]
        for sentence, new_spans in _group_spans(project, mention, label_id, positions):
            spans = {**sentence.annotation.spans, **dict.fromkeys(new_spans, "made")}
            project.replace_annotation(sentence, replace(sentence.annotation, spans=spans))
    return positions


def unlabel_occurrences(project: Project, mention: str, label_id: int, positions: Sequence[tuple[int, int]]) -> None:
    """Undo `label_occurrences`. A span that was edited since then stays."""
    with project.open_transaction(write=True):
        for sentence, added_spans in _group_spans(project, mention, label_id, positions):
            spans = {span: origin for span, origin in sentence.annotation.spans.items() if span not in added_spans}
            if spans != sentence.annotation.spans:
                project.replace_annotation(sentence, replace(sentence.annotation, spans=spans))


def _group_spans(
    project: Project, mention: str, label_id: int, positions: Sequence[tuple[int, int]]
) -> Iterator[tuple[ProjectSentence, set[AnnotatedSpan]]]:
    with project.open_transaction() as db:
        label_id = resolve_label_id(db, label_id)
    for sentence_id, group in groupby(sorted(positions), itemgetter(0)):
        spans = {AnnotatedSpan(start, start + len(mention), label_id) for _, start in group}
        yield project.get_sentence(sentence_id), spans
