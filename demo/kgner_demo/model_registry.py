"""The models and knowledge sources that the app offers. Users select them by name and never supply a path."""

import re
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from tempfile import gettempdir
from typing import Self

from kgner.base.errors import InputError, KgnerError
from kgner.base.paths import get_home_directory
from kgner.data.catalog import list_catalog_names
from kgner.inputs.config import DEFAULT_MODEL
from kgner.inputs.label_descriptions import LabelSpec
from kgner.knowledge.source_specs import DEFAULT, NONE, WIKIPEDIA_SNAPSHOTS, list_wikipedia_parts
from kgner.knowledge.web import ENGINES, LIVE_GRAPHS, get_enabled_services
from kgner.model.checkpoint import Checkpoint, list_shipped_models
from kgner.tagging.dictionary import DICTIONARY_TAGGER_NAME
from kgner.tagging.loading import list_settings
from kgner.tagging.tagger import Tagger
from kgner_demo.access import PUBLIC_LIMITS, Limits
from kgner_demo.model_loader import BackendFactory, ModelLoader
from kgner_demo.wikipedia_fetcher import DEFAULT_SNAPSHOT, WIKIPEDIA_MODEL, WikipediaFetcher, list_snapshot_names
from kgner_demo.workspace import Workspace

RUN_PREFIX, UPLOAD_PREFIX = "runs/", "uploads/"  # name prefixes of a model trained in the app, and of an uploaded file


