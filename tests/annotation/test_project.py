import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from annotating import annotate_sentence, get_label_ids, get_spans, import_texts, merge_by_name
from helpers import DOCS, triples
from kgner import InputError
from kgner.annotation import bulk_labeling, history, labels
from kgner.annotation.project import EditConflictError, Project
from kgner.annotation.records import AnnotatedSpan


def test_edits_of_two_tabs_are_merged_unless_they_conflict(project):
    import_texts(project, "李明在杭州")
    label_ids = labels.add_labels(project, ["PER", "LOC"])
    stale = project.get_sentence(1)
    annotate_sentence(project, 1, (0, 2, "PER"), note="甲")
    project.save_annotation(
        stale, replace(stale.annotation, flagged=True, spans={AnnotatedSpan(3, 5, label_ids["LOC"]): "made"})
    )
    assert get_spans(project) == {("李明", "PER", "made"), ("杭州", "LOC", "made")}
    for conflicting in (
        {"note": "乙"},
        {"status": "skipped"},
        {"spans": {AnnotatedSpan(0, 1, label_ids["LOC"]): "made"}},
    ):
        with pytest.raises(EditConflictError):
            project.save_annotation(stale, replace(stale.annotation, **conflicting))
    annotation = project.save_annotation(stale, replace(stale.annotation, **conflicting), force=True).annotation
    assert get_spans(project) == {("李", "LOC", "made"), ("杭州", "LOC", "made")}
    assert (annotation.status, annotation.flagged, annotation.note) == ("done", True, "甲")


def test_an_edit_counts_once_and_only_for_its_own_text(project):
    import_texts(project, "我在杭州")
    base = project.get_sentence(1)
    flagged = project.save_annotation(base, replace(base.annotation, flagged=True), edit_id="a")
    project.save_annotation(flagged, base.annotation)
    assert not project.save_annotation(base, flagged.annotation, edit_id="a").annotation.flagged
    with pytest.raises(InputError, match="another text"):
        project.save_annotation(replace(base, text="别的句子"), flagged.annotation)
    with pytest.raises(InputError, match="outside its sentence"):
        annotate_sentence(project, 1, (2, 9, "LOC"))


def test_nested_calls_join_the_enclosing_transaction(project):
    with pytest.raises(InputError), project.open_transaction(write=True):
        project.set_setting("note", "new")
        assert project.get_setting("note") == "new"
        with ThreadPoolExecutor() as pool:
            assert pool.submit(project.get_setting, "note").result() == ""
        import_texts(project, "先加的", "山" * 20_001)
    assert (project.get_setting("note"), project.list_entries()) == ("", [])
    assert [path.name for path in project.path.parent.iterdir()] == ["p.sqlite"]


@pytest.mark.slow
def test_a_confirmed_edit_survives_a_kill(project):
    import_texts(project, "我在杭州")
    code = (
        "import os, sys, dataclasses, pathlib; from kgner.annotation.project import Project\n"
        "project = Project(pathlib.Path(sys.argv[1])); read = project.get_sentence(1)\n"
        "project.save_annotation(read, dataclasses.replace(read.annotation, note='kept'))\n"
        "with project.open_transaction(write=True) as db: db.execute(\"UPDATE answers SET note = 'lost'\"); os._exit(9)"
    )
    assert subprocess.run([sys.executable, "-c", code, project.path]).returncode == 9
    assert project.get_sentence(1).annotation.note == "kept"


