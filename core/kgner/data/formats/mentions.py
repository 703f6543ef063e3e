"""Parses the entities of a JSON record, in any tool's schema, without validating their offsets."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from kgner.base.errors import InputError
from kgner.text.link import Link

# The normalized keys of each entity attribute, in order of precedence.
ATTRIBUTE_KEYS = {
    "start": ("start", "startoffset", "startidx", "startpos", "startindex", "startchar", "startposition", "begin",
              "beginoffset", "charstart", "offset", "开始", "起始", "开始位置", "起始位置"),
    "end": ("end", "endoffset", "endidx", "endpos", "endindex", "endchar", "endposition", "stop", "charend",
            "结束", "结束位置", "终止位置"),
    "label": ("label", "labels", "entitygroup", "entitytype", "labeltype", "entitylabel", "type", "category", "tag",
              "class", "实体类型", "实体类别", "标签", "类型", "类别", "entity"),
    "range": ("entityindex", "index", "offsets", "offset", "span", "pos", "position", "range"),
    "text": ("text", "entity", "mention", "entitytext", "entityname", "span", "name", "value", "word", "实体",
             "实体名称", "文本"),
    "score": ("score", "probability", "prob", "confidence", "置信度"),
    "id": ("id",),
}  # fmt: skip
_REDUNDANT_KEYS = {"tokenstart", "tokenend", "index", "length", "inputhash", "source", "answer"}
_EXAMPLE = '{"start": 2, "end": 4, "label": "LOC"}'
type KeyCallback = Callable[[str], None]


class RawMention(NamedTuple):
    """An entity with the values that the file gives."""

    label: Any
    start: Any = None  # None if the file gives only the string
    end: Any = None
    text: str = ""
    score: float | None = None
    id: Any = None  # referenced by relations
    is_tokenizer_output: bool = False  # `text` may be lower-cased or contain word-piece markers
    is_end_ambiguous: bool = False  # `end_idx` is inclusive in CMeEE and exclusive elsewhere
    link: Link | None = None
    value: str | None = None  # the normalized form of a date or an amount


@lru_cache(4096)
def normalize_key(key: str) -> str:
    """Map `start_offset`, `startOffset` and `Start Offset` to the same string."""
    return re.sub(r"[\s_\ufeff-]", "", key).lower()


def parse_mentions(value: Any, text: str, on_ignored_key: KeyCallback) -> Iterator[RawMention]:
    """Yield the mentions in `value`, a list of entities or a mapping from labels to entities."""
    if isinstance(value, dict):
        yield from _parse_label_mapping(value, text, on_ignored_key)
        return
    for entity in value:
        if isinstance(entity, list):
            yield _parse_list_entity(entity, text)
        elif not isinstance(entity, dict):
            raise InputError(
                "the entity {entity:.40} has no label. Write it as {example}.", entity=repr(entity), example=_EXAMPLE
            )
        elif all(isinstance(item, list) for item in entity.values()) and "label" not in _find_attribute_keys(entity):
            yield from _parse_label_mapping(entity, text, on_ignored_key)
        else:
            yield from _parse_dict_entity(entity, None, on_ignored_key)


def _find_attribute_keys(entity: Mapping[str, Any]) -> dict[str, str]:
    """Map each attribute that `entity` has to its key."""
    return _match_attribute_keys(tuple(entity), tuple(isinstance(value, list | dict) for value in entity.values()))


@lru_cache(256)
def _match_attribute_keys(keys: tuple[str, ...], nested_flags: tuple[bool, ...]) -> dict[str, str]:
    unmatched = {normalize_key(key): (key, is_nested) for key, is_nested in zip(keys, nested_flags, strict=True)}
    key_by_attribute = {}
    for attribute, names in ATTRIBUTE_KEYS.items():
        for name in names:
            if name in unmatched and (attribute == "label" or unmatched[name][1] == (attribute == "range")):
                key_by_attribute[attribute] = unmatched.pop(name)[0]
                break
    return key_by_attribute


def _parse_dict_entity(entity: Mapping[str, Any], label: Any, on_ignored_key: KeyCallback) -> list[RawMention]:
    keys = _find_attribute_keys(entity)
    attributes = {attribute: entity[key] for attribute, key in keys.items()}
    link = normalized_value = None
    if len(keys) < len(entity):
        for key, value in entity.items():
            if not value or key in keys.values() or normalize_key(key) in _REDUNDANT_KEYS:
                continue
            if key == "link" and isinstance(value, dict) and "id" in value:
                link = Link.from_dict(value)
            elif key == "value" and isinstance(value, str):
                normalized_value = value
            else:
                on_ignored_key(key)
    if entity.get("answer") in ("reject", "ignore"):  # Prodigy's decision on one span
        return []
    start, end = coerce_integer(attributes.get("start")), coerce_integer(attributes.get("end"))
    string = attributes.get("text") or ""
    if start is None and "range" in attributes:
        start, end = _parse_range(attributes["range"], is_index_list=keys["range"] == "index")
    elif start is not None and end is None:
        end = start + entity.get("length", len(string))
    labels = attributes.get("label") if label is None else label
    if start is None and not string and len(entity) == 1 and label is None:
        ((labels, string),) = entity.items()
    if not labels or not isinstance(string, str) or (start is None and not string):
        raise InputError(
            "the entity with the keys {entity:.80} is not supported. Write it as {example}.",
            entity=", ".join(entity),
            example=_EXAMPLE,
        )
    score = None if attributes.get("score") in (None, "") else float(attributes["score"])
    is_tokenizer_output, is_end_ambiguous = keys.get("text") == "word", keys.get("end") == "end_idx"
    return [
        RawMention(
            name,
            start,
            end,
            string,
            score,
            attributes.get("id"),
            is_tokenizer_output,
            is_end_ambiguous,
            link,
            normalized_value,
        )
        for name in (labels if isinstance(labels, list) else [labels])
    ]


def _parse_range(value: Any, is_index_list: bool) -> tuple[Any, Any]:
    """Return `(start, end)` from a pair, a mapping, or a list of every character's index."""
    if isinstance(value, dict):
        keys = _find_attribute_keys(value)
        return coerce_integer(value[keys["start"]]), coerce_integer(value[keys["end"]])
    if is_index_list:
        if value != list(range(value[0], value[0] + len(value))):
            raise InputError("the entity at {value:.40} is discontinuous. Split or remove it.", value=repr(value))
        return value[0], value[-1] + 1
    start, end = value[0] if len(value) == 1 else value
    return coerce_integer(start), coerce_integer(end)


