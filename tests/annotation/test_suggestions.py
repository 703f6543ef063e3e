import pytest

import kgner
from annotating import annotate_sentence, get_label_ids, import_texts, merge_by_name, open_as_annotator
from helpers import DOCS
from kgner import Doc, Fact, Span
from kgner.annotation import facts, labels, queues, suggestion_quality, suggestions, team
from kgner.annotation.storage.rows import assign_split
from kgner.annotation.suggestions import NamedTagger


def list_suggested_spans(project, tagger, sentence_id, run=True):
    named_tagger = NamedTagger("m", suggestions.apply_project_labels(tagger, project))
    if run:
        list(suggestions.pre_annotate(project, named_tagger, [sentence_id]))
    (sentence,), names = (
        project.get_sentences([sentence_id]),
        {item.id: item.name for item in labels.list_labels(project)},
    )
    (item,) = suggestions.get_suggestions(project, named_tagger, [sentence])
    assert item.is_current == run
    return [(sentence.text[start:end], names[label_id]) for start, end, label_id, _ in item.suggestions]


@pytest.fixture
def dictionary():
    return kgner.load("dictionary", graph="none")


def test_suggestions_follow_a_rename_a_merge_and_the_mapping(project, taggers):
    import_texts(project, DOCS[0].text)
    label_ids = labels.add_labels(project, ["PER", "地名"])
    assert list_suggested_spans(project, taggers["bert"], 1) == [("李明", "PER"), ("杭州", "地名")]
    labels.rename_label(project, label_ids["PER"], "甲")
    labels.rename_label(project, label_ids["地名"], "乙")
    assert list_suggested_spans(project, taggers["bert"], 1) == [("李明", "甲"), ("杭州", "乙")]
    merge_by_name(project, "乙", "甲")
    labels.set_alias(project, "ORG", label_ids["PER"])
    labels.set_alias(project, "PER", None)
    assert list_suggested_spans(project, taggers["bert"], 1) == [("杭州", "甲"), ("华为", "甲")]
    assert not project.list_entries()[0].doc.entities


def test_a_term_list_gives_a_new_project_its_labels_and_first_suggestions(project, dictionary):
    import_texts(project, "服用阿司匹林治头痛")
    assert facts.add_terms(project, [Fact("阿司匹林", "", "药物"), Fact("头痛", "", "症状")] * 2) == 2
    labels.rename_label(project, get_label_ids(project)["药物"], "DRUG")
    labels.update_label_texts(project, get_label_ids(project)["DRUG"], meaning="药品")
    assert list_suggested_spans(project, dictionary, 1) == [("阿司匹林", "DRUG"), ("头痛", "症状")]
    facts.clear_terms(project)
    assert list_suggested_spans(project, dictionary, 1) == []


def test_labels_and_rejections_apply_before_the_model_has_run_again(project, dictionary):
    import_texts(project, "苹果和星澜社", "星澜社卖苹果", "苹果公司")
    facts.add_terms(project, [Fact(term, "", "ORG") for term in ("苹果", "星澜", "苹果公司")])
    assert list_suggested_spans(project, dictionary, 2) == [("星澜", "ORG"), ("苹果", "ORG")]
    annotate_sentence(project, 1, (3, 6, "乐队"), dismissed=frozenset({(0, 2), (3, 5)}))
    assert (
        list_suggested_spans(project, dictionary, 2, run=False)
        == list_suggested_spans(project, dictionary, 2)
        == [("星澜社", "乐队")]
    )
    assert list_suggested_spans(project, dictionary, 3) == [("苹果公司", "ORG")]
    doc, _ = suggestions.explain_suggestions(project, dictionary, project.get_sentence(2))
    assert [item.evidence for item in doc.citations] == [Fact("星澜社", "类别", "乐队", True)]


def test_one_annotators_labels_never_reach_anothers_suggestions(project, dictionary):
    import_texts(project, "星澜社来了", "星澜社走了")
    team.set_overlap(project, 100)
    ann, bob = (open_as_annotator(project, name) for name in ("ann", "bob"))
    assert team.assign_documents(ann) == team.assign_documents(bob) == [1, 2]
    annotate_sentence(ann, 1, (0, 3, "ORG"))
    assert list_suggested_spans(ann, dictionary, 2) == [("星澜社", "ORG")]
    assert list_suggested_spans(bob, dictionary, 2, run=False) == list_suggested_spans(bob, dictionary, 2) == []


@pytest.mark.slow
@pytest.mark.parametrize("name", ["general-kgner", "general-fusion"])
def test_a_mention_made_a_fact_changes_the_next_suggestion(project, shipped, name):
    import_texts(project, "我昨天听说了蒲公英的事")
    label_ids = labels.add_labels(project, ["机构"])
    assert list_suggested_spans(project, shipped(name), 1) == []
    facts.add_mention_fact(project, "蒲公英", label_ids["机构"], 1)
    assert list_suggested_spans(project, shipped(name), 1) == [("蒲公英", "机构")]
    doc, _ = suggestions.explain_suggestions(project, shipped(name), project.get_sentence(1))
    assert [span.text for span in doc.entities] == ["蒲公英"]


