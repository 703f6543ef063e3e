"""The Annotate page's state, and the access to projects and uploads that its groups of actions share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from kgner.annotation.project import Project
from kgner.base.errors import InputError
from kgner_demo.frame.actions import NonNegativeInt64
from kgner_demo.frame.page import Page
from kgner_demo.frame.state import PageState
from kgner_demo.model_registry import UPLOAD_PREFIX
from kgner_demo.pages.projects import ProjectAddress, open_as_account


class AnnotateState(PageState):
    project: str = ""
    project_id: str = ""
    mine: bool = False  # a reviewer works as an annotator
    order: str = "order"
    show: str = "todo"
    search: str = ""
    label: NonNegativeInt64 = 0
    at: NonNegativeInt64 = 0  # id of the sentence that the editor opens first
    queue_version: NonNegativeInt64 = 0  # incremented to make the editor reload its queue
    suggestions_version: NonNegativeInt64 = 0
    term_label: str = ""  # the label of an uploaded bare word list
    subset: str = "done"
    format: str = "jsonl"
    unit: Literal["documents", "sentences"] = "documents"
    history_page: Annotated[int, Field(ge=-1, lt=10**9)] = -1  # -1 while the history is closed


class AnnotateBase(Page[AnnotateState]):
    state_type = AnnotateState
    allows_annotators = True

    @contextmanager
    def open_project(self, address: ProjectAddress, write: bool = False) -> Iterator[Project]:
        """Yield the project as the signed-in user sees it, inside one transaction."""
        if (project := self.workspace.list_projects().get(address.key)) is None:
            raise InputError("there is no such project. Choose one from the list.")
        with project.open_transaction(write):
            if project.get_setting("id") != address.id:
                raise InputError(
                    "this project was deleted, and another now has its name. Nothing was changed in that one."
                )
            yield open_as_account(project, self.account, address.mine)

    def get_managed_project(self) -> Project:
        """Return the page's project for an action that only a reviewer may take."""
        self.require_reviewer()
        with self.open_project(ProjectAddress(key=self.state.project, id=self.state.project_id)) as project:
            return project

    def reload_queue(self) -> None:
        self.state.queue_version += 1

    def reload_suggestions(self) -> None:
        self.state.suggestions_version += 1

    def store_upload(self, kind: str, file: Path) -> None:
        """Keep `file` for the other pages to offer, unless the upload quota is used up."""
        with suppress(InputError):
            self.workspace.store_upload(kind, file)

    def get_upload(self, kind: str, name: str) -> Path:
        self.require_reviewer()
        if (path := self.workspace.list_uploads(kind).get(name.removeprefix(UPLOAD_PREFIX))) is None:
            raise InputError("there is no such upload. Choose one from the list.")
        return path
