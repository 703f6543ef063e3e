"""The Train page: configures, previews, starts and monitors training runs."""

import threading
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, get_args

from kgner.annotation import facts, labels, retraining
from kgner.base.errors import InputError, KgnerError
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.markup import Html
from kgner.inputs.config import OPEN_MODEL, Arch, ModelConfig
from kgner.inputs.label_descriptions import get_default_description, parse_labels
from kgner.knowledge.source_specs import DEFAULT, NONE, list_wikipedia_parts
from kgner.training.augmentation.template_sampler import GENERAL_LABELS
from kgner.training.preview import TrainingPreview, preview_training
from kgner.training.runs import MODEL_DIRECTORY, TrainingRun
from kgner.training.settings import PRESETS, parse_setting
from kgner.training.setup import prepare_training
from kgner_demo.frame.page import Page
from kgner_demo.frame.state import PageState
from kgner_demo.model_registry import RUN_PREFIX, UPLOAD_PREFIX
from kgner_demo.pages.dataset_options import PROJECT_PREFIX, DatasetOption, get_dataset_options, resolve_dataset_option
from kgner_demo.pages.planned_run import (
    KNOWLEDGE_DIRECTORY,
    MAX_UNLABELLED_SENTENCES,
    TEXTS_FILE,
    PlannedRun,
    write_texts_file,
)
from kgner_demo.pages.projects import get_last_project_key, set_last_project_key
from kgner_demo.render.parts import render_columns
from kgner_demo.render.train import ProjectCounts, render_preview, render_run, render_run_form, render_run_list
from kgner_demo.workspace import sanitize_file_name

MAX_DISTILLATION_SENTENCES = 30_000
_START_LOCK = threading.Lock()


class TrainState(PageState):
    """Browsers store these fields by name."""

    data: str = ""
    followed: str = ""  # the user's last used project, as of the previous render
    arch: str = "kgner"
    start: str = ""
    source: str = ""
    with_own: bool = True  # add the project's terms and facts to the graph
    with_unlabelled: bool = False
    labels: str = ""
    preset: str = ""
    name: str = ""
    seed: str = ""
    epochs: str = ""
    settings: str = ""
    run: str = ""


