"""One module for each page, and the Gradio components that hold them."""

from typing import Any

import gradio as gr

from kgner.base.markup import h, join_html
from kgner_demo.access import Limits
from kgner_demo.frame.page import Page
from kgner_demo.pages.annotate import AnnotatePage
from kgner_demo.pages.compare import ComparePage
from kgner_demo.pages.errors import ErrorsPage
from kgner_demo.pages.files import FilesPage
from kgner_demo.pages.tag import TagPage
from kgner_demo.pages.train import TrainPage
from kgner_demo.render.masthead import render_masthead
from kgner_demo.translation import Words

PAGES: dict[str, type[Page[Any]]] = {
    "tag": TagPage,
    "annotate": AnnotatePage,
    "train": TrainPage,
    "errors": ErrorsPage,
    "compare": ComparePage,
    "files": FilesPage,
}


def add_page_components(limits: Limits, is_public: bool) -> None:
    annotator_access = {name: page.allows_annotators for name, page in PAGES.items()}
    mastheads = join_html(render_masthead(annotator_access, is_public, Words(language)) for language in ("zh", "en"))
    notices = h("div.kgner.fetch-notices", data_wikipedia="notices")
    gr.HTML(
        join_html([mastheads, notices]),
        js_on_load="kgner.initMasthead(element);",
        apply_default_css=False,
        padding=False,
    )
    for name, page in PAGES.items():
        gr.HTML(
            h(f"div.kgner.sheet.{name}", page.layout, h("div.messages"), data_limit=limits.upload_bytes),
            js_on_load=f"kgner.initPage('{name}', element);",
            apply_default_css=False,
            padding=False,
            elem_id=f"{name}-page",
            elem_classes="one-page",
        )
