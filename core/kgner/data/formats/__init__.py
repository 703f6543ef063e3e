"""Detects the format of a labelled or unlabelled file, and reads it as a `Dataset`."""

import io
import zipfile
from collections.abc import Hashable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from kgner.base.errors import InputError
from kgner.base.files import MAX_FILE_BYTES, decode_text, is_sqlite, iter_lines, read_bytes, read_text
from kgner.base.messages import format_message
from kgner.data.formats import brat, columns, inline, sentence_rows, tables, text_tables, webanno, word_tags
from kgner.data.formats.column_layout import is_comment, is_token_row
from kgner.data.formats.context import ReadContext
from kgner.data.formats.dataset import Dataset, Entry
from kgner.data.formats.json_values import is_json, parse_json_records
from kgner.data.formats.project import read_project
from kgner.data.formats.records import EXAMPLE_RECORD, read_records
from kgner.text.doc import Doc

__all__ = ["Dataset", "Entry", "parse_dataset", "read_dataset"]


def read_dataset(path: str | Path, allow_unlabelled: bool = False, **options: Any) -> Dataset:
    """Read a file in any supported format.

    Args:
        path: A file, or a directory of brat files.
        plain: Also accept a file in which no text is labelled.
        **options: `is_prediction`, `rule`, `offsets` and `gold`; see `ReadContext`.

    Returns:
        The texts, and a note for each repair.

    Raises:
        InputError: The file is unreadable, empty, malformed or ambiguous.
    """
    path, context = Path(path), ReadContext(str(path), allow_unlabelled, **options)
    if is_sqlite(path):
        dataset = context.wrap_entries(read_project(path).entries)
        if not dataset.is_labelled and not allow_unlabelled:
            raise InputError(
                "{path}: none of the project's texts is finished. Finish some on the Annotate page.", path=path
            )
        return dataset
    if tables.is_workbook(path):
        for name, rows in tables.read_data_sheets(path, _classify_sheet, context.notes):
            with context.use_name(name):
                _read_sheet(context, list(rows))
    elif path.suffix.lower() == ".zip":
        _read_members(context, _extract_archive(path))
    elif any(path.glob("*.ann")) if path.is_dir() else path.suffix == ".ann" and brat.is_standoff(read_text(path)):
        standoff_paths = sorted(path.glob("*.ann")) if path.is_dir() else [path]
        files = [
            file for standoff_path in standoff_paths for file in (standoff_path, standoff_path.with_suffix(".txt"))
        ]
        _read_members(context, {file.name: read_bytes(file) for file in files})
    else:
        _read_content(context, read_text(path))
    return _build_validated_dataset(context)


def parse_dataset(text: str, name: str = "input", allow_unlabelled: bool = False, **options: Any) -> Dataset:
    """Like `read`, for a file's content. A table of unlabelled texts needs a `name` that ends in .csv or .tsv."""
    context = ReadContext(name, allow_unlabelled, **options)
    _read_content(context, text.removeprefix("\ufeff"))
    return _build_validated_dataset(context)


def _build_validated_dataset(context: ReadContext) -> Dataset:
    dataset = context.build_dataset()
    if not dataset.entries:
        raise InputError("{dataset_name}: the file is empty. Give a file of sentences.", dataset_name=dataset.name)
    if not dataset.is_labelled and not context.allow_unlabelled:
        keys = ", ".join(["text", *dataset.entries[0].doc.fields])
        raise InputError(
            "{dataset_name}: no labels were found: none of its {entry_count:,} texts is finished, and the first has "
            "only {keys:.80}. Give a table the columns text, start, end and label, or write {example_record}.",
            dataset_name=dataset.name,
            entry_count=len(dataset.entries),
            keys=keys,
            example_record=EXAMPLE_RECORD,
        )
    return dataset


