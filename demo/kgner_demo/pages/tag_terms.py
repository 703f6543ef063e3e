"""The Tag page's term list: uploading, editing and downloading it."""

from pathlib import Path
from tempfile import TemporaryDirectory

from kgner.base.errors import InputError
from kgner.inputs.label_descriptions import parse_labels
from kgner.knowledge.graph_files import to_fact
from kgner.text.evidence import Fact
from kgner_demo.frame.actions import UploadPath
from kgner_demo.model_registry import UPLOAD_PREFIX
from kgner_demo.pages.tag_base import TagPageBase
from kgner_demo.render.terms import TERMS_PER_PAGE, render_terms_card
from kgner_demo.term_lists import add_missing_types, edit_term_list, read_term_list

MAX_INFERRED_LABEL_COUNT = 12  # more types than this are not used as labels


class TermActions(TagPageBase):
    def _find_term_list(self) -> Path | None:
        state = self.state
        reads_graph = self.registry.get_source_kind(state.model) == "graph"
        if not (self.is_reviewer and reads_graph and state.graph.startswith(UPLOAD_PREFIX)):
            return None
        return self.workspace.list_uploads("graph").get(state.graph.removeprefix(UPLOAD_PREFIX))

    def _get_term_list(self) -> Path:
        if (path := self._find_term_list()) is None:
            raise InputError("no uploaded term list is selected. Upload one first.")
        return path

    def do_upload_terms(self, files: list[UploadPath]) -> None:
        """Terms without a type get the single typed label. If no label is typed, the types become the labels."""
        state, accepts_labels = self.state, self.accepts_labels(self.state.model)
        descriptions = list(parse_labels(state.labels).values()) if accepts_labels and state.labels.strip() else []
        with TemporaryDirectory() as directory:
            self.do_upload("graph", [add_missing_types(file, descriptions, Path(directory)) for file in files], "graph")
        facts = read_term_list(self._get_term_list()).facts
        types = dict.fromkeys(fact.tail for fact in facts if not fact.is_non_entity)
        if accepts_labels and not descriptions and len(types) <= MAX_INFERRED_LABEL_COUNT:
            state.labels = ",".join(types)

    def do_save_term(self, head: str, relation: str, tail: str, term: Fact | None = None) -> None:
        """Add the triple. It replaces `term`, if that is not None."""
        self._replace_term(term, to_fact([head, relation, tail]))
        if term is None:
            self.state.term_search, self.state.term_page = "", 0

    def do_delete_term(self, term: Fact) -> None:
        self._replace_term(term, None)

    def _replace_term(self, old_term: Fact | None, new_term: Fact | None) -> None:
        original_name = self._get_term_list().name
        saved_name = edit_term_list(self.workspace, original_name, old_term, new_term)
        self.state.update({"graph": UPLOAD_PREFIX + saved_name, "earlier": None, "is_own": True})
        if saved_name != original_name:
            self.add_notes(self.words("tag_list_copied", name=saved_name, original=original_name))

    def do_download_terms(self) -> None:
        path = self._get_term_list()
        self.create_download(path.name).write_bytes(path.read_bytes())

    def render_term_list(self) -> None:
        if path := self._find_term_list():
            state, term_list = self.state, read_term_list(path)
            matches = term_list.search_facts(state.term_search)
            state.term_page = min(state.term_page, max(len(matches) - 1, 0) // TERMS_PER_PAGE)
            self.parts["terms"] = render_terms_card(
                path.name, len(term_list.facts), matches, state.term_search, state.term_page, self.words
            )
