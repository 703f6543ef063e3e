"""The base of the Errors and Compare pages: selecting data and systems, and running them."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from threading import Lock
from typing import Any, ClassVar, Literal

from cachetools import LRUCache, cached

from kgner.analysis.cells import CELL_PREFIX, list_cells_for_split
from kgner.analysis.prediction_join import MissingPredictionsError
from kgner.analysis.system_loading import SCORING_PRECISION
from kgner.analysis.systems import EvaluationTask
from kgner.annotation import facts, importing
from kgner.annotation.labels import get_label_descriptions
from kgner.annotation.project import Project
from kgner.base.errors import InputError
from kgner.base.markup import Child, h
from kgner.base.messages import format_message
from kgner.data import DECODING_RULES
from kgner.data.formats import Dataset
from kgner.inputs.label_descriptions import parse_labels
from kgner.knowledge.source_specs import NONE
from kgner.text.doc import Doc
from kgner.text.labels import format_label_mapping, parse_label_mapping
from kgner.text.normalization import normalize_text
from kgner_demo.frame.actions import NonNegativeInt64
from kgner_demo.frame.page import Page
from kgner_demo.frame.state import PageState
from kgner_demo.jobs import ProgressCallback
from kgner_demo.model_registry import UPLOAD_PREFIX
from kgner_demo.pages.dataset_options import PROJECT_PREFIX, DatasetOption, get_dataset_options, resolve_dataset_option
from kgner_demo.pages.projects import open_as_account
from kgner_demo.pages.systems import PROJECT_SOURCE, ScoringSetup, SystemLoader, SystemSelection, is_model
from kgner_demo.render import forms, scoring


class ScoringState(PageState):
    """The field names are also the parameters of copied links."""

    data: str = ""
    labels: str = ""  # for models that take labels by name; by default the data's
    mapping: str = ""
    last_mapping: str = ""  # of the previous data or systems
    missing: Literal["refuse", "empty"] = "refuse"
    rule: str = DECODING_RULES[0]
    precision: Literal["fp32", "int8", "fp16"] = "fp32"
    facet: str = ""  # with `value`, the filter of the sentence list
    value: str = ""
    page: NonNegativeInt64 = 0


class StaleResultError(InputError):
    """An action refers to a sentence that the current results lack."""

    def __init__(self) -> None:
        super().__init__(format_message("the results have changed since this was shown. Choose again."))


@cached(LRUCache(8), key=lambda key, build_task: key, lock=Lock())
def _get_cached_task(key: Hashable, build_task: Callable[[], EvaluationTask]) -> EvaluationTask:
    """Reusing a task reuses its cached properties, so a click does not iterate over the data."""
    return build_task()


class ScoringPage[S: ScoringState](Page[S]):
    system_fields: ClassVar[tuple[str, ...]]  # the state fields that select systems

    def apply_control_fields(self, fields: Mapping[str, Any]) -> None:
        """`mapping` and `missing` are reset when the data or a system changes."""
        state = self.state
        changed_fields = {
            name for name in ("data", *self.system_fields) if name in fields and fields[name] != getattr(state, name)
        }
        if changed_fields:
            state.update({"mapping": "", "last_mapping": state.mapping or state.last_mapping, "missing": "refuse"})
        if "data" in changed_fields:
            # An experiment cell has predictions for one split only.
            cell_fields = (name for name in self.system_fields if str(getattr(state, name)).startswith(CELL_PREFIX))
            state.update(dict.fromkeys(["labels", *cell_fields], ""))
        state.update({"page": 0, **fields})

    def apply_link_fields(self, fields: Mapping[str, Any]) -> None:
        """A link starts from the default state, so the tab's earlier settings cannot affect its results."""
        self.state = self.state_type()
        self.state.update(fields)

    def wait_for_predictions[T](self, key: Hashable, job: Callable[[ProgressCallback], T]) -> T:
        """As `wait_for`. If a file lacks texts, the page offers to score those as empty."""
        try:
            return self.get_job_result(key, job)
        except MissingPredictionsError as error:
            self.parts["waiting"] = scoring.render_missing_prompt(error.mismatch, self.words)
            raise

    @cached_property
    def _unavailable_names(self) -> list[str]:
        """The selected data, systems and sources that this server lacks."""
        return []

    def _render_select(self, field: str, caption: str, options: Mapping[str, str], default: str = "") -> Child:
        """Render the control of `field`. A value outside `options` is reported, and never replaced by another."""
        value = getattr(self.state, field) or self.state.select_option(field, options, default)
        if value not in options:
            self._unavailable_names.append(name := value.removeprefix(UPLOAD_PREFIX)[:60])
            options = {value: self.words("unavailable_option", name=name), **options}
        return forms.render_select(field, caption, options, value)

    def check_available(self) -> None:
        """Raise InputError if a rendered control has a value that this server lacks."""
        if self._unavailable_names:
            names = ", ".join(dict.fromkeys(self._unavailable_names))
            raise InputError("there is no {names} here. Upload it, or choose another from the list.", names=names)

    def render_data_select(self, extra_options: Mapping[str, str], default: str) -> Child:
        options = {**extra_options, **get_dataset_options(self.registry, self.words, ("dev", "test"))}
        return self._render_select("data", self.words("data"), options, default)

    @property
    def selected_data(self) -> DatasetOption:
        return resolve_dataset_option(self.workspace, self.state.data)

    @property
    def _project(self) -> Project | None:
        is_project = self.state.data.startswith(PROJECT_PREFIX) and not self._unavailable_names
        return self.selected_data.project if is_project else None

    def _get_explicit_labels(self) -> Mapping[str, str] | None:
        """Return the user's labels, or else the project's, with their descriptions."""
        if self.state.labels.strip():
            return parse_labels(self.state.labels)
        return get_label_descriptions(self._project) if self._project and not self.state.mapping.strip() else None

    @cached_property
    def system_options(self) -> dict[str, str]:
        uploads = {UPLOAD_PREFIX + name: name for name in self.workspace.list_uploads("predictions")}
        return (
            self.registry.get_model_names() | uploads | {name: name for name in list_cells_for_split(self.state.data)}
        )

    def select_system(self, field: str, default: str, seeds: Sequence[str] = ()) -> tuple[SystemSelection, Child]:
        """Return the system in the state field `field`, and the controls of that system and its knowledge source."""
        options, translate = self.system_options, self.words
        system_select = self._render_select(field, translate("system"), options, default)
        run, source, source_field = getattr(self.state, field), "", f"{field}_source"
        self._unavailable_names.extend(seed.removeprefix(UPLOAD_PREFIX)[:60] for seed in seeds if seed not in options)
        source_controls: Child = None
        if kind := self.registry.get_source_kind(run) if run in options and is_model(run) else None:
            sources = {"": translate("model_own")}
            sources |= {PROJECT_SOURCE: translate("project_knowledge")} if self._project else {}
            sources |= self.registry.get_source_names(kind) | {NONE: translate("no_source")}
            known_sources = {PROJECT_SOURCE, *self.registry.get_sources("graph"), *self.registry.get_sources("search")}
            if getattr(self.state, source_field) in known_sources:  # it may belong to the previous model or data
                self.state.select_option(source_field, sources)
            source_controls = [
                self._render_select(source_field, translate(kind), sources),
                forms.render_file_input(translate(f"add_{kind}"), "upload", "link", kind=kind, field=source_field),
            ]
            source = getattr(self.state, source_field)
        runs = tuple(dict.fromkeys([run, *seeds]))
        name = options.get(run, run) + (f"@{Path(source).name}" if source else "")
        selection = SystemSelection(f"{name} +{len(runs) - 1}" if len(runs) > 1 else name, runs, source)
        upload = forms.render_file_input(
            translate("upload_predictions"), "upload", "link", kind="predictions", field=field
        )
        return selection, [h("div.select-group", system_select, upload), h("div.select-group", source_controls)]

    def render_advanced_settings(self, selections: Sequence[SystemSelection]) -> Child:
        """Render the label mapping, and the settings that a selected model accepts. Collapsed unless one is set."""
        state, translate = self.state, self.words
        models = self.system_options.keys() & {selection.model for selection in selections}
        accepted = {name for model in models if model for name in self.registry.get_supported_settings(model)}
        precisions = {name: translate(f"precision_{name}") for name in (SCORING_PRECISION, "int8", "fp16")}
        labels_hint = translate("target_labels_placeholder")
        fields = {
            "mapping": forms.render_input(
                "mapping", translate("mapping"), state.mapping, placeholder="PER.NAM=PER, PER.NOM="
            ),
            "labels": forms.render_input("labels", translate("target_labels"), state.labels, placeholder=labels_hint),
            "precision": forms.render_select("precision", translate("numeric_precision"), precisions, state.precision),
        }
        visible_fields = {name: field for name, field in fields.items() if name in {"mapping", *accepted}}
        is_customized = bool(state.mapping or state.labels) or state.precision != SCORING_PRECISION
        last_mapping = "" if state.mapping else state.last_mapping
        return scoring.render_advanced_settings(visible_fields, is_customized, last_mapping, translate)

    def load_dataset(self) -> Dataset:
        return self.selected_data.load_dataset(self.state.select_option("rule", DECODING_RULES))

    def load_setup(
        self, data_key: Hashable, task_factory: Callable[..., EvaluationTask], selections: Sequence[SystemSelection]
    ) -> ScoringSetup:
        """Load the task and `selections`, and check their labels.

        Args:
            data_key: Changes whenever the data does.
            task_factory: Takes `mapping`, `missing` and `cache_directory`.
            selections: The systems to load.
        """
        state, limit, directory = self.state, self.limits.scoring_characters, self.workspace.prediction_directory

        def build_task() -> EvaluationTask:
            task = task_factory(
                mapping=parse_label_mapping(state.mapping), missing=state.missing, cache_directory=directory
            )
            if sum(len(doc.text) for doc in task.docs) > limit:
                raise InputError("the data is past the limit of {limit:,} characters. Give a part of it.", limit=limit)
            return task

        key = data_key, state.mapping, state.missing, state.rule, directory
        task, labels = _get_cached_task(key, build_task), self._get_explicit_labels()
        loader = SystemLoader(self.registry, task, key, self._project, state.rule, state.precision)
        # The first load may have to download and index a graph.
        self.get_job_result(("load", *selections), lambda _: bool(loader.load_setup(selections, labels)), "loading")
        setup = loader.load_setup(selections, labels)
        compatibility = task.get_label_compatibility(setup.systems)
        self.parts["labels"] = scoring.render_mapping_prompt(compatibility, self.words)
        compatibility.check_labels()
        return setup

    def get_verified_text(self, docs: Sequence[Doc], index: int, text_hash: str) -> str:
        """Return the text at `index`, if it is still the one that a button was rendered for."""
        if index >= len(docs) or scoring.hash_text(docs[index]) != text_hash:
            raise StaleResultError
        return docs[index].text

    def open_on_tag_page(self, selection: SystemSelection, labels: Mapping[str, str] | None, text: str) -> None:
        if selection.model is None:
            raise InputError("a file of predictions has no evidence to show. Choose a model.")
        fields: dict[str, Any] = {"text": text, "model": selection.model, "source": selection.source}
        if labels and "labels" in self.registry.get_supported_settings(selection.model):
            fields["labels"] = format_label_mapping(labels)
        if selection.source == PROJECT_SOURCE and self._project:
            normalized_text = normalize_text(text)
            matching_facts = [
                fact
                for fact in facts.list_evaluation_facts(self._project)
                if normalize_text(fact.head) in normalized_text
            ]
            fields |= {"source": NONE, "edits": {"facts": matching_facts}}
        self.navigate_to("tag", **fields)

    def create_project(self, title: str, dataset: Dataset) -> str:
        """Create an annotation project from `dataset`, and return its key."""
        key = self.workspace.create_project(title)
        project = self.workspace.list_projects()[key]
        project.set_setting("model", "")  # the texts come with spans, so they need no pre-annotation
        try:
            importing.import_dataset(open_as_account(project, self.account), dataset, self.limits.sentence_count)
        except InputError:
            project.path.unlink()
            raise
        return key