def _read_content(context: ReadContext, text: str) -> None:
    """Detect the format of `text`, from the most specific to the least, and call its reader."""
    name = context.name
    if webanno.is_webanno(text):
        return webanno.read_webanno(context, text)
    if is_json(text):
        return read_records(context, parse_json_records(text, name))
    sample = tables.sample_lines(text)
    if not sample:
        return None
    table_delimiter = text_tables.detect_text_delimiter(sample)
    if text_tables.is_labelled_table([tables.split_line(line, table_delimiter) for line in sample]):
        return _read_table(context, tables.parse_csv_rows(text, name, table_delimiter), table_delimiter)
    # An occasional unlabelled text may look like a labelled row.
    min_line_count = len(sample) / 3 if context.allow_unlabelled else 1
    if sum(map(sentence_rows.is_cmeee_line, sample)) >= min_line_count:
        return sentence_rows.read_cmeee_lines(context, text)
    if sentence_rows.has_alternating_tag_lines(sample):
        return sentence_rows.read_tagged_sentences(context, sentence_rows.pair_alternating_lines(text))
    if delimiter := tables.detect_delimiter(sample, "\t,;", sentence_rows.is_tagged_sentence):
        rows = [tables.split_line(line, delimiter) for line in sample]
        if sum(map(sentence_rows.is_tagged_sentence, rows)) >= min_line_count:
            return sentence_rows.read_tagged_sentences(context, tables.parse_line_rows(text, delimiter))
    if 2 * word_tags.count_word_tag_lines(sample) >= len(sample):
        return word_tags.read_word_tags(context, text)
    if delimiter := columns.detect_column_delimiter(sample):
        rows = [cells for line in sample if not is_comment(cells := tables.split_line(line, delimiter))]
        if sum(map(is_token_row, rows)) >= (max(len(rows) / 2, 2) if context.allow_unlabelled else 1):
            return columns.read_columns(context, columns.parse_token_rows(text, delimiter))
    if pattern := inline.detect_markup(sample, min_line_count):
        return inline.read_inline_markup(context, text, pattern)
    if tables.is_csv(name):
        return _read_table(context, tables.parse_csv_rows(text, name, table_delimiter), table_delimiter)
    if not context.allow_unlabelled:
        raise InputError(
            '{name}: no labels were found in rows such as "{sample}". Give character columns ("州 I-LOC"), '
            "K-BERT's TSV, word/tag, or the JSON of kgner, doccano, Label Studio or CLUENER.",
            name=name,
            sample=sample[0][:40],
        )
    lines = (line.strip().lstrip("\ufeff") for line in iter_lines(text))
    context.entries += [Entry(Doc(line), False) for line in lines if line]
    return None


def _read_table(context: ReadContext, rows: tables.Rows, delimiter: str) -> None:
    read_records(context, text_tables.parse_table_records(rows, context.name, context.add_note, delimiter))


def _classify_sheet(sample: list[list[str]]) -> tuple[int, Hashable]:
    """For a sheet of tokens and tags, the layout key is the predicate that its rows satisfy."""
    for predicate in () if text_tables.is_labelled_table(sample) else (sentence_rows.is_tagged_sentence, is_token_row):
        if 2 * sum(map(predicate, sample)) >= len(sample):
            return 2, predicate
    return text_tables.classify_sheet(sample)


def _read_sheet(context: ReadContext, rows: list[tables.NumberedRow]) -> None:
    _, layout_key = _classify_sheet([cells for _, cells in rows[: tables.SAMPLE_SIZE] if cells])
    if layout_key is sentence_rows.is_tagged_sentence:
        sentence_rows.read_tagged_sentences(context, rows)
    elif layout_key is is_token_row:
        columns.read_columns(context, rows)
    else:
        _read_table(context, rows, "")


def _extract_archive(path: Path) -> dict[str, bytes]:
    try:
        with zipfile.ZipFile(io.BytesIO(read_bytes(path))) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if sum(member.file_size for member in members) > MAX_FILE_BYTES:
                raise InputError("{path}: the uncompressed archive exceeds the limit of 1 GiB. Split it.", path=path)
            visible_members = (member for member in members if not PurePosixPath(member.filename).name.startswith("."))
            return {member.filename: archive.read(member) for member in visible_members}
    except InputError:
        raise
    except Exception as error:  # zipfile propagates each decompressor's errors
        raise InputError(
            "{path}: this is not a readable zip file. Extract it, and give the file inside.", path=path
        ) from error


def _read_members(context: ReadContext, members: Mapping[str, bytes]) -> None:
    """Read brat's file pairs, or doccano's export, which has one file per annotator."""
    archive_name, paths = context.name, {name: PurePosixPath(name) for name in members}
    selected = [name for name in members if paths[name].suffix == ".ann"]
    selected = selected or [name for name in members if paths[name].suffix in (".jsonl", ".json")]
    if not selected:
        raise InputError(
            "{archive_name}: it holds no JSON Lines or .ann file. Extract it, and give the file inside.",
            archive_name=archive_name,
        )
    for name in selected:
        path, first_index = paths[name], len(context.entries)
        with context.use_name(f"{archive_name} ({name})"):
            content = decode_text(members[name], context.name)
            if path.suffix != ".ann":
                _read_content(context, content)
            elif (text_bytes := members.get(str(path.with_suffix(".txt")))) is None:
                raise InputError(
                    "{context_name}: the matching {stem}.txt is missing. Add the text.",
                    context_name=context.name,
                    stem=path.stem,
                )
            else:
                record = brat.parse_standoff(context, path.stem, decode_text(text_bytes, archive_name), content)
                read_records(context, [(1, record)])
        if len(selected) > 1 and path.suffix != ".ann":
            context.entries[first_index:] = [
                entry._replace(answers={path.stem: entry.doc.entities}) if entry.finished else entry
                for entry in context.entries[first_index:]
            ]
            context.single_annotator_indices.update(range(first_index, len(context.entries)))
    used_names = set(selected)
    if ignored := [name for name in members if used_names.isdisjoint((name, f"{name.removesuffix('.txt')}.ann"))]:
        context.notes.append(
            format_message(
                "{archive_name}: ignored files: {ignored:.200}.", archive_name=archive_name, ignored=", ".join(ignored)
            )
        )
