"""The shipped results of the papers' experiments. A cell is one model variant on one data set, with several seeds.

A result stores its spans by text hash, and no text.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import Any

from kgner.analysis.systems import PredictionFile, System
from kgner.base.errors import InputError
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.paths import get_bundled_directory
from kgner.draw.cases import serialize_spans
from kgner.text.doc import Doc
from kgner.text.span import Span

CELL_PREFIX = "cell:"  # followed by DATA/ROW
RESULTS_DIRECTORY = get_bundled_directory("examples") / "experiments"  # holds DATA/ROW.SEED.json
RunResult = dict[str, Any]


def index_spans_by_text_hash(docs: Iterable[Doc]) -> dict[str, list[tuple[int, int, str]]]:
    """Return each document's spans by the hash of its text."""
    return {_hash_text(doc.text): serialize_spans(doc.entities) for doc in docs}


def _hash_text(text: str) -> str:
    return compute_fingerprint(text)[:10]


@cache
def load_shipped_cells() -> Mapping[str, Sequence[RunResult]]:
    """Return each cell's results, one for each seed, by cell name."""
    cells: dict[str, list[RunResult]] = {}
    for path in sorted(RESULTS_DIRECTORY.glob("*/*.json")):
        name = f"{CELL_PREFIX}{path.parent.name}/{path.stem.rpartition('.')[0]}"
        cells.setdefault(name, []).append(json.loads(path.read_bytes()))
    return cells


def list_cells_for_split(split: str) -> list[str]:
    """Return the names of the cells that were scored on `split`, such as "weibo:test"."""
    return [name for name, results in load_shipped_cells().items() if results[0]["data"][2] == split]


def load_cell(name: str, docs: Sequence[Doc]) -> System:
    """Return the cell `name` as a system with one run of predictions on `docs` for each seed.

    Raises:
        InputError: If the cell does not exist, or has a prediction for none of `docs`.
    """
    if name not in load_shipped_cells():
        raise InputError('there is no "{name:.60}". `kgner reproduce` lists the cells.', name=name)
    text_hashes, runs = [(doc.text, _hash_text(doc.text)) for doc in docs], {}
    for result in load_shipped_cells()[name]:
        spans = result["entities"]
        predicted = [Doc(text, tuple(Span(*span) for span in spans[key])) for text, key in text_hashes if key in spans]
        if not predicted:
            raise InputError(
                "{name} has predictions only for {result}. Choose that data.", name=name, result=result["data"][2]
            )
        runs[f"{name}, seed {result['options']['seed']}"] = PredictionFile(predicted)
    return System(name, runs)
