"""Form controls. A control with a `name` sets that state field; one with an `action` calls that action."""

from collections.abc import Mapping
from typing import Any

from kgner.base.markup import Child, Html, h
from kgner_demo.translation import Words


def _add_label(caption: str, control: Html, wide: bool = False) -> Html:
    return h("label.field.wide" if wide else "label.field", h("span", caption), control) if caption else control


def render_select(name: str | None, caption: str, options: Mapping[str, str], value: str, **attributes: Any) -> Html:
    option_elements = (
        h("option", option_label, value=key, selected=key == value) for key, option_label in options.items()
    )
    return _add_label(caption, h("select", option_elements, name=name, **attributes))


def render_input(name: str | None, caption: str, value: str, wide: bool = False, **attributes: Any) -> Html:
    return _add_label(caption, h("input", name=name, value=value, autocomplete="off", **attributes), wide)


def render_search_input(name: str, value: str, placeholder: str) -> Html:
    """Return a search box that sets its state field while the user types."""
    return render_input(
        name, "", value, type="search", placeholder=placeholder, aria_label=placeholder, data_quiet=True
    )


def render_button(
    caption: Child, action: str, style: str = "plain", confirm: str | None = None, **arguments: Any
) -> Html:
    return h(
        f"button.{style}", caption, type="button", data_do=action, data_given=arguments or None, data_confirm=confirm
    )


def render_file_input(
    caption: str, action: str, style: str = "plain", multiple: bool = False, **arguments: Any
) -> Html:
    control = h("input", type="file", multiple=multiple, data_do=action, data_given=arguments or None)
    return h(f"label.file.{style}", caption, control)


def render_copy_link_button(link: str, words: Words) -> Html:
    """Return a button that copies the URL of `link`, a fragment from `PageState.to_link`."""
    return h("button.link", words("copy_link"), type="button", data_link=link)


def render_inline_form(action: str, placeholder: str, caption: str) -> Html:
    """Return a text input and a button that calls `action` with its value."""
    text_input = h(
        "input", name="value", placeholder=placeholder, aria_label=placeholder, required=True, autocomplete="off"
    )
    return h("form.inline", text_input, h("button.plain", caption), data_do=action)
