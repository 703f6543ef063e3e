"""The Errors page: one system's errors, and the effect of facts derived from them."""

import json
from collections.abc import Hashable
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from kgner.analysis.breakdown import HIT, ErrorBreakdown, SpanOutcome, collect_entity_names
from kgner.analysis.error_fixes import FactImpactReport, derive_fact, derive_safe_facts, measure_fact_impact
from kgner.analysis.fact_store import MAX_FACTS, ErrorFactStore
from kgner.analysis.systems import EvaluationTask, SystemOutput
from kgner.annotation import importing
from kgner.base.errors import InputError
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.markup import Child, h
from kgner.data import load_data
from kgner.data.catalog import get_catalog_entry, list_catalog_names
from kgner.data.formats import Dataset
from kgner.inputs.config import DEFAULT_MODEL
from kgner.knowledge.graph_files import to_fact
from kgner.knowledge.index_cache import load_or_build_index
from kgner.model.checkpoint import list_shipped_models
from kgner.tagging.tagger import Capability
from kgner.text.palette import assign_colours
from kgner_demo.frame.actions import NonNegativeInt64
from kgner_demo.jobs import ProgressCallback
from kgner_demo.model_registry import RUN_PREFIX
from kgner_demo.pages.dataset_options import EXAMPLE_DATASET, PROJECT_PREFIX, resolve_dataset_option
from kgner_demo.pages.projects import open_as_account
from kgner_demo.pages.scoring import ScoringPage, ScoringState
from kgner_demo.pages.systems import ScoringSetup, SystemSelection
from kgner_demo.render import errors, fact_impact, forms, scoring, sentences
from kgner_demo.render.parts import render_columns, render_notice
from kgner_demo.workspace import get_file_signature


class ErrorsState(ScoringState):
    system: str = ""
    system_source: str = ""
    chart: str = ""


class ErrorAnalysis(NamedTuple):
    setup: ScoringSetup
    output: SystemOutput
    breakdown: ErrorBreakdown


@lru_cache(16)
def _load_entity_names(spec: str, file_stamp: Hashable) -> frozenset[str]:
    """The names of a public split are also cached on disk, since reading MSRA takes seconds."""
    if Path(spec).is_file():
        return collect_entity_names(load_data(spec).docs)

    def write_names(directory: Path, _: list[str]) -> int:
        return (directory / "names.json").write_text(json.dumps(list(collect_entity_names(load_data(spec).docs))))

    def read_names(directory: Path) -> frozenset[str]:
        return frozenset(json.loads((directory / "names.json").read_bytes()))

    key = [spec, str(get_catalog_entry(spec.partition(":")[0]).files)]
    return load_or_build_index(None, "names", spec, key, write_names, read_names)[0]


def _is_available_locally(spec: str) -> bool:
    name = spec.partition(":")[0]
    if name in list_catalog_names("labelled"):
        return spec != "peoples-daily:train" and get_catalog_entry(name).is_fetched
    return Path(spec).is_absolute() and Path(spec).is_file()


