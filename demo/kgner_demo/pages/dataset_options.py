"""The data sets that Train, Errors and Compare offer."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from kgner.annotation.project import Project
from kgner.base.paths import get_bundled_directory
from kgner.data import DECODING_RULES, load_data
from kgner.data.catalog import list_catalog_names
from kgner.data.formats import Dataset
from kgner.text.doc import Doc
from kgner_demo.model_registry import UPLOAD_PREFIX, ModelRegistry
from kgner_demo.translation import Words
from kgner_demo.workspace import Workspace, get_file_signature

EXAMPLE_DATASET, PROJECT_PREFIX = "examples", "projects/"


@dataclass(frozen=True)
class DatasetOption:
    """A split of a public data set, a file, or a project."""

    name: str
    spec: str = ""
    project: Project | None = None
    split: str | None = None

    @property
    def cache_key(self) -> Hashable:
        return self.name, self.spec, self.project.get_revision() if self.project else get_file_signature(self.spec)

    @property
    def title(self) -> str:
        """The language-independent name for figures."""
        if self.project:
            return f"{self.project.title}:{self.split}" if self.split else self.project.title
        return "examples/labelled.jsonl" if self.name == EXAMPLE_DATASET else self.name.removeprefix(UPLOAD_PREFIX)

    def load_dataset(self, rule: str = DECODING_RULES[0]) -> Dataset:
        return (
            _load_project_dataset(self.project, self.split, self.cache_key)
            if self.project
            else _load_file_dataset(self.spec, rule, self.cache_key)
        )

    def load_labelled_docs(self) -> list[Doc]:
        """Return the labelled documents."""
        dataset = self.load_dataset()
        return dataset.docs if dataset.is_labelled else []


@lru_cache(6)
def _load_file_dataset(spec: str, rule: str, _cache_key: Hashable) -> Dataset:
    return load_data(spec, rule=rule, allow_unlabelled=True)


@lru_cache(3)
def _load_project_dataset(project: Project, split: str | None, _cache_key: Hashable) -> Dataset:
    return Dataset(project.title, entries=project.list_entries(split))


def get_dataset_options(registry: ModelRegistry, words: Words, splits: Sequence[str]) -> dict[str, str]:
    """Return each data set's display name, by name. With no `splits`, projects and public sets are listed whole."""
    assert registry.workspace is not None
    options = {EXAMPLE_DATASET: words("example_set")}
    for key, project in registry.workspace.list_projects().items():
        split_suffixes = {f":{split}": f" · {split}" for split in splits}
        options |= {
            PROJECT_PREFIX + key + name_suffix: project.title + title_suffix
            for name_suffix, title_suffix in ({"": ""} | split_suffixes).items()
        }
    options |= {UPLOAD_PREFIX + name: name for name in registry.workspace.list_uploads("data")}
    for name in () if registry.public else list_catalog_names("labelled"):
        options |= {spec: spec for spec in [f"{name}:{split}" for split in splits] or [f"{name}:train"]}
    options.pop("peoples-daily:train", None)  # not public
    return options


def resolve_dataset_option(workspace: Workspace, name: str) -> DatasetOption:
    """Resolve `name`, a key of `get_dataset_options()`."""
    if name.startswith(PROJECT_PREFIX):
        key, _, split = name.removeprefix(PROJECT_PREFIX).partition(":")
        return DatasetOption(name, project=workspace.list_projects()[key], split=split or None)
    if name.startswith(UPLOAD_PREFIX):
        return DatasetOption(name, str(workspace.list_uploads("data")[name.removeprefix(UPLOAD_PREFIX)]))
    return DatasetOption(
        name, str(get_bundled_directory("examples") / "labelled.jsonl") if name == EXAMPLE_DATASET else name
    )
