"""Writes docs/api.md from the docstrings of the public API. griffe reads the source without importing it."""

import re
from collections.abc import Iterator
from pathlib import Path

import griffe

ROOT = Path(__file__).resolve().parents[1]
OUTPUT_PATH = ROOT / "docs" / "api.md"

_HEADER = """\
# API reference

<!-- Generated from the docstrings by `make docs`. Edit those, or docs/generate_api.py. -->

[Usage](usage.md) defines the terms and has examples. Import the names that start with `kgner.` as they are written.
The other classes are return types, whose modules may change.
"""
# By section: each object's path below `kgner`, and the members of a class that are public.
PUBLIC_API: dict[str, dict[str, str]] = {
    "Tagging": {
        "load": "",
        "Tagger": "labels capabilities settings fingerprint tag tag_many stream using knowing explain open_linker",
        "tagging.effects.EvidenceEffect": "to_dict",
    },
    "Documents and evidence": {
        "Doc": "citations error is_flat outermost to_dict",
        "Span": "overlaps to_dict",
        "Link": "to_dict",
        "Fact": "",
        "Passage": "",
        "text.evidence.Citation": "",
    },
    "Wikipedia and linking": {
        "knowledge.wikipedia.open_wikipedia_index": "",
        "knowledge.wikipedia.is_wikipedia_indexed": "",
        "knowledge.wikipedia.index.WikipediaIndex": "find_senses get_entity",
        "knowledge.wikipedia.index.NameSense": "",
        "knowledge.wikipedia.index.WikipediaEntity": "",
        "linking.linker.EntityLinker": "rank_entries",
    },
    "Data": {"load_data": "", "data.formats.dataset.Dataset": "", "data.formats.dataset.Entry": ""},
    "Training": {"train": "", "model.checkpoint.Checkpoint": ""},
    "Evaluation": {
        "score": "",
        "text.scoring.ScoreReport": "",
        "text.scoring.EntityCounts": "precision recall f1",
        "compare": "",
        "analysis.base_comparison.BaseComparison": "to_dict to_html",
        "analysis.listening.listen": "",
        "analysis.entities.EntityTable": "list_entities to_csv",
        "analysis.entities.EntityGroup": "text label aliases document_ids",
    },
    "Exceptions": dict.fromkeys(("KgnerError", "InputError", "ModelError", "SourceError", "StorageError"), ""),
}
_IMPORTABLE_PATHS = (
    "analysis.listening.listen",
    "analysis.entities.EntityTable",
    "knowledge.wikipedia.open_wikipedia_index",
    "knowledge.wikipedia.is_wikipedia_indexed",
)
_MAX_PARAMETERS_WIDTH = 80

type ApiObject = griffe.Object | griffe.Alias


def load_package() -> ApiObject:
    return griffe.load("kgner", search_paths=[ROOT / "core"], docstring_parser="google", allow_inspection=False)


def list_public_objects(package: ApiObject, section: str) -> Iterator[tuple[str, ApiObject, int]]:
    """Yield the title, the object and the heading level of each entry in `section`."""
    for path, member_names in PUBLIC_API[section].items():
        api_object = package[path]
        is_importable = "." not in path or path in _IMPORTABLE_PATHS
        yield f"kgner.{path}" if is_importable else api_object.name, api_object, 3
        for name in member_names.split():
            yield f"{api_object.name}.{name}", api_object[name], 4


def list_parameters(function: ApiObject) -> list[griffe.Parameter]:
    return [parameter for parameter in function.parameters if parameter.name != "self"]


def render_signature(api_object: ApiObject, is_importable: bool) -> str:
    if api_object.is_attribute:
        return f"{api_object.name}: {api_object.annotation}"
    if api_object.is_function:
        return f"def {api_object.name}({_format_parameters(api_object)}) -> {api_object.returns}"
    if api_object.bases:
        return f"class {api_object.name}({', '.join(map(str, api_object.bases))})"
    return f"{api_object.name}({_format_parameters(api_object)})" if is_importable else f"class {api_object.name}"


def _format_parameters(api_object: ApiObject) -> str:
    parts: list[str] = []
    for parameter in list_parameters(api_object):
        prefix = {"variadic positional": "*", "variadic keyword": "**"}.get(parameter.kind.value, "")
        if parameter.kind.value == "keyword-only" and not any(part.startswith("*") for part in parts):
            parts.append("*")
        default = "" if prefix or parameter.default is None else f" = {parameter.default}"
        parts.append(f"{prefix}{parameter.name}: {parameter.annotation}{default}")
    single_line = ", ".join(parts)
    return (
        single_line if len(single_line) <= _MAX_PARAMETERS_WIDTH else "".join(f"\n    {part}," for part in parts) + "\n"
    )


def render_table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(_format_cell(cell) for cell in line) + " |" for line in lines)


def _format_cell(text: str) -> str:
    return re.sub(r"\s+", " ", text).replace("|", r"\|")


def render_section(section: griffe.DocstringSection) -> str:
    items = section.value
    match section.kind.value:
        case "text":
            return items
        case "parameters":
            return render_table(["Argument", "Description"], [[f"`{item.name}`", item.description] for item in items])
        case "attributes":
            rows = [[f"`{item.name}`", f"`{item.annotation}`", item.description] for item in items]
            return render_table(["Attribute", "Type", "Description"], rows)
        case "returns" | "yields" as kind:
            return f"**{kind.title()}:** " + " ".join(item.description for item in items)
        case "raises":
            return render_table(["Raises", "When"], [[f"`{item.annotation}`", item.description] for item in items])
    raise ValueError(f"render_section does not support the docstring section {section.kind.value!r}.")


def parse_docstring(api_object: ApiObject) -> list[griffe.DocstringSection]:
    if api_object.docstring is None:
        raise ValueError(f"{api_object.path} is in PUBLIC_API and has no docstring.")
    return api_object.docstring.parse("google", returns_multiple_items=False, returns_named_value=False)


def render_reference(package: ApiObject) -> str:
    blocks = [_HEADER.strip()]
    for section in PUBLIC_API:
        blocks.append(f"## {section}")
        for title, api_object, level in list_public_objects(package, section):
            signature = render_signature(api_object, is_importable=title.startswith("kgner."))
            blocks += [f"{'#' * level} `{title}`", f"```python\n{signature}\n```"]
            blocks += map(render_section, parse_docstring(api_object))
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    OUTPUT_PATH.write_text(render_reference(load_package()), encoding="utf-8")
