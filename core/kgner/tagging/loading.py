"""Opens a tagger by its name."""

from pathlib import Path
from typing import Any

from kgner.base.errors import InputError
from kgner.inputs.config import DEFAULT_MODEL
from kgner.knowledge.source_specs import check_unambiguous
from kgner.model.checkpoint import CONFIG_FILE, Checkpoint, locate_checkpoint
from kgner.tagging.dictionary import DICTIONARY_TAGGER_NAME, DictionaryTagger
from kgner.tagging.model_tagger import ModelTagger
from kgner.tagging.rule_tagger import add_rules
from kgner.tagging.tagger import Tagger
from kgner.tagging.third_party.spacy_pipeline import SpacyPipeline
from kgner.tagging.third_party.token_classifier import TokenClassifier, read_transformers_config

SPACY_PREFIX, LLM_PREFIX = "spacy:", "llm:"


def open_tagger(model: str | Path = DEFAULT_MODEL, **settings: Any) -> Tagger:
    """As `load`, but the weights are loaded at the first text, which a cache may never send."""
    values = settings.pop("values", None)
    patterns = None if model == DICTIONARY_TAGGER_NAME else settings.pop("patterns", None)
    return add_rules(_open_base_tagger(model, **settings), patterns, values)


def _open_base_tagger(
    model: str | Path, device: str | None = None, precision: str | None = None, **settings: Any
) -> Tagger:
    settings = {name: value for name, value in settings.items() if value is not None}
    for kind in settings.keys() & {"graph", "search"}:
        check_unambiguous(settings[kind], kind)
    if model == DICTIONARY_TAGGER_NAME:
        if Path(DICTIONARY_TAGGER_NAME, CONFIG_FILE).exists():
            raise InputError(
                '"{dictionary_tagger_name}" is a built-in tagger and also a model in this directory. '
                "Write ./{dictionary_tagger_name} for that model, or run this elsewhere for the built-in one.",
                dictionary_tagger_name=DICTIONARY_TAGGER_NAME,
            )
        return DictionaryTagger.from_settings(**settings)
    if isinstance(model, str) and model.startswith(LLM_PREFIX):
        from kgner.tagging.third_party.language_model import LanguageModel

        return LanguageModel.from_name(model.removeprefix(LLM_PREFIX), **settings)
    if isinstance(model, str) and model.startswith(SPACY_PREFIX):
        return SpacyPipeline.from_name(model.removeprefix(SPACY_PREFIX)).using(**settings)
    directory = locate_checkpoint(model)
    if config := read_transformers_config(directory):
        return TokenClassifier.from_directory(model, directory, config, device).using(**settings)
    return ModelTagger.from_checkpoint(Checkpoint.open(directory), device, precision, **settings)


def load(model: str | Path = DEFAULT_MODEL, **settings: Any) -> Tagger:
    """Open a tagger and load its weights and its knowledge.

    Args:
        model: A shipped name, a checkpoint directory, a Hub id, `dictionary`, `spacy:NAME` or `llm:MODEL`.
            The default is `general-kgner`.
        **settings: `device`, `precision` (`int8`, `fp32`, `fp16` or `bf16`), and those of `Tagger.using`. With any
            model, `patterns` maps labels to regular expressions, and `values=True` adds dates, times and amounts.

    Returns:
        The tagger, ready for its first text.

    Raises:
        InputError: A setting is unknown, invalid, or unused by this model.
        ModelError: The model cannot be found or loaded.
        SourceError: A public graph or corpus in `settings` cannot be downloaded.
    """
    tagger = open_tagger(model, **settings)
    tagger.prepare()
    return tagger


def list_settings(model: str | Path) -> frozenset[str]:
    """Return the settings that have an effect on this tagger. No weights or knowledge are opened."""
    if model == DICTIONARY_TAGGER_NAME:
        return frozenset({"graph", "labels", "patterns"})
    if isinstance(model, str) and model.startswith((LLM_PREFIX, SPACY_PREFIX)):
        return frozenset({"labels"} if model.startswith(LLM_PREFIX) else ())
    directory = locate_checkpoint(model)
    if read_transformers_config(directory):
        return frozenset({"device"})
    return Checkpoint.open(directory).config.option_names | {"device", "precision"}
