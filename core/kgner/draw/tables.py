"""Formats tables as Markdown and LaTeX, and escapes text for both."""

import re
from collections.abc import Iterable, Sequence

_LATEX_ESCAPES = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "[": "{[}",
    "]": "{]}",
}
_LATEX_ESCAPES |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "*": "{*}", "±": r"$\pm$"}
_LATEX_ESCAPES |= {symbol: f"\\{symbol}" for symbol in "&%$#_{}"}
_LATEX_ESCAPES |= {"≥": r"$\geq$", "≤": r"$\leq$", "≠": r"$\neq$", "≈": r"$\approx$"}
# Greek, Cyrillic and symbols. ctex's Latin font drops them, but its Chinese font has those of GB 2312.
_SYMBOL_RANGES = ((0x370, 0x4FF), (0x2030, 0x27BF))


def _replace_control_characters(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+", " ", text)


def escape_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$!])", r"\\\1", _replace_control_characters(text))


def format_markdown_table(table: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table whose first row is the header. The cells must be escaped already."""
    header, *rows = table
    return "".join(f"| {' | '.join(cells)} |\n" for cells in (header, ["---"] * len(header), *rows))


def escape_latex(text: str) -> str:
    """Escape `text`. A character that LaTeX's fonts lack, such as an emoji, is written as its code point."""
    return "".join(
        _LATEX_ESCAPES.get(char) or (char if _is_in_fonts(char) else f"{{[}}U+{ord(char):04X}{{]}}")
        for char in _replace_control_characters(text)
    )


def _is_in_fonts(char: str) -> bool:
    return char <= "ſ" or char in "–—•€™" or "一" <= char <= "鿿" or bool(char.encode("gb2312", "ignore"))


def format_latex_table(column_spec: str, blocks: Iterable[Iterable[Sequence[str]]]) -> str:
    """Return a longtable with a rule between `blocks` of rows. The cells must be escaped already."""
    body = "\\midrule\n".join("".join(" & ".join(cells) + " \\\\\n" for cells in block) for block in blocks)
    return f"\\begin{{longtable}}{{{column_spec}}}\n\\toprule\n{body}\\bottomrule\n\\end{{longtable}}\n"


def format_latex_document(body: str) -> str:
    packages = "\\usepackage[margin=2cm]{geometry}\n\\usepackage{booktabs,longtable}\n"
    ranges = ", ".join(f'"{first:X} -> "{last:X}' for first, last in _SYMBOL_RANGES)
    fonts = f"\\xeCJKDeclareCharClass{{CJK}}{{{ranges}}}\n\\tracinglostchars=2\n"
    preamble = f"% Compile with xelatex.\n\\documentclass{{ctexart}}\n{packages}{fonts}"
    return f"{preamble}\\begin{{document}}\n\\small\n{body}\\end{{document}}\n"
