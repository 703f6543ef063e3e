"""The trainer's hyperparameters, and their presets."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

from kgner.base.errors import InputError
from kgner.inputs.config import InferenceOptions, ModelConfig, check_field_types

DEFAULT_AUGMENTATION_RATIO = 0.75  # the default of `listen` for a model that reads evidence


@dataclass(frozen=True)
class TrainingSettings:
    """The field names are those of `--set`, and the keys in a checkpoint's training record."""

    epochs: int = 5
    steps: int = 160  # unless `epochs` is given, it is raised to reach this many optimizer steps
    batch_size: int = 16  # the mean number of sentences; a batch of shorter sentences holds more
    lr: float = 5e-4  # of the encoder
    head_lr: float = 2e-3  # of the output layer and the CRF
    fusion_lr: float = 5e-4
    marks_lr: float = 1e-3
    named_lr: float = 3e-4  # of the output layer that reads label descriptions
    warmup: float = 0.06  # the fraction of the run in which the learning rates rise; they then decay linearly to 0
    weight_decay: float = 0.01  # of AdamW; 0 is Adam
    dropout: float = 0.0
    average: bool = False  # also evaluate the mean of the weights after each epoch but the first
    sample: int = 0  # sentences sampled for each epoch, favouring rare entities; 0 takes all
    listen: float = 0.0  # evidence augmentation: synthetic sentences for each real one
    precision: str = "fast"  # or fp32; see `select_training_dtype`
    seed: int = 0

    def __post_init__(self) -> None:
        check_field_types(self)
        for name in ("epochs", "batch_size", "lr", "head_lr", "fusion_lr", "marks_lr", "named_lr"):
            if not (value := getattr(self, name)) > 0:
                raise InputError("{name} cannot be {value}. Give a number above 0.", name=name, value=value)
        for name in ("sample", "listen", "steps"):
            if not (value := getattr(self, name)) >= 0:
                raise InputError("{name} cannot be {value}. Give 0 or more.", name=name, value=value)
        if self.precision not in ("fast", "fp32"):
            raise InputError('precision cannot be "{precision}". Choose fast or fp32.', precision=self.precision)
        for name in ("warmup", "dropout", "weight_decay"):
            if not 0 <= (value := getattr(self, name)) < 1:
                raise InputError("{name} cannot be {value}. Give a number from 0 to below 1.", name=name, value=value)


_FULL_FINE_TUNING = {"lora_rank": 0, "dropout": 0.1, "warmup": 0.1, "listen": 0.0, "steps": 0}
_KGNER_PAPER = _FULL_FINE_TUNING | {"epochs": 5, "batch_size": 16, "lr": 2e-5, "head_lr": 2e-5, "window": 256}
_KGNER_PAPER |= {"marks": False, "weight_decay": 0.0}
PRESETS: dict[str, dict[str, Any]] = {
    "quick": {"epochs": 3, "steps": 120, "lr": 1e-3, "head_lr": 5e-3, "batch_size": 8},
    "best": {"epochs": 10, "steps": 300, "lr": 7e-4, "head_lr": 5e-3, "batch_size": 8, "average": True},
    "full": _FULL_FINE_TUNING | {"lr": 3e-5},
    "kgner-paper": _KGNER_PAPER | {"inject": "tail"},
    "kbert-paper": _KGNER_PAPER | {"inject": "tail", "inline": True, "crf": False},
    "fusion-paper": _FULL_FINE_TUNING
    | {"epochs": 10, "batch_size": 12, "lr": 3e-5, "head_lr": 1e-3, "fusion_lr": 5e-3, "window": 128}
    | {"fusion": "paper"},
}
_DERIVED_FIELDS = ("labels", "meanings", "scout")  # of ModelConfig; `--set` cannot change them
_MODEL_DEFAULTS = {
    name: value
    for name, value in (ModelConfig().to_settings() | vars(InferenceOptions())).items()
    if name not in _DERIVED_FIELDS
}
DEFAULT_SETTINGS: dict[str, Any] = _MODEL_DEFAULTS | {field.name: field.default for field in fields(TrainingSettings)}


def parse_setting(text: str) -> tuple[str, Any]:
    """Parse the NAME=VALUE of `--set` into a name and a value of that setting's type.

    Raises:
        InputError: The name is unknown, or the value has another type.
    """
    name, _, value = text.partition("=")
    _check_setting_names([name])
    default = DEFAULT_SETTINGS[name]
    try:
        return name, {"true": True, "false": False}[value.lower()] if type(default) is bool else type(default)(value)
    except KeyError, ValueError:
        raise InputError(
            '{name} cannot be "{value:.40}". Write {name}={default}', name=name, value=value, default=default
        ) from None


def _check_setting_names(names: Iterable[str]) -> None:
    if unknown := sorted({*names} - DEFAULT_SETTINGS.keys()):
        raise InputError(
            'there is no setting "{name:.40}". Choose from: {choices}.',
            name=unknown[0],
            choices=", ".join(DEFAULT_SETTINGS),
        )


def drop_none_values(options: dict[str, Any]) -> dict[str, Any]:
    """Return `options` without those set to None, which selects the default."""
    return {name: value for name, value in options.items() if value is not None}


def resolve_options(preset: str | None, options: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Override `preset` with `options`, and return the model's settings and the trainer's.

    Raises:
        InputError: The preset or an option's name is unknown.
    """
    if preset is not None and preset not in PRESETS:
        raise InputError(
            'there is no preset "{preset}". Choose from: {choices}.', preset=preset, choices=", ".join(PRESETS)
        )
    merged = PRESETS.get(preset or "", {}) | drop_none_values(options)
    _check_setting_names(merged)
    model_options = {name: value for name, value in merged.items() if name in _MODEL_DEFAULTS}
    return model_options, {name: value for name, value in merged.items() if name not in model_options}
