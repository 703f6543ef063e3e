"""Uploads a checkpoint to the Hugging Face Hub, from where `kgner.load` opens it by its id."""

import logging
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kgner.base.errors import InputError, SourceError, summarize_error
from kgner.inputs.config import ModelConfig
from kgner.knowledge.source_specs import (
    SHUFFLED_PREFIX,
    get_path_prefix,
    parse_builtin_name,
    parse_graph_file_spec,
    split_spec,
)
from kgner.model.checkpoint import CARD_FILE, DRAFT_DIRECTORY, Checkpoint, list_shipped_models, save_checkpoint
from kgner.model.dev_score import DevScore

KNOWLEDGE_DIRECTORY = "knowledge"  # in the repository; holds the model's graph or corpus files
_USAGE_SECTION = (
    '\n## Use\n\n```python\nimport kgner\n\nkgner.load("{repository}").tag("李明在杭州工作").entities\n```\n'
)


def upload_checkpoint(
    checkpoint: Checkpoint, config: ModelConfig, repository: str, public: bool, include_external: bool
) -> str:
    """Upload a checkpoint with its model card, draft model and knowledge files.

    Args:
        checkpoint: Supplies the weights and the training record.
        config: The configuration to store, which may differ from the checkpoint's.
        repository: `OWNER/NAME`; it is created if it does not exist.
        public: The repository's visibility.
        include_external: Whether a graph or corpus outside the checkpoint's directory may be uploaded.

    Returns:
        The repository's URL.

    Raises:
        InputError: The model depends on local files, or the repository exists with the other visibility.
        SourceError: A Hub call failed.
    """
    from huggingface_hub import CommitOperationAdd, HfApi

    if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", repository):
        raise InputError(f'"{repository}" is not a Hub id. Write OWNER/NAME.')
    for name in (config.backbone, config.helper):
        if name not in ("none", *list_shipped_models()) and Path(name).exists():
            raise InputError(f"this model needs {name}, which only this machine has. Train with one from the Hub.")
    with TemporaryDirectory() as temporary_directory:
        directory = Path(temporary_directory).resolve()
        _stage_repository(checkpoint, config, directory, repository, include_external)
        paths = sorted(path for path in directory.rglob("*") if path.is_file())
        files = {path.relative_to(directory).as_posix(): path for path in paths}
        try:
            hub = HfApi()
            url = hub.create_repo(repository, private=not public, exist_ok=True)
            is_public = not hub.repo_info(repository).private
            if is_public == public:
                logging.getLogger("kgner").info("Uploading %s.", ", ".join(files))
                operations = [CommitOperationAdd(name, path) for name, path in files.items()]
                hub.create_commit(repository, operations, commit_message="Upload a kgner checkpoint")
        except Exception as error:  # the Hub client raises the exceptions of several libraries
            raise SourceError(
                f"{repository}: the upload failed ({summarize_error(error)}). "
                "Check the connection, and log in with `hf auth login`, using a token with write access."
            ) from error
    if is_public != public:
        visibility, remedy = ("public", "Add --public") if is_public else ("private", "Remove --public")
        raise InputError(
            f"{repository} exists and is {visibility}, so nothing was uploaded. {remedy}, or choose another name."
        )
    return str(url)


def _stage_repository(
    checkpoint: Checkpoint, config: ModelConfig, directory: Path, repository: str, include_external: bool
) -> None:
    (directory / CARD_FILE).write_text(_render_model_card(checkpoint, config, repository), encoding="utf-8")
    if kind := config.knowledge_kind:
        spec = config.knowledge_source
        staged_parts = (
            _stage_knowledge(part, kind, directory / KNOWLEDGE_DIRECTORY / str(index), checkpoint, include_external)
            for index, part in enumerate(split_spec(spec.removeprefix(SHUFFLED_PREFIX), kind))
        )
        changes: dict[str, Any] = {
            kind: (SHUFFLED_PREFIX if spec.startswith(SHUFFLED_PREFIX) else "") + "+".join(staged_parts)
        }
        config = config.with_settings(**changes)
    if config.scout not in ("none", *list_shipped_models()):
        draft = Checkpoint.open(config.scout)  # it receives the full model's evidence, so it needs no graph
        save_checkpoint(
            directory / DRAFT_DIRECTORY,
            draft.config.with_settings(graph="none"),
            draft.load_weights(),
            _strip_directories(draft.steps),
        )
        config = config.with_settings(scout=str(directory / DRAFT_DIRECTORY))
    save_checkpoint(directory, config, checkpoint.load_weights(), _strip_directories(checkpoint.steps))


def _stage_knowledge(part: str, kind: str, destination: Path, checkpoint: Checkpoint, include_external: bool) -> str:
    """Copy the files of one part of a graph or search specification, and return the part with its new path."""
    if parse_builtin_name(part, kind):
        return part
    path = parse_graph_file_spec(part).path
    if not include_external and not path.resolve().is_relative_to(checkpoint.directory.resolve()):
        raise InputError(
            f"this model reads {path}, which is outside its directory. "
            f"To upload that too, name it with --{kind}; or pass --{kind} none."
        )
    destination.mkdir(parents=True)
    if path.is_dir():
        shutil.copytree(path, destination / path.name, ignore=shutil.ignore_patterns(".*"))
    else:
        shutil.copyfile(path, destination / path.name)
    prefix = get_path_prefix(part)
    return prefix + str(destination / Path(part.removeprefix(prefix)).name)


def _strip_directories(value: Any) -> Any:
    """Replace each absolute path in JSON data by its file name, so that local directory names stay private."""
    if isinstance(value, dict):
        return {key: _strip_directories(child) for key, child in value.items()}
    if isinstance(value, list | tuple):
        return [_strip_directories(child) for child in value]
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def _iter_strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _iter_strings(child)
    elif isinstance(value, str):
        yield value


def _render_model_card(checkpoint: Checkpoint, config: ModelConfig, repository: str) -> str:
    from huggingface_hub import EvalResult, ModelCard, ModelCardData

    card_path = checkpoint.directory / CARD_FILE
    text = card_path.read_text(encoding="utf-8") if card_path.exists() else f"# {repository}\n"
    for string in sorted(_iter_strings(list(checkpoint.steps)), key=len, reverse=True):
        text = text.replace(string, _strip_directories(string))
    try:
        card = ModelCard(text if text.startswith("---") else f"---\n{{}}\n---\n{text}")
    except Exception as error:  # from PyYAML or the Hub client
        raise InputError(f"{card_path}: the YAML metadata is invalid ({summarize_error(error)}). Fix it.") from error
    last_step = _strip_directories(checkpoint.last_step)
    dev_data, score = last_step["dev_data"], DevScore.from_step(last_step)
    result = EvalResult("token-classification", re.sub(r"\W+", "-", dev_data), dev_data, "f1", round(score.f1, 2))
    default_metadata = ModelCardData(
        language="zh",
        library_name="kgner",
        pipeline_tag="token-classification",
        base_model=config.backbone,
        tags=["named-entity-recognition", "kgner"],
        model_name=repository.partition("/")[2],
        eval_results=[result] if config == checkpoint.config and score.is_of_saved_weights else None,
    )
    card.data = ModelCardData(**default_metadata.to_dict() | card.data.to_dict())  # the user's own metadata wins
    return str(card) + _USAGE_SECTION.format(repository=repository)
