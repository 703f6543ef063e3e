"""docs/api.md is current, and the docstrings behind it are complete."""

from runpy import run_path
from types import SimpleNamespace

import pytest

import kgner
from helpers import ROOT

generator = SimpleNamespace(**run_path(str(ROOT / "docs" / "generate_api.py")))


@pytest.fixture(scope="module")
def package():
    return generator.load_package()


def test_reference_is_current(package):
    assert generator.OUTPUT_PATH.read_text(encoding="utf-8") == generator.render_reference(package), "Run `make docs`."


def test_every_export_is_documented():
    assert set(kgner.__all__) <= {path for objects in generator.PUBLIC_API.values() for path in objects}


@pytest.mark.parametrize("section", generator.PUBLIC_API)
def test_functions_document_their_arguments_and_results(package, section):
    for title, api_object, _ in generator.list_public_objects(package, section):
        sections = {part.kind.value: part.value for part in generator.parse_docstring(api_object)}
        if api_object.is_function:
            expected_names = [parameter.name for parameter in generator.list_parameters(api_object)]
            assert [item.name.lstrip("*") for item in sections.get("parameters", ())] == expected_names, title
            assert "returns" in sections or sections["text"].startswith("Return "), title
            # griffe reads the text before a colon as a type, which the reference would omit.
            assert all(item.annotation == api_object.returns for item in sections.get("returns", ())), title
