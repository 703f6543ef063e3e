"""Parses the tasks of a Label Studio JSON export.

A span's `to_name` names a tag of the labelling configuration, and the export omits which key of `data` that tag
displays. `find_text_keys` infers this from the whole file, so that it also holds for tasks without spans.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from kgner.base.errors import InputError
from kgner.data.formats import offsets
from kgner.data.formats.mentions import RawMention, coerce_integer
from kgner.data.formats.record_schemas import ParsedRecord, extract_text, find_text_key, get_annotator_name

_UPLOAD_PATH = re.compile(
    r"(/data/(upload|local-files)/|/storage-data/|(s3|gs|azure-blob)://).+|https?://\S+\.txt(\?\S*)?"
)
_URL = re.compile(r"https?://\S+")
type Task = Mapping[str, Any]


def _list_objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _list_spans(task: Task) -> list[tuple[str, RawMention]]:
    """Return `(to_name, mention)` for each span in `task`."""
    spans = []
    for group in ("annotations", "completions", "predictions", "drafts"):
        for annotation in _list_objects(task.get(group)):
            for result in _list_objects(annotation.get("result")):
                match result:
                    case {"value": {"start": start, "end": end, "labels": labels} as value}:
                        start, end = coerce_integer(start), coerce_integer(end)
                        mention = RawMention(labels, start, end, str(value.get("text") or ""))
                        spans.append((str(result.get("to_name")), mention))
    return spans


def find_text_keys(tasks: Iterable[Task]) -> dict[str, str]:
    """Map each `to_name` to the key of `data` that holds its text.

    The key whose values contain the most span strings at their offsets wins. Ties go to the key equal to `to_name`,
    then to a conventional text key. A `to_name` that remains ambiguous is omitted.
    """
    match_counts: dict[str, Counter[str]] = defaultdict(Counter)
    for task in tasks:
        texts = {key: value for key, value in task["data"].items() if isinstance(value, str)}
        for to_name, mention in _list_spans(task):
            for key, text in texts.items():
                match_counts[to_name][key] += offsets.verify_offsets(text, mention) is not None
    text_keys = {}
    for to_name, counts in match_counts.items():
        best_count = max(counts.values())
        candidates = [key for key, count in counts.items() if count == best_count]
        if to_name in candidates or len(candidates) == 1:
            text_keys[to_name] = to_name if to_name in candidates else candidates[0]
        elif text_key := find_text_key(dict.fromkeys(candidates, "")):
            text_keys[to_name] = text_key
    return text_keys


def parse_task(task: Task, text_keys: Mapping[str, str], is_prediction: bool) -> Iterator[ParsedRecord]:
    """Yield one record for each annotated text of `task`.

    Args:
        task: An element of the export.
        text_keys: The result of `find_text_keys` for the file.
        is_prediction: Read the last prediction instead of the annotations, if the task has one.

    Raises:
        InputError: The task holds a path instead of its text, or its spans cannot be assigned to a text.
    """
    data, spans = task["data"], _list_spans(task)
    keys = [key for key, value in data.items() if key in text_keys.values() and isinstance(value, str)]
    to_names = {to_name for to_name, _ in spans}
    # Without strings to verify, spans of several `to_name`s are only safe if each has a key of its own.
    is_unverifiable = len(to_names) > max(len(keys), 1) and any(not mention.text for _, mention in spans)
    if is_unverifiable or (len(keys) > 1 and any(text_keys.get(name) not in keys for name in to_names)):
        raise InputError(
            "cannot tell which key of data each to_name ({to_names:.80}) refers to. "
            "Rename each text's key to its to_name.",
            to_names=", ".join(sorted(to_names)),
        )
    if not keys:
        records = [(ParsedRecord(*extract_text(task)), to_names)]
    else:
        other_data = {"data.text" if key == "text" else key: value for key, value in data.items() if key not in keys}
        _, fields = extract_text({**task, "data": {"text": "", **other_data}})
        records = [
            (
                ParsedRecord(data[key], fields | {"to_name": key} if len(keys) > 1 else fields),
                {name for name in to_names if len(keys) == 1 or text_keys[name] == key},
            )
            for key in keys
        ]
    for record, record_to_names in records:
        text = record.text or ""
        _check_not_path(text, [mention for name, mention in spans if name in record_to_names])
        if "\r\n" in text:  # the browser counts CRLF as one character; only Label Studio's own tasks have an id
            record.alternative_convention = offsets.CRLF
            record.default_convention = offsets.CRLF if "id" in task else None
        _read_annotations(task, record, to_names - record_to_names, is_prediction)
        yield record


def _check_not_path(text: str, mentions: list[RawMention]) -> None:
    is_path = _UPLOAD_PATH.fullmatch(text) or (mentions and _URL.fullmatch(text))
    if is_path and not any(offsets.verify_offsets(text, mention) for mention in mentions):
        raise InputError(
            'the task holds the path "{text:.80}" instead of its text. Replace the path with the content of that file.',
            text=text,
        )


def _read_annotations(task: Task, record: ParsedRecord, excluded_to_names: set[str], is_prediction: bool) -> None:
    """An annotation that was not skipped finishes the task. Drafts and predictions leave it unfinished."""
    completed = [
        annotation
        for annotation in task.get("annotations") or task.get("completions") or ()
        if not annotation.get("was_cancelled") and not annotation.get("skipped")
    ]
    ground_truths = [annotation for annotation in completed if annotation.get("ground_truth")]
    predictions = _list_objects(task.get("predictions"))
    if is_prediction and task.get("predictions"):
        completed, ground_truths = predictions[-1:], []
    record.is_finished = bool(completed)
    for number, annotation in enumerate(completed, 1):
        user = annotation.get("completed_by")
        if user is not None or (len(completed) > 1 and annotation not in ground_truths):
            annotator = f"annotation {number}" if user is None else get_annotator_name(user)
            record.annotations[annotator] = _parse_results(annotation, excluded_to_names, {})
    record.is_adjudicated = bool(ground_truths) and len(completed) > 1
    if candidates := ground_truths or completed or [*predictions, *_list_objects(task.get("drafts"))]:
        record.entities = _parse_results(candidates[-1], excluded_to_names, record.fields)


def _parse_results(annotation: Task, excluded_to_names: set[str], fields: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the labelled spans, and add relations, choices and other results to `fields`."""
    results = annotation["result"]
    excluded_ids = {str(result.get("id")) for result in results if str(result.get("to_name")) in excluded_to_names}
    entities = []
    for result in results:
        value = result.get("value") or {}
        if str(result.get("to_name")) in excluded_to_names or str(result.get("from_id", "")) in excluded_ids:
            continue
        if "labels" in value:
            entities.append({"score": result.get("score"), **value, "id": result.get("id")})
        elif "start" in value and str(result.get("type")).endswith(("labels", "taxonomy")):
            raise InputError(
                "the task has spans of type {result}. Label its text with the Labels tag.", result=result["type"]
            )
        elif result.get("type") == "relation":
            source, target = ("to_id", "from_id") if result.get("direction") == "left" else ("from_id", "to_id")
            for label in result.get("labels") or [""]:
                relation = {"from_id": result[source], "to_id": result[target], "type": label}
                fields.setdefault("relations", []).append(relation)
        else:
            fields.setdefault("other_results", []).append(result)
    return entities
