"""Checks for optional dependencies."""

import sys
from importlib.util import find_spec

from kgner.base.errors import InputError

# For each extra: its display name and the modules that it installs. Neither has a build for Python 3.15.
_EXTRAS = {"ray": ("Ray", ["ray"]), "onnx": ("ONNX Runtime", ["onnx", "onnxscript", "onnxruntime"])}


def require_extra(extra: str, feature: str) -> None:
    """Raise `InputError`, naming `feature` and the install command, if `extra` is not installed."""
    library, modules = _EXTRAS[extra]
    if all(map(find_spec, modules)):
        return
    if sys.version_info >= (3, 15):
        raise InputError(
            "{feature} needs {library}, which has no build for Python 3.15. "
            'Install kgner on Python 3.14, with `pip install ".[{extra}]"` in its source directory.',
            feature=feature,
            library=library,
            extra=extra,
        )
    raise InputError(
        "{feature} needs {library}, which is not installed. "
        'Run `pip install ".[{extra}]"` in the kgner source directory.',
        feature=feature,
        library=library,
        extra=extra,
    )
