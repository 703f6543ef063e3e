"""Draws figures for papers. The font is a dependency, and an SVG embeds its glyphs as outlines."""

import io
import re
import unicodedata
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.figure import Figure
from matplotlib.font_manager import FontPath, FontProperties
from matplotlib.patches import FancyBboxPatch
from noto_cjk_sans_otc import FONT_PATH

from kgner.draw.cases import ComparisonCase
from kgner.inputs.tree import SentenceTree
from kgner.text.aligned import flatten_nested_rows

TEXT_COLOUR, MUTED_COLOUR, LINE_COLOUR, ACCENT_COLOUR, ERROR_COLOUR = (
    "#1d1b26",
    "#676475",
    "#c5c9d8",
    "#6d43d8",
    "#c81e54",
)
CHARACTER_SIZE = 0.3  # inches per character
CHARACTERS_PER_LINE = 26


@cache
def _load_font() -> FontProperties:
    return FontProperties(fname=FontPath(str(FONT_PATH), 2))  # the collection's face for simplified Chinese


def _create_axes() -> Axes:
    axes = Figure().add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    return axes


def _fit_figure(axes: Axes, left: float, right: float, height: float, unit: float = CHARACTER_SIZE) -> Figure:
    axes.set(xlim=(left, right), ylim=(height, 0))
    assert isinstance(axes.figure, Figure)
    axes.figure.set_size_inches((right - left) * unit, height * unit)
    return axes.figure


def _draw_text(
    axes: Axes, x: float, y: float, text: str, size: float, colour: str = TEXT_COLOUR, **options: Any
) -> None:
    printable_text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)
    text_options: dict[str, Any] = {"ha": "center", "va": "center_baseline"} | options
    axes.text(
        x, y, printable_text, fontproperties=_load_font(), fontsize=size, color=colour, parse_math=False, **text_options
    )


def _draw_box(
    axes: Axes, x: float, y: float, width: float, height: float, colour: str, fill: float, is_dashed: bool
) -> None:
    fill_colour = 1 - (1 - np.array(to_rgba(colour))) * fill
    style: dict[str, Any] = {
        "fc": tuple(fill_colour),
        "ec": colour,
        "lw": 0.8,
        "ls": (0, (3, 2)) if is_dashed else "-",
        "zorder": 2.5,
    }
    axes.add_patch(FancyBboxPatch((x, y - height / 2), width, height, "round,pad=0,rounding_size=0.14", **style))


def _estimate_width_in_ems(text: str) -> float:
    return sum(1 if unicodedata.east_asian_width(char) in "WF" else 0.62 for char in text)


