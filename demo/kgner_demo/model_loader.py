"""Builds taggers from checkpoints and knowledge sources, and caches each part until one of its files changes."""

from collections.abc import Callable, Hashable, Mapping
from functools import lru_cache
from pathlib import Path

from kgner.inputs.config import ModelConfig
from kgner.inputs.factory import open_preprocessor
from kgner.inputs.label_descriptions import LabelSpec, parse_labels
from kgner.inputs.preprocessor import Preprocessor
from kgner.knowledge.source_specs import DEFAULT, SHUFFLED_PREFIX, parse_builtin_name, parse_graph_file_spec, split_spec
from kgner.knowledge.sources import open_graph
from kgner.model.backend import InferenceBackend
from kgner.model.checkpoint import Checkpoint
from kgner.tagging.dictionary import DICTIONARY_TAGGER_NAME, DictionaryTagger
from kgner.tagging.loading import open_tagger
from kgner.tagging.model_tagger import ModelTagger, open_checkpoint_preprocessor
from kgner.tagging.tagger import Tagger
from kgner_demo.model_cache import ModelCache
from kgner_demo.scheduler import InferenceScheduler
from kgner_demo.wikipedia_fetcher import WikipediaFetcher
from kgner_demo.workspace import Workspace, get_file_signature

LabelDescriptions = tuple[tuple[str, str], ...]
BackendFactory = Callable[[str, Checkpoint], InferenceBackend]


class ModelLoader:
    """One instance serves every user.

    Args:
        gpu_backends: Preloaded ZeroGPU backends by checkpoint directory. If any, other checkpoints run on the CPU.
    """

    def __init__(self, gpu_backends: Mapping[Path, InferenceBackend]) -> None:
        self.scheduler = InferenceScheduler()
        self.wikipedia = WikipediaFetcher()
        self._gpu_backends = gpu_backends
        self._model_cache = ModelCache(self.scheduler, "cpu" if gpu_backends else None)
        self._get_preprocessor = lru_cache(16)(_create_preprocessor)
        self._get_dictionary_tagger = lru_cache(8)(_create_dictionary_tagger)
        self._get_external_tagger = lru_cache(64)(_create_external_tagger)

    def load_checkpoint_tagger(
        self,
        directory: Path,
        source_setting: Mapping[str, str],
        workspace: Workspace | None,
        labels: LabelSpec | None = None,
        precision: str | None = None,
    ) -> Tagger:
        """Return a tagger whose weights load on first use.

        Args:
            directory: The checkpoint.
            source_setting: `{"graph": spec}` or `{"search": spec}`; empty for the checkpoint's own source.
            workspace: The user's workspace. If it is temporary, nothing derived from it is cached outside it.
            labels: For a model that takes labels by name.
            precision: None for the device's default.
        """
        if workspace and workspace.is_temporary and directory.is_relative_to(workspace.directory):
            precision = "fp32"  # int8 would store a copy of the weights in KGNER_HOME
        backend = self._gpu_backends.get(directory) or self._model_cache.get_backend(directory, precision)
        config = (
            backend.checkpoint.config.apply_options(source_setting) if source_setting else backend.checkpoint.config
        )
        kind = config.knowledge_kind
        spec = config.knowledge_source
        self.wikipedia.require_indexes(spec, kind)
        index_root = workspace.get_index_root(spec) if workspace else None
        file_signature = _get_source_signature(spec, kind) if kind else ()
        preprocessor = self._get_preprocessor(directory, config, bool(source_setting), index_root, file_signature)
        tagger = ModelTagger(backend, preprocessor)
        return tagger.using(labels=labels) if labels else tagger

    def load_named_tagger(
        self, name: str, source_setting: Mapping[str, str], workspace: Workspace | None, labels: LabelSpec | None = None
    ) -> Tagger:
        """Return the dictionary tagger or an external one. The arguments are those of `load_checkpoint_tagger`."""
        descriptions = tuple(parse_labels(labels).items()) if labels else ()
        if name != DICTIONARY_TAGGER_NAME:
            return self._get_external_tagger(name, descriptions)
        spec = source_setting.get("graph", DEFAULT)
        self.wikipedia.require_indexes(spec, "graph")
        index_root = workspace.get_index_root(spec) if workspace else None
        return self._get_dictionary_tagger(spec, descriptions, index_root, _get_source_signature(spec, "graph"))


def _get_source_signature(spec: str, kind: str) -> Hashable:
    file_parts = [
        part for part in split_spec(spec.removeprefix(SHUFFLED_PREFIX), kind) if not parse_builtin_name(part, kind)
    ]
    return get_file_signature(*(parse_graph_file_spec(part).path for part in file_parts))


def _create_preprocessor(
    directory: Path, config: ModelConfig, is_source_overridden: bool, index_root: Path | None, _file_signature: Hashable
) -> Preprocessor:
    """The checkpoint's own source is validated against its recorded fingerprint, as in `kgner.load`."""
    if is_source_overridden or index_root:
        return open_preprocessor(config, index_root)
    return open_checkpoint_preprocessor(Checkpoint.open(directory), {})


def _create_dictionary_tagger(
    spec: str, descriptions: LabelDescriptions, index_root: Path | None, _file_signature: Hashable
) -> Tagger:
    return DictionaryTagger(open_graph(spec, index_root)).using(labels=dict(descriptions) or None)


def _create_external_tagger(name: str, descriptions: LabelDescriptions) -> Tagger:
    return open_tagger(name, labels=dict(descriptions) or None)
