"""Renders the uploads of file kind."""

from collections.abc import Mapping
from pathlib import Path

from kgner.base.markup import Html, h
from kgner_demo.render import forms
from kgner_demo.render.parts import render_card
from kgner_demo.translation import Words


def render_uploads_card(kind: str, files: Mapping[str, Path], words: Words) -> Html:
    rows = [
        h(
            "li.controls",
            h("span.name", name),
            h("span.hint.gap", _format_size(path)),
            forms.render_button(words("files_download"), "download", "link", kind=kind, name=name),
            forms.render_button(
                words("delete"), "delete", "link", words("files_sure", name=name), kind=kind, name=name
            ),
        )
        for name, path in files.items()
    ]
    upload_control = forms.render_file_input(words("files_drop"), "upload", "plain.drop", kind == "search", kind=kind)
    uploads_card = render_card(
        "uploads", words(f"files_{kind}"), words(f"files_{kind}_hint"), h("ul", rows), h("div.controls", upload_control)
    )
    return h("div", uploads_card, data_drop=True)


def _format_size(path: Path) -> str:
    byte_count = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
    return f"{byte_count / 2**20:,.1f} MiB" if byte_count >= 2**20 else f"{-(-byte_count // 2**10)} KiB"
