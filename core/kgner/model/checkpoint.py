"""A checkpoint is a directory: config.json, the trained weights in model.safetensors, and a model card."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from kgner.base.errors import ModelError, summarize_error
from kgner.base.files import write_atomically
from kgner.base.hub import cap_hub_timeouts
from kgner.base.messages import format_message
from kgner.base.paths import get_bundled_directory
from kgner.inputs.config import ModelConfig
from kgner.knowledge.index_cache import hash_files
from kgner.knowledge.source_specs import NONE, WIKIPEDIA_PREFIX, migrate_legacy_spec, parse_graph_file_spec, split_spec

if TYPE_CHECKING:
    import torch


FORMAT_VERSION = 3  # 3 adds the setting scout
CONFIG_FILE, WEIGHTS_FILE, CARD_FILE = "config.json", "model.safetensors", "README.md"
DRAFT_DIRECTORY = "scout"  # the subdirectory of a draft model that was distilled for the checkpoint
TrainingStep = dict[str, Any]  # one run of the trainer: data, settings, seed, scores and the knowledge's fingerprint


def list_shipped_models() -> list[str]:
    return sorted(path.parent.name for path in get_bundled_directory("checkpoints").glob(f"*/{CONFIG_FILE}"))


def locate_checkpoint(name: str | Path) -> Path:
    """Return the directory of a shipped name, a path or a Hub id, which is downloaded.

    Raises:
        ModelError: There is no such model, or `name` is both a shipped name and a directory.
    """
    if isinstance(name, str) and name in list_shipped_models():
        if Path(name, CONFIG_FILE).exists() and not Path(name).samefile(get_bundled_directory("checkpoints") / name):
            raise ModelError(
                '"{name}" is a shipped model and also a directory here. '
                "Write ./{name} for the directory, or {other_name} for the shipped one.",
                name=name,
                other_name=get_bundled_directory("checkpoints") / name,
            )
        return get_bundled_directory("checkpoints") / name
    if Path(name).expanduser().is_dir():
        return Path(name).expanduser()
    remedy = format_message(
        "Give a checkpoint directory, a Hub id, or one of: {shipped_models}.",
        shipped_models=", ".join(list_shipped_models()),
    )
    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", str(name)) or Path(name).parent.is_dir():
        raise ModelError('there is no model "{name}". {remedy}', name=name, remedy=remedy)
    from huggingface_hub import snapshot_download

    cap_hub_timeouts()
    try:
        return Path(
            snapshot_download(
                str(name), allow_patterns=[CONFIG_FILE, WEIGHTS_FILE, CARD_FILE, "knowledge/*", f"{DRAFT_DIRECTORY}/*"]
            )
        )
    except Exception as error:  # the Hub's client raises errors of several libraries
        raise ModelError(
            '"{name}" is no directory here, and the Hub did not supply it ({cause}). {remedy}',
            name=name,
            cause=summarize_error(error),
            remedy=remedy,
        ) from error


@dataclass(frozen=True)
class Checkpoint:
    """A model's directory, as `kgner.train` returns it. `kgner.load(checkpoint.directory)` opens its tagger.

    Attributes:
        directory: Holds `config.json`, the weights and the model card.
        config: The architecture, the labels and the default settings.
        steps: A record of each training run, with its data, settings and dev scores, earliest first.
    """

    directory: Path
    config: ModelConfig
    steps: Sequence[TrainingStep]

    @property
    def last_step(self) -> TrainingStep:
        """The record of the last training step."""
        return self.steps[-1]

    @property
    def trained_on(self) -> tuple[str, ...]:
        """The data of every step: a public split or a file's name, or several joined by commas."""
        return tuple(dict.fromkeys(name for step in self.steps for name in step["data"].split(", ")))

    @classmethod
    def open(cls, name: str | Path) -> Checkpoint:
        """Read the config of a shipped name, a directory or a Hub id, in any format version. No weights are read.

        Raises:
            ModelError: The checkpoint is missing or damaged, or a newer kgner wrote it.
        """
        directory = locate_checkpoint(name)
        try:
            document = json.loads((directory / CONFIG_FILE).read_bytes())
            if document["format_version"] > FORMAT_VERSION:
                raise ModelError(
                    "{directory}: a newer kgner wrote this checkpoint. Upgrade kgner to open it.", directory=directory
                )
            if document["format_version"] == 1:
                document = _migrate_version_1(document)
            config = _rebase_paths(ModelConfig.from_settings(**document["model"]), "./", _get_path_prefix(directory))
            return cls(directory, config, document["steps"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise ModelError(
                "{config_file}: this is missing, damaged or not kgner's ({error}). "
                "Give a directory that `kgner train` wrote.",
                config_file=directory / CONFIG_FILE,
                error=error,
            ) from error

    def load_weights(self) -> dict[str, torch.Tensor]:
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        try:
            return load_file(self.directory / WEIGHTS_FILE)
        except (OSError, SafetensorError) as error:
            raise self._describe_weights_error(error) from error

    def hash_weights(self) -> str:
        """Return a hash of the weights file, which is read once for each version of it."""
        try:
            status = (self.directory / WEIGHTS_FILE).stat()
        except OSError as error:
            raise self._describe_weights_error(error) from error
        return _hash_file(
            self.directory / WEIGHTS_FILE, (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        )

    def _describe_weights_error(self, error: Exception) -> ModelError:
        return ModelError(
            "{weights_file}: the weights are missing or damaged ({error}). Copy the checkpoint again.",
            weights_file=self.directory / WEIGHTS_FILE,
            error=error,
        )

    def open_cascade(self) -> tuple[Checkpoint, Checkpoint] | None:
        """Return the draft and the fallback checkpoint, of which this is one, if it is part of a cascade."""
        if self.config.scout != NONE:
            return open_cascade_member(self.config, "scout"), self
        return None if self.config.helper == NONE else (self, open_cascade_member(self.config, "helper"))


def open_cascade_member(config: ModelConfig, setting: Literal["scout", "helper"]) -> Checkpoint:
    """Open the checkpoint that `setting` of `config` names.

    Raises:
        ModelError: It is missing, has other labels, or as a fallback model would ignore the evidence of `config`.
    """
    name = getattr(config, setting)
    member = Checkpoint.open(name)
    if member.config.labels != config.labels:
        raise ModelError(
            "the {setting} {name} has other labels: {labels}. Choose one with {other_labels}.",
            setting=setting,
            name=name,
            labels=", ".join(member.config.labels),
            other_labels=", ".join(config.labels),
        )
    if setting == "helper" and config.knowledge_kind not in (None, member.config.knowledge_kind):
        raise ModelError(
            "the helper {name} would overrule this model's evidence. Choose one of arch {arch}.",
            name=name,
            arch=config.arch,
        )
    return member


@lru_cache(64)
def _hash_file(path: Path, file_status: tuple[int, ...]) -> str:
    return hash_files([path])[0]


def _get_path_prefix(directory: Path) -> str:
    return f"{directory.resolve()}{os.sep}"


def _rebase_paths(config: ModelConfig, old_prefix: str, new_prefix: str) -> ModelConfig:
    """A path inside the checkpoint is stored as ./NAME, so that the directory can move."""
    names = (config.options.graph, config.options.search, config.scout)
    pattern = re.compile(rf"(?:(?<![^+])|(?<={WIKIPEDIA_PREFIX})){re.escape(old_prefix)}")
    graph, search, scout = (pattern.sub(lambda _: new_prefix, name) for name in names)
    return config.with_settings(graph=graph, search=search, scout=scout)


def save_checkpoint(
    directory: Path, config: ModelConfig, weights: Mapping[str, torch.Tensor], steps: Sequence[TrainingStep]
) -> None:
    """Write the weights, the encoder's in fp16, and then the config."""
    from safetensors.torch import save as serialize

    tensors = {
        name: (tensor.half() if name.startswith("encoder.") else tensor).cpu() for name, tensor in weights.items()
    }
    with write_atomically(directory / WEIGHTS_FILE) as path:
        path.write_bytes(serialize(tensors))
    _write_config(directory, config, steps)


def copy_checkpoint(checkpoint: Checkpoint, directory: Path, card: str, **changes: Any) -> None:
    """Copy a checkpoint and the knowledge in it, with `changes` to its settings. The config is written last."""
    config, source_directory = checkpoint.config.with_settings(**changes), checkpoint.directory.resolve()
    source_paths = [
        *(parse_graph_file_spec(part).path for part in split_spec(config.options.graph, "graph")),
        Path(config.options.search.removeprefix(WIKIPEDIA_PREFIX)),
    ]
    for path in (
        source_directory / WEIGHTS_FILE,
        *(path for path in source_paths if path.is_relative_to(source_directory)),
    ):
        (target := directory / path.relative_to(source_directory)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copytree(path, target, dirs_exist_ok=True) if path.is_dir() else shutil.copyfile(path, target)
    (directory / CARD_FILE).write_text(card, encoding="utf-8")
    rebased = _rebase_paths(config, _get_path_prefix(source_directory), _get_path_prefix(directory))
    _write_config(directory, rebased.with_settings(scout=config.scout), checkpoint.steps)


def update_last_step(directory: Path, fields: TrainingStep) -> None:
    """Add `fields` to the record of the checkpoint's last training step."""
    checkpoint = Checkpoint.open(directory)
    _write_config(directory, checkpoint.config, [*checkpoint.steps[:-1], checkpoint.last_step | fields])


def _write_config(directory: Path, config: ModelConfig, steps: Sequence[TrainingStep]) -> None:
    config = _rebase_paths(config, _get_path_prefix(directory), "./")
    document = {"format_version": FORMAT_VERSION, "scheme": "BIOES", "model": config.to_settings(), "steps": steps}
    with write_atomically(directory / CONFIG_FILE) as path:
        path.write_text(json.dumps(document, ensure_ascii=False, indent=2) + "\n", encoding="utf-8")


def _migrate_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Version 1 recorded one step, and its knowledge source `default` is now `default-1`."""
    last_step, model = document["training"], document["model"]
    steps = [last_step]
    if "last_step_data" in last_step:
        steps = [{"data": last_step["data"]}, last_step | {"data": last_step["last_step_data"]}]
    return {
        "model": model | {kind: migrate_legacy_spec(model[kind], kind) for kind in ("graph", "search")},
        "steps": steps,
    }
