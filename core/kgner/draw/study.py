"""Exports pinned cases as a case study, like Table 6 of the KGNER paper."""

import base64
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from kgner.base.markup import Child, h
from kgner.draw import documents, tables
from kgner.draw.cases import ComparisonCase, build_palette

SNAPSHOT_NOTE = "Scores and judgments are a snapshot from when this comparison was last opened."
_FIGURE_CAPTIONS = {"tree": "Sentence tree, with position ids", "mask": "Mask matrix"}


class StudySection(NamedTuple):
    """The cases of one comparison, under its results."""

    description: str
    table: Sequence[Sequence[str]]
    verdicts: Sequence[str]
    cases: dict[int, ComparisonCase]  # by their number in the study


class CaseStudy:
    """Groups `cases` by comparison, and renders them in each export format."""

    def __init__(self, cases: Sequence[ComparisonCase]) -> None:
        self.palette = build_palette(cases)
        groups: dict[str, list[ComparisonCase]] = {}
        for case in cases:
            groups.setdefault(case.snapshot.fingerprint if case.snapshot else "", []).append(case)
        self.sections: list[StudySection] = []
        for group in groups.values():
            numbered_cases = dict(enumerate(group, 1 + sum(len(section.cases) for section in self.sections)))
            self.sections.append(
                StudySection(snapshot.description, snapshot.table, (*snapshot.verdicts, SNAPSHOT_NOTE), numbered_cases)
                if (snapshot := group[-1].snapshot)
                else StudySection("Cases whose data was not recorded", (), (), numbered_cases)
            )

    def _render_figures(self, *file_formats: str) -> dict[int, dict[str, bytes]]:
        """Return the image files by case number and file name."""
        from kgner.draw import figures

        return {
            number: {
                f"{name}.{file_format}": figures.encode_figure(figure, file_format)
                for name, figure in figures.draw_case_figures(case, self.palette).items()
                for file_format in file_formats
            }
            for section in self.sections
            for number, case in section.cases.items()
        }

    def to_html(self, images: Mapping[int, Mapping[str, bytes]] | None = None) -> str:
        images = images or self._render_figures("svg")
        parts: list[Child] = []
        for section in self.sections:
            parts += [
                h("h2", section.description),
                documents.render_table(section.table) if section.table else None,
                [h("p", line) for line in section.verdicts],
            ]
            for number, case in section.cases.items():
                parts += [
                    h("h3", f"Case {number}"),
                    h("p", case.legend),
                    h("div.case", documents.render_case(case, self.palette)),
                    h("p.note", case.note) if case.note else None,
                    [_embed_figure(name, data) for name, data in images[number].items()],
                ]
        return documents.render_html_document("Case study", parts)

    def to_markdown(self) -> str:
        escape, parts = tables.escape_markdown, []
        for section in self.sections:
            parts.append(f"## {escape(section.description)}\n")
            if section.table:
                parts.append(tables.format_markdown_table(_escape_cells(section.table, escape)))
            parts += [f"{escape(line)}\n" for line in section.verdicts]
            parts += map(tables.format_markdown_table, _build_case_tables(section, escape))
        return "\n".join(parts)

    def to_latex(self) -> str:
        escape, parts = tables.escape_latex, []
        for section in self.sections:
            parts.append(f"\\paragraph*{{{escape(section.description)}}}\\mbox{{}}\n")
            if section.table:
                header, *rows = _escape_cells(section.table, escape)
                parts.append(tables.format_latex_table("l" + "r" * (len(header) - 1), [[header], rows]))
            parts += [f"{escape(line)}\n" for line in section.verdicts]
            case_tables = _build_case_tables(section, escape)
            parts.append(tables.format_latex_table(r"p{0.24\linewidth}p{0.7\linewidth}", case_tables))
        return tables.format_latex_document("\n".join(parts))

    def write_zip(self, path: Path) -> None:
        """Write the HTML, Markdown and LaTeX files, and each figure as SVG and PNG."""
        images = self._render_figures("svg", "png")
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for suffix, text in (("html", self.to_html(images)), ("md", self.to_markdown()), ("tex", self.to_latex())):
                archive.writestr(f"case-study.{suffix}", text.encode("utf-8", "replace"))
            for number, files in images.items():
                for name, data in files.items():
                    archive.writestr(f"figures/case-{number}-{name}", data)


def _embed_figure(file_name: str, data: bytes) -> Child:
    kind, _, system = file_name.removesuffix(".svg").partition("-")
    if not file_name.endswith(".svg") or kind not in _FIGURE_CAPTIONS:
        return None
    caption, source = f"{_FIGURE_CAPTIONS[kind]} ({system})", base64.b64encode(data).decode()
    return h("figure", h("img", src=f"data:image/svg+xml;base64,{source}", alt=caption), h("figcaption", caption))


def _escape_cells(rows: Sequence[Sequence[str]], escape: Callable[[str], str]) -> list[list[str]]:
    return [[escape(cell) for cell in row] for row in rows]


def _build_case_tables(section: StudySection, escape: Callable[[str], str]) -> Iterator[list[list[str]]]:
    for number, case in section.cases.items():
        table = [[f"Case {number}", case.text]]
        for row in case.rows:
            table.append([row.name, "; ".join(f"{span.text} ({span.label})" for span in row.entities) or "–"])
            if row.evidence:
                table.append([f"{row.name}, evidence", "; ".join(row.evidence)])
        if case.note:
            table.append(["Note", case.note])
        yield _escape_cells(table, escape)