class TrainPage(Page[TrainState]):
    state_type = TrainState
    layout = render_columns("", "choose waiting preview", "run runs")

    def apply_control_fields(self, fields: Mapping[str, Any]) -> None:
        self.state.update({"labels": "", **fields} if "data" in fields else fields)
        if "data" in fields and self.state.data.removeprefix(PROJECT_PREFIX) in self.workspace.list_projects():
            self.state.followed = self.state.data.removeprefix(PROJECT_PREFIX)
            set_last_project_key(self.workspace, self.account, self.state.followed)

    def _select_dataset(self, options: Mapping[str, str]) -> DatasetOption:
        """The selection changes to each project that the user opens on the Annotate page."""
        state, project_key = self.state, get_last_project_key(self.workspace, self.account)
        if project_key != state.followed and PROJECT_PREFIX + project_key in options:
            state.update({"data": PROJECT_PREFIX + project_key, "followed": project_key, "labels": ""})
        first_project = next((name for name in options if name.startswith(PROJECT_PREFIX)), "")
        return resolve_dataset_option(self.workspace, state.select_option("data", options, first_project))

    def _select_default_start(self, data: DatasetOption, arch: str) -> str:
        if data.project:
            label_names = set(labels.get_label_descriptions(data.project))
        else:
            label_names = {span.label for doc in data.load_labelled_docs() for span in doc.entities}
        has_custom_labels = not label_names <= set(GENERAL_LABELS)
        return OPEN_MODEL if has_custom_labels and OPEN_MODEL in self.registry.checkpoints else f"general-{arch}"

    def _count_project_items(self, data: DatasetOption, knowledge_kind: str | None) -> ProjectCounts:
        if not (project := data.project) or self.registry.public:
            return ProjectCounts()
        unlabelled_count = min(retraining.count_unfinished_training_sentences(project), MAX_UNLABELLED_SENTENCES)
        if knowledge_kind != "graph":
            return ProjectCounts(unlabelled=unlabelled_count)
        fact_count = len(facts.list_facts(project, ("dev", "test")))
        return ProjectCounts(facts.count_terms(project), fact_count, unlabelled_count)

    def _render_form_and_plan(self) -> PlannedRun:
        """Render the form first, so that it is displayed even if its values raise an error."""
        state, words, registry = self.state, self.words, self.registry
        options = {"data": get_dataset_options(registry, words, ())}
        options["arch"] = {arch: words(f"general-{arch}") for arch in get_args(Arch)}
        data = self._select_dataset(options["data"])
        arch: Any = state.select_option("arch", options["arch"], "kgner")
        kind = ModelConfig(arch).knowledge_kind
        sources = registry.get_sources(kind) if kind else {}
        paper_presets = [name for name in PRESETS if name.endswith("-paper")]
        presets = ["quick"] if registry.public else ["quick", "best", *paper_presets]
        options["preset"] = {name: words(f"preset_{name}") for name in presets}
        options["start"] = {"": words("train_automatic"), NONE: words("start_backbone")}
        options["start"] |= {name: Path(name).name for name in registry.checkpoints}
        options["source"] = {"": words("train_automatic")} | {name: Path(name).name for name in sources}
        options["source"][NONE] = words("no_source")
        for name in ("preset", "start", "source"):
            state.select_option(name, options[name])
        counts = self._count_project_items(data, kind)
        descriptions = labels.get_label_descriptions(data.project) if data.project else {}
        self.parts["choose"] = render_run_form(options, dict(state), kind, counts, descriptions, registry.public, words)

        start = state.start or self._select_default_start(data, arch)
        checkpoint = None if start == NONE else registry.get_checkpoint(start)
        reads_descriptions = checkpoint is not None and checkpoint.config.head != "plain"
        default_source = NONE if kind == "graph" and reads_descriptions else DEFAULT
        if checkpoint and kind and (parts := list_wikipedia_parts(checkpoint.config.knowledge_source, kind)):
            default_source = parts[0]
        source_option = {kind: sources.get(state.source, state.source or default_source)} if kind else {}
        for source_kind, spec in source_option.items():
            registry.wikipedia.require_indexes(spec, source_kind)
        descriptions = descriptions | (parse_labels(state.labels) if state.labels.strip() else {})
        has_custom_descriptions = any(text != get_default_description(label) for label, text in descriptions.items())
        return PlannedRun(
            data,
            start,
            checkpoint.directory.resolve() if checkpoint else None,
            state.preset,
            self._parse_settings() | {"arch": arch} | source_option,
            descriptions if reads_descriptions or has_custom_descriptions else {},
            Path(sources[state.source]) if state.source.startswith(UPLOAD_PREFIX) else None,
            state.with_own and bool(counts.terms or counts.facts),
            state.with_unlabelled and counts.unlabelled > 0,
        )

    def _parse_settings(self) -> dict[str, Any]:
        """In public mode a user sets only the seed, since other settings could name a path or cost hours."""
        state, is_public = self.state, self.registry.public
        numbers = {"seed": state.seed} if is_public else {"seed": state.seed, "epochs": state.epochs}
        assignments = [f"{name}={value}" for name, value in numbers.items() if value]
        return dict(map(parse_setting, assignments if is_public else [*assignments, *state.settings.split()]))

    def render(self) -> None:
        runs = self.workspace.list_runs()
        name = self.state.select_option("run", runs)
        self.parts["run"] = (
            render_run(runs[name], self.registry.public, self.words, self.localize_message) if name else None
        )
        self.parts["runs"] = render_run_list(runs, name, self.words)
        if any(run.is_alive for run in runs.values()):
            self.response["poll"] = 1000
        plan = self._render_form_and_plan()
        self.parts["preview"] = self._render_preview(plan)

    def _render_preview(self, plan: PlannedRun) -> Html:
        def compute_preview(_: object) -> tuple[TrainingPreview, list[str], int]:
            splits, project_facts = plan.load_splits(self.limits.training_characters), plan.load_project_facts()
            options, is_public = plan.options, self.registry.public
            if plan.upload_path and is_public:  # the upload must not be indexed outside the user's directory
                options = options | {name: NONE for name in ("graph", "search") if name in options}
            start, descriptions = plan.start_directory or NONE, plan.label_descriptions or None
            setup = prepare_training(splits["train"], splits.get("dev"), start, plan.preset, options, descriptions)
            setup = setup._replace(preprocessor=setup.preprocessor.with_text_evidence(project_facts))
            device = "cpu" if is_public else None
            preview = preview_training(setup, splits.get("test", ()), device, plan.load_unlabelled_texts())
            nested_count = sum(len(doc.entities) - len(doc.outermost().entities) for doc in splits["train"])
            fact_file_names = list(retraining.group_knowledge_by_file(project_facts))
            return preview, plan.build_arguments(preview.has_explicit_dev, fact_file_names), nested_count

        preview, arguments, nested_count = self.get_job_result(("preview", plan.fingerprint), compute_preview)
        start_name = self.words("start_backbone") if plan.start == NONE else Path(plan.start).name
        return render_preview(preview, start_name, arguments, nested_count, self.words)

    def do_start(self) -> None:
        """Start the run that the form describes, unless an identical one is running."""
        plan = self._render_form_and_plan()
        splits, stem = plan.load_splits(self.limits.training_characters), Path(plan.data.name).stem.partition(":")[0]
        metadata = {"data": plan.data.name, "arch": self.state.arch, "preset": plan.preset, "plan": plan.fingerprint}
        with _START_LOCK:
            if self._select_duplicate_run(metadata["plan"]):
                return
            self._require_free_slot()
            name = sanitize_file_name(self.state.name) or f"{stem}-{self.state.arch}"
            directory = self.workspace.get_unused_path("runs", name)
            arguments = plan.build_arguments("dev" in splits, plan.write_input_files(directory, splits))
            if self.registry.public:
                arguments += ["--device", "cpu"]
            self._start_run(TrainingRun.create(directory, arguments, metadata | {"sentences": len(splits["train"])}))
        self.state.update({"run": directory.name, "name": ""})

    def do_distil(self, run: str) -> None:
        """Start a run that copies the model of `run`, and distils a draft model for it on its training texts."""
        if self.registry.public:
            raise InputError(
                "this public app does not distil. Download the model, and use --distil on your own machine."
            )
        record = self._get_run(run).record
        data_name, fingerprint = record["about"]["data"], compute_fingerprint("distil", run, record["created"])
        if data_name not in get_dataset_options(self.registry, self.words, ()):
            raise InputError("this run's data is gone. Use --distil on the command line, with other texts.")
        data, limit = resolve_dataset_option(self.workspace, data_name), MAX_DISTILLATION_SENTENCES
        if data.project:
            texts = retraining.list_training_texts(data.project, ["todo", "done", "disputed"], limit)
        else:
            texts = [entry.doc.text for entry in data.load_dataset().entries[:limit]]
        with _START_LOCK:
            if not self._select_duplicate_run(fingerprint):
                directory = self.workspace.get_unused_path("runs", f"{run}-fast")
                write_texts_file(directory, texts)
                start = f"../{run}/{MODEL_DIRECTORY}"
                arguments = ["train", "--from", start, "--distil", TEXTS_FILE, "--out", MODEL_DIRECTORY]
                metadata = record["about"] | {"plan": fingerprint, "sentences": len(texts)}
                self._start_run(TrainingRun.create(directory, arguments, metadata))
                self.state.run = directory.name

    def _select_duplicate_run(self, fingerprint: str) -> bool:
        """Select the live run whose plan has `fingerprint`, and return whether there is one."""
        for name, run in self.workspace.list_runs().items():
            if run.is_alive and run.record["about"].get("plan") == fingerprint:
                self.state.run = name
                self.add_notes(self.words("already_running"))
                return True
        return False

    def _start_run(self, run: TrainingRun) -> None:
        """In public mode the index of an upload is built in the user's directory, and deleted with it."""
        needs_private_home = self.registry.public and any((run.directory / KNOWLEDGE_DIRECTORY).glob("*"))
        run.start(**({"KGNER_HOME": str(self.workspace.directory / "home")} if needs_private_home else {}))

    def _require_free_slot(self) -> None:
        if self.workspace.is_training_slot_taken():
            raise KgnerError("the app is busy with one run, and trains one at a time. Try again in a few minutes.")

    def _get_run(self, name: str) -> TrainingRun:
        if (run := self.workspace.list_runs().get(name)) is None:
            raise InputError("there is no such run. Choose one from the list.")
        return run

    def do_stop(self, run: str) -> None:
        self._get_run(run).stop()

    def do_resume(self, run: str) -> None:
        with _START_LOCK:
            self._require_free_slot()
            self._start_run(self._get_run(run))

    def do_delete(self, run: str) -> None:
        self._get_run(run).delete()

    def do_download(self, run: str) -> None:
        training_run = self._get_run(run)
        paths = training_run.list_checkpoint_files()
        with zipfile.ZipFile(self.create_download(f"{run}.zip"), "w") as archive:
            for path in paths:
                archive.write(path, run / path.relative_to(training_run.model_directory))

    def do_use(self, run: str, on: Literal["tag", "errors"]) -> None:
        """Open the page `on` with the model of `run`."""
        model, data = RUN_PREFIX + run, self._get_run(run).record["about"]["data"]
        if on == "tag":
            return self.navigate_to("tag", model=model)
        if data.endswith(":train") or data.startswith(PROJECT_PREFIX):
            data = f"{data.removesuffix(':train')}:test"
        self.navigate_to("errors", system=model, system_source="", data=data, mapping="")
