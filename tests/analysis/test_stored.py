import shutil

import kgner
from helpers import ROOT
from kgner import Doc, Fact, Span
from kgner.analysis.fact_store import ErrorFactStore
from kgner.analysis.judging import JudgedComparison, JudgmentStore


def copy_stored_file(name, directory):
    return shutil.copy(ROOT / "tests" / "stored" / name, directory / name)


def test_judgments_of_version_1_match_their_disagreements(tmp_path):
    expected = Doc("我在杭州", (Span(2, 4, "LOC"),))
    comparison = kgner.compare([Doc(expected.text)], [expected], data=[expected.text])
    assert JudgedComparison(
        comparison, JudgmentStore(copy_stored_file("judgments-1.sqlite", tmp_path)).read_judgments()
    ).build_draft_docs() == [expected]


def test_facts_of_version_1_load_unchanged(tmp_path):
    assert ErrorFactStore(copy_stored_file("error-facts-1.sqlite", tmp_path)).read_facts() == {
        Fact("荣耀", "类别", "机构"): "荣耀在杭州"
    }
