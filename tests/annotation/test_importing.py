from dataclasses import replace

import pytest

from annotating import ARTICLE, annotate_sentence, get_spans, import_texts
from helpers import DOCS
from kgner import Doc, InputError, Link, Span
from kgner.annotation import documents, labels, queues, suggestions, team
from kgner.annotation.importing import flag_sentence, import_dataset
from kgner.annotation.project import Project
from kgner.data import formats
from kgner.data.formats import Entry
from kgner.data.formats.writers import WRITERS


def test_dropped_links_are_reported(project):
    report = import_texts(project, Doc("我在杭州", (Span(2, 4, "LOC", link=Link("1", "杭州市")),)))
    assert "A project stores no links, so 1 were not imported." in report.notes


def test_ids_fields_order_and_repeats_come_out_as_they_went_in(project):
    docs = [
        replace(DOCS[n], fields={"id": f"d{index}", "meta": {"来源": index}}) for index, n in enumerate((3, 0, 3, -2))
    ]
    assert import_texts(project, *docs).added_count == 4
    assert [doc.to_dict() for doc in project.list_finished_docs()] == [doc.to_dict() for doc in docs]
    second_report = import_texts(project, *docs, replace(docs[0], fields={"id": "other"}))
    assert (second_report.added_count, second_report.duplicate_count) == (1, 4)
    assert queues.build_queue(project, filter_name="all", search="d2") == [3]
    assert flag_sentence(project, docs[0].text, copy_index=1) == 3 and queues.build_queue(
        project, filter_name="flagged"
    ) == [3]


def test_labels_fill_in_untouched_texts_and_a_failed_import_changes_nothing(project):
    import_texts(project, "我在杭州", "今天真热", "我在杭州")
    report = import_texts(project, DOCS[-1], DOCS[0])
    assert (report.added_count, report.labeled_count, report.duplicate_count) == (1, 2, 0)
    assert queues.build_queue(project) == [2, 3]
    assert "which differ" in import_texts(project, Doc("我在杭州", (Span(0, 1, "PER"),))).notes[0]
    before = project.list_entries(), labels.list_labels(project)
    for bad, options in (
        (Doc("山" * 20_001), {}),
        (Doc("山。" * 100_001), {}),
        (Doc("\ud800"), {}),
        (Doc("多"), {"limit": 5}),
    ):
        with pytest.raises(InputError):
            import_texts(project, Doc("新的一句", (Span(0, 1, "NEW"),)), bad, **options)
    assert (project.list_entries(), labels.list_labels(project)) == before


def test_an_article_is_labelled_by_sentence_and_exported_either_way(project):
    import_texts(project, Entry(Doc(f" {ARTICLE}\n", fields={"id": 7}), False))
    assert len(documents.get_document(project, 3).sentences) == 20
    annotate_sentence(project, 2, (9, 13, "ORG"), (9, 11, "LOC"))
    assert project.list_finished_docs() == []
    (sentence,) = project.list_finished_docs(by_sentence=True)
    assert (sentence.text, sentence.fields) == (ARTICLE[14:28], {"id": 7, "offset": 15})
    for sentence_id in queues.build_queue(project):
        annotate_sentence(project, sentence_id)
    assert project.list_finished_docs() == [Doc(f" {ARTICLE}\n", (Span(24, 26, "LOC"), Span(24, 28, "ORG")))]
    assert sorted(len(project.list_finished_docs(split, by_sentence=True)) for split in ("train", "dev", "test")) == [
        0,
        0,
        20,
    ]
    assert (
        flag_sentence(project, project.list_finished_docs()[0].text, offset=24)
        == flag_sentence(project, sentence.text)
        == 2
    )


def test_no_cut_falls_inside_an_imported_entity(project):
    doc = Doc(ARTICLE, (Span(12, 16, "X"), Span(13, 14, "Y")))
    import_texts(project, doc)
    assert (
        project.list_finished_docs() == [doc]
        and team.count_progress(project)["done"] == 19
        and project.get_setting("nested") == "1"
    )


def test_dev_and_test_stay_fixed_as_a_project_grows(project):
    docs = [Doc(f"第{sentence_id}句", (Span(0, 1, "X"),)) for sentence_id in range(600)]
    import_texts(project, *docs[:300])
    before = {split: project.list_finished_docs(split) for split in ("train", "dev", "test")}
    import_texts(project, *docs[300:])
    assert all(project.list_finished_docs(split)[: len(old)] == old for split, old in before.items())
    assert 35 < len(project.list_finished_docs("dev")) < 85


@pytest.mark.parametrize("format_name", ["jsonl", "doccano", "label-studio", "csv"])
def test_unfinished_work_comes_back_unfinished(project, tmp_path, format_name):
    import_texts(project, DOCS[0], DOCS[-2], "李明在杭州", "还没看过")
    annotate_sentence(project, 3, (0, 2, "PER"), status="todo")
    path = tmp_path / f"all.{format_name}"
    path.write_text("".join(WRITERS[format_name](project.list_entries(), [])), "utf-8")
    second = Project.create(tmp_path / "second.sqlite", "second")
    import_dataset(second, formats.read_dataset(path, allow_unlabelled=True))
    assert second.list_finished_docs() == [DOCS[0], DOCS[-2]] and queues.build_queue(second) == [3, 4]
    assert get_spans(second, 3) == {("李明", "PER", "imported")}


def test_a_models_output_is_suggested_under_the_projects_own_labels(project):
    label_ids = labels.add_labels(project, ["人名"])
    import_texts(project, Doc("王芳在", (Span(0, 2, "PER", score=0.7),)), Doc("无"))
    assert [item.name for item in labels.list_labels(project)] == ["人名"] and project.list_finished_docs() == []
    assert suggestions.get_suggestions(project, None, project.get_sentences([1]))[0].suggestions == [
        (0, 2, label_ids["人名"], 0.7)
    ]
    assert not any(entry.doc.entities for entry in project.list_entries())


def test_two_labels_of_one_family_in_a_file_stay_two(project):
    labels.add_labels(project, ["地名", "人名"])
    import_texts(project, Doc("李明在中国西湖", (Span(0, 2, "PER"), Span(3, 5, "GPE"), Span(5, 7, "LOC"))))
    assert [span.label for span in project.list_finished_docs()[0].entities] == ["人名", "GPE", "LOC"]


def test_the_awkward_files_come_in_as_they_are_read(shared, tmp_path):
    for path in sorted((shared / "inputs").glob("[lp]*/*")):
        project, dataset = (
            Project.create(tmp_path / f"{path.name}.sqlite", "p"),
            formats.read_dataset(path, allow_unlabelled=True),
        )
        import_dataset(project, dataset)
        expected = [entry for entry in dataset.entries if entry.doc.text.strip()]
        assert [(item.doc.text, item.doc.fields) for item in project.list_entries()] == [
            (item.doc.text, item.doc.fields) for item in expected
        ], path.name
        gold = [item.doc for item in expected if item.finished and not item.has_disagreement]
        is_tagged = any(span.score is not None for doc in gold for span in doc.entities)
        assert project.list_finished_docs() == ([] if is_tagged else gold), path.name
