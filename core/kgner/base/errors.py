"""The exceptions that kgner raises deliberately. Each message gives the location, the cause and the remedy."""

from kgner.base.messages import TranslatableMessage, format_message


class KgnerError(Exception):
    """A failure that the user can fix. Interfaces show its message without a traceback.

    Args:
        message: A template, as for `format_message`, or a message that is already formatted.
        **values: The values of the template's placeholders.
    """

    def __init__(self, message: str, /, **values: object) -> None:
        super().__init__(message if isinstance(message, TranslatableMessage) else format_message(message, **values))


class InputError(KgnerError, ValueError):
    """An invalid text, file or setting."""


class ModelError(KgnerError):
    """A checkpoint or backbone that cannot be found or loaded."""


class SourceError(KgnerError):
    """A download or a web service failed."""


class RequestRejectedError(SourceError):
    """A web service failed on one request's content. Other requests can still succeed."""


class StorageError(KgnerError):
    """A stored file that is corrupt, or cannot be written."""


def summarize_error(error: BaseException) -> str:
    """Return a library's exception as one line of at most 300 characters, for quoting in a message."""
    return f"{type(error).__name__}: {' '.join(str(error).split())}"[:300].removesuffix(": ")
