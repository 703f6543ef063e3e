"""Assigns label colours deterministically, so that they match in every view."""

from collections.abc import Sequence

# Okabe and Ito's colours and three of Paul Tol's, which stay apart under colour blindness.
_COLOURS = (
    "#E69F00",
    "#0072B2",
    "#009E73",
    "#CC79A7",
    "#56B4E9",
    "#D55E00",
    "#B8A900",
    "#882255",
    "#6F5FC7",
    "#888888",
)
_FIXED_INDICES = {"PER": 0, "NAME": 0, "PER.NAM": 0, "ORG": 1, "ORG.NAM": 1, "LOC": 2, "LOC.NAM": 2}


def assign_colours(labels: Sequence[str]) -> dict[str, str]:
    """Return a colour for each label. PER, ORG and LOC have fixed ones; other labels take the rest in sorted order."""
    fixed = {label: _COLOURS[_FIXED_INDICES[label]] for label in labels if label in _FIXED_INDICES}
    unused_colours = [colour for colour in _COLOURS if colour not in fixed.values()]
    other_labels = sorted(set(labels) - fixed.keys())
    return fixed | {label: unused_colours[index % len(unused_colours)] for index, label in enumerate(other_labels)}


def choose_next_colour(label: str, used_colours: Sequence[str]) -> str:
    """Return the colour for a new `label`: its fixed one if that is unused, or else the least used."""
    preferred = [_COLOURS[_FIXED_INDICES[label]]] if label in _FIXED_INDICES else []
    return min([*preferred, *_COLOURS], key=used_colours.count)
