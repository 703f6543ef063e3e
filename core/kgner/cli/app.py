"""Loads the app's functions through entry points, since the library must not import the app."""

from importlib.metadata import entry_points
from typing import Any

from kgner.base.errors import KgnerError


def load_app_function(name: str) -> Any:
    if not (matches := entry_points(group="kgner.app", name=name)):
        raise KgnerError("the app is not installed. Run `pip install .` in kgner's directory, or `python app.py`.")
    return matches[name].load()
