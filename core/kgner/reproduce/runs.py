"""Trains and scores the variants of an experiment. A finished run is cached, and shared between experiments."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from kgner.analysis.breakdown import BIN_EDGES, ErrorBreakdown, count_outcomes, get_bin_names
from kgner.analysis.cells import RunResult, index_spans_by_text_hash, load_shipped_cells
from kgner.analysis.prediction_cache import predict_cached
from kgner.base.errors import InputError
from kgner.base.files import write_atomically
from kgner.base.fingerprint import compute_fingerprint
from kgner.data import SPLITS, load_data
from kgner.data.catalog import list_catalog_names
from kgner.knowledge.index_cache import hash_files
from kgner.knowledge.source_specs import NONE, SHUFFLED_PREFIX
from kgner.model.checkpoint import CONFIG_FILE, Checkpoint
from kgner.reproduce.experiments import DOMAIN_GRAPH, DOMAIN_GRAPHS, Experiment, Variant
from kgner.tagging.loading import open_tagger
from kgner.training.settings import DEFAULT_SETTINGS

FORMAT_VERSION = 2  # adds the key, dev F1 and the spans
BASELINE_MODEL = "general-bert"  # the initial weights, which were trained with no mask, position coding or passage
FORMAL_TEXT_DATASETS = ("resume", "peoples-daily")  # the fusion paper trains these for 5 epochs, and the rest for 10
LORA_SETTINGS: dict[str, dict[str, Any]] = {  # of the recipe `lora`, by data set
    "weibo": {"epochs": 3, "batch_size": 8, "lr": 1e-3, "head_lr": 5e-3},
    "resume": {"epochs": 2, "lr": 7e-4, "head_lr": 5e-3},
    "medical": {"epochs": 2, "batch_size": 12, "lr": 1e-3, "head_lr": 5e-3},
    "msra": {"epochs": 1},
    "peoples-daily": {"epochs": 1},
    "youku:100": {"epochs": 6, "batch_size": 8, "lr": 1e-3, "head_lr": 5e-3},
    "medical:100": {"epochs": 6, "batch_size": 8, "lr": 1e-3, "head_lr": 5e-3},
}


@dataclass(frozen=True)
class ExperimentRunner:
    output_directory: Path
    recipe: str = "lora"  # an adapter on BASELINE_MODEL, or `paper`: full fine-tuning with the paper's settings
    seed_count: int = 1  # to train; finished runs with the following seeds are reported too
    selected_names: Sequence[str] = ()  # of the data sets and the variants to run; all of a kind if it has none
    replacements: dict[str, str] = field(default_factory=dict)  # paths of the user's copies, by name
    start: str | None = None  # replaces the recipe's initial checkpoint
    overrides: dict[str, Any] = field(default_factory=dict)  # settings for every run
    device: str | None = None
    should_train: bool = True  # if false, a shipped result is reported for a run that is missing here

    def resolve_splits(self, dataset: str) -> list[str] | None:
        """Return the data specs of train, dev and test, or None if `dataset` is not public and has no replacement."""
        name, _, limit = dataset.partition(":")
        if name in self.replacements:
            return [_find_split_file(Path(self.replacements[name]), split) for split in SPLITS]
        if name not in list_catalog_names("labelled"):
            return None
        # The train split of People's Daily is not public. That of MSRA, from which it was sampled, is used instead.
        train = "msra:train" if name == "peoples-daily" else f"{name}:train"
        suffix = f":{limit}" if limit else ""
        return [f"{train}{suffix}", f"{name}:dev{suffix}", f"{name}:test"]

    def measure_seconds(self, experiment: Experiment, dataset: str) -> dict[str, list[float]]:
        """Return the time to tag the test split in each of `seed_count` rounds, for each selected variant."""
        from kgner.reproduce.timing import measure_tagging_seconds  # imports torch

        variants = {
            variant.name: self._resolve_options(experiment, variant, dataset)
            for variant in experiment.variants
            if self._is_selected(experiment, variant, dataset)
        }
        splits = self.resolve_splits(dataset)
        return measure_tagging_seconds(variants, splits, self.seed_count, self.device) if splits and variants else {}

    def collect_results(self, experiment: Experiment, variant: Variant, dataset: str) -> list[RunResult]:
        """Train the missing runs of `variant` on `dataset`, if both are selected, and return each seed's result."""
        if variant.options is None or (splits := self.resolve_splits(dataset)) is None:
            return []
        should_train = self.should_train and self._is_selected(experiment, variant, dataset)
        options, title = self._resolve_options(experiment, variant, dataset), f"{variant.name} on {dataset}"
        results: list[RunResult] = []
        for seed in count():
            is_required = should_train and seed < self.seed_count
            if result := self._load_or_train(splits, options | {"seed": seed}, is_required, title):
                results.append(result)
            elif seed + 1 >= self.seed_count:
                break
        return results

    def _is_selected(self, experiment: Experiment, variant: Variant, dataset: str) -> bool:
        axes = ((dataset, experiment.datasets), (variant.name, [other.name for other in experiment.variants]))
        return all(name in self.selected_names or {*self.selected_names}.isdisjoint(names) for name, names in axes)

    def _resolve_options(self, experiment: Experiment, variant: Variant, dataset: str) -> dict[str, Any]:
        if self.recipe == "paper":
            options: dict[str, Any] = {"preset": experiment.preset, "start": NONE}
            options |= {"epochs": 5} if dataset in FORMAL_TEXT_DATASETS else {}
        else:
            options = {"start": BASELINE_MODEL, "listen": 0.0} | LORA_SETTINGS.get(dataset, {})
        options |= (variant.options or {}) | self.overrides | ({"start": self.start} if self.start else {})
        for kind in options.keys() & {"graph", "search"}:
            name = options[kind].removeprefix(SHUFFLED_PREFIX)
            source = DOMAIN_GRAPHS.get(dataset, name) if name == DOMAIN_GRAPH else name
            source = (experiment.substitutes | self.replacements).get(source, source)
            options[kind] = options[kind].removesuffix(name) + source
        if self.recipe == "lora":  # a variant that only spells out a default shares the default's run
            for name in ("p", "k", "inject"):
                if options.get(name) == DEFAULT_SETTINGS[name]:
                    del options[name]
        return options

    def _load_or_train(
        self, splits: list[str], options: dict[str, Any], should_train: bool, title: str
    ) -> RunResult | None:
        start = None if options["start"] == NONE else Checkpoint.open(options["start"]).last_step.get("fingerprint")
        file_hashes = hash_files(Path(name) for name in (*splits, options.get("graph", "")) if Path(name).is_file())
        key = compute_fingerprint(splits, options, start, file_hashes)[:12]
        result_path = self.output_directory / "runs" / key / "result.json"
        if not result_path.exists():
            if not should_train:
                shipped = (result for cell in load_shipped_cells().values() for result in cell if result["key"] == key)
                return None if self.should_train else next((result | {"shipped": True} for result in shipped), None)
            logging.getLogger("kgner").info("%s, seed %d, in %s", title, options["seed"], result_path.parent)
            result = {"format_version": FORMAT_VERSION, "key": key, "data": splits, "options": options}
            result |= _train_and_score(result_path.parent, splits, options, self.device)
            with write_atomically(result_path) as path:
                path.write_text(json.dumps(result, separators=(",", ":")) + "\n")
        return json.loads(result_path.read_bytes())


