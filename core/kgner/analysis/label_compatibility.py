"""Checks that the gold and the systems use the same labels, and suggests a mapping if they do not."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from kgner.base.errors import InputError
from kgner.base.messages import format_message
from kgner.inputs.label_descriptions import get_default_description
from kgner.text.doc import Doc
from kgner.text.labels import format_label_mapping, get_label_family, map_labels

# Weibo's labels of common nouns, whose names tell a model nothing.
_NOMINAL_DESCRIPTIONS = {"PER.NOM": "人物泛称", "ORG.NOM": "机构泛称", "LOC.NOM": "地点泛称", "GPE.NOM": "地区泛称"}


class RunLabels(NamedTuple):
    name: str
    labels: frozenset[str]
    is_complete: bool  # a tagger declares all its labels; a file shows only those that it predicted


def describe_label(label: str) -> str:
    """Return the default Chinese description of `label`."""
    return _NOMINAL_DESCRIPTIONS.get(label) or get_default_description(label)


def collect_labels(docs: Iterable[Doc]) -> frozenset[str]:
    return frozenset(span.label for doc in docs for span in doc.entities)


@dataclass(frozen=True)
class LabelCompatibility:
    gold: frozenset[str]
    systems: Sequence[Sequence[RunLabels]]  # by system, then by run
    mapping: Mapping[str, str]

    @cached_property
    def _mapped_gold(self) -> frozenset[str]:
        return map_labels(self.gold, self.mapping)

    @cached_property
    def _mapped_systems(self) -> list[list[RunLabels]]:
        return [[run._replace(labels=map_labels(run.labels, self.mapping)) for run in runs] for runs in self.systems]

    def _find_unmatched_labels(self, run: RunLabels) -> frozenset[str]:
        return run.labels ^ self._mapped_gold if run.is_complete else run.labels - self._mapped_gold

    @property
    def unmatched_labels(self) -> list[str]:
        """The labels whose every entity is an error; or without gold, a disagreement."""
        if not self.gold:
            return sorted(LabelCompatibility(self.gold, self._mapped_systems, {}).suggested_mapping)
        runs = (run for runs in self._mapped_systems for run in runs)
        return sorted(frozenset().union(*map(self._find_unmatched_labels, runs)))

    @cached_property
    def suggested_mapping(self) -> dict[str, str]:
        """Merges equivalent labels. It drops a gold label only if a tagger has no equivalent of it."""
        runs = [run for runs in self.systems for run in runs]
        all_labels = self.gold.union(*(run.labels for run in runs))
        families: dict[str, set[str]] = defaultdict(set)
        for label in sorted(all_labels):
            families[label if label.endswith(".NOM") else get_label_family(label)].add(label)
        sides = [self.gold, *(frozenset().union(*(run.labels for run in runs)) for runs in self.systems)]
        mapping: dict[str, str] = {}
        for name, labels in (group for item in families.items() for group in _split_family(*item, sides)):
            reference = labels & self.gold if self.gold else next(filter(None, (labels & run.labels for run in runs)))
            declared_sets = [run.labels & labels for run in runs if run.is_complete]
            if not reference or not all(declared_sets):
                mapping |= dict.fromkeys(labels, "")
            elif any(label_set != reference for label_set in (labels, *declared_sets)):
                target = name if name in labels else min(reference)
                mapping |= dict.fromkeys(labels - {target}, target)
        return dict(sorted(mapping.items())) if map_labels(self.gold or all_labels, mapping) else {}

    def check_labels(self) -> list[str]:
        """Return a warning for each system whose labels differ from the gold's.

        Raises:
            InputError: If a system shares no label with the gold, its seeds differ in their labels, the mapping drops
                every gold label, or there are seeds and no gold.
        """
        example = format_label_mapping(self.suggested_mapping) or "OLD=NEW"
        if not self.gold:
            if any(len(runs) > 1 for runs in self.systems):
                raise InputError("seeds are averaged in scores, which need gold. Give each system one run.")
            labels = ", ".join(self.unmatched_labels)
            warning = format_message(
                "only some systems have the labels {labels}. Map them, for example with {example}.",
                labels=labels,
                example=example,
            )
            return [warning] if labels else []
        if not self._mapped_gold:
            raise InputError("the mapping leaves out every label of the gold. Keep at least one.")
        warnings = []
        for first_run, *other_runs in self._mapped_systems:
            run_labels, gold_labels = _format_labels(first_run.labels), _format_labels(self._mapped_gold)
            if other := next((run for run in other_runs if not self._has_same_labels(first_run, run)), None):
                raise InputError(
                    "{other_name} has the labels {labels}, and {first_run_name} has {run_labels}, so they are not "
                    "seeds of one system. Compare them as two systems.",
                    other_name=other.name,
                    labels=_format_labels(other.labels),
                    first_run_name=first_run.name,
                    run_labels=run_labels,
                )
            if not (unmatched := self._find_unmatched_labels(first_run)):
                continue
            is_disjoint = first_run.labels.isdisjoint(self._mapped_gold)
            if is_disjoint and (first_run.is_complete or any(self.suggested_mapping.values())):
                raise InputError(
                    "{first_run_name} has the labels {run_labels}, and the gold {gold_labels}, so nothing could "
                    "match. Map the labels, for example with {example}.",
                    first_run_name=first_run.name,
                    run_labels=run_labels,
                    gold_labels=gold_labels,
                    example=example,
                )
            warnings.append(
                format_message(
                    "{first_run_name} has the labels {run_labels}, and the gold {gold_labels}; each entity of {labels} "
                    "counts as an error. Map the labels, for example with {example}.",
                    first_run_name=first_run.name,
                    run_labels=run_labels,
                    gold_labels=gold_labels,
                    labels=_format_labels(unmatched),
                    example=example,
                )
            )
        return warnings

    def _has_same_labels(self, a: RunLabels, b: RunLabels) -> bool:
        ignored = frozenset() if a.is_complete and b.is_complete else self._mapped_gold
        return a.labels - ignored == b.labels - ignored


def _split_family(name: str, labels: set[str], sides: Sequence[frozenset[str]]) -> Iterator[tuple[str, set[str]]]:
    """Yield the groups of `labels` to merge. A subtype, such as GPE in LOC, stays apart if every side separates it."""
    sides = [side for side in sides if side & labels]
    subtypes = {label: label.partition(".")[0].upper() for label in labels}
    for subtype in sorted(set(subtypes.values())):
        members = {label for label in labels if subtypes[label] == subtype}
        if all(side & members and side & (labels - members) for side in sides):
            labels = labels - members
            yield subtype, members
    yield name, labels


def _format_labels(labels: Iterable[str]) -> str:
    return ", ".join(sorted(labels)) or "∅"
