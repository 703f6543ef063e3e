"""Finds the text, the labels and the remaining fields of a JSON record, in any tool's schema."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kgner.base.errors import InputError
from kgner.data.formats import offsets
from kgner.data.formats.json_values import NumberedRecords, parse_embedded_json
from kgner.data.formats.mentions import find_uie_labels, looks_like_entities, normalize_key
from kgner.data.formats.tagged import ParsedTag, parse_tags

TEXT_KEYS = ("text", "originaltext", "sentence", "content", "rawtext", "texta", "data", "contents", "context",
             "passage", "body", "query", "文本", "句子", "内容", "正文", "原文")  # fmt: skip
_GLINER_TOKEN_KEY = "tokenized_text"
_TOKEN_KEYS = ("tokens", "tokenizedtext", "words", "chars", "characters", "token", "text", "sentence")
_ENTITY_KEYS = ("entities", "label", "labels", "spans", "ents", "entitylist", "ner", "slots", "entitymentions", "实体")
# An empty list under one of these keys does not mean that the text was annotated.
_WEAK_ENTITY_KEYS = ("nertags", "tags", "bio", "bioanno", "annotations", "mentions", "entity", "标签", "标注")
_PREDICTION_KEYS = ("predictions", "prediction", "pred", "preds", "predicted", "predict", "predtags", "predlabels",
                    "predentities", "predictedlabels", "predictedentities", "ypred", "result", "results", "output",
                    "uie")  # fmt: skip
LABEL_KEYS = (*_ENTITY_KEYS, *_WEAK_ENTITY_KEYS, *_PREDICTION_KEYS)
_ANNOTATOR_KEYS = ("_annotator_id", "_session_id", "annotator")


@dataclass
class ParsedRecord:
    """One text of a file. `entities` and the values of `annotations` are still in the tool's schema."""

    text: str | None
    fields: dict[str, Any]
    tokens: list[str] | None = None
    tags: list[ParsedTag] | None = None
    entities: Any = None
    is_finished: bool = False
    annotations: dict[str, Any] = field(default_factory=dict)  # by annotator
    is_adjudicated: bool = False
    is_single_annotator: bool = False  # other annotators may have separate records of the same text
    has_token_offsets: bool = False
    alternative_convention: str | None = None  # besides code points, the offset convention that this schema may use
    default_convention: str | None = None  # applies if the file is valid under both; None makes that an error


def flatten_records(records: Iterable[tuple[int, Any]]) -> NumberedRecords:
    """Yield one mapping per text from wrapper objects, spaCy's pairs, lists of texts and bare lists of entities."""
    for line_number, value in records:
        if isinstance(value, dict) and find_key(value, TEXT_KEYS, str):
            yield line_number, value
        elif isinstance(value, dict):
            record_lists = [item for item in value.values() if _is_record_list(item)]
            if len(record_lists) == 1:
                yield from flatten_records((line_number, item) for item in record_lists[0])
            else:
                yield line_number, value
        elif isinstance(value, str):
            yield line_number, {"text": value}
        elif _is_spacy_pair(value):
            text, labels = value
            yield line_number, {"text": text} | (labels if isinstance(labels, dict) else {"entities": labels})
        elif _is_record_list(value) or (value and _is_string_list(value)):
            yield from flatten_records((line_number, item) for item in value)
        else:
            yield line_number, {"entities": value} if isinstance(value, list) else value


def _is_string_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, str) for item in value)


def _is_spacy_pair(value: Any) -> bool:
    return (
        isinstance(value, list) and len(value) == 2 and isinstance(value[0], str) and isinstance(value[1], dict | list)
    )


