"""Serializes texts in kgner's and other tools' formats.

Each function in `WRITERS` takes texts and a list of notes, and yields chunks of the file. It appends a note for
anything that its format cannot represent.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from kgner.base.messages import format_message
from kgner.data.formats.dataset import Entry
from kgner.data.formats.offsets import ASTRAL_CHARACTER, CODE_POINTS, UTF_16, to_utf16_offset
from kgner.data.formats.tables import to_csv
from kgner.data.formats.text_tables import ENTITY_COLUMNS
from kgner.text.doc import Doc
from kgner.text.span import Span

type Texts = Sequence[Doc | Entry]  # a `Doc` counts as a finished entry
_ENCODER = json.JSONEncoder(ensure_ascii=False)


def to_json_line(record: Any) -> str:
    """Serialize `record` as one line of JSON Lines, including the line break."""
    return _ENCODER.encode(record) + "\n"


def _to_entries(texts: Texts) -> Iterator[Entry]:
    return (text if isinstance(text, Entry) else Entry(text) for text in texts)


def _report_unsupported(texts: Texts, notes: list[str], is_supported: Callable[[str], bool]) -> None:
    """`is_supported` receives "scores", "links", "values", "annotators", and each field name in double quotes."""
    counts = Counter[str]()
    for doc, _, annotations, _ in _to_entries(texts):
        counts.update(f'"{name}"' for name, value in doc.fields.items() if value not in (None, "", [], {}))
        counts["scores"] += any(span.score is not None for span in doc.entities)
        counts["links"] += any(span.link for span in doc.entities)
        counts["values"] += any(span.value for span in doc.entities)
        counts["annotators"] += bool(annotations)
    notes += [
        format_message("{name} of {count:,} texts: not written.", name=name, count=count)
        for name, count in counts.items()
        if count and not is_supported(name)
    ]


def _index_relations(text_number: int, doc: Doc, notes: list[str]) -> Iterator[tuple[int, int, str]]:
    """Yield `(source_index, target_index, type)` for each relation, with indices into `doc.entities`."""
    indices = {str([span.start, span.end, span.label]): index for index, span in enumerate(doc.entities)}
    relations = doc.fields.get("relations") or []
    for relation in relations if isinstance(relations, list) else [relations]:
        if isinstance(relation, dict) and str(relation.get("from")) in indices and str(relation.get("to")) in indices:
            yield indices[str(relation["from"])], indices[str(relation["to"])], relation.get("type", "")
        else:
            notes.append(
                format_message(
                    "text {text_number}: a relation does not join two of its entities, and is left out.",
                    text_number=text_number,
                )
            )


def _write_jsonl(texts: Texts, notes: list[str]) -> Iterator[str]:
    for entry in _to_entries(texts):
        record = entry.doc.to_dict()
        if not entry.finished:
            record["finished"] = False
        if entry.answers:
            record["annotators"] = {name: [span.to_dict() for span in spans] for name, spans in entry.answers.items()}
        if entry.is_adjudicated:
            record["settled"] = True
        yield to_json_line(record)


def _write_doccano(texts: Texts, notes: list[str]) -> Iterator[str]:
    """Write UTF-16 offsets. An unfinished text without spans gets no `label`, so doccano treats it as unlabelled."""
    _report_unsupported(texts, notes, lambda name: name not in ("scores", "links", "values", "annotators", '"label"'))
    has_relations = any(entry.doc.fields.get("relations") for entry in _to_entries(texts))
    for text_number, (doc, is_finished, *_) in enumerate(_to_entries(texts), 1):
        record = {name: value for name, value in doc.to_dict().items() if name not in ("entities", "label")}
        spans = [
            [to_utf16_offset(doc.text, span.start), to_utf16_offset(doc.text, span.end), span.label]
            for span in doc.entities
        ]
        if has_relations and (is_finished or spans):
            keys = ("id", "start_offset", "end_offset", "label")
            record["entities"] = [dict(zip(keys, [index, *span], strict=True)) for index, span in enumerate(spans)]
            record["relations"] = [
                {"id": index, "from_id": source, "to_id": target, "type": label}
                for index, (source, target, label) in enumerate(_index_relations(text_number, doc, notes))
            ]
        elif is_finished or spans:
            record["label"] = spans
        if spans and not is_finished:
            record["finished"] = False
        if ASTRAL_CHARACTER.search(doc.text):
            record["offsets"] = UTF_16
        yield to_json_line(record)


def _write_label_studio(texts: Texts, notes: list[str]) -> Iterator[str]:
    _report_unsupported(texts, notes, lambda name: name not in ("links", "values"))
    yield "["
    for text_number, entry in enumerate(_to_entries(texts), 1):
        yield ("\n" if text_number == 1 else ",\n") + _ENCODER.encode(_build_task(text_number, entry, notes))
    yield "\n]\n"


def _build_task(text_number: int, entry: Entry, notes: list[str]) -> dict[str, Any]:
    doc = entry.doc
    results = _build_span_results(doc.entities) + list(doc.fields.get("other_results") or ())
    for source, target, label in _index_relations(text_number, doc, notes):
        endpoints = {"from_id": f"e{source}", "to_id": f"e{target}"}
        results.append({**endpoints, "type": "relation", "direction": "right", "labels": [label] if label else []})
    annotations: list[dict[str, Any]] = [
        {"completed_by": _build_user(name), "result": results if spans == doc.entities else _build_span_results(spans)}
        for name, spans in entry.answers.items()
    ]
    if entry.finished and (entry.is_adjudicated or doc.entities not in entry.answers.values()):
        annotations.append({"result": results} | ({"ground_truth": True} if annotations else {}))
    data = {
        name: value for name, value in doc.to_dict().items() if name not in ("entities", "relations", "other_results")
    }
    if "\r\n" in doc.text:
        data["offsets"] = CODE_POINTS
    if not entry.finished and not entry.has_disagreement:
        return {"data": data, "annotations": []} | ({"predictions": [{"result": results}]} if results else {})
    return {"data": data, "annotations": annotations}


def _build_user(annotator: str) -> int | Mapping[str, str]:
    return int(annotator) if re.fullmatch(r"[1-9]\d{0,8}", annotator, re.ASCII) else {"email": annotator}


def _build_span_results(spans: Sequence[Span]) -> list[dict[str, Any]]:
    return [
        {"id": f"e{index}", "from_name": "label", "to_name": "text", "type": "labels"}
        | {"value": {"start": span.start, "end": span.end, "text": span.text, "labels": [span.label]}}
        | ({} if span.score is None else {"score": span.score})
        for index, span in enumerate(spans)
    ]


def _write_columns(prefixes: str, texts: Texts, notes: list[str]) -> Iterator[str]:
    """`prefixes` has the tag prefix for an entity's first, inner, last and only character."""
    _report_unsupported(texts, notes, lambda _: False)
    if unfinished_count := sum(not entry.finished for entry in _to_entries(texts)):
        notes.append(
            format_message(
                "{unfinished_count:,} unfinished texts are left out, since O tags would mark them as annotated.",
                unfinished_count=unfinished_count,
            )
        )
    separator = ""
    for text_number, (doc, is_finished, *_) in enumerate(_to_entries(texts), 1):
        if is_finished and not doc.text:
            notes.append(format_message("text {text_number}: it is empty, and left out.", text_number=text_number))
        elif is_finished:
            text = re.sub(r"[\t\r\n]", " ", doc.text)
            if text != doc.text:
                notes.append(
                    format_message(
                        "text {text_number}: tabs and line breaks are written as spaces.", text_number=text_number
                    )
                )
            tags = _encode_tags(prefixes, text_number, doc, notes)
            yield separator + "".join([f"{char}\t{tag}\n" for char, tag in zip(text, tags, strict=True)])
            separator = "\n"