def test_a_label_keeps_its_identity_through_rename_merge_and_deletion(project):
    import_texts(project, DOCS[0], "李明在杭州")
    label_ids = labels.add_labels(project, ["PER", "ORG", "LOC", "X"])
    stale = project.get_sentence(2)
    labels.rename_label(project, label_ids["PER"], "人")
    merge_by_name(project, "ORG", "LOC")
    labels.delete_label(project, label_ids["X"])
    spans = {
        AnnotatedSpan(0, 2, label_ids["PER"]): "made",
        AnnotatedSpan(2, 3, label_ids["X"]): "made",
        AnnotatedSpan(3, 5, label_ids["ORG"]): "made",
    }
    project.save_annotation(stale, replace(stale.annotation, spans=spans))
    assert {item[:2] for item in get_spans(project, 2)} == {("李明", "人"), ("在", "X"), ("杭州", "LOC")}
    import_texts(project, DOCS[1])
    assert [[span.label for span in doc.entities] for doc in project.list_finished_docs()] == [["人", "LOC", "LOC"]] * 2
    assert labels.count_spans_by_label(project) == {label_ids["LOC"]: 5, label_ids["PER"]: 3, label_ids["X"]: 1}
    with pytest.raises(InputError, match="in use"):
        labels.delete_label(project, label_ids["PER"])


def test_a_deleted_label_whose_name_is_taken_again_is_the_new_one(project):
    import_texts(project, "我在杭州")
    first = labels.add_labels(project, ["LOC"])["LOC"]
    labels.delete_label(project, first)
    labels.rename_label(project, labels.add_labels(project, ["LOC"])["LOC"], "地")
    labels.add_labels(project, ["处所"])
    merge_by_name(project, "地", "处所")
    base = project.get_sentence(1)
    project.save_annotation(base, replace(base.annotation, spans={AnnotatedSpan(2, 4, first): "made"}))
    assert get_spans(project) == {("杭州", "处所", "made")}


def test_every_occurrence_is_labelled_and_undone_in_one_step_also_after_a_merge(project):
    import_texts(project, "杭州和杭州", "𠮷杭州", "杭州大学", "不去杭州")
    annotate_sentence(project, 3, (0, 4, "ORG"))
    label_id = labels.add_labels(project, ["LOC"])["LOC"]
    assert [item[:2] for item in bulk_labeling.find_occurrences(project, "杭州")] == [(1, 0), (1, 3), (2, 1), (4, 2)]
    before = project.list_entries()
    positions = bulk_labeling.label_occurrences(project, "杭州", label_id, excluded={(4, 2)})
    city = ("杭州", "LOC")
    assert [triples(entry.doc) for entry in project.list_entries()] == [[city] * 2, [city], [("杭州大学", "ORG")], []]
    merge_by_name(project, "LOC", "ORG")
    bulk_labeling.unlabel_occurrences(project, "杭州", label_id, positions)
    assert project.list_entries() == before


def test_the_history_records_authors_and_restores_any_version(project):
    import_texts(project, DOCS[-1])
    rae = Project(project.path, author="rae")
    annotate_sentence(rae, 1, (0, 1, "PER"))
    labels.rename_label(rae, get_label_ids(project)["LOC"], "地")
    latest, imported = history.list_versions(project, 1)
    assert (latest.author, imported.author) == ("rae", "") and latest.time >= imported.time
    (renamed,) = history.list_history(project, 1)
    assert (renamed.author, renamed.details) == ("rae", {"event": "label_renamed", "old": "LOC", "new": "地"})
    project.save_annotation(project.get_sentence(1), imported.annotation)
    assert get_spans(project) == {("杭州", "地", "imported")} and len(history.list_versions(project, 1)) == 3


def test_undoing_the_deletion_of_a_label_restores_its_hotkey_unless_it_was_reassigned(project):
    import_texts(project, "我在杭州")
    label_id = labels.add_labels(project, ["PER", "LOC"])["LOC"]
    for new_labels, expected in (([], {"PER": "1", "LOC": "2"}), (["ORG"], {"PER": "1", "LOC": "", "ORG": "2"})):
        sentence = annotate_sentence(project, 1)
        labels.delete_label(project, label_id)
        labels.add_labels(project, new_labels)
        project.save_annotation(sentence, replace(sentence.annotation, spans={AnnotatedSpan(2, 4, label_id): "made"}))
        assert {label.name: label.hotkey for label in labels.list_labels(project)} == expected
