"""Runs the papers' experiments on Weibo in DIR, and stores each finished run in examples/experiments/.

Rerun it to resume. With --report nothing is trained.
"""

import argparse
import json
import logging
import re
from pathlib import Path

from kgner.analysis.cells import RESULTS_DIRECTORY
from kgner.reproduce.experiments import CN_DBPEDIA, DEFAULT_SUBSTITUTES, EXPERIMENTS, Experiment, Variant
from kgner.reproduce.runs import ExperimentRunner

DATASET = "weibo"
THREE_SEED_ROWS = ("BERT", "K-BERT", "KGNER", "KGNER, shuffled graph", "Fusion")


def get_cell_name(experiment: Experiment, row: Variant, recipe: str) -> str:
    name, arch = re.sub(r"[^a-z0-9.]+", "-", row.name.lower()), (row.options or {})["arch"]
    name = name if arch in name or row.name in THREE_SEED_ROWS else f"{arch}-{name}"
    name += "" if experiment.substitutes == DEFAULT_SUBSTITUTES else f"-{experiment.substitutes[CN_DBPEDIA]}"
    return name if recipe == "lora" else f"{name}-every-weight"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_directory", type=Path, metavar="DIR")
    parser.add_argument("--report", action="store_true")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    rows = [
        (experiment, row, recipe)
        for experiment in EXPERIMENTS.values()
        for row in experiment.variants
        for recipe in (("lora", "paper") if row.name == "KGNER" else ("lora",))
        if DATASET in experiment.datasets and row.options
    ]
    (RESULTS_DIRECTORY / DATASET).mkdir(parents=True, exist_ok=True)
    name_by_key: dict[str, str] = {}  # experiments share runs, and the first row names each
    for experiment, row, recipe in rows:
        seed_count = (
            3
            if row.name in THREE_SEED_ROWS and recipe == "lora" and experiment.substitutes == DEFAULT_SUBSTITUTES
            else 1
        )
        runner = ExperimentRunner(arguments.output_directory, recipe, seed_count, should_train=not arguments.report)
        for result in runner.collect_results(experiment, row, DATASET):
            name = name_by_key.setdefault(result["key"], get_cell_name(experiment, row, recipe))
            if "shipped" not in result:
                path = RESULTS_DIRECTORY / DATASET / f"{name}.{result['options']['seed']}.json"
                path.write_text(json.dumps(result, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