def _encode_tags(prefixes: str, text_number: int, doc: Doc, notes: list[str]) -> list[str]:
    first, inner, last, single = tuple(prefixes)
    tags, flat_spans = ["O"] * len(doc.text), doc.outermost().entities
    for span in sorted(set(doc.entities) - set(flat_spans)) if len(flat_spans) < len(doc.entities) else ():
        notes.append(
            format_message(
                "text {text_number}: {text} ({label}) overlaps another entity, and is left out.",
                text_number=text_number,
                text=span.text,
                label=span.label,
            )
        )
    for span in flat_spans:
        label = re.sub(r"\s", "_", span.label)
        if label != span.label:
            notes.append(
                format_message(
                    'text {text_number}: the label "{label}" is written as {other_label}.',
                    text_number=text_number,
                    label=span.label,
                    other_label=label,
                )
            )
        inner_count = span.end - span.start - 2
        span_prefixes = single if inner_count < 0 else first + inner * inner_count + last
        tags[span.start : span.end] = [f"{prefix}-{label}" for prefix in span_prefixes]
    return tags


def _write_csv(texts: Texts, notes: list[str]) -> Iterator[str]:
    """Write one row per entity, or one row for a text without entities. Each field is a column."""
    entries = list(_to_entries(texts))
    has_scores = any(span.score is not None for entry in entries for span in entry.doc.entities)
    has_unfinished = not all(entry.finished for entry in entries)
    base_columns = [*ENTITY_COLUMNS, "score"] if has_scores else list(ENTITY_COLUMNS)
    field_names = list(dict.fromkeys(name for entry in entries for name in entry.doc.fields))
    reserved_names = (*ENTITY_COLUMNS, "score", "finished")
    header = base_columns + [f"{name} of text" if name.lower() in reserved_names else name for name in field_names]
    _report_unsupported(texts, notes, lambda name: name not in ("links", "values", "annotators"))
    yield to_csv([[*header, "finished"] if has_unfinished else header])
    for text_number, (doc, is_finished, *_) in enumerate(entries, 1):
        field_cells = [_to_cell(doc.fields.get(name, "")) for name in field_names]
        field_cells += [_to_cell(is_finished)] if has_unfinished else []
        entities: list[list[Any]] = [[span.start, span.end, span.label, span.text, span.score] for span in doc.entities]
        rows = [[text_number, doc.text, *cells][: len(base_columns)] + field_cells for cells in entities or [[""] * 5]]
        yield to_csv(rows).removeprefix("\ufeff")


def _to_cell(value: Any) -> Any:
    return value if type(value) in (str, int, float) or value is None else json.dumps(value, ensure_ascii=False)


WRITERS: dict[str, Callable[[Texts, list[str]], Iterator[str]]] = {
    "jsonl": _write_jsonl,
    "bio": partial(_write_columns, "BIIB"),
    "bmes": partial(_write_columns, "BMES"),
    "doccano": _write_doccano,
    "label-studio": _write_label_studio,
    "csv": _write_csv,
}
