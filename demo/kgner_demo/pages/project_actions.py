"""The Annotate page's actions that create, delete, import into and export a project."""

import shutil
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from kgner.annotation import facts, importing, labels, retraining, team
from kgner.annotation.project import MAX_PROJECT_NAME_LENGTH
from kgner.base.errors import InputError, KgnerError
from kgner.base.paths import get_bundled_directory
from kgner.data import SPLITS, formats
from kgner.data.documents import is_document
from kgner.data.formats import Dataset, Entry
from kgner.data.formats.tables import to_csv
from kgner.data.formats.writers import WRITERS
from kgner.text.doc import Doc
from kgner_demo.frame.actions import UploadPath
from kgner_demo.pages.pre_annotation_actions import PreAnnotationActions
from kgner_demo.render import annotate

FILE_SUFFIXES = {"label-studio": "label-studio.json", "doccano": "doccano.jsonl"}


class ProjectActions(PreAnnotationActions):
    def do_create(self, value: str) -> None:
        self.require_reviewer()
        key = self.workspace.create_project(value)
        self.apply_control_fields({"project": key, "project_id": self.workspace.list_projects()[key].get_setting("id")})

    def do_create_sample(self) -> None:
        """Create a project from the bundled example sentences, without their annotations."""
        docs = formats.read_dataset(get_bundled_directory("examples") / "labelled.jsonl").docs
        self.do_create(self.words("sample_name"))
        labels.add_labels(
            self.get_managed_project(), dict.fromkeys(span.label for doc in docs for span in doc.entities)
        )
        self._import_texts([doc.text for doc in docs])

    def do_delete(self) -> None:
        """Move the project's file to `deleted/`; in public mode, delete it."""
        project = self.get_managed_project()
        self.stop_background_work(project)
        if not self.registry.public:
            backup_path = self.workspace.get_unused_path("deleted", project.path.stem, project.path.suffix)
            backup_path.parent.mkdir(exist_ok=True)
            project.copy_to(backup_path)
        shutil.rmtree(retraining.get_models_directory(project), ignore_errors=True)
        project.path.unlink()

    def do_import(self, file: UploadPath, as_annotator: bool = False) -> None:
        self._import_file(file, file.stem.strip()[:60] if as_annotator else "")
        if not is_document(file):  # the other pages read uploads as records
            self.store_upload("data", file)

    def do_import_upload(self, value: str) -> None:
        self._import_file(self.get_upload("data", value))

    def do_import_pasted(self, value: Annotated[str, Field(max_length=1_000_000)]) -> None:
        self.require_reviewer()
        if not (texts := [line.strip() for line in value.splitlines() if line.strip()]):
            raise InputError("no text was pasted. Enter one text per line.")
        self._import_texts(texts)

    def _import_file(self, file: Path, annotator: str = "") -> None:
        self.require_reviewer()
        dataset = (
            importing.read_document_dataset(file)
            if is_document(file)
            else formats.read_dataset(file, allow_unlabelled=True)
        )
        self._import_dataset(dataset, file.stem, annotator)

    def _import_texts(self, texts: list[str]) -> None:
        name = self.words("pasted_name")
        self._import_dataset(Dataset(name, entries=[Entry(Doc(text), False) for text in texts]), name)

    def _import_dataset(self, dataset: Dataset, project_name: str, annotator: str = "") -> None:
        """Import into the page's project. In an empty workspace, create the project `project_name` first."""
        if is_first_project := not self.workspace.list_projects():
            self.do_create(project_name[:MAX_PROJECT_NAME_LENGTH])
        project = self.get_managed_project()
        try:
            report = importing.import_dataset(project, dataset, self.limits.sentence_count, annotator)
        except KgnerError:
            if is_first_project:
                project.path.unlink()
            raise
        self.add_notes(self.words("import_report", **vars(report)), *report.notes)
        progress = team.count_progress(project)
        self.apply_control_fields(
            {"show": next((state for state in ("disputed", "todo") if progress.get(state)), "all")}
        )
        self.reload_suggestions()

    def do_download(self, what: Literal["project", "facts", "terms"]) -> None:
        project = self.get_managed_project()
        if what == "project":
            project.copy_to(self.create_download(project.path.name))
        elif what == "facts":
            triples = [("head", "relation", "tail"), *(fact[:3] for fact in facts.list_facts(project))]
            self.send_text_download(f"{project.path.stem}-facts.csv", to_csv(triples))
        else:
            pairs = [("word", "type"), *((term.head, term.tail) for term in facts.list_terms(project))]
            self.send_text_download(f"{project.path.stem}-terms.csv", to_csv(pairs))

    def do_export(self) -> None:
        project, state = self.get_managed_project(), self.state
        subset, format_name = (
            state.select_option("subset", annotate.EXPORT_SUBSETS),
            state.select_option("format", WRITERS),
        )
        entries = project.list_entries(subset if subset in SPLITS else None, state.unit == "sentences")
        exported = [entry for entry in entries if entry.finished or subset == "all"]
        if not exported:
            raise InputError(
                "no text there is finished, so the file would be empty. "
                "Press Enter on each of its sentences, or export sentences."
            )
        notes: list[str] = []
        file_name = f"{project.path.stem}.{FILE_SUFFIXES.get(format_name, format_name)}"
        self.send_text_download(file_name, "".join(WRITERS[format_name](exported, notes)))
        self.add_notes(self.words("exported", count=len(exported), omitted_count=len(entries) - len(exported)), *notes)

    def draw_export(self) -> None:
        self.state.select_option("subset", annotate.EXPORT_SUBSETS)
        self.state.select_option("format", WRITERS)
        self.parts["export"] = annotate.render_export_card(self.state, self.words)
