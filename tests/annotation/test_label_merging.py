import pytest

from annotating import annotate_sentence, get_label_ids, get_spans, import_texts, merge_by_name, open_as_annotator
from kgner import InputError
from kgner.annotation import label_merging, labels, team


def undo_latest_merge(project):
    label_merging.undo_merge(project, label_merging.find_undoable_merge(project).event_id)


def dump_tables(project):
    with project.open_transaction() as db:
        return [set(db.execute(f"SELECT * FROM {table}")) for table in ("labels", "aliases", "spans", "sentences")]


def test_renaming_to_an_existing_name_never_merges(project):
    label_ids = labels.add_labels(project, ["GPE", "LOC"])
    with pytest.raises(InputError, match="already exists"):
        labels.rename_label(project, label_ids["GPE"], " LOC ")
    assert get_label_ids(project) == label_ids


def test_a_chain_of_merges_keeps_the_guidelines_and_is_undone_exactly(project):
    import_texts(project, "杭州在中国", "西湖")
    annotate_sentence(project, 1, (0, 2, "GPE"), (0, 2, "LOC"), (3, 5, "FAC"))
    team.set_overlap(project, 100)
    for name, label in (("ann", "GPE"), ("bob", "LOC")):
        team.assign_documents(annotator := open_as_annotator(project, name))
        annotate_sentence(annotator, 2, (0, 2, label))
    for name, label_id in get_label_ids(project).items():
        labels.update_label_texts(project, label_id, meaning=f"{name}类", guideline=f"{name} 的规范", examples=name)
    labels.set_alias(project, "CITY", get_label_ids(project)["FAC"])
    snapshots = []
    for source, target in (("FAC", "GPE"), ("GPE", "LOC")):
        snapshots.append(dump_tables(project))
        merge_by_name(project, source, target)
    (label,) = labels.list_labels(project)
    assert (label.guideline, label.examples) == ("LOC 的规范\nGPE 的规范\nFAC 的规范", "LOC、GPE、FAC")
    assert len(project.list_finished_docs()) == 2
    for expected in reversed(snapshots):
        undo_latest_merge(project)
        assert dump_tables(project) == expected
    assert label_merging.find_undoable_merge(project) is None


def test_undoing_a_merge_keeps_later_edits(project):
    import_texts(project, "杭州在中国")
    annotate_sentence(project, 1, (0, 2, "GPE"), (3, 5, "GPE"))
    labels.add_labels(project, ["LOC"])
    merge_by_name(project, "GPE", "LOC")
    event_id = label_merging.find_undoable_merge(project).event_id
    annotate_sentence(project, 1, (0, 2, "LOC"), (2, 3, "LOC"))
    labels.update_label_texts(project, get_label_ids(project)["LOC"], guideline="新写的")
    new_id = labels.add_label(project, "GPE")
    with pytest.raises(InputError, match="now called GPE"):
        label_merging.undo_merge(project, event_id)
    labels.rename_label(project, new_id, "国家")
    label_merging.undo_merge(project, event_id)
    assert get_spans(project) == {("杭州", "GPE", "made"), ("在", "LOC", "made")}
    assert labels.get_label(project, get_label_ids(project)["LOC"]).guideline == "新写的"
    assert labels.ProjectLabelResolver(project)["GPE"].name == "GPE"
    with pytest.raises(InputError, match="already undone"):
        label_merging.undo_merge(project, event_id)
