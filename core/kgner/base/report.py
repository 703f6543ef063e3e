"""Logs notes on input that was repaired or skipped."""

import logging
from collections.abc import Sequence

MAX_LOGGED_NOTES = 20


def log_notes(notes: Sequence[str], heading: str) -> None:
    """Log one warning with `heading`, the number of `notes` and the first `MAX_LOGGED_NOTES` of them."""
    if notes:
        overflow = [f"and {len(notes) - MAX_LOGGED_NOTES} more"] if len(notes) > MAX_LOGGED_NOTES else []
        logging.getLogger("kgner").warning(
            "\n  ".join([f"{heading}: {len(notes)}", *notes[:MAX_LOGGED_NOTES], *overflow])
        )
