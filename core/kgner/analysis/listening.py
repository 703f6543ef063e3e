"""Measures evidence sensitivity on the data set `listening`, in which each sentence comes with its evidence."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

from kgner.base.errors import InputError
from kgner.base.files import read_text, split_lines
from kgner.base.paths import get_bundled_directory
from kgner.tagging.tagger import Capability, Tagger
from kgner.text.doc import Doc
from kgner.text.span import Span
from kgner.training.augmentation.template_sampler import GENERAL_LABELS, load_templates


def get_listening_set_path(split: str) -> Path:
    """Return the path of the split "dev" or "test"."""
    return get_bundled_directory("examples") / "listening" / f"{split}.jsonl"


def _get_case_groups(case: dict[str, Any]) -> tuple[str, str]:
    """Return the kind of `case`, and whether the tail of its fact occurs in the training templates."""
    templates = load_templates("evidence")
    is_seen = any(case["fact"][2] in templates[label]["kinds"] for label in (*GENERAL_LABELS, "other"))
    return case["kind"], "seen wording" if is_seen else "unseen wording"


def _tag_with_evidence(tagger: Tagger, case: dict[str, Any]) -> Doc:
    if Capability.PASSAGES in tagger.capabilities:
        return tagger.tag(case["text"], passages=[case["passage"]])
    return tagger.tag(case["text"], facts=[case["fact"]] if Capability.FACTS in tagger.capabilities else ())


def listen(tagger: Tagger, split: str) -> dict[str, dict[str, float]]:
    """Measure how often evidence makes `tagger` tag a whole sentence correctly.

    Args:
        tagger: A model that accepts facts or passages.
        split: "dev" or "test".

    Returns:
        For each kind of case and of wording, the number of `sentences`, and the percentage that are correct `with`
        and `without` their evidence.

    Raises:
        InputError: `tagger` is not a kgner model.
    """
    cases = [json.loads(line) for line in split_lines(read_text(get_listening_set_path(split)))]
    group_sizes = Counter(group for case in cases for group in _get_case_groups(case))
    if not tagger.capabilities >= {Capability.EXPLANATIONS, Capability.PROBABILITIES}:
        raise InputError("the listening set needs a model that reads evidence. Choose one such as general-kgner.")
    docs_by_condition = {
        "with": [_tag_with_evidence(tagger, case) for case in cases],
        "without": tagger.using(graph="none", search="none").tag_many(case["text"] for case in cases),
    }
    result: dict[str, dict[str, float]] = {group: {"sentences": size} for group, size in group_sizes.items()}
    for condition, docs in docs_by_condition.items():
        correct_counts = Counter(
            group
            for case, doc in zip(cases, docs, strict=True)
            if doc.entities == tuple(Span(**entity) for entity in case["entities"])
            for group in _get_case_groups(case)
        )
        for group, size in group_sizes.items():
            result[group][condition] = 100 * correct_counts[group] / size
    return result
