"""Renders the header above all pages, and the status of Wikipedia's download."""

from collections.abc import Mapping

from kgner.base.markup import Child, Html, h
from kgner_demo.translation import Words
from kgner_demo.wikipedia_fetcher import WIKIPEDIA_MODEL, FetchStatus


def render_masthead(annotator_access: Mapping[str, bool], is_public: bool, words: Words) -> Html:
    """The document has one masthead for each language. `annotator_access` says which pages annotators may open."""
    links = (
        h("a" if allows_annotators else "a.reviewers", words(f"page_{name}"), href=f"#{name}")
        for name, allows_annotators in annotator_access.items()
    )
    return h(
        "header.kgner.masthead",
        h("h1", h("span.kg", "kg"), "ner"),
        h("nav", links),
        h("p", words("tagline")),
        h("span", data_wikipedia="buttons"),
        h("a.sign-out", h("b"), words("sign_out"), href="logout?all_session=false", hidden=True),
        h("button", words("other_language"), data_language=True),
        h("button", "◐", data_theme=True, aria_label=words("theme"), title=words("theme")),
        h("small.public-notice", words("public_notice")) if is_public else None,
        lang=words.language,
    )


def render_fetch_button(name: str, words: Words) -> Html:
    """Return the button that downloads the snapshot `name`."""
    caption = words("wikipedia_get", title=words(f"wikipedia_title_{name}"))
    return h(
        "button", caption, title=words(f"wikipedia_size_{name}"), data_key=name, data_snapshot=name, data_action="start"
    )


def render_fetch_notice(
    name: str, status: FetchStatus, error: str, can_start: bool, can_stop: bool, has_model: bool, words: Words
) -> Html:
    """Return the notice for a fetch that runs, has failed or has just ended.

    Args:
        name: The snapshot.
        status: Its status, which is not `missing`.
        error: The translated `status.error`.
        can_start: Whether the user may retry.
        can_stop: Whether the user may stop the fetch.
        has_model: Whether the app offers `WIKIPEDIA_MODEL`.
        words: The interface strings.
    """

    def render_button(action: str) -> Html:
        return h("button", words(f"wikipedia_{action}"), data_snapshot=name, data_action=action)

    message = words(f"wikipedia_{status.state}", title=words(f"wikipedia_title_{name}"), error=error)
    controls: list[Child]
    if status.is_running:
        bar = h("progress", max=1, value=f"{status.fraction:.3f}" if status.fraction else None, aria_label=message)
        controls = [h("span", bar, f"{status.fraction:.0%}", data_progress=True)]
        controls += [render_button("stop")] if can_stop else []
    elif status.has_failed:
        controls = [render_button("start") if can_start else None, render_button("dismiss")]
    else:
        url = f"#tag?model={WIKIPEDIA_MODEL}&graph={name}"
        link = h("a", words("wikipedia_use"), href=url, data_snapshot=name, data_action="dismiss")
        controls = [link if has_model else None, render_button("dismiss")]
    text = h("span", message, role="status", title=error if status.state == "offline" else None)
    return h("div.fetch-notice", text, controls, data_key=f"{name} {status.state}")
