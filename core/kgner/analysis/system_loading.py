"""Loads the systems that a command or a call names."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from kgner.analysis.cells import CELL_PREFIX, load_cell
from kgner.analysis.label_compatibility import describe_label
from kgner.analysis.systems import EvaluationTask, PredictionFile, System, SystemOutput
from kgner.base.errors import InputError
from kgner.base.paths import format_explicit_path
from kgner.base.report import log_notes
from kgner.data import load_predictions
from kgner.tagging.loading import list_settings, open_tagger
from kgner.tagging.tagger import Tagger
from kgner.text.doc import Doc
from kgner.text.labels import map_labels

SCORING_PRECISION = "fp32"  # gives the same predictions on any processor
SystemSpec = str | Path | Tagger | Sequence[Doc]


def infer_target_labels(task: EvaluationTask, fixed_label_systems: Iterable[System]) -> dict[str, str] | None:
    """Return the labels, with descriptions, for a tagger that takes labels by name.

    They are the gold's; or without gold, those of the first of `fixed_label_systems`.
    """
    labels = task.labels or next(
        (system.labels for system in fixed_label_systems if system.labels), task.ignored_labels
    )
    return {label: describe_label(label) for label in sorted(map_labels(labels, task.mapping))} or None


def load_systems(
    specs: Mapping[str, SystemSpec], task: EvaluationTask, settings: Mapping[str, Any], rule: str
) -> list[System]:
    """Load each of `specs`, in order.

    Args:
        specs: Each value is a tagger or a list of documents, which its key names; or a prediction file, a cell, a
            model or `MODEL@SOURCE`, in which commas join seeds.
        task: The texts that the systems will be run on.
        settings: Each is passed to the models that accept it. None means the default.
        rule: How to read a file's ill-formed tag sequences.

    Raises:
        InputError: If a spec is invalid, or no system accepts one of `settings`.
    """
    explicit_settings = {name: value for name, value in settings.items() if value is not None}
    accepted = {name: _get_accepted_settings(spec) for name, spec in specs.items()}
    settings = {"precision": SCORING_PRECISION} | explicit_settings
    fixed_label_systems = {
        name: _load_system(name, spec, task, settings, rule)
        for name, spec in specs.items()
        if "labels" not in accepted[name]
    }
    settings = {"labels": infer_target_labels(task, fixed_label_systems.values())} | settings
    systems = [
        fixed_label_systems.get(name) or _load_system(name, spec, task, settings, rule) for name, spec in specs.items()
    ]
    if unused := sorted(explicit_settings.keys() - {"device", "precision"}.union(*accepted.values())):
        tagger = next((system.tagger for name, system in zip(specs, systems, strict=True) if accepted[name]), None)
        if tagger is None:
            raise InputError('no system here takes the setting "{unused}". Leave it out.', unused=unused[0])
        tagger.using(**{name: explicit_settings[name] for name in unused})  # raises the tagger's own message
    return systems


def _split_seeds(spec: str | Path) -> list[str]:
    if Path(spec).exists():
        return [format_explicit_path(spec) if isinstance(spec, Path) else spec]
    if len(set(run_specs := str(spec).split(","))) < len(run_specs):
        raise InputError("{spec} names one run twice. Give each seed once.", spec=spec)
    return run_specs


def _split_source(run_spec: str) -> tuple[str, str]:
    model, _, source = (run_spec, "", "") if Path(run_spec).exists() else run_spec.partition("@")
    return model, source


def _is_cell(spec: str | Path) -> bool:
    return isinstance(spec, str) and spec.startswith(CELL_PREFIX)


def _get_accepted_settings(spec: SystemSpec) -> frozenset[str]:
    run_specs = _split_seeds(spec) if isinstance(spec, str | Path) and not _is_cell(spec) else []
    return frozenset().union(*(list_settings(_split_source(run)[0]) for run in run_specs if not Path(run).is_file()))


def _load_system(name: str, spec: SystemSpec, task: EvaluationTask, settings: Mapping[str, Any], rule: str) -> System:
    if isinstance(spec, Tagger):
        return System(name, {name: spec}, "as loaded")
    if not isinstance(spec, str | Path):
        return System(name, {name: PredictionFile(list(spec))})
    if _is_cell(spec):
        return load_cell(str(spec), task.docs)
    runs = {
        run: _load_prediction_file(run, task, rule) if Path(run).is_file() else _load_tagger(run, settings)
        for run in _split_seeds(spec)
    }
    return System(str(spec), runs, settings["precision"] if "precision" in _get_accepted_settings(spec) else "")


def _load_prediction_file(path: str, task: EvaluationTask, rule: str) -> PredictionFile:
    dataset = load_predictions(path, rule, task.docs)
    return PredictionFile(dataset.log_notes_and_get_docs(), dataset.rule)


def _load_tagger(run_spec: str, settings: Mapping[str, Any]) -> Tagger:
    model, source = _split_source(run_spec)
    accepted = list_settings(model)
    source_kind = min(accepted & {"graph", "search"}, default=None)
    if source and not source_kind:
        raise InputError("{model} reads no graph or search. Leave out @{source}.", model=model, source=source)
    model_settings = {name: value for name, value in settings.items() if name in accepted}
    return open_tagger(model, **model_settings | ({source_kind: source} if source_kind and source else {}))


def run_with_progress_bar(task: EvaluationTask, system: System, explain: bool = False) -> SystemOutput:
    """Run `system` on `task` with a terminal progress bar, and log the notes of its output."""
    with closing(tqdm(desc=system.name, unit="text", leave=False, disable=None, delay=0.5)) as bar:

        def update_bar(completed_count: int, total_count: int) -> None:
            bar.total = total_count
            bar.update(completed_count - bar.n)

        output = task.run_system(system, explain, update_bar)
    log_notes(output.notes, "Unmatched predictions")
    return output
