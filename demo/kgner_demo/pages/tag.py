"""The Tag page: the entities of a text, and the effect of the evidence on them."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from kgner.base.errors import InputError
from kgner.base.markup import Child
from kgner.knowledge.graph_files import to_fact
from kgner.knowledge.retrieval import USER_PASSAGE_SOURCE, split_passage
from kgner.tagging.tagger import Tagger
from kgner.tagging.what_if import EvidenceEdits, WhatIfResult
from kgner.text.evidence import Fact
from kgner_demo.frame.actions import NonNegativeInt64
from kgner_demo.frame.page import JobPendingError
from kgner_demo.pages.tag_entities import EntityActions
from kgner_demo.pages.tag_settings import SettingsPanel
from kgner_demo.pages.tag_state import OPTION_NAMES, TagCase, get_first_example, load_examples
from kgner_demo.pages.tag_terms import TermActions
from kgner_demo.render import tag_input
from kgner_demo.render.parts import render_empty_card, render_slots
from kgner_demo.render.tag_result import render_evidence_panels, render_result_card
from kgner_demo.render.tag_view import TagView
from kgner_demo.trials import TRIAL_CACHE

MAX_USER_EVIDENCE_COUNT = 100
MAX_FIELD_LENGTH = 2000  # characters


class TagPage(TermActions, EntityActions, SettingsPanel):
    layout = render_slots("input examples waiting result entities panels terms settings coverage")

    def apply_control_fields(self, fields: Mapping[str, Any]) -> None:
        """A new text keeps the user's facts and passages, and enables all evidence again."""
        state = self.state
        changed_names = {name for name, value in fields.items() if getattr(state, name, value) != value}
        if "text" in changed_names:
            self.limits.validate_text(fields["text"])
        if changed_names & {"text", "file"}:
            state.edits, state.is_own = replace(state.edits, off=()), True
            state.reset_selection()
        elif "model" in changed_names:
            state.update(dict.fromkeys(["earlier", *OPTION_NAMES]) | {"full": False})
        elif changed_names & {"labels", "graph", "search", "keeps_model_graph", "full", *OPTION_NAMES}:
            state.record_previous_settings()
        elif changed_names & {"window", "document", "mention"}:
            state.update({"earlier": None, "mention": None, "window": 0})
        state.update({f"{name}_page": 0 for name in ("term", "entity") if f"{name}_search" in changed_names})
        state.update(fields)

    def apply_link_fields(self, fields: Mapping[str, Any]) -> None:
        """Open a new case with `fields`. Without `text` it keeps the text; `source` sets `graph` or `search`."""
        case = TagCase(model=self.registry.default_model, text=self.state.text, file=self.state.file)
        case.update({"file": ""} | dict(fields) if "text" in fields else fields)
        self.limits.validate_text(case.text)
        if "source" in fields and (kind := self.registry.get_source_kind(case.model)):
            case.update({kind: fields["source"]})
        self.state.open_case(case, self.state.is_own and "text" not in fields)

    def do_open_example(self, index: NonNegativeInt64) -> None:
        if index < len(load_examples()):
            self.state.open_case(TagCase.from_example(load_examples()[index]))

    def do_restore_case(self, key: str) -> None:
        if case := next((case for case in self.state.set_aside if case.key == key), None):
            self.state.open_case(case, is_modified=True)

    def do_toggle_evidence(self, evidence: Fact | str, value: bool) -> None:
        self._set_edits(self.state.edits.toggle_evidence(evidence, value))

    def do_delete_evidence(self, evidence: Fact | str) -> None:
        self._set_edits(self.state.edits.remove_evidence(evidence))

    def do_save_evidence(
        self, evidence: Fact | str | None = None, head: str = "", relation: str = "", tail: str = "", passage: str = ""
    ) -> None:
        """Add `passage`, or else the triple. It replaces `evidence`, if that is not None."""
        if max(map(len, (head, relation, tail, passage))) > MAX_FIELD_LENGTH:
            raise InputError("a fact or passage exceeds {limit:,} characters. Shorten it.", limit=MAX_FIELD_LENGTH)
        edits = self.state.edits if evidence is None else self.state.edits.remove_evidence(evidence)
        passage_texts: list[Fact | str] = [part.text for part in split_passage(passage, USER_PASSAGE_SOURCE)]
        for new_evidence in passage_texts or [to_fact([head, relation, tail])]:
            edits = edits.add_evidence(new_evidence)
        if len(edits.facts) + len(edits.passages) > MAX_USER_EVIDENCE_COUNT:
            raise InputError(
                "you can add up to {limit} facts and passages on this page. Upload more as a file.",
                limit=MAX_USER_EVIDENCE_COUNT,
            )
        self._set_edits(edits)

    def do_reset_evidence(self) -> None:
        self._set_edits(EvidenceEdits())

    def _set_edits(self, edits: EvidenceEdits) -> None:
        if edits != self.state.edits:
            self.state.record_previous_settings()
            self.state.edits = edits

    def render(self) -> None:
        state, default_model, models = self.state, self.registry.default_model, self.registry.get_model_names()
        if not state.model_fields_set:  # a new browser tab
            state.open_case(TagCase.from_example(get_first_example(default_model)))
        kind = self.registry.get_source_kind(state.select_option("model", models, default_model))
        if kind:
            state.select_option(kind, self.get_source_options(kind))
        state.select_option("file", ["", *self.list_text_files()])
        history = [tag_input.RecentText(case.key, case.caption) for case in state.set_aside]
        self.parts["examples"] = tag_input.render_examples(load_examples(), models, history, self.words)
        tagger, texts = None, []
        try:
            texts = self.load_texts()
            state.document = min(state.document, len(texts) - 1)
            tagger = self.get_tagger(state)
            with suppress(JobPendingError):
                window_count = self._render_result(tagger, texts[state.document].text, kind)
                if window_count > 1 or state.file:
                    self.render_entity_table(tagger)
        finally:  # these parts have the controls that correct an error
            self.parts["input"] = self._render_input_card(models, kind, len(texts))
            self.render_term_list()
            if kind:
                self.render_settings(tagger, kind)

    def _render_input_card(self, models: Mapping[str, str], kind: str | None, text_count: int) -> Child:
        state, translate, label_controls = self.state, self.words, None
        if state.file:
            text_control = tag_input.render_open_file(state.file, state.document, text_count, translate)
        else:
            text_control = tag_input.render_textarea(state.text, translate)
        model_controls = [tag_input.render_model_switch(state.model, models, translate)]
        if self.is_reviewer:
            model_controls.append(tag_input.render_file_controls(state.file, self.list_text_files(), translate))
        if self.accepts_labels(state.model):
            source_controls = self.render_source_controls(kind) if kind else None
            label_controls = tag_input.render_label_controls(state.labels, source_controls, translate)
        footer = [label_controls, self.render_replaced_graph_notice() if kind == "graph" else None]
        return tag_input.render_input_card(text_control, model_controls, footer, translate)

    def _render_result(self, tagger: Tagger, text: str, kind: str | None) -> int:
        """Fill the parts `result` and `panels`, and return the number of windows in `text`."""
        try:
            result, previous_result = self.tag_text(tagger, text)
        except JobPendingError:
            self._render_previous_panels(text, kind)
            raise
        if not result.trial.windows:
            self.parts["result"] = render_empty_card(self.words("empty"))
            return 0
        view = self._create_view(result.trial, tagger, kind)
        previous_entities = previous_result.trial.doc.entities if previous_result else None
        view = replace(view, effects=tuple(result.get_effects(view.window_index)), previous_entities=previous_entities)
        glosses = (example["gloss"][self.words.language] for example in load_examples() if example["text"] == text)
        error = self.localize_message(view.error) if view.error else ""
        self.parts["result"] = render_result_card(view, error, next(glosses, ""), self.words)
        self.parts["panels"] = render_evidence_panels(view, self.words)
        return len(result.trial.windows)

    def _render_previous_panels(self, text: str, kind: str | None) -> None:
        """Keep the evidence rows editable while a job tags `text` again."""
        setup = self.get_previous_setup()
        if setup and (result := TRIAL_CACHE.find_result(setup[0], text, setup[1])) and result.trial.windows:
            view = self._create_view(replace(result.trial, edits=self.state.edits), result.tagger, kind)
            self.parts["panels"] = render_evidence_panels(view, self.words)

    def _create_view(self, trial: WhatIfResult, tagger: Tagger, kind: str | None) -> TagView:
        state = self.state
        requested_index = state.window if state.mention is None else trial.find_window_index(state.mention)
        state.window = min(requested_index, len(trial.windows) - 1)
        return TagView(trial, kind, tagger.labels, state.window, selected_offset=state.mention)