def _parse_list_entity(entity: list[Any], text: str) -> RawMention:
    """Parse `[start, end, label]` in any order, with or without the string, or `[string, label]`."""
    if len(entity) == 3 and type(entity[0]) is int and type(entity[1]) is int:
        return RawMention(entity[2], entity[0], entity[1])
    items = [element for item in entity for element in (item if isinstance(item, list) else [item])]
    integer_indices = [index for index, item in enumerate(items) if type(coerce_integer(item)) is int]
    start = end = None
    if (pair_index := next((index for index in integer_indices if index + 1 in integer_indices), None)) is not None:
        start, end = coerce_integer(items.pop(pair_index)), coerce_integer(items.pop(pair_index))
    strings = [item for item in items if isinstance(item, str) and not (len(items) > 2 and re.fullmatch(r"T\d+", item))]
    score = next((item for item in items if isinstance(item, float)), None)
    if len(strings) == 1 and start is not None:
        return RawMention(strings[0], start, end, "", score)
    if len(strings) != 2:
        raise InputError('the entity {entity:.60} is not supported. Write it as [2, 4, "LOC"].', entity=repr(entity))
    window = text if start is None else text[max(start - 1, 0) : (end or 0) + 1]
    string, label = strings[::-1] if strings[1] in window and strings[0] not in window else strings
    return RawMention(label, start, end, string, score)


def _parse_label_mapping(entities: Mapping[str, Any], text: str, on_ignored_key: KeyCallback) -> Iterator[RawMention]:
    keys = set(map(normalize_key, entities))
    if not keys.isdisjoint(ATTRIBUTE_KEYS["start"]) and not keys.isdisjoint(ATTRIBUTE_KEYS["end"]):
        # A single entity, or one list per attribute, as Hugging Face datasets writes them.
        is_columnar = all(isinstance(value, list) for value in entities.values())
        rows = zip(*entities.values(), strict=True) if is_columnar else [entities.values()]
        yield from parse_mentions([dict(zip(entities, row, strict=True)) for row in rows], text, on_ignored_key)
        return
    for label, value in entities.items():
        if isinstance(value, dict):  # CLUENER, whose ends are inclusive
            for string, ranges in value.items():
                for start, end in ranges:
                    yield RawMention(label, start, end if end - start == len(string) else end + 1, string)
        elif isinstance(value, str) and value not in text and label in text:  # maps strings to labels
            yield RawMention(value, text=label)
        else:
            for item in value if isinstance(value, list) else [value]:
                if isinstance(item, dict):
                    yield from _parse_dict_entity(item, label, on_ignored_key)
                elif isinstance(item, list):
                    yield _parse_list_entity([*item, label], text)
                elif item:
                    yield RawMention(label, text=str(item))


def looks_like_entities(value: Any) -> bool:
    """Return whether `value`, found under an unknown key, holds labelled spans."""
    if isinstance(value, dict):
        return any(_is_uie_result(item) or looks_like_entities(item) for item in value.values())
    first = value[0] if isinstance(value, list) and value else None
    if isinstance(first, list):
        return sorted(type(item).__name__ for item in first[:3]) == ["int", "int", "str"]
    if not isinstance(first, dict):
        return False
    attributes = _find_attribute_keys(first).keys()
    is_entity = "label" in attributes and not attributes.isdisjoint({"start", "range", "text"})
    return is_entity or any(map(_is_uie_result, first.values()))


def _is_uie_result(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict) and {"text", "start"} <= {*value[0]}


def find_uie_labels(record: Mapping[str, Any]) -> list[str]:
    """Return the keys of `record` that are labels, as in UIE's output."""
    return [key for key, value in record.items() if _is_uie_result(value) and "probability" in value[0]]


def coerce_integer(value: Any) -> Any:
    """Convert "2" and 2.0, which spreadsheets and scripts write, to 2. Return any other value unchanged."""
    if type(value) is int or value is None:
        return value
    return int(float(value)) if re.fullmatch(r"\s*\d{1,9}(\.0+)?\s*", str(value)) else value
