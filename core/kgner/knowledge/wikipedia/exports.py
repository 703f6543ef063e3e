"""Reads the files of a Wikipedia export: JSON Lines or a JSON array, optionally compressed, or Parquet."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

from kgner.base.errors import InputError, summarize_error
from kgner.base.files import MAX_FILE_BYTES, stream_lines
from kgner.base.messages import format_message
from kgner.data.formats.json_values import is_json, is_json_lines, make_reporter, parse_json_lines, parse_json_records
from kgner.data.formats.mentions import normalize_key
from kgner.knowledge.wikipedia.articles import RawArticle

type _Records = Iterator[tuple[int, Any, float]]  # a line or row number, its record, and the fraction of the file read

_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FIELDS = ("id", "url", "title", "text")
_PARQUET_BATCH_SIZE = 500
_MAX_LINE_LENGTH = 2**25  # characters
_SAMPLE_LINE_COUNT = 20


def read_export_file(path: Path, skipped: list[str]) -> Iterator[tuple[RawArticle, float]]:
    """Yield each article of a file, with the fraction of the file that has been read.

    Args:
        path: A file of records with `title` and `text`, and optionally `id` and `url`.
        skipped: Receives a message for each record that cannot be read.

    Raises:
        InputError: The file is missing, truncated or in another format.
    """
    try:
        with path.open("rb") as file:
            records = _read_parquet(file) if file.peek(4)[:4] == b"PAR1" else _read_json(file, path, skipped)
            for number, record, fraction in records:
                if article := _convert_record(record):
                    yield article, fraction
                else:
                    make_reporter(path.name, skipped)(
                        number, format_message('expected a record with "title" and "text".')
                    )
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError) as error:
        raise InputError(
            "{path}: the export cannot be read ({cause}). Download or copy the file again.",
            path=path,
            cause=summarize_error(error),
        ) from error


def _convert_record(record: Any) -> RawArticle | None:
    if not isinstance(record, dict):
        return None
    fields = {normalize_key(key): value for key, value in record.items()}
    article_id, url, title, text = map(fields.get, _FIELDS)
    if not isinstance(title, str | int) or not isinstance(text, str) or not str(title).strip():
        return None
    url = str(url).strip()
    values = title if article_id in (None, "") else article_id, url if url.startswith(("https://", "http://")) else ""
    # JSON can escape a lone surrogate, which no index can encode.
    return RawArticle(*(str(value).encode(errors="replace").decode() for value in (*values, str(title).strip(), text)))


def _read_json(file: BinaryIO, path: Path, skipped: list[str]) -> _Records:
    decompress, size = _DECOMPRESSORS.get(path.suffix.lower()), path.stat().st_size
    if not size:
        skipped.append(format_message("{name}: the export file is empty.", name=path.name))
        return
    with decompress(file) if decompress else file as stream:
        lines = stream_lines(stream, str(path), _MAX_LINE_LENGTH)
        first_lines = list(islice(lines, _SAMPLE_LINE_COUNT))
        if is_json_lines(first_lines):
            records = parse_json_lines(chain(first_lines, lines), path.name, make_reporter(path.name, skipped))
        elif not is_json("\n".join(first_lines)):
            skipped.append(
                format_message(
                    "{name}: the file is neither JSON nor Parquet. With WikiExtractor, pass --json.", name=path.name
                )
            )
            return
        elif size > MAX_FILE_BYTES:
            raise InputError("{path}: the file is past the limit of 1 GiB. Split it.", path=path)
        else:
            records = parse_json_records("\n".join(chain(first_lines, lines)), str(path))
        for line_number, record in records:
            yield line_number, record, file.tell() / size


def _read_parquet(file: BinaryIO) -> _Records:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(file, buffer_size=2**20, pre_buffer=False) as parquet:
        batches, row_count = parquet.iter_batches(_PARQUET_BATCH_SIZE, use_threads=False), parquet.metadata.num_rows
        for row_number, record in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
            yield row_number, record, row_number / row_count
