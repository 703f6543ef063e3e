"""Chooses the preprocessor for a model's architecture."""

from pathlib import Path

from kgner.inputs.config import ModelConfig
from kgner.inputs.graph_preprocessor import GraphPreprocessor
from kgner.inputs.preprocessor import Preprocessor
from kgner.inputs.retrieval_preprocessor import RetrievalPreprocessor

_PREPROCESSORS = {"bert": Preprocessor, "kgner": GraphPreprocessor, "fusion": RetrievalPreprocessor}


def create_preprocessor(config: ModelConfig) -> Preprocessor:
    """Return a preprocessor with no graph or search, which uses only the user's evidence."""
    return _PREPROCESSORS[config.arch](config)


def open_preprocessor(config: ModelConfig, index_directory: Path | None = None) -> Preprocessor:
    """Return a preprocessor with the source that `config` names, indexed in `index_directory` or `KGNER_HOME`."""
    return create_preprocessor(config).open_source(index_directory)
