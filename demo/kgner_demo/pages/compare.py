"""The Compare page: two to four systems on the same texts, with or without gold labels."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, cast

from pydantic import Field

from kgner.analysis.base_comparison import BaseComparison
from kgner.analysis.breakdown import ErrorBreakdown
from kgner.analysis.disagreement import DisagreementComparison
from kgner.analysis.gold_comparison import CHANGE_KINDS, GoldComparison
from kgner.analysis.judging import NEITHER, UNSURE, JudgedComparison, Judgment, JudgmentStore
from kgner.analysis.systems import EvaluationTask, has_gold
from kgner.base.errors import InputError
from kgner.base.markup import Child, h
from kgner.data.formats import Dataset, Entry
from kgner.data.formats.writers import to_json_line
from kgner.draw.cases import SYSTEM_LETTERS, ComparisonCase
from kgner.draw.study import CaseStudy
from kgner.inputs.config import DEFAULT_MODEL
from kgner.tagging.dictionary import DICTIONARY_TAGGER_NAME
from kgner.text.doc import Doc
from kgner_demo.frame.actions import NonNegativeInt64
from kgner_demo.jobs import ProgressCallback
from kgner_demo.pages.dataset_options import EXAMPLE_DATASET
from kgner_demo.pages.scoring import ScoringPage, ScoringState, StaleResultError
from kgner_demo.pages.systems import ScoringSetup, SystemSelection
from kgner_demo.render import compare, disagreements, forms, scoring, study
from kgner_demo.render.parts import render_columns

TYPED_DATA = "typed"  # the value of `data` for one typed sentence
DEFAULT_SYSTEMS = ("general-bert", DEFAULT_MODEL, "general-fusion", DEFAULT_MODEL)
MAX_SEEDS = 20
SystemLetter = Literal["A", "B", "C", "D"]


class CompareState(ScoringState):
    text: str = ""  # the typed sentence
    gold: bool = True  # whether the data's labels are used
    count: Annotated[int, Field(ge=2, le=len(SYSTEM_LETTERS))] = 2  # of systems
    A: str = ""
    B: str = ""
    C: str = ""
    D: str = ""
    A_source: str = ""
    B_source: str = ""
    C_source: str = ""
    D_source: str = ""
    seeds: dict[SystemLetter, Annotated[list[str], Field(max_length=MAX_SEEDS)]] = Field(default_factory=dict)
    pair: Annotated[int, Field(ge=1)] = 1  # the index of the system whose sentences are listed against A
    listed: str = CHANGE_KINDS[0]
    blind: bool = True  # whether sentences with an unjudged disagreement hide which system predicted what
    fingerprint: str = ""  # of the result that a link was copied from; cleared once verified


class ComparePage(ScoringPage[CompareState]):
    state_type = CompareState
    layout = render_columns(
        "choose hub mode labels loading waiting scores exporting", "judge sentences", "estimate groups study"
    )
    system_fields = (*SYSTEM_LETTERS, "count", "seeds")

    def apply_control_fields(self, fields: Mapping[str, Any]) -> None:
        """Replacing a system drops its seeds."""
        seeds = {letter: runs for letter, runs in self.state.seeds.items() if letter not in fields}
        super().apply_control_fields({"seeds": seeds, "fingerprint": "", **fields})

    @property
    def _is_typed(self) -> bool:
        return self.state.data == TYPED_DATA

    @property
    def _judgment_store(self) -> JudgmentStore:
        return JudgmentStore(self.workspace.directory / "judgments.sqlite")

    def _draw_selection(self, result_fingerprint: str = "") -> list[SystemSelection]:
        translate, state = self.words, self.state
        data_select = self.render_data_select({TYPED_DATA: translate("typed_data")}, EXAMPLE_DATASET)
        selections, rows = [], []
        for letter, default in zip(SYSTEM_LETTERS[: state.count], DEFAULT_SYSTEMS, strict=False):
            selection, controls = self.select_system(letter, default, state.seeds.get(cast(SystemLetter, letter), ()))
            selections.append(selection)
            rows.append(compare.render_system_row(letter, controls, selection.runs[1:], self.system_options, translate))
        data_input: Child = forms.render_file_input(
            translate("upload_data"), "upload", "link", kind="data", field="data"
        )
        if self._is_typed:
            data_input = forms.render_input(
                "text", translate("text"), state.text, True, placeholder=translate("typed_hint")
            )
        has_baseline = any(selection.model == DICTIONARY_TAGGER_NAME for selection in selections)
        buttons = compare.render_system_buttons(state.count, has_baseline, translate)
        hub_form = None if self.registry.public else compare.render_hub_form(translate)
        link_button = forms.render_copy_link_button(self._build_link(result_fingerprint), translate)
        self.parts["choose"] = h(
            "section.card.selection",
            h("p.purpose", translate("compare_purpose")),
            h("div.controls", data_select, data_input),
            h("div.system-rows", rows),
            h("div.controls", buttons, hub_form, h("span.gap"), link_button),
            self.render_advanced_settings(selections),
        )
        self.check_available()
        return selections

    def _build_link(self, result_fingerprint: str) -> str:
        state = self.state.model_copy(update={"fingerprint": self.state.fingerprint or result_fingerprint})
        excluded_fields = {"last_mapping"} if self._is_typed else {"last_mapping", "text"}
        return state.to_link("compare", *state.model_dump(exclude_defaults=True).keys() - excluded_fields)

    def _load_selected_setup(self) -> ScoringSetup:
        selections = self._draw_selection()
        if self._is_typed:
            text = self.limits.validate_text(self.state.text)
            return self.load_setup(
                (TYPED_DATA, text), partial(EvaluationTask, "a typed sentence", [Doc(text)]), selections
            )
        dataset, data = self.load_dataset(), self.selected_data
        if not dataset.entries:
            raise InputError("this data has no text. Choose other data.")
        is_labelled = has_gold(dataset)
        uses_gold = is_labelled and self.state.gold
        self.parts["mode"] = compare.render_gold_switch(uses_gold, self.words) if is_labelled else None
        task_factory = partial(
            EvaluationTask.from_labelled if uses_gold else EvaluationTask.from_unlabelled, dataset, data.title
        )
        return self.load_setup((data.cache_key, uses_gold), task_factory, selections)

    def _compare_systems(self) -> BaseComparison:
        setup = self._load_selected_setup()

        def run_comparison(report: ProgressCallback) -> BaseComparison:
            outputs = [setup.task.run_system(system, progress=report) for system in setup.systems]
            comparison = (GoldComparison if setup.task.labels else DisagreementComparison)(setup.task, outputs)
            _ = comparison.to_dict(), comparison.snapshot  # computes the cached properties in the job's thread
            return comparison

        return self.wait_for_predictions(("compare", setup.cache_key), run_comparison)

    def _attach_judgments(self, comparison: BaseComparison) -> JudgedComparison:
        if not isinstance(comparison, DisagreementComparison):
            raise StaleResultError
        return JudgedComparison(comparison, self._judgment_store.read_judgments())

    def render(self) -> None:
        state, translate, pins, comparison = self.state, self.words, self.workspace.pins, None
        pinned_cases = pins.read_pinned()
        blind_texts: set[str] = set()
        try:
            if self._is_typed and not state.text.strip():
                self._draw_selection()
                return
            comparison = self._compare_systems()
            self._draw_selection(comparison.fingerprint)
            if state.fingerprint not in ("", comparison.fingerprint):
                message, caption = translate("link_mismatch"), translate("ignore_link_mismatch")
                self.parts["scores"] = scoring.render_prompt(message, caption, {"fingerprint": ""})
                return
            state.fingerprint = ""
            if isinstance(comparison, GoldComparison):
                state.pair = min(state.pair, len(comparison.systems) - 1)
                kind = state.select_option("listed", CHANGE_KINDS)
                self.parts["scores"] = compare.render_scores(comparison, translate)
                self.parts["sentences"] = compare.render_change_list(
                    comparison, state.pair, kind, state.page, pinned_cases, translate
                )
            elif isinstance(comparison, DisagreementComparison) and self._is_typed:
                self.parts["scores"] = compare.render_typed_result(comparison, pinned_cases, translate)
            else:
                judged = self._attach_judgments(comparison)
                pins.update_verdicts(judged.snapshot)
                blind_texts = {disagreement.text for disagreement in judged.pending_disagreements if state.blind}
                self._draw_disagreements(judged, pinned_cases, blind_texts)
        finally:
            self.parts["study"] = study.render_study(
                pinned_cases, pins.read_unpinned(), comparison, blind_texts, translate
            )

    def _draw_disagreements(
        self, judged: JudgedComparison, pinned_cases: list[ComparisonCase], blind_texts: set[str]
    ) -> None:
        state, translate, comparison = self.state, self.words, judged.comparison
        if state.value not in comparison.groups.get(state.facet, ()):
            state.update({"facet": "", "value": ""})
        self.parts["scores"] = disagreements.render_overview(comparison, translate)
        self.parts["sentences"] = disagreements.render_sentence_list(
            comparison, (state.facet, state.value), state.page, pinned_cases, blind_texts, translate
        )
        if comparison.disagreements:
            self.parts["groups"] = disagreements.render_groups(comparison, translate)
            self.parts["judge"] = disagreements.render_judging(judged, state.blind, translate)
            self.parts["estimate"] = disagreements.render_estimate(judged, translate)

    def do_add_seed(self, letter: SystemLetter, value: str) -> None:
        seeds = list(dict.fromkeys([*self.state.seeds.get(letter, ()), value]))
        if len(seeds) > MAX_SEEDS:
            raise InputError("a system has up to {max_seeds} more seeds. Remove one.", max_seeds=MAX_SEEDS)
        self.state.seeds |= {letter: seeds}

    def do_remove_seed(self, letter: SystemLetter, value: str) -> None:
        self.state.seeds |= {letter: [seed for seed in self.state.seeds.get(letter, ()) if seed != value]}

    def do_add_hub_model(self, value: str) -> None:
        """Download the Hub model `value`, and select it as the last system."""
        repo_id = value.strip()

        def download_model(_: ProgressCallback) -> str:
            self.registry.add_hub_model(repo_id)
            return repo_id

        self.apply_control_fields(
            {SYSTEM_LETTERS[self.state.count - 1]: self.get_job_result(("hub", repo_id), download_model, "hub")}
        )

    def do_add_baseline(self) -> None:
        """Insert the dictionary as system A, with the graph that the other systems use."""
        selections = self._draw_selection()[: len(SYSTEM_LETTERS) - 1]
        graphs = (
            item.source for item in selections if item.model and self.registry.get_source_kind(item.model) == "graph"
        )
        fields: dict[str, Any] = {"A": DICTIONARY_TAGGER_NAME, "A_source": next(filter(None, graphs), ""), "seeds": {}}
        for letter, selection in zip(SYSTEM_LETTERS[1:], selections, strict=False):
            fields |= {letter: selection.runs[0], f"{letter}_source": selection.source}
            fields["seeds"][letter] = list(selection.runs[1:])
        self.state.update(fields | {"count": len(selections) + 1, "page": 0})

    def do_pin_case(self, index: NonNegativeInt64, key: str) -> None:
        comparison = self._compare_systems()
        if index >= len(comparison.task.docs) or comparison.build_case(index, comparison.snapshot).key != key:
            raise StaleResultError
        self.workspace.pins.pin_case(comparison.build_case(index, comparison.snapshot, include_trees=True))

    def do_unpin_case(self, key: str) -> None:
        self.workspace.pins.unpin_case(key)

    def do_restore_case(self, key: str) -> None:
        self.workspace.pins.restore_case(key)

    def do_delete_case(self, key: str) -> None:
        self.workspace.pins.delete_unpinned(key)

    def do_set_note(self, key: str, value: str) -> None:
        self.workspace.pins.set_note(key, value)

    def do_export_study(self, file_format: Literal["html", "zip", "tex", "md"]) -> None:
        """Each case carries its own results, so the export does not depend on the current selection."""
        if not (cases := self.workspace.pins.read_pinned()):
            raise InputError("no case is pinned. Pin one first.")
        case_study = CaseStudy(cases)
        if file_format == "zip":
            case_study.write_zip(self.create_download("case-study.zip"))
        else:
            renderers = {"html": case_study.to_html, "tex": case_study.to_latex, "md": case_study.to_markdown}
            self.send_text_download(f"case-study.{file_format}", renderers[file_format]())

    def do_show_evidence(self, letter: SystemLetter, index: NonNegativeInt64, text_hash: str) -> None:
        setup, selections = self._load_selected_setup(), self._draw_selection()
        selection = selections[min(SYSTEM_LETTERS.index(letter), len(selections) - 1)]
        self.open_on_tag_page(selection, setup.labels, self.get_verified_text(setup.task.docs, index, text_hash))

    def do_download_errors(self, system_index: NonNegativeInt64) -> None:
        setup = self._load_selected_setup()
        index = min(system_index, len(setup.systems) - 1)

        def build_csv(report: ProgressCallback) -> str:
            output = setup.task.run_system(setup.systems[index], True, report)
            return ErrorBreakdown(setup.task.gold, output.predictions).format_errors_csv()

        content = self.get_job_result(("csv", setup.cache_key, index), build_csv, "exporting")
        self.send_text_download(f"errors-{SYSTEM_LETTERS[index]}.csv", content)

    def do_save_judgment(self, key: str, choice: str) -> None:
        disagreement = self._attach_judgments(self._compare_systems()).comparison.disagreements_by_key.get(key)
        candidates = enumerate(disagreement.blind_candidates if disagreement else (), 1)
        options: dict[str, Judgment] = {NEITHER: NEITHER, UNSURE: UNSURE, **{str(n): spans for n, spans in candidates}}
        if disagreement is None or choice not in options:
            raise StaleResultError
        self._judgment_store.save_judgment(disagreement, options[choice])

    def do_delete_judgment(self, key: str) -> None:
        self._judgment_store.delete_judgment(key)

    def do_download_judgments(self) -> None:
        records = self._attach_judgments(self._compare_systems()).to_records()
        self.send_text_download("judgments.jsonl", "".join(map(to_json_line, records)))

    def do_create_project(self) -> None:
        """The texts are imported as unfinished, since only their disagreements were checked."""
        docs, title = self._attach_judgments(self._compare_systems()).build_draft_docs(), self.selected_data.title
        dataset = Dataset(title, entries=[Entry(doc, finished=False) for doc in docs])
        key = self.create_project(self.words("judged_project", name=Path(title).name[:40]), dataset)
        self.navigate_to("annotate", project=key)
