import pytest

import kgner
from annotating import get_label_ids, import_texts
from helpers import DOCS
from kgner import Doc, Fact
from kgner.annotation import facts, labels, retraining

QUICK = {"epochs": 4, "lr": 1e-2, "head_lr": 5e-2, "listen": 0}


@pytest.fixture
def finished_project(project):
    import_texts(project, *(Doc(doc.text + end, doc.entities) for doc in DOCS for end in ("", "了")))
    return project


@pytest.mark.slow
def test_a_new_model_is_adopted_only_if_its_dev_f1_is_higher(finished_project, tiny):
    facts.add_terms(finished_project, [Fact("杭州", "", "LOC")])
    dictionary = kgner.load("dictionary", graph="none")
    assert retraining.get_next_threshold(finished_project, "dictionary") == 40
    first = retraining.retrain_model(finished_project, "dictionary", dictionary, tiny["kgner"], **QUICK)
    directory = retraining.find_retrained_checkpoint(finished_project, "dictionary")
    assert 0 < first.old_f1 < first.new_f1 and kgner.load(directory).tag(DOCS[0].text) == DOCS[0]
    assert retraining.get_next_threshold(finished_project, "dictionary") == 2 * 52

    second = retraining.retrain_model(
        finished_project, "dictionary", dictionary, tiny["kgner"], **QUICK | {"epochs": 1, "lr": 10.0}
    )
    assert second.old_f1 == first.new_f1 and not second.is_adopted
    assert (
        list(directory.parent.iterdir())
        == [directory]
        == [retraining.find_retrained_checkpoint(finished_project, "dictionary")]
    )

    labels.update_label_texts(finished_project, get_label_ids(finished_project)["ORG"], meaning="公司")
    assert (
        retraining.find_retrained_checkpoint(finished_project, "dictionary") is None
        and retraining.get_next_threshold(finished_project, "dictionary") == 40
    )


def test_the_files_of_a_projects_knowledge_keep_terms_and_asserted_facts_apart(tmp_path):
    knowledge = [Fact("杭州", "类别", "地名"), Fact("华为", "", "机构", guess=True)]
    tagger = kgner.load(
        "dictionary", graph=retraining.extend_graph_spec("none", retraining.write_knowledge(tmp_path, knowledge))
    )
    assert [(citation.evidence.head, citation.evidence.guess) for citation in tagger.tag("杭州华为").citations] == [
        ("杭州", False),
        ("华为", True),
    ]
