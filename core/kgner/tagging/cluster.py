"""Tags a corpus on a Ray cluster. Requires the extra `ray`."""

import io
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import ray.data
from ray.data.datasource import BlockBasedFileDatasink, FileBasedDatasource

from kgner.base.errors import InputError, KgnerError
from kgner.base.files import stream_lines
from kgner.data.formats.writers import to_json_line
from kgner.inputs.config import MAX_TEXT_LENGTH
from kgner.tagging.loading import load
from kgner.tagging.output_records import get_renamed_key, get_result_fields, merge_result
from kgner.text.doc import Doc

logger = logging.getLogger("kgner")
ROWS_PER_TASK = 512  # also the most work that is repeated when a worker dies
_SPAN_FIELDS = {
    "start": pa.int64(),
    "end": pa.int64(),
    "label": pa.string(),
    "text": pa.string(),
    "score": pa.float64(),
}
_RESULT_SCHEMA = pa.schema({"entities": pa.list_(pa.struct(_SPAN_FIELDS)), "error": pa.string()})


class _TableWorker:
    """Adds `entities` to each row of a table, or `error` if the row cannot be tagged."""

    def __init__(self, model: str, column: str, settings: Mapping[str, Any], **call_options: Any) -> None:
        self.tagger, self.column, self.call_options = load(model, **settings), column, call_options

    def __call__(self, table: pa.Table) -> pa.Table:
        results = pa.Table.from_pylist(self.tag_values(table[self.column].to_pylist()), _RESULT_SCHEMA)
        names = table.column_names
        input_names = [get_renamed_key(name, names) if name in _RESULT_SCHEMA.names else name for name in names]
        return pa.Table.from_arrays(table.columns + results.columns, input_names + _RESULT_SCHEMA.names)

    def tag_values(self, values: Sequence[Any]) -> list[dict[str, Any]]:
        """Return the result fields for each value of the text column."""
        texts = {
            index: text for index, text in enumerate(values) if isinstance(text, str) and len(text) <= MAX_TEXT_LENGTH
        }
        message = f'the row has no "{self.column}" that is a text of up to {MAX_TEXT_LENGTH:,} characters.'
        results: list[dict[str, Any]] = [{"error": message}] * len(values)
        for index, result in zip(texts, self._tag_texts([*texts.values()]), strict=True):
            results[index] = result
        if errors := [result["error"] for result in results if "error" in result]:
            logger.warning('%d rows have an "error", such as: %s', len(errors), errors[0])
        return results

    def _tag_texts(self, texts: Sequence[str]) -> list[dict[str, Any]]:
        """If the batch fails, as on a pattern's timeout, retry each text alone so that only its own row fails."""
        try:
            results = list(self.tagger.stream_results(texts, **self.call_options))
        except KgnerError as error:
            return [{"error": str(error)}] if len(texts) == 1 else [self._tag_texts([text])[0] for text in texts]
        return [get_result_fields(result) if isinstance(result, Doc) else {"error": str(result)} for result in results]


class _JsonLinesWorker(_TableWorker):
    """Processes JSON Lines as raw lines, because Arrow's type inference would change the user's other fields."""

    def __call__(self, table: pa.Table) -> pa.Table:
        lines = table["line"].to_pylist()
        records = [_parse_record(line) for line in lines]
        results = iter(self.tag_values([_get_field(record, self.column) for record in records if record is not None]))
        if invalid_count := records.count(None):
            logger.warning('%d lines are not JSON objects, and are written under "unread".', invalid_count)
        output_records = (
            {"unread": line, "error": "the line is not a JSON object."}
            if record is None
            else merge_result(record, next(results))
            for line, record in zip(lines, records, strict=True)
        )
        output_lines = [to_json_line(record).encode("utf-8", "backslashreplace") for record in output_records]
        return pa.table({"line": pa.array(output_lines, pa.binary())})


def _get_field(record: Mapping[str, Any], name: str) -> Any:
    """Return `record[name]`, or else the field whose key differs only in case and surrounding whitespace."""
    loose_matches = (value for key, value in record.items() if key.strip().lower() == name.lower())
    return record[name] if name in record else next(loose_matches, None)


def _parse_record(line: str) -> dict[str, Any] | None:
    try:
        record = json.loads(line)
    except ValueError, RecursionError:
        return None
    return record if isinstance(record, dict) else None


class _JsonLinesDatasource(FileBasedDatasource):
    def _read_stream(self, file: pa.NativeFile, path: str) -> Iterator[pa.Table]:
        lines = filter(str.strip, stream_lines(io.BufferedReader(file), path, 8 * MAX_TEXT_LENGTH))
        block = list(islice(lines, 8 * ROWS_PER_TASK))
        if block and (block[0].strip() == "[" or all(_parse_record(line) is None for line in block)):
            raise InputError(f"{path}: this is not JSON Lines. Write one JSON object on each line, or pass Parquet.")
        while block:
            yield pa.table({"line": pa.array(block, pa.large_string())})
            block = list(islice(lines, 8 * ROWS_PER_TASK))


class _JsonLinesDatasink(BlockBasedFileDatasink):
    def write_block_to_file(self, block: Any, file: Any) -> None:
        file.write(b"".join(block.to_arrow()["line"].to_pylist()))


def tag_files(
    source: str,
    output_directory: str,
    model: str,
    *,
    column: str = "text",
    worker_count: int = 1,
    gpus_per_worker: int = 0,
    threshold: float | None = None,
    batch_size: int | None = None,
    **settings: Any,
) -> None:
    """Tag every row of `source` on the connected cluster, and write the rows in the same format, in any order.

    Args:
        source: A file or directory of JSON Lines or Parquet.
        output_directory: Must not exist.
        model: As for `kgner.load`.
        column: The field that holds the text.
        worker_count: The number of actors; each uses one CPU.
        gpus_per_worker: 0 runs on the CPU.
        threshold: As for `Tagger.stream`.
        batch_size: As for `Tagger.stream`.
        **settings: As for `kgner.load`.

    Raises:
        InputError: `source` has another format, or is Parquet without `column`.
    """
    is_parquet = source.rstrip("/").lower().endswith(".parquet") or any(Path(source).glob("**/*.parquet"))
    if is_parquet:
        rows = ray.data.read_parquet(source)
        if column not in (columns := rows.columns() or []):
            raise InputError(f'{source}: there is no column "{column}". Choose --column from: {", ".join(columns)}.')
    else:
        rows = ray.data.read_datasource(_JsonLinesDatasource(source))
    if not gpus_per_worker:  # a worker can see GPUs that Ray has not assigned to it
        settings = settings | {"device": "cpu"}
    tagged_rows = rows.repartition(target_num_rows_per_block=ROWS_PER_TASK).map_batches(
        _TableWorker if is_parquet else _JsonLinesWorker,
        fn_constructor_args=(model, column, settings),
        fn_constructor_kwargs={"threshold": threshold, "batch_size": batch_size},
        batch_format="pyarrow",
        batch_size=None,
        compute=ray.data.ActorPoolStrategy(size=worker_count),
        num_cpus=1,
        num_gpus=gpus_per_worker,
    )
    if is_parquet:
        tagged_rows.write_parquet(output_directory, mode=ray.data.SaveMode.ERROR)
    else:
        tagged_rows.write_datasink(
            _JsonLinesDatasink(output_directory, file_format="jsonl", mode=ray.data.SaveMode.ERROR)
        )
