"""The Annotate page: combines the groups of actions, and configures the editor, which runs in the browser."""

from collections.abc import Mapping
from typing import Any

from kgner.annotation import labels, queues, team
from kgner.annotation.project import Project
from kgner_demo.pages.editor import EditorActions
from kgner_demo.pages.label_actions import LabelActions
from kgner_demo.pages.pre_annotator import PreAnnotator
from kgner_demo.pages.project_actions import ProjectActions
from kgner_demo.pages.projects import get_last_project_key, open_as_account, set_last_project_key
from kgner_demo.pages.team_actions import TeamActions
from kgner_demo.render import annotate, editor, label_cards
from kgner_demo.render.parts import render_columns

TEAM_POLL_MILLISECONDS = 20_000
_QUEUE_FIELDS = {"project", "mine", "order", "show", "search", "label"}


class AnnotatePage(EditorActions, ProjectActions, LabelActions, TeamActions):
    layout = render_columns(
        "bar team_setup", "queue editor team history", "progress guide project_labels model curve facts export delete"
    )

    def apply_control_fields(self, fields: Mapping[str, Any]) -> None:
        if fields.keys() & {"project", "mine"}:
            self.state.update({"order": "order", "show": "todo", "search": "", "label": 0, "history_page": -1})
        if fields.keys() & _QUEUE_FIELDS:
            self.state.at = 0
            self.reload_queue()
        self.state.update(fields)

    def apply_link_fields(self, fields: Mapping[str, Any]) -> None:
        self.apply_control_fields({"mine": False, **fields} if "at" in fields else fields)

    def render(self) -> None:
        projects, state = self.workspace.list_projects(), self.state
        key = state.select_option("project", projects, get_last_project_key(self.workspace, self.account))
        self.response["setup"] = None
        titles = {key: project.title for key, project in projects.items()}
        uploads = list(self.workspace.list_uploads("data"))
        self.parts["bar"] = annotate.render_project_bar(
            titles, state, self.account, uploads, self.registry.public, self.words
        )
        if key:
            set_last_project_key(self.workspace, self.account, key)
            if self.is_reviewer:  # before the file is opened, so that the button is there for a damaged one
                self.parts["delete"] = annotate.render_delete_button(titles[key], self.registry.public, self.words)
            with projects[key].open_transaction():
                self._draw_project(open_as_account(projects[key], self.account, state.mine))
        if self.account:
            self.response.setdefault("poll", TEAM_POLL_MILLISECONDS)

    def _draw_project(self, project: Project) -> None:
        state, words, is_annotator = self.state, self.words, not project.is_adjudicator
        state.project_id = project.get_setting("id")
        project_labels, progress = labels.list_labels(project), team.count_progress(project)
        workloads = [] if is_annotator else team.list_workloads(project)
        reviews_team = not is_annotator and bool(workloads or self.account)
        filters = [name for name in queues.REVIEWER_FILTERS if name != "disputed" or reviews_team]
        state.select_option("order", queues.ORDERS[:1] if is_annotator else queues.ORDERS)
        state.select_option("show", filters)
        if all(label.id != state.label for label in project_labels):
            state.label = 0
        self.parts["queue"] = annotate.render_queue_bar(state, project_labels, filters, progress, is_annotator, words)
        self.parts["editor"] = editor.render_editor_frame(words)
        self.parts["progress"] = annotate.render_progress_card(progress, is_annotator, words)
        self.parts["guide"] = label_cards.render_guidelines_card(project_labels, words)
        if not is_annotator:
            self.draw_labels(project)
            self.draw_pre_annotation(project)
            self.draw_export()
            self.draw_history(project)
        if reviews_team:
            self.draw_team(project, workloads)
        self.response["setup"] = self._build_editor_config(project, project_labels)

    def _build_editor_config(self, project: Project, project_labels: list[labels.ProjectLabel]) -> dict[str, Any]:
        """The editor reloads its sentences when `labels` or `suggestionKey` change, and its queue with `queueKey`."""
        state, (model, _) = self.state, PreAnnotator(self.registry, project).try_load_model()
        is_annotator, is_paused = not project.is_adjudicator, team.is_paused(project)
        return {
            "where": {"key": state.project, "id": state.project_id, "mine": is_annotator},
            "labels": list(map(_serialize_label, project_labels)),
            "removedLabels": {
                key: _serialize_label(label) for key, label in labels.get_removed_labels(project).items()
            },
            "suggestionKey": [model and model.tagger.fingerprint, state.suggestions_version],
            "queueKey": [state.order, state.show, state.search, state.label, state.at, state.queue_version, is_paused],
            "firstSentenceId": state.at,
            "getsAssignments": is_annotator and state.show == "todo" and not state.search and not state.label,
            "isPaused": is_paused,
            "nested": project.get_setting("nested") == "1",
            "isReviewer": self.is_reviewer,
        }


def _serialize_label(label: labels.ProjectLabel) -> dict[str, Any]:
    return {"colour" if name == "color" else name: value for name, value in label._asdict().items()}
