"""HTML components that every page uses."""

from kgner.base.markup import Child, Html, h
from kgner_demo.translation import Words


def render_slots(names: str) -> Child:
    """Return an empty container for each of the space-separated part `names`."""
    return [h("div", data_part=name) for name in names.split()]


def render_columns(top_parts: str, *column_parts: str) -> Child:
    """Return a page layout. Each argument lists part names: the full-width ones, then those of each column."""
    return [
        render_slots(top_parts),
        h("div.split", (h("div.column-of", render_slots(column)) for column in column_parts)) if column_parts else None,
    ]


def render_card(name: str, title: str, hint: str, *children: Child) -> Html:
    return h(f"section.card.{name}", h("header", h("h2", title), h("p.hint", hint) if hint else None), *children)


def render_empty_card(text: str) -> Html:
    return h("section.card", render_notice(text))


def render_notice(*children: Child, is_error: bool = False) -> Html:
    return h("p.notice.problem" if is_error else "p.notice", *children, role="alert" if is_error else "status")


def render_progress_bar(caption: str, done: float, total: float, *children: Child) -> Html:
    """The bar is indeterminate if `total` is 0."""
    bar = h("progress", max=total or None, value=done if total else None, aria_label=caption)
    return h(
        "div.working", h("span", caption), bar, h("span.hint", f"{done:,} / {total:,}") if total else None, children
    )


def render_meter(fraction: float, colour: str = "var(--accent)") -> Html:
    return h("span.meter", h("span", style=f"width:{fraction:.1%}"), style=f"--label:{colour}")


def render_pager(page: int, count: int, size: int, words: Words, field: str = "page") -> Child:
    """Return buttons that set the state field `field`, or None if `count` items fit on one page of `size`."""
    if count <= size:
        return None

    def render_step_button(label_key: str, symbol: str, target_page: int) -> Html:
        is_disabled = not 0 <= target_page * size < count
        return h("button", symbol, data_set={field: target_page}, disabled=is_disabled, aria_label=words(label_key))

    first, last = page * size + 1, min(count, (page + 1) * size)
    range_text = f"{first:,} / {count:,}" if first == last else f"{first:,}–{last:,} / {count:,}"
    return h(
        "nav.pager",
        render_step_button("previous_page", "‹", page - 1),
        h("span", range_text),
        render_step_button("next_page", "›", page + 1),
    )


def build_help_attributes(key: str, translate: Words) -> dict[str, str]:
    """Return the attributes that show the string `KEY_help` on hover or focus, and give it to screen readers."""
    return dict.fromkeys(("data_tooltip", "aria_description"), translate(f"{key}_help"))


def render_term(key: str, translate: Words) -> Html:
    """Render the string `key` as a technical term with its explanation."""
    return h("span.glossary-term", translate(key), tabindex=0, **build_help_attributes(key, translate))
