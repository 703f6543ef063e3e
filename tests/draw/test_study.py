import zipfile
from dataclasses import replace

import pytest

import kgner
from helpers import DOCS, write_jsonl
from kgner import Doc, Span
from kgner.draw import figures, tables
from kgner.draw.cases import CaseRow, ComparisonCase
from kgner.draw.study import CaseStudy


def test_every_export_format_escapes_text(tiny, tmp_path):
    text = r"<b>$x^2$ \input{a} 5%|杭州"
    result = kgner.compare(tiny["bert"], tiny["kgner"], data=[Doc(text, (Span(len(text) - 2, len(text), "LOC"),))])
    CaseStudy([replace(result.build_case(0, result.snapshot, include_trees=True), note="<script>&")]).write_zip(
        tmp_path / "study.zip"
    )
    with zipfile.ZipFile(tmp_path / "study.zip") as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    figure_names = [
        f"figures/case-1-{name}.{file_format}"
        for name in ("tags", "tree-B", "mask-B")
        for file_format in ("svg", "png")
    ]
    assert list(files) == ["case-study.html", "case-study.md", "case-study.tex", *figure_names]
    assert b"<text" not in files[figure_names[0]] and b"NotoSansCJKsc" in files[figure_names[0]]
    assert b"<script" not in files["case-study.html"] and b"http" not in files["case-study.html"]
    assert (
        rb"\textless{}b\textgreater{}\$x\textasciicircum{}2\$ \textbackslash{}input\{a\} 5\%" in files["case-study.tex"]
    )
    assert rb"\<b\>\$x^2\$ \\input{a} 5%\|" in files["case-study.md"]
    assert "&lt;b&gt;" in Doc(text)._repr_html_()


@pytest.mark.parametrize("method", ["to_markdown", "to_latex"])
def test_each_case_is_listed_under_the_scores_of_its_own_data(tmp_path, method):
    gold = DOCS[:2]
    half, cases = [gold[0], Doc(gold[1].text)], []
    for name, systems in (("test", (half, gold)), ("dev", (gold, half))):
        result = kgner.compare(*systems, data=write_jsonl(tmp_path / name, gold))
        cases.append(result.build_case(1, result.snapshot))
    content = getattr(CaseStudy([*cases, replace(cases[0], snapshot=None)]), method)()
    expected_order = [
        "/test, 2 texts",
        "+33.33",
        "Case 1",
        "/dev, 2 texts",
        "-33.33",
        "Case 2",
        "not recorded",
        "Case 3",
    ]
    assert sorted(expected_order, key=content.index) == expected_order


def test_latex_drops_no_character():
    assert tables.escape_latex("≥3 ①α😂𠮷é") == r"$\geq$3 ①α{[}U+1F602{]}{[}U+20BB7{]}é"


def test_nested_spans_do_not_overlap_in_a_figure():
    case = ComparisonCase("北京大学", (CaseRow("gold", (Span(0, 4, "ORG"), Span(0, 2, "LOC")), is_gold=True),))
    outer, inner = figures.draw_tags(case, {"ORG": "red", "LOC": "blue"}).axes[0].patches
    assert outer.get_width() > inner.get_width() and outer.get_y() + outer.get_height() < inner.get_y()
