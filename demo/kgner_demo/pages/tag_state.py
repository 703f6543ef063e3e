"""The state of the Tag page. Browsers store these field names, and links use them."""

import json
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from kgner.analysis.entities import EntityName
from kgner.base.files import read_text, split_lines
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.paths import get_bundled_directory
from kgner.inputs.config import DEFAULT_MODEL, MAX_K
from kgner.knowledge.graph_files import to_fact
from kgner.tagging.what_if import EvidenceEdits
from kgner_demo.frame.actions import NonNegativeInt64
from kgner_demo.frame.state import PageState

OPTION_NAMES = ("mask", "positions", "k", "p")
MAX_HISTORY_LENGTH = 8
MAX_HISTORY_CHARACTERS = 500_000  # of all entries but the latest
MAX_CAPTION_LENGTH = 20


@cache
def load_examples() -> list[dict[str, Any]]:
    return [json.loads(line) for line in split_lines(read_text(get_bundled_directory("examples") / "texts.jsonl"))]


def get_first_example(model: str) -> dict[str, Any]:
    return next(example for example in load_examples() if example["model"] == model)


class TagCase(PageState):
    """A text or a file of texts, and every setting that affects its entities."""

    text: str = ""
    file: str = ""  # an upload, which replaces `text`
    model: str = DEFAULT_MODEL
    labels: str = ""
    graph: str = ""  # empty for the operator's source, or else the model's own
    keeps_model_graph: bool = False  # an uploaded `graph` is joined to the model's, instead of replacing it
    search: str = ""
    mask: bool | None = None  # None keeps the model's default
    positions: bool | None = None
    full: bool = False  # skip a cascade's draft model
    k: Annotated[int, Field(ge=0, le=MAX_K)] | None = None
    p: Annotated[float, Field(ge=0, le=1)] | None = None
    edits: EvidenceEdits = EvidenceEdits()
    # The entity table's edits, in order: two names to merge, or a name to separate and None.
    regrouped: list[tuple[EntityName, EntityName | None]] = Field(default_factory=list)

    @classmethod
    def from_example(cls, example: dict[str, Any]) -> TagCase:
        edits = EvidenceEdits(tuple(map(to_fact, example.get("facts", ()))))
        return cls(text=example["text"], model=example["model"], labels=example.get("labels", ""), edits=edits)

    @property
    def key(self) -> str:
        return compute_fingerprint(repr(self))

    @property
    def caption(self) -> str:
        ellipsis = "…" if len(self.text) > MAX_CAPTION_LENGTH else ""
        return Path(self.file).name or self.text[:MAX_CAPTION_LENGTH] + ellipsis

    def get_source(self, kind: str | None) -> str:
        return getattr(self, kind) if kind else ""


class TagState(TagCase):
    text: str = Field(default_factory=lambda: get_first_example(DEFAULT_MODEL)["text"])
    is_own: bool = False  # the user has modified the case, so opening another adds it to the history
    set_aside: list[TagCase] = Field(default_factory=list)  # the history, latest first
    earlier: TagCase | None = None  # the settings before the last change, whose effect is highlighted
    document: NonNegativeInt64 = 0  # the index of the file's displayed text
    window: NonNegativeInt64 = 0
    mention: NonNegativeInt64 | None = None  # the offset of the selected mention, which overrides `window`
    entity: EntityName | None = None  # the selected row of the entity table
    entity_search: str = ""
    entity_page: NonNegativeInt64 = 0
    mention_page: NonNegativeInt64 = 0
    term_search: str = ""
    term_page: NonNegativeInt64 = 0
    coverage: str = ""  # the data set on which the source's coverage is measured

    @property
    def case(self) -> TagCase:
        return TagCase.model_construct(**{name: getattr(self, name) for name in TagCase.model_fields})

    def record_previous_settings(self) -> None:
        """Call this before a change to the evidence or the options."""
        self.earlier, self.is_own = self.case.model_copy(update={"text": "", "regrouped": []}), True

    def open_case(self, case: TagCase, is_modified: bool = False) -> None:
        """Replace the current case, which moves to the history if the user has modified it."""
        history = [entry for entry in self.set_aside if entry not in (case, self.case)]
        if self.is_own and self.case != case and (self.text or self.file):
            history = [self.case, *history][:MAX_HISTORY_LENGTH]
        while sum(len(entry.text) for entry in history[1:]) > MAX_HISTORY_CHARACTERS:
            history.pop()
        for name, value in case:
            setattr(self, name, value)
        self.set_aside, self.is_own = history, is_modified
        self.reset_selection()

    def reset_selection(self) -> None:
        self.earlier, self.mention, self.entity, self.entity_search = None, None, None, ""
        self.document = self.window = self.entity_page = 0