class ModelRegistry:
    """Resolves model and source names, for the operator's configuration and one workspace.

    Args:
        models: Taggers to offer besides the shipped checkpoints. Ignored if `public`.
        graph: The operator's default graph.
        search: The operator's default search.
        public: Offer no data set that needs a download. `workspace` is then None until `with_workspace` sets it.
        create_gpu_backend: On ZeroGPU, preloads each shipped checkpoint.
    """

    def __init__(
        self,
        models: Sequence[str] = (),
        graph: str | None = None,
        search: str | None = None,
        public: bool = False,
        create_gpu_backend: BackendFactory | None = None,
    ) -> None:
        self.public, self.limits = public, PUBLIC_LIMITS if public else Limits()
        self.workspace = None if public else Workspace(get_home_directory())
        self.default_sources = {"graph": graph, "search": search}
        model_names = (*list_shipped_models(), DICTIONARY_TAGGER_NAME, *(() if public else models))
        self._settings_by_model = {name: list_settings(name) for name in model_names}
        self._configured_checkpoints = {
            name: Checkpoint.open(name) for name in model_names if "precision" in self._settings_by_model[name]
        }
        self.loader = ModelLoader(
            {
                checkpoint.directory: create_gpu_backend(name, checkpoint)
                for name, checkpoint in self._configured_checkpoints.items()
                if create_gpu_backend
            }
        )

    @property
    def wikipedia(self) -> WikipediaFetcher:
        return self.loader.wikipedia

    @property
    def default_model(self) -> str:
        """The model that the Tag page opens on: `wiki-kgner` if it would read an indexed Wikipedia."""
        spec = self.default_sources["graph"] or DEFAULT_SNAPSHOT
        is_ready = all(self.wikipedia.get_status(name).state == "ready" for name in list_snapshot_names(spec, "graph"))
        is_usable = is_ready and WIKIPEDIA_MODEL in self._settings_by_model and list_wikipedia_parts(spec, "graph")
        return WIKIPEDIA_MODEL if is_usable else DEFAULT_MODEL

    def list_startup_snapshots(self) -> list[str]:
        """Return the snapshots to fetch at start-up: `zhwiki`, and those that the operator's sources name."""
        names = (name for kind, spec in self.default_sources.items() for name in list_snapshot_names(spec or "", kind))
        return list(dict.fromkeys([*names, DEFAULT_SNAPSHOT]))

    def add_hub_model(self, repo_id: str) -> None:
        """Download the Hub model `repo_id`, and offer it until the app stops.

        Raises:
            KgnerError: In public mode, if `repo_id` is not of the form OWNER/NAME, or if the Hub lacks the model.
        """
        if self.public:
            raise InputError("models cannot be added in public mode. Upload a file of predictions instead.")
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", repo_id) or Path(repo_id).parent.exists():
            raise InputError('"{repo_id:.60}" is not a Hub model id. Write OWNER/NAME.', repo_id=repo_id)
        if "precision" in (settings := list_settings(repo_id)):
            self._configured_checkpoints[repo_id] = Checkpoint.open(repo_id)
        self._settings_by_model[repo_id] = settings

    def with_workspace(self, workspace: Workspace) -> Self:
        """Return a view that shares the loader, and offers the runs and uploads of `workspace`."""
        registry = copy(self)
        registry.workspace = workspace
        return registry

    @property
    def private_directories(self) -> list[Path]:
        """The server's directories, which must not appear in a message to a user."""
        paths = [str(checkpoint.directory) for checkpoint in self._configured_checkpoints.values()]
        paths += [*self._settings_by_model, *filter(None, self.default_sources.values())]
        directories = [
            *(Path(path).absolute().parent for path in paths),
            get_home_directory(),
            Path.home(),
            Path(gettempdir()),
        ]
        return [self.workspace.directory, *directories] if self.workspace else directories

    @property
    def checkpoints(self) -> dict[str, Checkpoint]:
        checkpoints = dict(self._configured_checkpoints)
        for name, run in self.workspace.list_runs().items() if self.workspace else ():
            with suppress(KgnerError):  # the Train page reports a damaged run
                if checkpoint := run.checkpoint:
                    checkpoints[RUN_PREFIX + name] = checkpoint
        return checkpoints

    def get_model_names(self) -> dict[str, str]:
        """Return the display name of each model, by name."""
        return {name: Path(name).name for name in (*self._settings_by_model, *self.checkpoints)}

    def get_supported_settings(self, model: str) -> frozenset[str]:
        """Return the names of the settings that affect `model`, such as "labels" and "precision"."""
        if model in self._settings_by_model:
            return self._settings_by_model[model]
        return list_settings(self.get_checkpoint(model).directory)

    def get_source_kind(self, model: str) -> str | None:
        """Return the kind of source that `model` reads: "graph", "search" or None."""
        return min(self.get_supported_settings(model) & {"graph", "search"}, default=None)

    def get_checkpoint(self, model: str) -> Checkpoint:
        """Raises `InputError` if `model` is not an offered checkpoint."""
        if checkpoint := self._configured_checkpoints.get(model) or self.checkpoints.get(model):
            return checkpoint
        raise InputError(
            'there is no model "{model:.60}" here. Choose from: {name}.',
            model=repr(model),
            name=", ".join(self.get_model_names()),
        )

    def get_sources(self, kind: str) -> dict[str, str]:
        """Return the `kgner.load` argument of each source of `kind` ("graph" or "search"), by name."""
        catalog_kind, live_sources = ("graph", LIVE_GRAPHS) if kind == "graph" else ("corpus", ENGINES)
        configured_names = [
            self.default_sources[kind],
            DEFAULT,
            *(
                name
                for name in WIKIPEDIA_SNAPSHOTS
                if not self.public or self.wikipedia.get_status(name).state != "missing"
            ),
            *(name for name in get_enabled_services() if name in live_sources),
        ]
        specs = {name: name for name in configured_names if name}
        if self.workspace:
            specs |= {UPLOAD_PREFIX + name: str(path) for name, path in self.workspace.list_uploads(kind).items()}
        if not self.public:
            specs |= {name: name for name in list_catalog_names(catalog_kind)}
        return specs

    def get_source_names(self, kind: str) -> dict[str, str]:
        """Return the display name of each source of `kind`, by name."""
        return {name: Path(name).name for name in self.get_sources(kind)}

    def get_tagger(
        self,
        model: str,
        source: str | list[str] | None = None,
        *,
        labels: LabelSpec | None = None,
        precision: str | None = None,
    ) -> Tagger:
        """Return the tagger named `model`. Its weights load on first use.

        Args:
            model: A key of `get_model_names()`.
            source: A key of `get_sources()`, or "none"; a list of keys joins graphs. By default the operator's
                source, or else the model's own.
            labels: For a model that takes labels by name.
            precision: None for the device's default.

        Raises:
            InputError: `model` or `source` is not offered.
            IndexNotReadyError: The source is a Wikipedia snapshot that has no index yet.
        """
        source_setting = self._resolve_source(model, source)
        if "precision" not in self.get_supported_settings(model):
            return self.loader.load_named_tagger(model, source_setting, self.workspace, labels)
        directory = self.get_checkpoint(model).directory
        return self.loader.load_checkpoint_tagger(directory, source_setting, self.workspace, labels, precision)

    def get_tagger_from_directory(self, directory: Path) -> Tagger:
        """Return the tagger of an unlisted checkpoint, with its own knowledge source."""
        return self.loader.load_checkpoint_tagger(directory, {}, self.workspace)

    def _resolve_source(self, model: str, source: str | list[str] | None) -> dict[str, str]:
        kind = self.get_source_kind(model)
        if kind is None or not (source := source or self.default_sources[kind]):
            return {}
        specs, names = self.get_sources(kind) | {NONE: NONE}, [source] if isinstance(source, str) else source
        if unknown_names := [name for name in names if name not in specs]:
            raise InputError(
                'there is no {kind} "{source:.60}" here. Choose one from the list, or upload a file.',
                kind=kind,
                source=unknown_names[0],
            )
        return {kind: "+".join(specs[name] for name in names)}
