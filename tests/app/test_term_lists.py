import pytest

from kgner import Fact
from kgner_demo import term_lists


@pytest.mark.parametrize(
    ("content", "expected_name"),
    [
        ("term,label\n布洛芬,药物\n", "terms.csv"),
        ("term,label,备注\n布洛芬,药物,止痛\n", "terms-edited.csv"),
        ("id,term,label\nD1,布洛芬,药物\n", "terms-edited.csv"),
        ("# 常用药\n布洛芬,药物\n", "terms-edited.csv"),
    ],
)
def test_edit_goes_to_a_copy_if_rewriting_would_lose_data(workspace, tmp_path, content, expected_name):
    (tmp_path / "terms.csv").write_text(content, "utf-8")
    name = workspace.store_upload("graph", tmp_path / "terms.csv")
    assert term_lists.edit_term_list(workspace, name, None, Fact("泰诺", "", "药物")) == expected_name
    paths = workspace.list_uploads("graph")
    assert [fact.head for fact in term_lists.read_term_list(paths[expected_name]).facts] == ["泰诺", "布洛芬"]
    assert expected_name == name or paths[name].read_text("utf-8") == content