class ErrorsPage(ScoringPage[ErrorsState]):
    state_type = ErrorsState
    layout = render_columns("choose copy labels loading waiting", "scores chart facts measuring", "sentences")
    system_fields = ("system",)

    @property
    def _fact_store(self) -> ErrorFactStore:
        return ErrorFactStore(self.workspace.directory / "error-facts.sqlite")

    def _draw_selection(self) -> SystemSelection:
        data_select = self.render_data_select({}, EXAMPLE_DATASET)
        upload = forms.render_file_input(self.words("upload_data"), "upload", "link", kind="data", field="data")
        selection, controls = self.select_system("system", DEFAULT_MODEL)
        self.parts["choose"] = h(
            "section.card.selection",
            h("p.purpose", self.words("errors_purpose")),
            h("div.controls", h("div.select-group", data_select, upload), controls),
            render_notice(self.words("errors_example_data")) if self.state.data == EXAMPLE_DATASET else None,
            self.render_advanced_settings([selection]),
        )
        self.check_available()
        return selection

    def _load_gold(self) -> Dataset:
        dataset = self.load_dataset()
        if not dataset.is_labelled:
            raise InputError("this data has no labels to score against. The Compare page can do without them.")
        if not dataset.docs:
            raise InputError("this data has no finished sentence. Finish some on the Annotate page.")
        return dataset

    def _load_gold_setup(self, selection: SystemSelection) -> ScoringSetup:
        data = self.selected_data
        return self.load_setup(
            data.cache_key, partial(EvaluationTask.from_labelled, self._load_gold(), data.title), [selection]
        )

    def _analyze_errors(self) -> ErrorAnalysis:
        selection = self._draw_selection()
        setup = self._load_gold_setup(selection)

        def run_analysis(report: ProgressCallback) -> ErrorAnalysis:
            output = setup.task.run_system(setup.systems[0], True, report)
            training_names = self._load_training_names(selection, output)
            return ErrorAnalysis(setup, output, ErrorBreakdown(setup.task.gold, output.predictions, training_names))

        return self.wait_for_predictions(("errors", setup.cache_key), run_analysis)._replace(setup=setup)

    def _load_training_names(self, selection: SystemSelection, output: SystemOutput) -> frozenset[str] | None:
        """Return the entity names of a tagger's training data, if that is local; for a file, of the train split."""
        data, tagger = self.selected_data, output.system.tagger
        if not tagger and data.project:
            return collect_entity_names(data.project.list_finished_docs("train")) if data.split else None
        specs = list(tagger.trained_on) if tagger else [f"{data.name.partition(':')[0]}:train"]
        if specs and selection.model and selection.model.startswith(RUN_PREFIX):
            run_data = self.workspace.list_runs()[selection.model.removeprefix(RUN_PREFIX)].directory / "train.jsonl"
            specs[-1] = str(run_data) if run_data.exists() else specs[-1]
        # A shipped model's later steps add only model-labelled texts. For any other, the last step matters most.
        if not specs or not _is_available_locally(specs[0 if selection.model in list_shipped_models() else -1]):
            return None
        local_specs = filter(_is_available_locally, specs)
        return frozenset().union(*(_load_entity_names(spec, get_file_signature(spec)) for spec in local_specs))

    def render(self) -> None:
        setup, output, breakdown = analysis = self._analyze_errors()
        charts = errors.list_charts(breakdown)
        self.parts["copy"] = self._render_copy_prompt()
        self.parts["scores"] = errors.render_scores(breakdown, setup.task, output, self.words)
        self.parts["chart"] = errors.render_chart(breakdown, self.state.select_option("chart", charts), self.words)
        report = None
        try:
            report = self._measure_facts(analysis)
        finally:
            self._draw_sentences(analysis, report)

    def _measure_facts(self, analysis: ErrorAnalysis) -> FactImpactReport | None:
        facts, tagger = tuple(self._fact_store.read_facts()), analysis.output.system.tagger
        if not facts or not tagger or Capability.FACTS not in tagger.capabilities:
            return None
        job = partial(measure_fact_impact, analysis.setup.task, tagger, analysis.output.predictions, facts)
        return self.get_job_result(("facts", analysis.setup.cache_key, facts), job, "measuring")

    def _draw_sentences(self, analysis: ErrorAnalysis, report: FactImpactReport | None) -> None:
        (setup, output, breakdown), state, translate = analysis, self.state, self.words
        facts, tagger, score = self._fact_store.read_facts(), output.system.tagger, breakdown.evaluation.score
        palette = assign_colours(sorted({*score.labels, *output.labels}))
        self.parts["facts"] = fact_impact.render_facts(facts, setup.task.texts, score.f1, report, translate)
        selected_fact = next((fact for fact in facts if fact.head == state.value), None)
        if state.facet == fact_impact.FACT_FACET and report and (selected_fact or not state.value):
            title = translate("with_one_fact", fact=selected_fact) if selected_fact else translate("with_all_facts")
            impact = report.by_fact.get(selected_fact, report.combined) if selected_fact else report.combined
            self.parts["sentences"] = fact_impact.render_changes(
                breakdown, palette, title, impact, state.page, translate
            )
            return
        if not breakdown.get_group_size(state.facet, state.value) and state.facet != "errors":
            state.update({"facet": "errors", "value": "", "page": 0})

        def render_action(outcome: SpanOutcome) -> Child:
            index = outcome.sentence_index
            doc = breakdown.gold[index]
            fact = tagger and derive_fact(outcome, doc, tagger, setup.task.mapping, setup.labels)
            return fact_impact.render_fact_action(fact, index, doc, facts, report, translate) if fact else None

        misses = (outcome for outcome in breakdown.outcomes if outcome.gold and outcome.kind != HIT)
        has_bulk_action = state.facet == "errors" and any(map(render_action, islice(misses, 20)))
        bulk_action = fact_impact.render_bulk_action(translate) if has_bulk_action else None
        group = state.facet, state.value
        self.parts["sentences"] = sentences.render_error_list(
            breakdown, palette, group, state.page, render_action, bool(tagger), bulk_action, translate
        )

    def do_add_fact(self, fact: tuple[str, str, str], index: NonNegativeInt64, text_hash: str) -> None:
        self._draw_selection()
        self._fact_store.add_facts({to_fact(fact): self.get_verified_text(self._load_gold().docs, index, text_hash)})

    def do_add_all_facts(self) -> None:
        setup, output, breakdown = self._analyze_errors()
        if (tagger := output.system.tagger) is None:
            raise InputError("a file of predictions has no evidence to show. Choose a model.")
        heads = {fact.head for fact in self._fact_store.read_facts()}
        candidates = derive_safe_facts(setup.task.gold, breakdown.outcomes, tagger, setup.task.mapping, setup.labels)
        new_facts = [(fact, doc.text) for fact, doc in candidates.items() if fact.head not in heads]
        added_facts = dict(new_facts[: MAX_FACTS - len(heads)])
        self._fact_store.add_facts(added_facts)
        message = self.words("facts_added", count=len(added_facts))
        if skipped_count := len(new_facts) - len(added_facts):
            message += " " + self.words("facts_over_limit", count=skipped_count, limit=MAX_FACTS)
        self.add_notes(message)

    def do_delete_fact(self, head: str) -> None:
        self._fact_store.delete_fact(head)

    def do_show_evidence(self, index: NonNegativeInt64, text_hash: str) -> None:
        setup = self._load_gold_setup(selection := self._draw_selection())
        self.open_on_tag_page(selection, setup.labels, self.get_verified_text(setup.task.docs, index, text_hash))

    def do_correct_gold(self, index: NonNegativeInt64, text_hash: str, offset: NonNegativeInt64 = 0) -> None:
        """Open the sentence on the Annotate page. Data that is not a project is copied to one, once."""
        self._draw_selection()
        data, docs = self.selected_data, self._load_gold().docs
        text = self.get_verified_text(docs, index, text_hash)
        key = data.project.path.stem if data.project else self._find_copy() or self._create_copy()
        project = open_as_account(self.workspace.list_projects()[key], self.account)
        sentence_id = importing.flag_sentence(project, text, sum(doc.text == text for doc in docs[:index]), offset)
        self.navigate_to("annotate", project=key, order="order", show="flagged", search="", label=0, at=sentence_id)

    @property
    def _data_version(self) -> str:
        return f"{self.selected_data.name} {compute_fingerprint(get_file_signature(self.selected_data.spec))}"

    def _find_copy(self) -> str | None:
        """Return the key of the project that was copied from the selected data."""
        version, projects = self._data_version, self.workspace.list_projects()
        return next((key for key, project in projects.items() if project.get_setting("copy_of") == version), None)

    def _create_copy(self) -> str:
        title = self.words("copy_of", name=Path(self.selected_data.title).name[:40])
        key = self.create_project(title, self.load_dataset())
        self.workspace.list_projects()[key].set_setting("copy_of", self._data_version)
        return key

    def _render_copy_prompt(self) -> Child:
        if (key := self._find_copy()) is None:
            return None
        copy = resolve_dataset_option(self.workspace, PROJECT_PREFIX + key)
        if copy.load_labelled_docs() == self.load_dataset().docs:
            return None
        fields = {"data": copy.name, **self.state.model_dump(include={"mapping", "labels", "missing"})}
        message = self.words("corrected_copy_exists", name=copy.title)
        return scoring.render_prompt(message, self.words("use_corrected_copy"), fields)

    def do_download_facts(self) -> None:
        self.send_text_download("facts.csv", self._fact_store.to_csv())

    def do_download_errors(self) -> None:
        self.send_text_download("errors.csv", self._analyze_errors().breakdown.format_errors_csv())

    def do_download_graph_template(self) -> None:
        self.send_text_download("facts-to-fill-in.csv", self._analyze_errors().breakdown.format_graph_template())
