"""The Annotate page's project bar, queue bar, progress card and export card."""

from collections.abc import Mapping, Sequence
from typing import Protocol

from kgner.annotation.accounts import Account
from kgner.annotation.labels import ProjectLabel
from kgner.annotation.queues import ORDERS
from kgner.base.markup import Child, Html, h
from kgner.data.formats.writers import WRITERS
from kgner_demo.render import forms
from kgner_demo.render.parts import render_card, render_meter
from kgner_demo.translation import Words

EXPORT_SUBSETS = ("done", "train", "dev", "test", "all")


class AnnotateControls(Protocol):
    """The values of the page's controls."""

    project: str
    mine: bool
    order: str
    show: str
    search: str
    label: int
    subset: str
    format: str

    @property
    def unit(self) -> str: ...


def _render_tab(caption: Child, is_pressed: bool, title: str | None = None, **fields: object) -> Html:
    return h("button", caption, data_set=fields, aria_pressed=str(is_pressed).lower(), title=title)


def render_checkbox(caption: str, action: str, is_checked: bool) -> Html:
    return h("label.controls.hint", h("input", type="checkbox", checked=is_checked, data_do=action), caption)


def render_upload_select(names: Sequence[str], action: str, words: Words) -> Child:
    """Offer the files that were uploaded on other pages."""
    options = {"": words("from_uploads")} | {name: name for name in names}
    return (
        forms.render_select(None, "", options, "", data_do=action, aria_label=words("from_uploads")) if names else None
    )


def render_project_bar(
    titles: Mapping[str, str],
    state: AnnotateControls,
    account: Account | None,
    uploads: Sequence[str],
    is_public: bool,
    words: Words,
) -> Html:
    project_select = forms.render_select("project", "", titles, state.project, aria_label=words("project"))
    if account and not account.is_reviewer:
        return h("section.card", h("div.controls", project_select) if titles else h("p.hint", words("no_project_yet")))
    upload_select = render_upload_select(uploads, "import_upload", words)
    create_form = forms.render_inline_form("create", words("project_name"), words("create"))
    privacy_note = h("p.hint", words("public_project")) if is_public else None
    if not titles:
        return _render_welcome_card(upload_select, create_form, privacy_note, words)
    role_tabs = (
        _render_tab(words(f"as_{role}"), state.mine == mine, mine=mine)
        for role, mine in (("reviewer", False), ("annotator", True))
    )
    export_button = h(
        "button.plain", words("export_jump"), data_set={"mine": False} if state.mine else "{}", data_reveal="export"
    )
    return h(
        "section.card",
        h(
            "div.controls",
            project_select,
            h("nav.tabs", role_tabs) if account else None,
            forms.render_file_input(words("import"), "import"),
            upload_select,
            export_button,
            h("span.gap"),
            create_form,
        ),
        privacy_note,
        data_drop=True,
    )


def _render_welcome_card(upload_select: Child, create_form: Html, privacy_note: Child, words: Words) -> Html:
    def render_option(name: str, *controls: Child) -> Html:
        return h("div", h("h3", words(f"start_{name}")), h("p.hint", words(f"start_{name}_hint")), *controls)

    textarea = h("textarea", name="value", rows=3, required=True, lang="zh", aria_label=words("start_paste"))
    paste_form = h("form", textarea, h("button.plain", words("annotate_pasted")), data_do="import_pasted")
    options = h(
        "div.start-options",
        render_option("sample", forms.render_button(words("open_sample"), "create_sample", "primary")),
        render_option("paste", paste_form),
        render_option("file", h("div.controls", forms.render_file_input(words("import"), "import"), upload_select)),
    )
    heading = h("h2", words("welcome")), h("p.hint", words("annotate_purpose"))
    empty_project = h("div.controls", h("span.hint", words("or_empty_project")), create_form)
    return h("section.card.welcome", heading, options, empty_project, privacy_note, data_drop=True)


def render_delete_button(title: str, is_public: bool, words: Words) -> Html:
    question = words("sure_project_public" if is_public else "sure_project", name=title)
    return h("div.delete-project", forms.render_button(words("delete_project"), "delete", "link", question))


def render_queue_bar(
    state: AnnotateControls,
    labels: Sequence[ProjectLabel],
    filters: Sequence[str],
    progress: Mapping[str, int],
    is_annotator: bool,
    words: Words,
) -> Html:
    """Each order's tab also selects the filter that suits it."""
    is_adjudicating = state.show == "disputed"
    tabs = [
        _render_tab(
            words(f"order_{order}"),
            order == state.order and not is_adjudicating,
            words(f"order_{order}_hint"),
            order=order,
            show="done" if order == "mistakes" else "todo",
        )
        for order in ORDERS
    ]
    if "disputed" in filters:
        caption = words("disputes"), h("b", f"{progress.get('disputed', 0):,}")
        tabs.insert(0, _render_tab(caption, is_adjudicating, words("disputes_hint"), order="order", show="disputed"))
    label_options = {"0": words("any_label")} | {str(label.id): label.name for label in labels}
    filter_options = {name: words(f"show_{name}") for name in filters}
    return h(
        "div.controls",
        None if is_annotator else h("nav.tabs", tabs),
        forms.render_select("show", "", filter_options, state.show, aria_label=words("filter")),
        forms.render_select("label", "", label_options, str(state.label), aria_label=words("label")),
        forms.render_input(
            "search", "", state.search, type="search", placeholder=words("find"), aria_label=words("find")
        ),
    )


def render_progress_card(progress: Mapping[str, int], is_annotator: bool, words: Words) -> Html:
    """An annotator's card has no total, since their share depends on how fast the others work."""
    total = sum(count for name, count in progress.items() if name != "flagged")
    buttons = (
        h("button.opens", h("b", f"{count:,}"), " ", words(f"show_{name}"), data_set={"show": name, "order": "order"})
        for name, count in progress.items()
    )
    if is_annotator:
        return render_card("progress", words("own_progress"), words("progress_unit"), h("div.counts", buttons))
    summary = words("progress_summary", done_count=progress["done"], total=total)
    return render_card(
        "progress", words("progress"), summary, render_meter(progress["done"] / max(total, 1)), h("div.counts", buttons)
    )


def render_export_card(state: AnnotateControls, words: Words) -> Html:
    subsets = {name: words(f"export_{name}") for name in EXPORT_SUBSETS}
    units = {name: words(f"unit_{name}") for name in ("documents", "sentences")}
    return render_card(
        "export",
        words("export"),
        words("export_hint"),
        h(
            "div.controls",
            forms.render_select("subset", "", subsets, state.subset, aria_label=words("export")),
            forms.render_select("unit", "", units, state.unit, aria_label=words("unit")),
            forms.render_select(
                "format", "", {name: name for name in WRITERS}, state.format, aria_label=words("format")
            ),
            forms.render_button(words("download"), "export"),
            forms.render_button(words("whole_project"), "download", "link", what="project"),
        ),
    )
