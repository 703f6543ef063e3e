"""Chinese named-entity recognition with outside knowledge."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kgner.base.errors import InputError, KgnerError, ModelError, SourceError, StorageError
from kgner.text.doc import Doc
from kgner.text.evidence import Fact, Passage
from kgner.text.link import Link
from kgner.text.span import Span

if TYPE_CHECKING:
    from kgner.analysis.comparison import compare
    from kgner.data import load_data
    from kgner.tagging.loading import load
    from kgner.tagging.tagger import Tagger
    from kgner.text.scoring import score
    from kgner.training.trainer import train

__all__ = [
    "Doc",
    "Fact",
    "InputError",
    "KgnerError",
    "Link",
    "ModelError",
    "Passage",
    "SourceError",
    "Span",
    "StorageError",
    "Tagger",
    "compare",
    "load",
    "load_data",
    "score",
    "train",
]

# Imported on first use, since torch takes seconds.
_LAZY = {
    "Tagger": "tagging.tagger",
    "load": "tagging.loading",
    "load_data": "data",
    "score": "text.scoring",
    "train": "training.trainer",
    "compare": "analysis.comparison",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'kgner' has no attribute {name!r}")
    return getattr(import_module(f"kgner.{_LAZY[name]}"), name)
