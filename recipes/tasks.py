"""Trains weibo-kgner or resume-kgner into DIR/NAME, as the mean weights of several runs. Rerun it to resume."""

from functools import partial
from pathlib import Path
from typing import Any

from kgner.reproduce.runs import BASELINE_MODEL, LORA_SETTINGS
from steps import average_checkpoints, run_recipe, train_if_missing

KGNER_OPTIONS = {"arch": "kgner", "graph": "default", "listen": 0.0}
WEIBO_OPTIONS = LORA_SETTINGS["weibo"] | {"start": BASELINE_MODEL}  # as in the papers' experiments
# The averaged checkpoint has the settings of its last run.
RUNS: dict[str, list[dict[str, Any]]] = {
    "weibo-kgner": [
        *(WEIBO_OPTIONS | {"inline": True, "crf": False, "seed": seed} for seed in (1, 2)),
        *(WEIBO_OPTIONS | {"graph": "shuffled:default", "seed": seed} for seed in (1, 2)),
        *(WEIBO_OPTIONS | {"graph": "hownet", "inject": inject} for inject in ("tail", "relation", "both")),
        *(WEIBO_OPTIONS | {"graph": graph} for graph in ("shuffled:hownet", "medical-kg", "shuffled:medical-kg")),
        *(
            {"start": "general-kgner", "epochs": 3, "batch_size": 4, "lr": 5e-4, "head_lr": 3e-3, "seed": seed}
            for seed in range(2)
        ),
    ],
    "resume-kgner": [
        LORA_SETTINGS["resume"] | {"start": "general-kgner", "batch_size": 8, "seed": seed} for seed in range(3)
    ],
}


def train_task_model(name: str, directory: Path) -> Path:
    dataset = name.partition("-")[0]
    train_data, dev_data = f"{dataset}:train", f"{dataset}:dev"
    run_directories = [
        train_if_missing(directory / f"{name}-{index}", train_data, dev=dev_data, **KGNER_OPTIONS | options)
        for index, options in enumerate(RUNS[name])
    ]
    return average_checkpoints(directory / name, run_directories, dev_data)


if __name__ == "__main__":
    run_recipe(__doc__, {name: partial(train_task_model, name) for name in RUNS})
