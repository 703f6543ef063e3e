"""The status of Wikipedia's snapshots, which the masthead shows above every page."""

from typing import Literal

from pydantic import Field

from kgner.base.errors import InputError
from kgner.knowledge.source_specs import WIKIPEDIA_SNAPSHOTS
from kgner_demo.frame.page import Page
from kgner_demo.frame.state import PageState
from kgner_demo.render.masthead import render_fetch_button, render_fetch_notice
from kgner_demo.wikipedia_fetcher import WIKIPEDIA_MODEL

SnapshotName = Literal["zhwiki", "zhwiki-2023"]
POLL_INTERVAL_MILLISECONDS = 1000


class WikipediaStatusState(PageState):
    watched: list[SnapshotName] = Field(default_factory=list)  # this tab has shown them running, so it reports the end
    dismissed: list[SnapshotName] = Field(default_factory=list)  # this tab has closed their notices


class WikipediaStatusPage(Page[WikipediaStatusState]):
    state_type = WikipediaStatusState
    allows_annotators = True

    def render(self) -> None:
        state, notices, buttons, ready_names = self.state, [], [], []
        can_manage = self.is_reviewer and not self.registry.public
        has_model = WIKIPEDIA_MODEL in self.registry.get_model_names()
        for name in WIKIPEDIA_SNAPSHOTS:
            status = self.registry.wikipedia.get_status(name)
            if status.is_running:
                self.response["poll"] = POLL_INTERVAL_MILLISECONDS
                state.update({"watched": sorted({*state.watched, name}), "dismissed": {*state.dismissed} - {name}})
            is_ready = status.state == "ready"
            is_news = status.is_running or status.has_failed or (is_ready and name in state.watched)
            if is_news and name not in state.dismissed:
                error = self.localize_message(status.error)
                notices.append(
                    render_fetch_notice(name, status, error, self._can_start(name), can_manage, has_model, self.words)
                )
            elif not is_ready and self._can_start(name):
                buttons.append(render_fetch_button(name, self.words))
            ready_names += [name] if is_ready else []
        self.parts |= {"notices": notices, "buttons": buttons}
        self.response["ready"] = ready_names

    def do_start(self, name: SnapshotName) -> None:
        if not self._can_start(name) and not self.registry.wikipedia.get_status(name).is_running:
            raise InputError("only the operator or a reviewer can manage Wikipedia's download.")
        self.registry.wikipedia.start_fetch(name)

    def do_stop(self, name: SnapshotName) -> None:
        if self.registry.public or not self.is_reviewer:
            raise InputError("only the operator or a reviewer can manage Wikipedia's download.")
        self.registry.wikipedia.stop_fetch(name)

    def do_dismiss(self, name: SnapshotName) -> None:
        self.state.dismissed = sorted({*self.state.dismissed, name})

    def _can_start(self, name: str) -> bool:
        """A public user may only retry a fetch that the operator started."""
        return self.registry.wikipedia.get_status(name).has_failed if self.registry.public else self.is_reviewer
