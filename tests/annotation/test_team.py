import json
from argparse import Namespace
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from annotating import (
    ARTICLE,
    annotate_sentence,
    get_label_ids,
    get_spans,
    import_texts,
    merge_by_name,
    open_as_annotator,
)
from helpers import triples, write_jsonl
from kgner import Doc, InputError, Span
from kgner.annotation import agreement, bulk_labeling, documents, history, queues, team
from kgner.cli import agree
from kgner.data.formats.dataset import build_majority_entry

TEXT = "李明在杭州大学"
PER, LOC, ORG = Span(0, 2, "PER"), Span(3, 5, "LOC"), Span(3, 7, "ORG")


@pytest.fixture
def annotator_pair(project):
    import_texts(project, TEXT, "今天真热")
    team.set_overlap(project, 100)
    annotators = [open_as_annotator(project, name) for name in ("ann", "bob")]
    assert [team.assign_documents(item) for item in annotators] == [[1, 2], [1, 2]]
    return annotators


def test_the_overlap_gets_two_annotators_and_every_other_document_one(project):
    import_texts(project, *(f"第{number}句" for number in range(99)), ARTICLE)
    team.set_overlap(project, 20)

    def annotate_all(name):
        annotator, done = open_as_annotator(project, name), []
        while pending_ids := team.assign_documents(annotator):
            done += [annotate_sentence(annotator, number).id for number in pending_ids]
        return done

    with ThreadPoolExecutor(3) as pool:
        ids_by_annotator = list(pool.map(annotate_all, ["ann", "bob", "cy"]))
    annotator_counts = [sum(number in sentence_ids for sentence_ids in ids_by_annotator) for number in range(1, 101)]
    assert (annotator_counts.count(1), annotator_counts.count(2)) == (80, 20)
    assert {len([number for number in sentence_ids if number >= 100]) for sentence_ids in ids_by_annotator} <= {0, 20}
    assert len(project.list_finished_docs()) == 100 and [item.done_count for item in team.list_workloads(project)] == [
        len(s) for s in ids_by_annotator if s
    ]


def test_a_disagreement_is_not_gold_until_it_is_adjudicated(project, annotator_pair):
    ann, bob = annotator_pair
    annotate_sentence(ann, 1, (0, 2, "PER"), (3, 5, "LOC"))
    annotate_sentence(ann, 2)
    assert project.list_finished_docs() == []
    annotate_sentence(bob, 1, (0, 2, "PER"), (3, 7, "ORG"))
    annotate_sentence(bob, 2)
    assert project.list_finished_docs() == project.list_finished_docs(by_sentence=True) == [Doc("今天真热")]
    assert queues.build_queue(project, filter_name="disputed") == [1] and get_spans(project) == {
        ("李明", "PER", "made")
    }
    annotate_sentence(project, 1, (0, 2, "PER"), (3, 7, "ORG"))
    annotate_sentence(bob, 1)
    entry = project.list_entries()[0]
    assert (entry.doc, entry.is_adjudicated, entry.answers) == (
        Doc(TEXT, (PER, ORG)),
        True,
        {"ann": (PER, LOC), "bob": ()},
    )


def test_a_reviewers_draft_neither_adjudicates_nor_hides_the_annotations(project, annotator_pair):
    annotate_sentence(project, 1, (3, 5, "LOC"), status="todo", flagged=True)
    for annotator in annotator_pair:
        annotate_sentence(annotator, 1, (0, 2, "PER"))
    assert get_spans(project) == {("李明", "PER", "made")} and triples(project.list_finished_docs()[0]) == [
        ("李明", "PER")
    ]


def test_merging_two_labels_ends_the_dispute_between_them(project, annotator_pair):
    for annotator, name in zip(annotator_pair, ("LOC", "GPE"), strict=True):
        annotate_sentence(annotator, 1, (3, 5, name))
    merge_by_name(project, "GPE", "LOC")
    assert project.list_finished_docs() == [Doc(TEXT, (LOC,))]


def test_an_annotator_sees_nothing_of_anothers_answers(project, annotator_pair):
    ann, bob = annotator_pair
    annotate_sentence(ann, 1, (0, 2, "PER"), flagged=True, note="秘密")
    import_texts(project, Doc("李明不在", (PER,)))
    sentence = bob.get_sentence(1)
    assert (sentence.annotation.spans, sentence.annotation.note, sentence.other_annotations) == ({}, "", {})
    assert history.list_versions(bob, 1) == [] and len(history.list_versions(project, 1)) == 1
    for filters in (
        {"search": "秘密"},
        {"label_id": get_label_ids(project)["PER"]},
        {"filter_name": "flagged"},
        {"filter_name": "done"},
    ):
        assert queues.build_queue(bob, **{"filter_name": "all"} | filters) == []
    assert [item.sentence_id for item in bulk_labeling.find_occurrences(bob, "李明")] == [1]
    for access_call in (
        lambda: bob.get_sentences([3]),
        lambda: documents.get_document(bob, 3),
        lambda: history.list_versions(bob, 3),
    ):
        with pytest.raises(InputError, match="not assigned to you"):
            access_call()
    for reviewer_options in ({"order": "mistakes"}, {"filter_name": "disputed"}):
        with pytest.raises(InputError, match="your queue"):
            queues.build_queue(bob, **reviewer_options)


