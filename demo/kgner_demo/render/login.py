"""The login page. It is a document of its own, since Gradio serves no part of the app before a login."""

from pathlib import Path

from kgner.base.markup import Html, h
from kgner_demo.translation import Words

_STATIC_DIRECTORY = Path(__file__).parents[1] / "static"


def _read_static_files(*names: str) -> Html:
    return Html("".join((_STATIC_DIRECTORY / name).read_text("utf-8") for name in names))


def render_login_page(has_accounts: bool, translate: Words) -> str:
    """Without accounts there is one shared password, which works with any user name."""
    other_language = "en" if translate.language == "zh" else "zh"
    masthead = h(
        "header.kgner.masthead",
        h("h1", h("span.kg", "kg"), "ner"),
        h("a", translate("other_language"), href=f"?language={other_language}", hreflang=other_language),
    )
    messages = {  # by HTTP status
        "400": translate("login_failed" if has_accounts else "login_wrong_password"),
        "429": translate("login_blocked"),
        "unreachable": translate("login_unreachable"),
    }

    def render_field(name: str, **attributes: object) -> Html:
        control = h("input", name=name, required=True, **attributes)
        return h("label.field", h("span", translate(f"login_{name}")), control)

    form = h(
        "form.card",
        h("h2", translate("log_in")),
        h("p.hint", translate("login_hint_account" if has_accounts else "login_hint_password")),
        render_field("username", autocomplete="username", autocapitalize="none", autofocus=True),
        render_field("password", autocomplete="current-password", type="password"),
        h("p.notice.problem", role="alert"),
        h("button.primary", translate("log_in")),
        action="login",
        method="post",
        data_messages=messages,
    )
    head = h(
        "head",
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        h("title", f"{translate('log_in')} · kgner"),
        h("style", _read_static_files("result.css", "pages.css", "login/login.css")),
    )
    body = h("body", h("main.kgner.sheet.login", masthead, form), h("script", _read_static_files("login/login.js")))
    return "<!doctype html>" + h("html", head, body, lang=translate.language)
