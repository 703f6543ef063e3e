"""Helpers that fill a project and drive the editor, for the annotation tests and the page tests."""

from dataclasses import replace

from playwright.sync_api import expect

from kgner import Doc
from kgner.annotation import label_merging, labels
from kgner.annotation.importing import import_dataset
from kgner.annotation.project import Project
from kgner.annotation.records import AnnotatedSpan
from kgner.data.formats import Dataset, Entry

ARTICLE = "".join(f"第{day}天，李明来到杭州大学。" for day in range(10, 30))  # twenty sentences of 14 characters


def import_texts(project, *texts, **options):
    """Import each string as an unfinished text, and each Doc as a finished one."""
    entries = [
        Entry(Doc(item), False) if isinstance(item, str) else Entry(item) if isinstance(item, Doc) else item
        for item in texts
    ]
    return import_dataset(project, Dataset("f", entries=entries), **options)


def merge_by_name(project, source, target):
    label_merging.merge_labels(project, get_label_ids(project)[source], get_label_ids(project)[target])


def get_label_ids(project):
    return {label.name: label.id for label in labels.list_labels(project)}


def annotate_sentence(project, sentence_id, *spans, status="done", origin="made", **fields):
    """Replace a sentence's spans by `spans`, each `(start, end, label name)`."""
    sentence = project.get_sentence(sentence_id)
    label_ids = labels.add_labels(Project(project.path), [name for *_, name in spans])
    spans = {AnnotatedSpan(start, end, label_ids[name]): origin for start, end, name in spans}
    return project.save_annotation(sentence, replace(sentence.annotation, status=status, spans=spans, **fields))


def get_spans(project, sentence_id=1):
    """Return the sentence's spans as `(mention, label name, origin)`."""
    (sentence,), names = (
        project.get_sentences([sentence_id]),
        {item.id: item.name for item in labels.list_labels(project)},
    )
    return {
        (sentence.text[m.start : m.end], names[m.label_id], origin) for m, origin in sentence.annotation.spans.items()
    }


def open_as_annotator(project, name):
    return Project(project.path, name, name)


def drag_select(page, first, last, relative_x=0.5):
    for offset, button in ((first, page.mouse.down), (last, page.mouse.up)):
        unit = page.locator(f'.sentence [data-at="{offset}"]')
        unit.scroll_into_view_if_needed()
        box = unit.bounding_box()
        page.mouse.move(box["x"] + box["width"] * relative_x, box["y"] + 15, steps=3)
        button()


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def wait_for_sentence(page, sentence_id):
    expect(page.locator(".editor")).to_have_attribute("data-sentence", str(sentence_id))
    expect(page.locator(".save-status")).not_to_have_attribute("data-status", "suggesting")
    return page


def wait_for_saved_spans(page, project, sentence_id=1):
    expect(page.locator(".save-status")).to_have_text("Saved")
    return get_spans(project, sentence_id)


def create_project(workspace, name, *texts, model=""):
    """Create a project whose hotkeys are 1 for PER and 2 for LOC."""
    key = workspace.create_project(name)
    project = workspace.list_projects()[key]
    labels.add_labels(project, ["PER", "LOC"])
    import_texts(project, *texts)
    project.set_setting("model", str(model))
    return project