def _is_record_list(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    if not isinstance(first, dict):
        return _is_spacy_pair(first)
    is_entity = not {"start", "end", "type", "entitygroup", "probability"}.isdisjoint(map(normalize_key, first))
    has_text = bool(find_key(first, (*TEXT_KEYS, "tokens", "tokenizedtext"), str | list))
    return isinstance(first.get("data"), dict) or (has_text and not is_entity)


def find_key(record: Mapping[str, Any], names: Sequence[str], value_type: Any) -> str | None:
    """Return the key of `record` that matches the earliest of `names` and has a value of `value_type`."""
    if isinstance(record.get(names[0]), value_type):
        return names[0]
    keys = {normalize_key(key): key for key, value in record.items() if isinstance(value, value_type)}
    return next((keys[name] for name in names if name in keys), None)


def find_token_key(record: Mapping[str, Any]) -> str | None:
    key = find_key(record, _TOKEN_KEYS, list)
    return key if key and _is_string_list(record[key]) else None


def find_text_key(record: Mapping[str, Any]) -> str | None:
    """Return a known text key, or else the only key with a string that is not an id or a label."""
    key = find_key(record, TEXT_KEYS, str)
    if key or find_key(record, _TOKEN_KEYS, list):
        return key
    names = {key: normalize_key(key) for key, value in record.items() if isinstance(value, str)}
    candidates = [key for key, name in names.items() if not name.endswith("id") and name not in LABEL_KEYS]
    return candidates[0] if len(candidates) == 1 else None


def is_label_studio_task(value: Any) -> bool:
    return isinstance(value, dict) and isinstance(value.get("data"), dict) and not find_key(value, TEXT_KEYS, str)


def extract_text(record: Mapping[str, Any]) -> tuple[str | None, dict[str, Any]]:
    """Return the record's text, or None, and its other fields."""
    fields = dict(record)
    if is_label_studio_task(fields):
        data = fields.pop("data")
        text, data_fields = extract_text({"text": data["ner"]} if data.keys() == {"ner"} else data)
        return text, {name: fields[name] for name in ("id", "meta") if fields.get(name) not in (None, {})} | data_fields
    key = find_text_key(fields)
    return None if key is None else fields.pop(key), fields


def parse_record(value: Mapping[str, Any], is_prediction: bool) -> ParsedRecord:
    """Parse any record but a Label Studio task. With `is_prediction`, predictions take precedence over gold labels."""
    text, fields = extract_text(value)
    record = ParsedRecord(text, fields)
    if token_key := find_token_key(fields):
        record.tokens = fields.pop(token_key) if text is None else fields[token_key]
    _extract_labels(record, is_prediction)
    if token_key == _GLINER_TOKEN_KEY or (token_key and text is None):
        # GLiNER's ends are inclusive. Other data sets write `ner` triples with either kind of end.
        record.has_token_offsets, record.alternative_convention = True, offsets.INCLUSIVE
        if token_key == _GLINER_TOKEN_KEY:
            record.default_convention = offsets.INCLUSIVE
        elif not ("ner" in value and isinstance(record.entities, list) and isinstance(record.entities[0], list)):
            record.default_convention = offsets.CODE_POINTS
    if fields.get("answer") in ("accept", "reject", "ignore") and "entities" not in value:  # Prodigy
        record.is_finished = fields.pop("answer") == "accept"
    if isinstance(fields.get("finished"), bool):
        record.is_finished = fields.pop("finished") and record.is_finished
    annotations = fields.get("annotators")
    if isinstance(annotations, dict) and all(isinstance(spans, list) for spans in annotations.values()):
        record.annotations, record.is_adjudicated = fields.pop("annotators"), fields.pop("settled", None) is True
    elif record.is_finished and record.tags is None and (key := next(filter(fields.get, _ANNOTATOR_KEYS), None)):
        record.annotations, record.is_single_annotator = {get_annotator_name(fields[key]): record.entities or []}, True
    return record


def _extract_labels(record: ParsedRecord, is_prediction: bool) -> None:
    """Move the tags or entities out of `record.fields`."""
    fields = record.fields
    keys = {normalize_key(key): key for key in fields}
    prefers_predictions = is_prediction and not _has_scores(fields.get("entities"))
    names = (*_PREDICTION_KEYS, *_ENTITY_KEYS) if prefers_predictions else _ENTITY_KEYS
    empty_key = None
    for name in (name for name in (*names, *_WEAK_ENTITY_KEYS) if name in keys):
        value = parse_embedded_json(fields[keys[name]])
        if value in ([], {}, [{}]) and name in names:
            empty_key = empty_key or keys[name]
            if name == "entities" or name in _PREDICTION_KEYS:
                break
        elif tags := _parse_tag_field(value, record):
            record.tags, record.is_finished = tags, True
            del fields[keys[name]]
            return
        elif _is_entity_field(name, value):
            del fields[keys[name]]
            record.entities, record.is_finished = value, True
            if _is_doccano_field(name, value) and offsets.ASTRAL_CHARACTER.search(record.text or ""):
                # doccano counts UTF-16 units and writes ids; scripts write its schema in code points.
                record.alternative_convention = offsets.UTF_16
                record.default_convention = offsets.UTF_16 if "id" in fields else None
            return
    if labels := find_uie_labels(fields):
        record.entities, record.is_finished = {label: fields.pop(label) for label in labels}, True
    elif empty_key:
        del fields[empty_key]
        record.is_finished = True
    elif candidates := [key for key, value in fields.items() if looks_like_entities(value)]:
        if len(candidates) > 1 or not (is_prediction or normalize_key(candidates[0]) in _PREDICTION_KEYS):
            raise InputError(
                'the record has "{candidates}" but no "entities". Put its spans under "entities".',
                candidates=candidates[0],
            )
        record.entities, record.is_finished = fields.pop(candidates[0]), is_prediction


def _has_scores(entities: Any) -> bool:
    return isinstance(entities, list) and any(isinstance(entity, dict) and "score" in entity for entity in entities)


def _parse_tag_field(value: Any, record: ParsedRecord) -> list[ParsedTag] | None:
    """Return None if `value` is not a tag sequence; a `label` may be the class of the whole text."""
    items = value.split() if isinstance(value, str) else value
    if not isinstance(items, list) or not items or isinstance(items[0], list | dict):
        return None
    tags, is_one_per_token = parse_tags(items), len(items) == len(record.tokens or record.text or "")
    if len(items) == 1 or not is_one_per_token:
        return tags if is_one_per_token or len(items) > 1 or record.text is None else None
    if all(isinstance(item, int) for item in items):
        raise InputError("the tags are numbers, and the file does not name them. Write them as O, B-LOC, I-LOC.")
    if tags is None and any(parse_tags([item]) for item in items):
        invalid_tag = next(item for item in items if not parse_tags([item]))
        raise InputError(
            '"{invalid_tag}" is not a tag. Write O, or B-, I-, M-, E- or S- and a label.', invalid_tag=invalid_tag
        )
    return tags


def _is_entity_field(name: str, value: Any) -> bool:
    if not value or not isinstance(value, list | dict):
        return False
    if name in _WEAK_ENTITY_KEYS:
        return looks_like_entities(value) or (name == "entity" and isinstance(value, dict))
    return isinstance(value, dict) or isinstance(value[0], list | dict) or name in ("entities", "spans", "ents")


def _is_doccano_field(name: str, entities: Any) -> bool:
    first = entities[0] if isinstance(entities, list) else None
    return (
        name in ("label", "labels") if isinstance(first, list) else isinstance(first, dict) and "start_offset" in first
    )


def get_annotator_name(user: Any) -> str:
    return str(user.get("email") or user.get("username") or user.get("id")) if isinstance(user, dict) else str(user)