def draw_tags(case: ComparisonCase, palette: Mapping[str, str]) -> Figure:
    """Draw the sentence with a row for the gold and for each system. A dashed span is not in the gold."""
    rows = flatten_nested_rows([(row.name, row.entities) for row in case.rows])
    axes, pitch, gold = _create_axes(), 1.5 + 0.8 * len(rows), case.gold
    width, lines = min(len(case.text), CHARACTERS_PER_LINE), -(-len(case.text) // CHARACTERS_PER_LINE)
    for line in range(lines):
        start_index, top = line * CHARACTERS_PER_LINE, line * pitch
        for column, char in enumerate(case.text[start_index : start_index + CHARACTERS_PER_LINE]):
            _draw_text(axes, column + 0.5, top + 0.7, char, 14)
        for row_index, (name, spans) in enumerate(rows):
            y = top + 1.6 + 0.8 * row_index
            axes.plot([0, width], [y, y], color=LINE_COLOUR, lw=0.4)
            _draw_text(axes, -0.3, y, name, 8.5, MUTED_COLOUR, ha="right")
            for span in spans:
                start, end = max(span.start - start_index, 0), min(span.end - start_index, CHARACTERS_PER_LINE)
                if start < end:
                    is_wrong = gold is not None and span not in gold
                    fill = 0 if is_wrong else 0.3
                    _draw_box(axes, start + 0.04, y, end - start - 0.08, 0.62, palette[span.label], fill, is_wrong)
                    size = min(8, 18 * (end - start) / _estimate_width_in_ems(span.label))
                    _draw_text(axes, (start + end) / 2, y, span.label, size, ERROR_COLOUR if is_wrong else TEXT_COLOUR)
    return _fit_figure(
        axes, -0.7 - 0.4 * max(_estimate_width_in_ems(name) for name, _ in rows), width + 0.3, lines * pitch
    )


def draw_tree(tree: SentenceTree) -> Figure:
    """Draw the sentence, each fact's branch and the position ids, as in Figure 2 of the KGNER paper."""
    axes, top, right, step = _create_axes(), 0.0, 0.0, 1.3
    heads = {token for branch in tree.branches for token in branch.head}

    def draw_node(token: int, x: float, y: float, colour: str, fill: float, is_dashed: bool = False) -> None:
        _draw_box(axes, x - 0.48, y, 0.96, 0.96, colour, fill, is_dashed)
        _draw_text(axes, x, y, tree.tokens[token], 12)
        _draw_text(axes, x, y - 0.75, str(tree.positions[token]), 6.5, MUTED_COLOUR)

    for start_index in range(0, len(tree.trunk), 20):
        token_x = {
            token: (index + 0.5) * step for index, token in enumerate(tree.trunk[start_index : start_index + 20])
        }
        y = top + 1.3
        axes.plot([step / 2, max(token_x.values())], [y, y], color=LINE_COLOUR, lw=1)
        for token, x in token_x.items():
            draw_node(token, x, y, ACCENT_COLOUR if token in heads else LINE_COLOUR, 0)
        branch_starts: list[float] = []  # for each depth, the x coordinate of its leftmost branch
        for branch in reversed([branch for branch in tree.branches if branch.head[-1] in token_x]):
            x = token_x[branch.head[-1]]
            end = x + len(branch.tokens) * 1.1
            depth = max(
                (index + 1 for index, branch_start in enumerate(branch_starts) if branch_start <= end + 1), default=0
            )
            branch_starts[depth : depth + 1] = [x]
            branch_y = y + 1.8 * (depth + 1)
            axes.plot([x, x, end], [y, branch_y, branch_y], color=ACCENT_COLOUR, lw=0.9)
            for index, token in enumerate(branch.tokens, 1):
                draw_node(token, x + index * 1.1, branch_y, ACCENT_COLOUR, 0.14, branch.fact.guess)
            right = max(right, end)
        top, right = y + 1.8 * len(branch_starts) + 0.8, max(right, *token_x.values())
    return _fit_figure(axes, 0, right + 0.7, top)


def draw_mask(tree: SentenceTree) -> Figure:
    """Draw the attention mask. A cell is filled if its two tokens attend to each other."""
    axes, size = _create_axes(), len(tree.tokens)
    is_branch_token = np.array(tree.roles) > 0
    cells = tree.build_visibility_matrix() * (1 + (is_branch_token[:, None] | is_branch_token))
    colour_map = ListedColormap(["#f5f5f8", LINE_COLOUR, ACCENT_COLOUR])
    axes.imshow(cells, cmap=colour_map, vmin=0, vmax=2, extent=(2.2, size + 2.2, size + 2.2, 2.2), interpolation="none")
    edges = np.arange(size + 1) + 2.2
    for lines in (axes.hlines, axes.vlines):
        lines(edges, 2.2, size + 2.2, color="white", lw=0.5)
    unit = min(0.2, 16 / size)
    for index, (token, position) in enumerate(zip(tree.tokens, tree.positions, strict=True)):
        name, font_size = (token, 45 * unit) if len(token) == 1 else (token.strip("[]"), 26 * unit)
        for offset, text, scale, colour in (
            (1.6, name, font_size, TEXT_COLOUR),
            (0.6, str(position), 28 * unit, MUTED_COLOUR),
        ):
            _draw_text(axes, index + 2.7, offset, text, scale, ACCENT_COLOUR if is_branch_token[index] else colour)
            _draw_text(axes, offset, index + 2.7, text, scale, ACCENT_COLOUR if is_branch_token[index] else colour)
    return _fit_figure(axes, 0, size + 2.4, size + 2.4, unit)


def draw_case_figures(case: ComparisonCase, palette: Mapping[str, str]) -> dict[str, Figure]:
    """Return the figures of `case` by file stem."""
    figures = {"tags": draw_tags(case, palette)}
    for letter, row in case.get_captioned_rows():
        for window, tree in enumerate(row.trees, 1):
            suffix = f"{letter}-{window}" if len(row.trees) > 1 else letter
            figures |= {f"tree-{suffix}": draw_tree(tree), f"mask-{suffix}": draw_mask(tree)}
    return figures


def encode_figure(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=file_format, dpi=200, facecolor="white")
    return buffer.getvalue()
