"""The Annotate page's team actions, and its team and history cards."""

from typing import Annotated

from pydantic import Field

from kgner.annotation import agreement, history, team
from kgner.annotation.project import Project
from kgner_demo.pages.annotate_base import AnnotateBase
from kgner_demo.render import teams


class TeamActions(AnnotateBase):
    def do_set_overlap(self, value: Annotated[int, Field(ge=-(10**6), le=10**6)]) -> None:
        team.set_overlap(self.get_managed_project(), value)
        self.reload_queue()

    def do_unassign(self, annotator: str) -> None:
        team.unassign_documents(self.get_managed_project(), annotator)

    def do_resume_annotator(self, annotator: str) -> None:
        team.resume_annotator(self.get_managed_project(), annotator)

    def draw_team(self, project: Project, workloads: list[team.Workload]) -> None:
        overlap = project.get_setting("overlap")
        if self.account and not overlap:
            self.parts["team_setup"] = teams.render_overlap_prompt(self.words)
        report = agreement.compute_project_agreement(project)
        self.parts["team"] = teams.render_team_card(workloads, report, overlap, self.words)

    def draw_history(self, project: Project) -> None:
        page, page_size = self.state.history_page, teams.HISTORY_PAGE_SIZE
        entries = history.list_history(project, page_size + 1, page * page_size) if page >= 0 else []
        self.parts["history"] = teams.render_history_card(entries, page, self.words)
