"""The gettext catalogs are complete, and messages stay translatable on their way to a page."""

import ast
import copy
import re
import tomllib
from pathlib import Path
from string import Formatter

import openpyxl
import pytest

from helpers import ROOT
from kgner.base.errors import InputError
from kgner.base.messages import deserialize_message, format_message, serialize_message
from kgner.knowledge.graph_files import read_graph_rows
from kgner.knowledge.index_cache import load_or_build_index
from kgner_demo.translation import LOCALES_DIRECTORY, load_catalog, translate_message

MAPPINGS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["babel"]["mappings"]
IGNORED_PATTERNS, KEYWORDS = MAPPINGS[0]["pattern"], MAPPINGS[1]["keywords"]


def get_placeholders(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


@pytest.fixture(scope="module")
def message_calls():
    """The location and syntax tree of each call that `make messages` extracts from."""
    paths = [path.relative_to(ROOT) for directory in ("core", "demo") for path in (ROOT / directory).rglob("*.py")]
    return [
        (f"{path}:{node.lineno}", node)
        for path in paths
        if not any(path.full_match(pattern) for pattern in IGNORED_PATTERNS)
        for node in ast.walk(ast.parse((ROOT / path).read_bytes()))
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in KEYWORDS and node.args
    ]


def test_no_message_is_built_by_string_operations(message_calls):
    locations = [location for location, call in message_calls if isinstance(call.args[0], ast.JoinedStr | ast.BinOp)]
    assert locations == [], "pass a literal template and keyword values"


def test_every_message_is_translated_with_the_values_of_its_call(message_calls):
    catalog = load_catalog("zh", "messages")
    literal_calls = [(location, call) for location, call in message_calls if isinstance(call.args[0], ast.Constant)]
    assert {call.args[0].value for _, call in literal_calls} == catalog.keys(), "run `make messages`, then translate"
    for location, call in literal_calls:
        template, names = call.args[0].value, {keyword.arg for keyword in call.keywords}
        if names:
            assert get_placeholders(template) == get_placeholders(catalog[template]) == names, location
        else:
            assert not re.search(r"\{[a-z_]+[:}]", template), location


def test_both_languages_have_the_same_interface_strings():
    chinese, english = load_catalog("zh", "interface"), load_catalog("en", "interface")
    assert chinese.keys() == english.keys()
    assert [key for key in english if get_placeholders(chinese[key]) != get_placeholders(english[key])] == []


@pytest.mark.parametrize("path", sorted(LOCALES_DIRECTORY.rglob("*.po")), ids=lambda path: path.parts[-3] + path.stem)
def test_no_catalog_repeats_an_id(path):
    assert len(re.findall("(?m)^msgid ", path.read_text("utf-8"))) == len(load_catalog(path.parts[-3], path.stem))


def test_a_nested_error_is_translated_and_its_path_loses_private_directories():
    cause = InputError("a duplicate span is read once.")
    error = InputError("{name}:{line_number}: {message}", name="/srv/my files/a/b.csv", line_number=3, message=cause)
    assert str(error) == "/srv/my files/a/b.csv:3: a duplicate span is read once."
    for message in (str(error), str(copy.deepcopy(error)), deserialize_message(serialize_message(str(error)))):
        assert re.fullmatch("b.csv:3：[^a-z]+", translate_message(message, "zh", [Path("/srv/my files")]))
        assert translate_message(message, "en", [Path("/srv/my files")]) == "b.csv:3: a duplicate span is read once."
    assert translate_message(str(cause), "en") == "A duplicate span is read once."


@pytest.mark.parametrize("text", ["projects", "{name} {0} {", '{"message_id": 1'])
def test_user_text_is_neither_translated_nor_formatted(text):
    message = format_message("{name}:{line_number}: {message}", name="a", line_number=1, message=text)
    assert translate_message(message, "zh") == f"a:1：{text}"
    assert str(InputError(text)) == deserialize_message(serialize_message(text)) == text


def test_a_skipped_sheet_is_translated_after_the_index_cache(tmp_path):
    workbook = openpyxl.Workbook()
    for row in (["term", "label"], ["杭州", "LOC"]):
        workbook.active.append(row)
    workbook.create_sheet("说明").append(["仅供内部使用"])
    workbook.save(tmp_path / "terms.xlsx")

    def build_index(directory, skipped):
        return len(list(read_graph_rows(tmp_path / "terms.xlsx", skipped, [])))

    _, summary = load_or_build_index(tmp_path / "cache", "graph", "terms", ["key"], build_index, str)
    (note,) = summary.skipped
    assert re.fullmatch("terms.xlsx：工作表“说明”.+", translate_message(note, "zh"))
