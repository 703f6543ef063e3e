"""The Tag page's files of texts, and its table of entities for a long text or a file."""

import json
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from kgner.analysis.entities import EntityName, EntityTable
from kgner.base.errors import InputError
from kgner.base.markup import h
from kgner.data import load_data
from kgner.data.documents import is_document, read_files
from kgner.knowledge.graph import FactSource
from kgner.tagging.tagger import Capability, Tagger
from kgner.tagging.what_if import EvidenceEdits, may_differ, stream_with_edits
from kgner.text.doc import Doc
from kgner.text.normalization import normalize_text
from kgner_demo.frame.actions import UploadPath
from kgner_demo.jobs import ProgressCallback
from kgner_demo.model_registry import UPLOAD_PREFIX
from kgner_demo.pages.tag_base import TagPageBase
from kgner_demo.render.entities import (
    ENTITIES_PER_PAGE,
    MENTIONS_PER_PAGE,
    EntityTableView,
    render_entities_card,
    render_mentions_card,
)
from kgner_demo.uploads import validate_upload_size
from kgner_demo.workspace import get_file_signature

MAX_TABLE_EDIT_COUNT = 2000


@lru_cache(3)
def _read_texts(path: Path, _file_signature: Hashable) -> list[Doc]:
    return [entry.doc for entry in load_data(path, allow_unlabelled=True).entries]


class EntityActions(TagPageBase):
    def list_text_files(self) -> dict[str, Path]:
        """Return the uploads by name. An annotator gets none, since they may contain gold labels."""
        uploads = self.workspace.list_uploads("data") if self.is_reviewer else {}
        return {UPLOAD_PREFIX + name: path for name, path in uploads.items()}

    def load_texts(self) -> list[Doc]:
        """Return the texts of the selected file, or else the typed text. The list is never empty."""
        if (path := self.list_text_files().get(self.state.file)) is None:
            return [Doc(self.state.text)]
        docs = _read_texts(path, get_file_signature(path))
        self._validate_character_count(sum(len(doc.text) for doc in docs))
        return docs or [Doc("")]

    def do_open_files(self, files: list[UploadPath]) -> None:
        """Documents, or several files, are stored as one JSONL upload in which a text's `id` is its file name."""
        self.require_reviewer()
        if not files or (len(files) == 1 and not is_document(files[0])):
            self.do_upload("data", files, "file")
            return
        validate_upload_size(files, self.limits)
        notes, errors, records, character_count = list[str](), list[str](), [], 0
        for doc in read_files(files, self.limits.text_characters, notes, errors):
            self._validate_character_count(character_count := character_count + len(doc.text))
            file_name = Path(str(doc.fields.get("source_file") or doc.fields["file"])).name
            records.append(json.dumps({"id": file_name, "text": doc.text}, ensure_ascii=False) + "\n")
        if errors and not records:
            raise InputError(errors[0])
        with TemporaryDirectory() as directory:
            path = Path(directory) / f"{files[0].stem}{'-etc' if len(files) > 1 else ''}.jsonl"
            path.write_text("".join(records), "utf-8", "replace")
            self.do_upload("data", [path], "file")
        self.add_notes(*errors, *notes)

    def _validate_character_count(self, character_count: int) -> None:
        if character_count > (limit := self.limits.scoring_characters):
            raise InputError("the data is past the limit of {limit:,} characters. Give a part of it.", limit=limit)

    def do_merge_entities(self, target: EntityName, other: EntityName) -> None:
        self._add_table_edit(target, other)

    def do_separate_name(self, name: EntityName) -> None:
        self._add_table_edit(name, None)

    def _add_table_edit(self, name: EntityName, other: EntityName | None) -> None:
        if len(self.state.regrouped) >= MAX_TABLE_EDIT_COUNT:
            raise InputError(
                "you can make up to {limit:,} merges on this page. Put the aliases in a graph.",
                limit=MAX_TABLE_EDIT_COUNT,
            )
        self.state.regrouped, self.state.is_own = [*self.state.regrouped, (name, other)], True

    def do_download_entities(self) -> None:
        self.send_text_download("entities.csv", self._build_entity_table(self.get_tagger(self.state)).to_csv())

    def render_entity_table(self, tagger: Tagger) -> None:
        state, entities = self.state, self._build_entity_table(tagger).list_entities()
        selected = next((entity for entity in entities if state.entity in entity.names), None)
        query = normalize_text(state.entity_search)
        matches = [
            entity
            for entity in entities
            if any(query in normalize_text(name.text + name.label) for name in entity.names)
        ]
        last_mention_page = (len(selected.mentions) - 1) // MENTIONS_PER_PAGE if selected else 0
        state.entity_page = min(state.entity_page, max(len(matches) - 1, 0) // ENTITIES_PER_PAGE)
        state.mention_page = min(state.mention_page, last_mention_page)
        if entities:
            view = EntityTableView(entities, matches, selected, tagger.labels, is_file=bool(state.file))
            self.parts["entities"] = h(
                "div.panels",
                render_entities_card(view, state.entity_search, state.entity_page, self.words),
                render_mentions_card(view, state.mention_page, self.words),
            )

    def _build_entity_table(self, tagger: Tagger) -> EntityTable:
        edits = self.state.edits
        enabled_facts = [fact for fact in edits.facts if not edits.is_disabled(fact)]
        table = EntityTable(self._tag_all_texts(tagger), _get_local_graph(tagger), enabled_facts)
        for name, other in self.state.regrouped:
            if other:
                table.merge_entities(name, other)
            else:
                table.separate_name(name)
        return table

    def _tag_all_texts(self, tagger: Tagger) -> Sequence[Doc]:
        state, texts, edits = self.state, self.load_texts(), self.state.edits
        if not state.file:
            return [self.tag_text(tagger, state.text)[0].trial.doc]
        key = ("file", tagger.fingerprint, state.file, get_file_signature(self.list_text_files()[state.file]))
        previous_edits = state.earlier.edits if state.earlier else edits
        previous_docs = self.jobs.get_cached_result((*key, previous_edits))
        return self.get_job_result(
            (*key, edits),
            lambda report: _tag_changed_texts(tagger, texts, edits, previous_docs, previous_edits, report),
            "entities",
        )


def _tag_changed_texts(
    tagger: Tagger,
    texts: Sequence[Doc],
    edits: EvidenceEdits,
    previous_docs: Sequence[Doc] | None,
    previous_edits: EvidenceEdits,
    report_progress: ProgressCallback,
) -> list[Doc]:
    """Tag `texts` with `edits`, reusing each of `previous_docs` that the change from `previous_edits` cannot affect."""
    docs = list(previous_docs or texts)
    indices = [
        index for index, doc in enumerate(texts) if previous_docs is None or may_differ(doc.text, previous_edits, edits)
    ]
    report_progress(0, len(indices))
    tagged_docs = stream_with_edits(tagger, (texts[index].text for index in indices), edits)
    for completed_count, (index, doc) in enumerate(zip(indices, tagged_docs, strict=True), 1):
        if doc.error:
            raise InputError(doc.error)
        docs[index] = replace(doc, readings=(), fields=texts[index].fields)
        report_progress(completed_count, len(indices))
    return docs


def _get_local_graph(tagger: Tagger) -> FactSource | None:
    """Return None for a live graph, which would get one request for each name."""
    opened = None if Capability.PASSAGES in tagger.capabilities else tagger.source
    return opened.source if opened and opened.summary.size is not None else None
