"""The training steps and the command line that recipes share. A step whose checkpoint exists is skipped."""

import argparse
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import kgner
from kgner.base.fingerprint import compute_fingerprint
from kgner.model.checkpoint import CARD_FILE, Checkpoint, save_checkpoint, update_last_step
from kgner.training.card import get_changed_settings


def run_recipe(description: str | None, trainers: Mapping[str, Callable[[Path], Path]]) -> None:
    """Parse `DIR [NAME ...]`, train the named models, and print each checkpoint's directory.

    Args:
        description: The text of `--help`.
        trainers: For each model name, a function that trains it under DIR and returns its directory.
    """
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("output_directory", type=Path, metavar="DIR")
    parser.add_argument("models", nargs="*", choices=trainers, metavar="NAME", help=f"default: {' '.join(trainers)}")
    arguments = parser.parse_args()
    for name in arguments.models or trainers:
        print(trainers[name](arguments.output_directory))


def is_trained(directory: Path) -> bool:
    """Return whether `directory` has a model card, which training writes last."""
    return (directory / CARD_FILE).exists()


def train_if_missing(output_directory: Path, data: str | Path, **options: Any) -> Path:
    """Call `kgner.train` unless `output_directory` has a finished checkpoint, and return the directory."""
    if not is_trained(output_directory):
        kgner.train(data, output_directory, **options)
    return output_directory


def average_checkpoints(output_directory: Path, directories: Sequence[Path], dev_data: str) -> Path:
    """Save the mean weights of checkpoints that share an initial checkpoint, and score them on `dev_data`."""
    if is_trained(output_directory):
        return output_directory
    checkpoints = [Checkpoint.open(directory) for directory in directories]
    state_dicts, last = [checkpoint.load_weights() for checkpoint in checkpoints], checkpoints[-1]
    mean_weights = {
        name: sum(state_dict[name].float() for state_dict in state_dicts) / len(state_dicts) for name in state_dicts[0]
    }
    step = {name: value for name, value in last.last_step.items() if name != "dev_f1_by_epoch"} | {
        "best_epoch": "average",
        "dev_data": dev_data,
        "mean_of": [{"start": source.last_step["start"]} | get_changed_settings(source) for source in checkpoints],
        "fingerprint": compute_fingerprint([source.last_step["fingerprint"] for source in checkpoints]),
    }
    save_checkpoint(output_directory, last.config, mean_weights, [*last.steps[:-1], step])
    gold = kgner.load_data(dev_data).docs
    score = kgner.score(gold, kgner.load(output_directory, precision="fp32").tag_many(doc.text for doc in gold))
    update_last_step(output_directory, {"dev": score.to_dict()})
    card = f"The mean of {len(checkpoints)} models. F1 on {dev_data}: {score.f1:.2f}\n"
    (output_directory / CARD_FILE).write_text(card, encoding="utf-8")
    return output_directory
