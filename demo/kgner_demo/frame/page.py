"""The base class of all pages: a typed state, actions that change it, and HTML parts rendered from it."""

from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, ClassVar

from kgner.annotation.accounts import Account
from kgner.base.markup import Child
from kgner_demo.access import require_reviewer_role
from kgner_demo.frame.actions import UploadPath
from kgner_demo.frame.state import PageState
from kgner_demo.jobs import JobManager, ProgressCallback
from kgner_demo.model_registry import UPLOAD_PREFIX, ModelRegistry
from kgner_demo.render.parts import render_progress_bar
from kgner_demo.transfers import create_download_path, get_transfer_directory
from kgner_demo.translation import Words, translate_message
from kgner_demo.uploads import UploadKind, import_upload

MAX_DISPLAYED_NOTES = 20


class JobPendingError(Exception):
    """A job is still running. The page shows its progress, and the browser polls."""


class Page[S: PageState]:
    """An instance handles one request. An action is a method `do_NAME`; the page is rendered if it returns None.

    Args:
        registry: The model registry, bound to the user's workspace.
        words: The interface strings in the user's language.
        account: The user's account, or None if the app has no accounts.
        subscriber_id: Identifies the browser tab and the page, as a subscriber of jobs.
    """

    state_type: type[S]
    layout: ClassVar[Child] = None  # the slots for `parts`
    allows_annotators: ClassVar[bool] = False  # if false, only reviewers may open the page

    def __init__(
        self, registry: ModelRegistry, words: Words, account: Account | None = None, subscriber_id: str = ""
    ) -> None:
        assert registry.workspace is not None
        self.registry, self.workspace, self.limits = registry, registry.workspace, registry.limits
        self.words, self.account, self.subscriber_id = words, account, subscriber_id
        self.state: S = self.state_type()
        self.parts: dict[str, Child] = {}
        self.response: dict[str, Any] = {}  # the JSON response, which the page's script also receives

    @property
    def jobs(self) -> JobManager:
        return self.workspace.jobs

    @property
    def is_reviewer(self) -> bool:
        return self.account is None or self.account.is_reviewer

    def require_reviewer(self) -> None:
        require_reviewer_role(self.account)

    def apply_control_fields(self, fields: Mapping[str, Any]) -> None:
        """Apply the state fields that a control has set. An override may reset dependent fields."""
        self.state.update(fields)

    def apply_link_fields(self, fields: Mapping[str, Any]) -> None:
        """Apply the state fields with which a link or another page opened this page."""
        self.state.update(fields)

    def render(self) -> None:
        """Fill `parts`. The parts set before an error or a pending job are still displayed."""
        raise NotImplementedError

    def get_job_result[T](self, key: Hashable, work: Callable[[ProgressCallback], T], slot: str = "waiting") -> T:
        """Return the result of the job for `key`, starting it if needed.

        Args:
            key: Identifies the result.
            work: Computes it.
            slot: The part that shows the progress bar. The slot's previous job is cancelled.

        Raises:
            JobPendingError: The job still runs. The browser then repeats the action, with its original state.
        """
        job = self.jobs.subscribe(f"{self.subscriber_id}/{slot}", key, work)
        if (result := job.poll_result()) is None:
            self.parts[slot] = render_progress_bar(self.words("working"), job.completed_count, job.total_count)
            self.response |= {"poll": 50, "waiting": True}
            raise JobPendingError
        return result

    def localize_message(self, message: object) -> str:
        """Translate a message of the library, and remove the server's directories from it."""
        return translate_message(
            str(message), self.words.language, [*self.registry.private_directories, get_transfer_directory()]
        )

    def add_notes(self, *notes: object) -> None:
        """Display `notes` beside the control that triggered the action."""
        lines = [self.localize_message(note) for note in notes[:MAX_DISPLAYED_NOTES]]
        if len(notes) > MAX_DISPLAYED_NOTES:
            lines.append(self.words("more_notes", count=len(notes) - MAX_DISPLAYED_NOTES))
        self.response.setdefault("notes", []).extend(lines)

    def create_download(self, file_name: str) -> Path:
        """Return the path at which to write a file that the browser then saves as `file_name`."""
        path = create_download_path(self.account, file_name)
        self.response["download"] = {"path": str(path), "name": file_name}
        return path

    def send_text_download(self, file_name: str, text: str) -> None:
        """Make the browser save `text` as `file_name`."""
        self.create_download(file_name).write_text(text, "utf-8", "backslashreplace", newline="")

    def navigate_to(self, page: str, **fields: Any) -> None:
        """Make the browser open `page` with these state fields."""
        self.response["go"] = {"page": page, "state": fields}

    def do_upload(self, kind: UploadKind, files: list[UploadPath], field: str = "") -> None:
        """Validate `files`, store them in the workspace, and select the upload in the state field `field`."""
        self.require_reviewer()
        name, warnings = import_upload(self.workspace, kind, files)
        self.add_notes(*warnings)
        self.apply_control_fields({field: UPLOAD_PREFIX + name})
