"""Builds the output records of `kgner tag` and `kgner bulk` from input records and a tagger's results."""

from collections.abc import Container, Mapping
from typing import Any

from kgner.data.formats.offsets import OFFSET_CONVENTIONS
from kgner.text.doc import Doc

# Keys that describe a record's entities. Beside a list of spans, they refer to it and not to a new result.
_ANNOTATION_KEYS = ("entities", "explanation", "error", "not_in_text", "annotators", "settled")


def get_result_fields(doc: Doc) -> dict[str, Any]:
    """Return the fields that tagging adds to a record."""
    return {"entities": doc.to_dict()["entities"], **doc.fields} | ({"error": doc.error} if doc.error else {})


def get_renamed_key(key: str, used_keys: Container[str]) -> str:
    """Return `key` with the prefix `input_`, repeated until the name is not in `used_keys`."""
    key = f"input_{key}"
    return get_renamed_key(key, used_keys) if key in used_keys else key


def merge_result(input_record: Mapping[str, Any], result: Mapping[str, Any]) -> dict[str, Any]:
    """Return `input_record` with the fields of `result` added. No input field is dropped.

    An input field gets the prefix `input_` if `result` has the same key, or if it belongs to an earlier annotation.
    """
    entities = input_record.get("entities")
    is_annotated = isinstance(entities, list) and all(isinstance(entity, dict) for entity in entities)
    conflicting_keys = {*result, *(_ANNOTATION_KEYS if is_annotated else ())}
    # Read back, these would mark the new entities as unfinished, or change the unit of their offsets.
    if isinstance(input_record.get("finished"), bool):
        conflicting_keys.add("finished")
    if input_record.get("offsets") in tuple(OFFSET_CONVENTIONS):
        conflicting_keys.add("offsets")
    record = {key: input_record[key] for key in ("id", "text") if key in input_record} | dict(result)
    for key, value in input_record.items():
        record[get_renamed_key(key, {*input_record, *record}) if key in conflicting_keys else key] = value
    return record
