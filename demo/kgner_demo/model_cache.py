"""The model weights in memory, within the budget `KGNER_MODEL_MEMORY`."""

import os
import threading
from collections.abc import Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from cachetools import LRUCache

from kgner.base.errors import InputError
from kgner.inputs.config import InferenceOptions
from kgner.inputs.window_input import WindowInput
from kgner.model.backend import BackendWrapper, InferenceBackend, WindowScores
from kgner.model.cascade import open_backend
from kgner.model.checkpoint import CONFIG_FILE, WEIGHTS_FILE, Checkpoint
from kgner.model.ner_model import NerModel
from kgner_demo.scheduler import InferenceScheduler
from kgner_demo.workspace import get_file_signature


class ModelCache:
    """Loads weights on first use and evicts the least recently used."""

    def __init__(self, scheduler: InferenceScheduler, device: str | None = None) -> None:
        budget_gib = os.environ.get("KGNER_MODEL_MEMORY", "3")
        if not budget_gib.isdecimal():
            raise InputError(
                'KGNER_MODEL_MEMORY cannot be "{budget_gib}". Give a whole number of GiB.', budget_gib=budget_gib
            )
        budget_bytes = max(int(budget_gib) << 30, 1)
        self.scheduler, self.device = scheduler, device
        self._loaded_backends: LRUCache[Hashable, InferenceBackend] = LRUCache(
            budget_bytes, lambda backend: min(backend.max_memory_bytes, budget_bytes)
        )
        self._cache_lock, self._load_lock = threading.Lock(), threading.Lock()
        self._get_cached_backend = lru_cache(64)(self._create_backend)

    def get_backend(self, directory: Path, precision: str | None = None) -> InferenceBackend:
        """Return a backend for the current files of the checkpoint in `directory`, which a live run may replace."""
        return self._get_cached_backend(
            directory, precision, get_file_signature(directory / WEIGHTS_FILE, directory / CONFIG_FILE)
        )

    def _create_backend(self, directory: Path, precision: str | None, _file_signature: Hashable) -> InferenceBackend:
        return _ScheduledBackend(open_backend(Checkpoint.open(directory), self.device, precision), self, precision)

    def load_backend(self, backend: _ScheduledBackend) -> InferenceBackend:
        """Return the backend that holds the weights of `backend`."""
        config = backend.checkpoint.config
        key = config, backend.compute_fingerprint(config.options)
        if loaded_backend := self._find_backend(key):
            return loaded_backend
        with self._load_lock:
            loaded_backend = self._find_backend(key) or open_backend(backend.checkpoint, self.device, backend.precision)
            # A thread that has run torch keeps its OpenMP workers until it exits. With more workers than cores, all
            # of them sleep between operations, which slows the inference thread.
            with ThreadPoolExecutor(1) as executor:
                executor.submit(loaded_backend.prepare, config.options).result()
            with self._cache_lock:
                self._loaded_backends[key] = loaded_backend
        return loaded_backend

    def _find_backend(self, key: Hashable) -> InferenceBackend | None:
        with self._cache_lock:
            return self._loaded_backends.get(key)


@dataclass(frozen=True, eq=False)
class _ScheduledBackend(BackendWrapper):
    """The wrapped backend is never loaded, so that only `cache` refers to the weights and can evict them."""

    cache: ModelCache
    precision: str | None

    def forward(self, inputs: Sequence[WindowInput], options: InferenceOptions) -> list[WindowScores]:
        return self.cache.scheduler.forward(self.cache.load_backend(self), inputs, options)

    def prepare(self, options: InferenceOptions) -> None:
        self.cache.load_backend(self)

    @property
    def loaded_models(self) -> list[NerModel]:
        return self.cache.load_backend(self).loaded_models
