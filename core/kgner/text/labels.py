"""Label families, and mappings from one label set to another."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from kgner.base.errors import InputError
from kgner.text.doc import Doc
from kgner.text.span import Span

_SYNONYMS_BY_FAMILY = {
    "PER": ("PERSON", "NAME", "人名", "人物"),
    "ORG": ("ORGANIZATION", "ORGANISATION", "机构", "组织", "机构名"),
    "LOC": ("GPE", "LOCATION", "地名", "地点"),
}
_FAMILY_BY_SYNONYM = {name: family for family, names in _SYNONYMS_BY_FAMILY.items() for name in names}


def get_label_family(label: str) -> str:
    """Return PER for PER.NAM, NAME or 人名, and likewise ORG and LOC. Any other label is its own family."""
    base = label.partition(".")[0].upper()
    return _FAMILY_BY_SYNONYM.get(base, base)


def find_related_label(label: str, candidates: Collection[str]) -> str | None:
    """Return `label` if it is in `candidates`, or else a candidate of its family that is not nominal (PER.NOM)."""
    related = (
        other
        for other in sorted(candidates)
        if get_label_family(other) == get_label_family(label) and not other.endswith(".NOM")
    )
    return label if label in candidates else next(related, None)


def parse_label_mapping(text: str) -> dict[str, str]:
    """Parse a mapping such as `PER.NAM=PER, PER.NOM=`, which renames PER.NAM to PER and drops PER.NOM."""
    pairs = [part.partition("=") for part in re.split("[,，]", text) if part.strip()]
    for source_label, equals_sign, _ in pairs:
        if not equals_sign or not source_label.strip():
            raise InputError(
                '"{source_label:.40}" is no mapping. Write OLD=NEW, or OLD= to leave a label out.',
                source_label=source_label.strip(),
            )
    return {source_label.strip(): target_label.strip() for source_label, _, target_label in pairs}


def format_label_mapping(mapping: Mapping[str, str]) -> str:
    """Format `mapping` as `parse_label_mapping` reads it."""
    return ",".join(f"{source_label}={target_label}" for source_label, target_label in mapping.items())


def map_labels(labels: Iterable[str], mapping: Mapping[str, str]) -> frozenset[str]:
    return frozenset(filter(None, (mapping.get(label, label) for label in labels)))


def map_span_label(span: Span, mapping: Mapping[str, str]) -> Span | None:
    """Return `span` with its mapped label, or None if `mapping` drops the label."""
    label = mapping.get(span.label, span.label)
    return span if label == span.label else replace(span, label=label) if label else None


def map_doc_labels(doc: Doc, mapping: Mapping[str, str]) -> Doc:
    if not any(span.label in mapping for span in doc.entities):
        return doc
    return replace(doc, entities=tuple({mapped for span in doc.entities if (mapped := map_span_label(span, mapping))}))