def _find_split_file(directory: Path, split: str) -> str:
    paths = sorted(path for path in directory.glob("*") if split in path.name.lower() and path.is_file())
    if len(paths) != 1:
        raise InputError(
            f'{directory}: {len(paths)} files have "{split}" in their name. Keep one each for train, dev and test.'
        )
    return str(paths[0].resolve())


def _train_and_score(directory: Path, splits: list[str], options: dict[str, Any], device: str | None) -> RunResult:
    from kgner.training.state import STATE_FILE
    from kgner.training.trainer import train

    train_split, dev_split, test_split = splits
    if not (directory / CONFIG_FILE).exists() or (directory / STATE_FILE).exists():
        train(train_split, directory, dev=dev_split, device=device, **options)
    sources = {kind: options.get(kind) for kind in ("graph", "search")}
    tagger = open_tagger(directory, device=device, precision="fp32", **sources)
    gold = load_data(test_split).docs
    predictions = predict_cached(tagger, [doc.text for doc in gold])
    breakdown = ErrorBreakdown(gold, predictions)
    scores_by_length = {
        min_length: dict(zip(("sentences", "matched"), breakdown.sentence_counts_by_length[name], strict=True))
        | {"f1": count_outcomes(breakdown.groups.get(("sentence_length", name), ())).f1}
        for min_length, name in zip(BIN_EDGES["sentence_length"], get_bin_names("sentence_length"), strict=True)
        if name in breakdown.sentence_counts_by_length
    }
    return {
        "f1": breakdown.evaluation.score.f1,
        "dev_f1": Checkpoint.open(directory).last_step["dev"]["f1"],
        "seconds": sum(prediction.seconds or 0 for prediction in predictions),
        "lengths": scores_by_length,
        "entities": index_spans_by_text_hash(prediction.doc for prediction in predictions),
    }
