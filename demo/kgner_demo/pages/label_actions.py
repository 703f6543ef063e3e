"""The Annotate page's label actions and the card that edits labels."""

from typing import Literal

from kgner.annotation import label_merging, labels
from kgner.annotation.project import Project
from kgner.base.errors import InputError
from kgner.inputs.label_descriptions import get_default_description, parse_labels
from kgner_demo.frame.actions import NonNegativeInt64
from kgner_demo.pages.annotate_base import AnnotateBase
from kgner_demo.render import label_cards


class LabelActions(AnnotateBase):
    def do_add_label(self, value: str) -> None:
        """`value` has the form `药物,疾病` or `DRUG=药物`."""
        project, descriptions = self.get_managed_project(), parse_labels(value)
        with project.open_transaction(write=True):
            for name, label_id in labels.add_labels(project, descriptions).items():
                if descriptions[name] != get_default_description(name):
                    labels.update_label_texts(project, label_id, meaning=descriptions[name])

    def do_edit_label(
        self,
        label: NonNegativeInt64,
        name: str,
        color: str,
        hotkey: str,
        old: list[str],
        merge_targets: dict[str, NonNegativeInt64],
    ) -> None:
        """Apply the fields that differ from `old`, so that a stale tab reverts nothing.

        `merge_targets` has the other labels that the tab displayed. The browser asks for confirmation before it
        sends one of their names, so only those names merge.
        """
        project = self.get_managed_project()
        with project.open_transaction(write=True):
            if [color, hotkey] != old[1:]:
                labels.set_style(project, label, color, hotkey)
            if target_id := merge_targets.get(name.strip()):
                if labels.get_label(project, target_id).name != name.strip():
                    raise InputError("the other label was renamed elsewhere, so nothing was merged. Check the labels.")
                label_merging.merge_labels(project, label, target_id)
            elif [name] != old[:1]:
                labels.rename_label(project, label, name)

    def do_undo_merge(self, event_id: NonNegativeInt64) -> None:
        label_merging.undo_merge(self.get_managed_project(), event_id)
        self.reload_queue()

    def do_describe_label(
        self, label: NonNegativeInt64, part: Literal["meaning", "guideline", "examples"], value: str
    ) -> None:
        labels.update_label_texts(self.get_managed_project(), label, **{part: value})

    def do_delete_label(self, label: NonNegativeInt64) -> None:
        labels.delete_label(self.get_managed_project(), label)

    def do_set_nested(self, value: bool) -> None:
        self.get_managed_project().set_setting("nested", str(int(value)))

    def draw_labels(self, project: Project) -> None:
        self.parts["project_labels"] = label_cards.render_labels_card(
            labels.list_labels(project),
            labels.count_spans_by_label(project),
            project.get_setting("nested") == "1",
            label_merging.find_undoable_merge(project),
            self.words,
        )
