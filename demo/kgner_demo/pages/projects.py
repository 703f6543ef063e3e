"""Resolves which project a call refers to, and as which annotator it is opened."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from kgner.annotation.accounts import Account
from kgner.annotation.project import Project
from kgner.annotation.storage.rows import resolve_annotator
from kgner.base.fingerprint import compute_fingerprint
from kgner_demo.workspace import Workspace


class ProjectAddress(BaseModel):
    """Each edit names its project: the page may show another by then, or `key` may belong to a new project."""

    key: str
    id: str
    mine: bool = False  # a reviewer works as an annotator


def open_as_account(project: Project, account: Account | None, as_annotator: bool = False) -> Project:
    """Return `project` with `account`'s annotator name and authorship. None is the single-user mode."""
    if account is None:
        return project
    if account.is_reviewer and not as_annotator:
        return Project(project.path, author=account.name)
    with project.open_transaction() as db:
        return Project(project.path, resolve_annotator(db, account.name), account.name)


def _get_marker_path(workspace: Workspace, account: Account | None) -> Path:
    return workspace.directory / "projects" / (f".last-{compute_fingerprint(account.name)}" if account else ".last")


def get_last_project_key(workspace: Workspace, account: Account | None) -> str:
    """Return the key of the project that Annotate and Train open by default."""
    with suppress(OSError, UnicodeError):
        return _get_marker_path(workspace, account).read_text("utf-8")
    return ""


def set_last_project_key(workspace: Workspace, account: Account | None, key: str) -> None:
    if key != get_last_project_key(workspace, account):
        with suppress(OSError):
            _get_marker_path(workspace, account).write_text(key, "utf-8")
