"""The resumable state of a run: weights, optimizer and counters, in one safetensors file."""

import json
import logging
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from kgner.base.errors import InputError
from kgner.base.files import write_atomically
from kgner.model.ner_model import NerModel

STATE_FILE = "resume.safetensors"
FORMAT_VERSION = 2
_STORED_KEYS = {"fingerprint": "run", "defaults_version": "begun_in", "weight_sums": "total"}  # by field name


@dataclass
class TrainerState:
    fingerprint: str  # of the data and settings; empty in format version 1, whose fingerprints cannot be recomputed
    defaults_version: int = FORMAT_VERSION  # the format version whose default settings the run started with
    epoch: int = 0  # the number of completed epochs
    batch: int = 0  # the number of completed batches in the current epoch
    seconds: float = 0.0
    dev_f1: list[float] = field(default_factory=list)  # of each scored epoch
    dev: dict[str, Any] = field(default_factory=dict)  # the scores of the last scored epoch
    loss: list[tuple[float, float]] = field(default_factory=list)  # (epoch, smoothed loss)
    weight_sums: dict[str, torch.Tensor] = field(default_factory=dict)  # for the setting `average`


def save_state(directory: Path, model: NerModel, optimizer: torch.optim.Optimizer, state: TrainerState) -> None:
    """Atomically write all that `load_state` restores."""
    tensors = {f"model/{name}": tensor for name, tensor in model.get_trained_weights().items()}
    tensors |= {f"total/{name}": tensor for name, tensor in state.weight_sums.items()}
    for index, parameter_state in optimizer.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": tensor for name, tensor in parameter_state.items()}
    document = {_STORED_KEYS.get(name, name): value for name, value in vars(replace(state, weight_sums={})).items()}
    with write_atomically(directory / STATE_FILE) as path:
        path.write_bytes(save(tensors, {"format_version": str(FORMAT_VERSION), "place": json.dumps(document)}))


def read_trainer_state(directory: Path) -> TrainerState | None:
    """Return the state of the unfinished run in `directory`, without its tensors, or None if there is none.

    Raises:
        InputError: The file is damaged, or a newer kgner wrote it.
    """
    path, field_names = directory / STATE_FILE, {key: name for name, key in _STORED_KEYS.items()}
    if not path.exists():
        return None
    try:
        with safe_open(path, "pt") as file:
            version, document = int(file.metadata()["format_version"]), json.loads(file.metadata()["place"])
        if version > FORMAT_VERSION:
            raise InputError("{path}: a newer kgner started this run. Upgrade kgner to resume it.", path=directory)
        document |= {"run": "", "begun_in": 1} if version == 1 else {}
        return TrainerState(**{field_names.get(key, key): value for key, value in document.items()})
    except InputError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError("{path}: the saved state is damaged. Delete it and choose a new --out.", path=path) from error


def load_state(directory: Path, model: NerModel, optimizer: torch.optim.Optimizer, fingerprint: str) -> TrainerState:
    """Restore `model` and `optimizer` from `directory` and return the state, which is new if none is stored.

    Raises:
        InputError: The stored run has another `fingerprint` or other weight shapes, or its file cannot be read.
    """
    if (state := read_trainer_state(directory)) is None:
        return TrainerState(fingerprint)
    groups: dict[str, dict[str, torch.Tensor]] = {}
    for key, tensor in load_file(directory / STATE_FILE).items():
        group, _, name = key.partition("/")
        groups.setdefault(group, {})[name] = tensor
    weights, state.weight_sums = groups.pop("model", {}), groups.pop("total", {})
    if state.fingerprint not in (fingerprint, "") or _get_shapes(weights) != _get_shapes(model.get_trained_weights()):
        raise InputError(
            "{path}: this holds an unfinished run with other data or settings. "
            "Repeat that run's command to resume it, or choose another --out.",
            path=directory,
        )
    if not state.fingerprint:
        logging.getLogger("kgner").warning("kgner 0.1 started this run, so its data cannot be checked against yours.")
    state.fingerprint = fingerprint
    model.load_state_dict(weights, strict=False)
    optimizer.load_state_dict(optimizer.state_dict() | {"state": {int(key): group for key, group in groups.items()}})
    return state


def _get_shapes(weights: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in weights.items()}
