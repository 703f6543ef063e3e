"""Messages that keep their gettext id and values, so that the app can translate them after they are formatted."""

import json
from collections.abc import Mapping
from contextlib import suppress
from numbers import Real
from typing import Any


class TranslatableMessage(str):
    """English text with the template and values that produced it.

    String operations, such as `+`, `join` and f-strings, return a plain `str`, which cannot be translated.
    """

    message_id: str
    values: Mapping[str, Any]

    def __str__(self) -> str:
        """Return `self`, so that `str(error)` keeps the id."""
        return self


def format_message(message_id: str, /, **values: object) -> str:
    """Format a message in English, as a `TranslatableMessage`.

    Args:
        message_id: A literal `str.format` template with named placeholders. Without `values` it is used verbatim.
        **values: The placeholders' values. A `TranslatableMessage` or `KgnerError` among them is translated too.
    """
    arguments = {name: value if isinstance(value, Real) else str(value) for name, value in values.items()}
    message = TranslatableMessage(fill_template(message_id, arguments))
    message.message_id, message.values = message_id, arguments
    return message


def fill_template(template: str, values: Mapping[str, object]) -> str:
    return template.format_map(values) if values else template


def replace_in_message(message: str, old: str, new: str) -> str:
    """Replace `old` by `new` in the values of `message`, or in its text if it is a plain string."""
    if not isinstance(message, TranslatableMessage):
        return message.replace(old, new)
    values = {
        name: replace_in_message(value, old, new) if isinstance(value, str) else value
        for name, value in message.values.items()
    }
    return format_message(message.message_id, **values)


def serialize_message(message: str) -> str:
    """Return one line of JSON that keeps the id and values in a file or a pipe. A plain string is returned as it is."""
    if not isinstance(message, TranslatableMessage):
        return message
    return json.dumps(_to_record(message), default=float)


def deserialize_message(text: str) -> str:
    """Invert `serialize_message`. Any other text is returned as it is."""
    if text.startswith('{"message_id"'):
        with suppress(ValueError, LookupError):
            return _from_record(json.loads(text))
    return text


def _to_record(value: Any) -> Any:
    if not isinstance(value, TranslatableMessage):
        return value
    return {"message_id": value.message_id, "values": {name: _to_record(item) for name, item in value.values.items()}}


def _from_record(record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    return format_message(record["message_id"], **{name: _from_record(item) for name, item in record["values"].items()})
