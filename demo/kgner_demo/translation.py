"""Translation of interface strings and library messages, from the gettext catalogs in `locales`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from babel.messages.pofile import read_po

from kgner.base.messages import TranslatableMessage, fill_template

LOCALES_DIRECTORY = Path(__file__).parent / "locales"
LANGUAGES = ("zh", "en")


@cache
def load_catalog(language: str, domain: str) -> Mapping[str, str]:
    """Return the translations by id. `domain` is "interface", with symbolic ids, or "messages", with English ids."""
    with (LOCALES_DIRECTORY / language / "LC_MESSAGES" / f"{domain}.po").open("rb") as file:
        return {str(entry.id): str(entry.string) for entry in read_po(file) if entry.id and entry.string}


def get_interface_strings(language: str, prefix: str) -> dict[str, str]:
    """Return the unformatted interface strings whose ids start with `prefix`, by the rest of the id."""
    catalog = load_catalog(language, "interface")
    return {key.removeprefix(prefix): text for key, text in catalog.items() if key.startswith(prefix)}


@dataclass(frozen=True)
class Words:
    """Formats interface strings in one language: `words("more_notes", count=3)`."""

    language: str = "zh"

    @classmethod
    def for_browser(cls, accept_language: str) -> Words:
        """Choose the language from a language tag or an Accept-Language header."""
        return cls("zh" if accept_language.lower().startswith("zh") else "en")

    def __call__(self, key: str, **values: object) -> str:
        return load_catalog(self.language, "interface")[key].format(**values)


def remove_directories(text: str, directories: Iterable[Path]) -> str:
    """Reduce each path under one of `directories` to its file name."""
    for directory in sorted({str(path) for path in directories if len(path.parts) > 1}, key=len, reverse=True):
        text = re.sub(re.escape(directory) + r"(?:[/\\][^\s/\\]+)*[/\\]", "", text)
    return text


def translate_message(message: str, language: str, private_directories: Iterable[Path] = ()) -> str:
    """Return `message` in `language`, without `private_directories`. A message with no translation stays English."""
    catalog = {} if language == "en" else load_catalog(language, "messages")
    directories = list(private_directories)

    def translate(value: object) -> object:
        if isinstance(value, TranslatableMessage) and (value.values or value.message_id in catalog):
            values = {name: translate(item) for name, item in value.values.items()}
            return fill_template(catalog.get(value.message_id, value.message_id), values)
        return remove_directories(value, directories) if isinstance(value, str) else value

    text = str(translate(message))
    # Only a word of the template is capitalized: a value at the start may be a file name.
    starts_with_word = isinstance(message, TranslatableMessage) and re.match("(?!kgner)[a-z]+[ ,]", message.message_id)
    return text[0].upper() + text[1:] if starts_with_word and language == "en" else text