def test_unassigned_documents_go_to_others_and_not_back_to_the_same_annotator(project, annotator_pair):
    ann, bob = annotator_pair
    annotate_sentence(ann, 1, (0, 2, "PER"))
    cy = open_as_annotator(project, "cy")
    assert team.assign_documents(cy) == []
    team.unassign_documents(project, "bob")
    assert team.assign_documents(bob) == [] and team.count_progress(bob)["todo"] == 0
    assert team.assign_documents(cy) == [1, 2]
    team.unassign_documents(project, "cy")
    team.set_overlap(project, 0)
    assert project.list_finished_docs() == [Doc(TEXT, (PER,))]
    import_texts(project, "新的")
    team.resume_annotator(project, "bob")
    assert team.assign_documents(bob) == [3]


def test_a_files_annotators_stay_apart(project):
    import_texts(
        project,
        build_majority_entry(Doc(TEXT), {"1": [PER, ORG], "2": [PER, ORG], "3": [PER, LOC]}),
        build_majority_entry(Doc("无"), {"1": []}),
    )
    assert project.list_finished_docs() == [Doc("无")] and team.count_progress(project)["disputed"] == 1
    assert {item[0] for item in get_spans(project)} == {"李明", "杭州大学"}
    import_texts(project, Doc("无", (Span(0, 1, "PER"),)), annotator="dee")
    assert project.list_finished_docs() == [] and set(project.get_sentence(2).other_annotations) == {"1", "dee"}


def test_agreement_is_the_same_for_a_project_and_for_its_files(project, tmp_path, capsys):
    texts = [Doc(TEXT, fields={"id": number}) for number in (1, 2, 3)]
    annotations = {"a": [(PER, LOC), (PER,), ()], "b": [(PER, ORG), (Span(0, 1, "PER"),), (LOC,)]}
    files = []
    for name, spans in annotations.items():
        docs = [replace(doc, entities=entities) for doc, entities in zip(texts, spans, strict=True)]
        import_texts(project, *docs, annotator=name)
        files.append(write_jsonl(tmp_path / f"{name}.jsonl", docs if name == "a" else docs[::-1]))
    reports = []
    for paths in (files, [project.path]):
        agree.run(Namespace(files=paths, json=True))
        reports.append(json.loads(capsys.readouterr().out))
    assert reports[0] == reports[1] == agreement.compute_project_agreement(project).to_dict()
    assert reports[0]["pairs"][0]["f1"] == pytest.approx(200 * 1 / (3 + 4)) and reports[0]["labels"]["PER"]["f1"] == 50
    assert [item["labels"] for item in reports[0]["confusions"]] == [["LOC", "ORG"], ["PER", "PER"], ["LOC", None]]
    agree.run(Namespace(files=files, json=False))
    assert "different boundary" in capsys.readouterr().out
    with pytest.raises(InputError, match="no text was finished by two"):
        agree.run(Namespace(files=files[:1], json=False))


def test_an_annotators_todo_count_includes_what_can_still_be_assigned(project):
    import_texts(project, *(f"第{index}句" for index in range(20)))
    ann, bob = (open_as_annotator(project, name) for name in ("ann", "bob"))
    assert team.count_progress(ann)["todo"] == 20
    team.assign_documents(bob)
    assert [team.count_progress(annotator)["todo"] for annotator in (ann, bob)] == [14, 20]
    team.set_overlap(project, 100)
    assert team.count_progress(ann)["todo"] == 20


def test_an_imported_annotator_name_ignores_case(project, annotator_pair):
    _, bob = annotator_pair
    annotate_sentence(bob, 1, (0, 2, "PER"))
    import_texts(project, Doc(TEXT, (PER,)), Doc("今天真热"), annotator="Bob")
    assert [workload[:2] for workload in team.list_workloads(project)] == [("ann", 0), ("bob", 2)]
    assert agreement.compute_project_agreement(project).pairs == []
    import_texts(project, build_majority_entry(Doc("李明来了"), {"Ann": [PER], "ANN": []}))
    assert set(project.get_sentence(3).other_annotations) == {"Ann", "ANN"}