def test_facts_from_dev_and_test_are_left_out_of_scoring(project):
    texts = {assign_split(text): text for text in (f"名字{sentence_id}" for sentence_id in range(100))}
    import_texts(project, *texts.values())
    label_id = labels.add_labels(project, ["X"])["X"]
    for sentence_id, text in enumerate(texts.values(), 1):
        facts.add_mention_fact(project, text, label_id, sentence_id)
    assert len(facts.list_facts(project)) == 3 and facts.list_evaluation_facts(project) == [
        Fact(texts["train"], "类别", "X")
    ]


def test_queue_orders_and_filters(project):
    import_texts(project, "华为甲", "华为乙", "华为丙", "腾讯丁", "Abc戊", "己庚")
    for sentence_id, name in ((1, "ORG"), (2, "ORG"), (3, "LOC")):
        annotate_sentence(project, sentence_id, (0, 2, name))
    annotate_sentence(project, 4)
    with project.open_transaction(write=True) as db:
        for model, sentence_id, uncertainty, score in (
            ("a", 4, 0, 0.97),
            ("a", 5, 0.1, 0.9),
            ("a", 6, 0.4, 0.6),
            ("b", 6, 0, 1),
        ):
            suggestions.store_prediction(db, sentence_id, model, "", "", [Span(0, 2, "ORG", score=score)], uncertainty)
        suggestions.store_prediction(db, 5, "b", "", "", [], 0)
    assert queues.build_queue(project) == [5, 6]
    assert queues.build_queue(project, "uncertain", model="a") == [6, 5]
    assert queues.build_queue(project, "disagreement") == [5]
    assert queues.build_queue(project, "mistakes", "done", model="a") == [4, 3, 1, 2]
    assert queues.find_alternatives(project, project.get_sentence(3)) == [
        queues.AlternativeSpan(0, 2, get_label_ids(project)["ORG"], occurrence_count=2)
    ]
    assert [queues.build_queue(project, filter_name="all", search=text) for text in ("aB", "%", "' OR 1")] == [
        [5],
        [],
        [],
    ]
    assert queues.build_queue(project, filter_name="all", label_id=get_label_ids(project)["LOC"]) == [3]
    assert team.count_progress(project) == {"todo": 2, "done": 4, "skipped": 0, "flagged": 0}


def test_the_curve_scores_the_suggestions_against_the_finished_annotations(project):
    import_texts(project, Doc("导入的", (Span(0, 1, "X"),)), *(f"名字{sentence_id}" for sentence_id in range(25)))
    for sentence_id in range(2, 27):
        missed = sentence_id < 7  # one missed and one turned down, against five right: 2 * 5 / (2 * 5 + 5 + 5)
        wrong = {"dismissed": frozenset({(2, 3)})} if missed else {"origin": "accepted"}
        annotate_sentence(project, sentence_id, (0, 2, "X"), **wrong)
    assert suggestion_quality.compute_quality_curve(project) == [(10, 50), (20, 100)]


def test_the_curve_is_empty_if_nothing_was_suggested(project):
    import_texts(project, *(f"名字{index}" for index in range(10)))
    for sentence_id in range(1, 11):
        annotate_sentence(project, sentence_id, (0, 2, "X"), dismissed=frozenset({(2, 3)}))
    assert suggestion_quality.compute_quality_curve(project) == []


@pytest.mark.parametrize("architecture", [None, "bert", "kgner"])
@pytest.mark.slow
def test_a_mention_made_a_fact_is_still_suggested_with_any_model_or_none(project, request, architecture):
    import_texts(project, "星澜社来了", "星澜社走了")
    annotate_sentence(project, 1, (0, 3, "乐队"))
    facts.add_mention_fact(project, "星澜社", get_label_ids(project)["乐队"], 1)
    model = architecture and NamedTagger("m", request.getfixturevalue("taggers")[architecture])
    if model:
        list(suggestions.pre_annotate(project, model, [2]))
    (result,) = suggestions.get_suggestions(project, model, project.get_sentences([2]))
    assert result.suggestions == [(0, 3, get_label_ids(project)["乐队"], None)]


def test_a_manual_label_is_suggested_in_other_spellings_and_with_its_spaces(project):
    import_texts(project, "华为(中国)在New York", "华为（中国）和华为(中国)在New York")
    annotate_sentence(project, 1, (0, 6, "ORG"), (7, 15, "LOC"))
    (result,) = suggestions.get_suggestions(project, None, project.get_sentences([2]))
    assert [suggestion[:2] for suggestion in result.suggestions] == [(0, 6), (7, 13), (14, 22)]
