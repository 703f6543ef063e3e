"""Dispatches a request from the browser to its page, and builds the response."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel, Field

from kgner.base.errors import InputError, KgnerError
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.markup import join_html
from kgner.base.messages import format_message
from kgner_demo.access import AccessPolicy
from kgner_demo.frame.action_log import ActionLog, ActionOutcome
from kgner_demo.frame.actions import invoke_action
from kgner_demo.frame.page import JobPendingError, Page
from kgner_demo.jobs import WorkCancelledError, cancel_when, wrap_unexpected_error
from kgner_demo.model_registry import ModelRegistry
from kgner_demo.translation import Words, translate_message
from kgner_demo.user_sessions import UserSessions


class PageRequest(BaseModel):
    """The body of `POST /kgner/call`. Browsers store pending requests under these field names."""

    page: str
    state: dict[str, Any] = {}
    arrived: dict[str, Any] = {}  # state fields from a link or from another page
    changed: dict[str, Any] = {}  # state fields from a control
    action: str = ""
    given: dict[str, Any] = {}  # the action's arguments
    id: str = Field("", max_length=64)  # the idempotency key
    bare: bool = False  # skip rendering
    language: str = "en"
    visitor: str | None = Field(None, max_length=64)  # the session key of public mode
    user: str | None = None  # the user name under which the browser queued the request
    tab: str = Field("", max_length=128)


class PageDispatcher:
    """Creates a page for each request, applies its action, and renders it.

    Args:
        registry: The models, and the shared workspace.
        pages: The page classes by name.
        access: Supplies the accounts.
        user_sessions: In public mode, supplies each user's workspace.
    """

    def __init__(
        self,
        registry: ModelRegistry,
        pages: Mapping[str, type[Page[Any]]],
        access: AccessPolicy | None = None,
        user_sessions: UserSessions | None = None,
    ) -> None:
        self.registry, self.pages, self.access, self.user_sessions = (
            registry,
            pages,
            access or AccessPolicy(),
            user_sessions,
        )
        self._action_log = ActionLog()

    def handle_request(self, request: PageRequest, username: str | None = None) -> dict[str, Any]:
        """Return the JSON response. An error is its `problem` field; `refused` is true if no action was applied."""
        words = Words.for_browser(request.language)
        try:
            page = self._create_page(request, username, words)
        except KgnerError as error:
            return {"problem": translate_message(str(error), words.language), "refused": True}
        page.state.update(request.state)
        if request.arrived:
            _run_reporting_errors(page, lambda: page.apply_link_fields(request.arrived))
        if request.changed:
            _run_reporting_errors(page, lambda: page.apply_control_fields(request.changed))
        if request.action and request.id:
            _run_reporting_errors(page, lambda: self._apply_action_once(page, request, username))
        elif request.action:
            _apply_action(page, request)
        page.response["refused"] = "problem" in page.response
        if not request.bare and page.response.get("result") is None:
            _run_reporting_errors(page, page.render)
            page.response["parts"] = {name: join_html(part) for name, part in page.parts.items()}
        fields = page.state.model_dump(mode="json")
        return page.response | {
            "state": _get_changed_fields(fields, request.state),
            "remembered": {name: fields[name] for name in page.state.remembered},
            "reviews": page.is_reviewer,
        }

    def _create_page(self, request: PageRequest, username: str | None, words: Words) -> Page[Any]:
        if request.page not in self.pages:
            raise InputError("there is no such page. Reload the app.")
        account, registry = self.access.get_account(username), self.registry
        if self.user_sessions:
            registry = registry.with_workspace(self.user_sessions.get_workspace(request.visitor))
        page = self.pages[request.page](registry, words, account, f"{request.tab}/{request.page}")
        if not page.allows_annotators:
            page.require_reviewer()
        return page

    def _apply_action_once(self, page: Page[Any], request: PageRequest, username: str | None) -> None:
        def run_action() -> ActionOutcome:
            previous_fields = page.state.model_dump(mode="json")
            with cancel_when(lambda: False):  # a disconnect must not leave the action half applied
                _apply_action(page, request)
            state_changes = _get_changed_fields(page.state.model_dump(mode="json"), previous_fields)
            return ActionOutcome(response=dict(page.response), state_changes=state_changes)

        log_path = None if page.workspace.is_temporary else page.workspace.directory / "actions.sqlite"
        key = compute_fingerprint(request.visitor if self.user_sessions else None, username, request.id)
        outcome = self._action_log.run_once(key, log_path, run_action)
        page.response |= outcome["response"]
        page.state.update(outcome["state_changes"])


def _apply_action(page: Page[Any], request: PageRequest) -> None:
    """The state is rolled back if the action fails or must wait for a job."""
    previous_state = page.state.model_copy(deep=True)

    def call_method() -> Any:
        if (action := getattr(type(page), f"do_{request.action}", None)) is None:
            raise InputError("the page is out of date. Reload it.")
        return invoke_action(action, page, request.given)

    page.response["result"] = _run_reporting_errors(page, call_method)
    page.response["again"] = page.response.get("waiting", False)
    if "problem" in page.response or page.response["again"]:
        page.state = previous_state
        page.response.pop("download", None)


def _run_reporting_errors[T](page: Page[Any], function: Callable[[], T]) -> T | None:
    try:
        return function()
    except JobPendingError:
        return None
    except WorkCancelledError:
        raise
    except KgnerError as error:
        message = str(error)
    except OSError as error:
        message = format_message("{cause}. Check the server's free space and permissions.", cause=error.strerror)
    except Exception as error:
        logging.getLogger("kgner").exception("A page failed")
        message = str(wrap_unexpected_error(error))
    page.response.setdefault("problem", page.localize_message(message))
    return None


def _get_changed_fields(fields: Mapping[str, Any], old_fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if name not in old_fields or old_fields[name] != value}
