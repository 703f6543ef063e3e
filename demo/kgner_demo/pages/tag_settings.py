"""The Tag page's choice of knowledge source, and its settings card."""

from pathlib import Path

from kgner.base.markup import Child, h
from kgner.data import load_data
from kgner.data.catalog import list_catalog_names
from kgner.inputs.coverage import measure_coverage
from kgner.knowledge.source_specs import NONE
from kgner.tagging.tagger import Tagger
from kgner_demo.model_registry import UPLOAD_PREFIX
from kgner_demo.pages.tag_base import TagPageBase
from kgner_demo.render import settings


class SettingsPanel(TagPageBase):
    def get_source_options(self, kind: str) -> dict[str, str]:
        """Return the caption of each source of `kind`, by the value of the state field `kind`."""
        options = self.registry.get_source_names(kind) | {NONE: self.words("no_source")}
        if self.registry.default_sources[kind]:
            return options
        name = Path(self.get_default_source(self.state.model) or "").name
        return {"": self.words("model_default_named", name=name) if name else self.words("model_own")} | options

    def render_source_controls(self, kind: str) -> Child:
        options, selected_source = self.get_source_options(kind), self.state.get_source(kind)
        return settings.render_source_controls(kind, options, selected_source, self.is_reviewer, self.words)

    def render_replaced_graph_notice(self) -> Child:
        """Say whether the selected upload replaces the model's graph or is joined to it."""
        state, model_graph = self.state, self.get_default_source(self.state.model)
        if not state.graph.startswith(UPLOAD_PREFIX) or not model_graph:
            return None
        can_join = model_graph in self.registry.get_sources("graph")
        return settings.render_replaced_graph_notice(
            Path(state.graph).name, Path(model_graph).name, can_join, can_join and state.keeps_model_graph, self.words
        )

    def render_settings(self, tagger: Tagger | None, kind: str) -> None:
        """`tagger` is None if it could not be loaded."""
        state, translate = self.state, self.words
        summary = tagger.source.summary if tagger and tagger.source else None
        options = tagger.settings if tagger else {}
        can_measure_coverage = options and summary and summary.size is not None and not self.registry.public
        datasets = [f"{name}:dev" for name in list_catalog_names("labelled")] if can_measure_coverage else []
        dataset = state.select_option("coverage", ["", *datasets])
        is_source_in_input_card = self.accepts_labels(state.model)
        source_parts = [
            None if is_source_in_input_card else h("div.controls", self.render_source_controls(kind), data_drop=True),
            settings.render_source_summary(kind, summary, self.localize_message, translate) if summary else None,
            settings.render_coverage_select(datasets, dataset, translate) if datasets else None,
        ]
        is_cascade = "doubt" in options and (state.full or options["doubt"] > 0)
        self.parts["settings"] = settings.render_settings_card(source_parts, options, is_cascade, translate)
        if dataset and tagger:
            key = ("coverage", dataset, tagger.fingerprint)
            coverage = self.get_job_result(key, lambda _: measure_coverage(tagger, load_data(dataset).docs), "coverage")
            self.parts["coverage"] = settings.render_coverage_card(dataset, coverage, translate)
