"""The run that the Train page's form describes: its data, its command, and the command's input files."""

import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kgner.annotation import facts, retraining
from kgner.base.errors import InputError
from kgner.base.fingerprint import compute_fingerprint
from kgner.data import SPLITS
from kgner.data.formats.writers import WRITERS, to_json_line
from kgner.knowledge.source_specs import NONE, make_spec_absolute
from kgner.model.checkpoint import list_shipped_models
from kgner.text.doc import Doc
from kgner.text.evidence import Fact
from kgner.training.runs import MODEL_DIRECTORY
from kgner_demo.model_registry import RUN_PREFIX
from kgner_demo.pages.dataset_options import DatasetOption
from kgner_demo.workspace import get_file_signature

KNOWLEDGE_DIRECTORY = f"{MODEL_DIRECTORY}/knowledge"  # inside the checkpoint, so that it is downloaded with it
TEXTS_FILE = "texts.jsonl"
MAX_UNLABELLED_SENTENCES = 5000
_SETTINGS_WITH_FLAGS = ("arch", "graph", "search", "epochs", "seed")  # the others need --set
_LABEL_SEPARATORS = re.compile("[,，、=＝]")  # of --labels


def write_texts_file(directory: Path, texts: Sequence[str]) -> None:
    """Write unlabelled `texts` to `TEXTS_FILE` in `directory`, which is created if needed."""
    directory.mkdir(parents=True, exist_ok=True)
    content = "".join(to_json_line({"text": text}) for text in texts)
    (directory / TEXTS_FILE).write_text(content, "utf-8", "backslashreplace")


@dataclass(frozen=True)
class PlannedRun:
    data: DatasetOption
    start: str  # the initial checkpoint's name in the registry, or "none"
    start_directory: Path | None
    preset: str
    options: dict[str, Any]
    label_descriptions: Mapping[str, str]
    upload_path: Path | None  # of the graph or corpus, if the user uploaded it
    uses_project_facts: bool  # the project's terms and facts are added to the graph
    uses_unlabelled: bool  # the project's unfinished sentences are used for self-training

    @property
    def _public_dataset(self) -> str | None:
        return self.data.name.removesuffix(":train") if self.data.name.endswith(":train") else None

    @property
    def fingerprint(self) -> str:
        arguments, upload_signature = self.build_arguments(False, ()), get_file_signature(self.upload_path or "")
        return compute_fingerprint(repr(self.data.cache_key), arguments, self.uses_project_facts, upload_signature)

    def load_splits(self, max_characters: int) -> dict[str, list[Doc]]:
        """Return train, and dev and test if they exist. A project gives its finished sentences.

        Raises:
            InputError: The splits have more than `max_characters` in total.
        """
        if self.data.project:
            splits = {split: self.data.project.list_finished_docs(split, by_sentence=True) for split in SPLITS}
        elif name := self._public_dataset:
            splits = {split: DatasetOption(name, f"{name}:{split}").load_labelled_docs() for split in SPLITS}
        else:
            splits = {"train": self.data.load_labelled_docs()}
        if sum(len(doc.text) for docs in splits.values() for doc in docs) > max_characters:
            raise InputError(
                "training here takes up to {limit:,} characters. Download the data, and train on your own machine.",
                limit=max_characters,
            )
        return {split: docs for split, docs in splits.items() if docs or split == "train"}

    def load_project_facts(self) -> list[Fact]:
        """Facts that were created from dev or test sentences are excluded, since they would inflate those scores."""
        return facts.list_evaluation_facts(self.data.project) if self.uses_project_facts and self.data.project else []

    def load_unlabelled_texts(self) -> list[str]:
        if self.uses_unlabelled and self.data.project:
            return retraining.list_training_texts(self.data.project, ["todo"], MAX_UNLABELLED_SENTENCES)
        return []

    def build_arguments(self, has_dev: bool, fact_file_names: Sequence[str]) -> list[str]:
        """Return the arguments of `kgner`, with paths relative to the run's directory."""
        dataset = self._public_dataset
        train, dev = (f"{dataset}:{split}" if dataset else f"{split}.jsonl" for split in SPLITS[:2])
        arguments = ["train", "--train", train, *(["--dev", dev] if has_dev else [])]
        arguments += ["--unlabelled", TEXTS_FILE] if self.uses_unlabelled else []
        arguments += ["--from", self._format_start()]
        if self.label_descriptions and not any(map(_LABEL_SEPARATORS.search, self.label_descriptions)):
            pairs = (f"{label}={_LABEL_SEPARATORS.sub(' ', text)}" for label, text in self.label_descriptions.items())
            arguments.append(f"--labels={','.join(pairs)}")
        for name, value in self.options.items():
            text = self._format_source(name, value, fact_file_names) if name in ("graph", "search") else str(value)
            arguments += [f"--{name}", text] if name in _SETTINGS_WITH_FLAGS else ["--set", f"{name}={text}"]
        return [*arguments, "--preset", self.preset, "--out", MODEL_DIRECTORY]

    def _format_start(self) -> str:
        if self.start.startswith(RUN_PREFIX):
            return f"../{self.start.removeprefix(RUN_PREFIX)}/{MODEL_DIRECTORY}"
        return self.start if self.start in (*list_shipped_models(), NONE) else str(self.start_directory)

    def _format_source(self, kind: str, spec: str, fact_file_names: Sequence[str]) -> str:
        spec = f"{KNOWLEDGE_DIRECTORY}/{self.upload_path.name}" if self.upload_path else make_spec_absolute(spec, kind)
        return retraining.extend_graph_spec(spec, [f"{KNOWLEDGE_DIRECTORY}/{name}" for name in fact_file_names])

    def write_input_files(self, directory: Path, splits: dict[str, list[Doc]]) -> list[str]:
        """Create the run's `directory`, and return the names of the files with the project's terms and facts."""
        (directory / MODEL_DIRECTORY).mkdir(parents=True)
        for split, docs in () if self._public_dataset else splits.items():
            (directory / f"{split}.jsonl").write_text("".join(WRITERS["jsonl"](docs, [])), "utf-8", "backslashreplace")
        if self.uses_unlabelled:
            write_texts_file(directory, self.load_unlabelled_texts())
        knowledge_directory = directory / KNOWLEDGE_DIRECTORY
        if self.upload_path:
            knowledge_directory.mkdir()
            copy_path = shutil.copytree if self.upload_path.is_dir() else shutil.copyfile
            copy_path(self.upload_path, knowledge_directory / self.upload_path.name)
        return [path.name for path in retraining.write_knowledge(knowledge_directory, self.load_project_facts())]
