"""Extracts the text of a PDF. pdfminer.six supplies positioned characters, which `pdf_layout` joins into paragraphs."""

import io
import logging
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from pdfminer.converter import PDFPageAggregator
from pdfminer.layout import LTChar, LTContainer, LTImage, LTItem, LTPage
from pdfminer.pdfdocument import PDFEncryptionError
from pdfminer.pdfinterp import PDFPageInterpreter, PDFResourceManager
from pdfminer.pdfpage import PDFPage

from kgner.base.errors import InputError, summarize_error
from kgner.base.messages import format_message
from kgner.data.documents.pdf_layout import TextRun, group_into_runs, join_pages
from kgner.data.documents.text_builder import MAX_UNPACKED_BYTES
from kgner.text.normalization import replace_radicals

MAX_PAGE_COUNT = 2_000
_INFLATE_BLOCK_SIZE = 2**14  # bytes; Deflate expands a block at most about 1,000 times
# pdfminer logs a warning for each irregularity that it repairs. Without a handler, Python would print them all.
logging.getLogger("pdfminer").addHandler(logging.NullHandler())


class _PageCollector(PDFPageAggregator):
    def handle_undefined_char(self, font: object, cid: int) -> str:
        return "\ufffd"


def extract_pdf_text(data: bytes, name: str, max_length: int, notes: list[str]) -> tuple[str, list[int]]:
    """Return the text of a PDF, and the offset at which each page begins.

    Args:
        data: The file's content.
        name: The file's name in messages.
        max_length: The maximum number of characters; extraction stops as soon as it is exceeded.
        notes: Receives a note if some pages are scanned images.

    Raises:
        InputError: The PDF is corrupt, encrypted or scanned, has no Unicode mapping, or exceeds a limit.
    """
    _check_stream_sizes(data, name)
    pages: list[list[TextRun]] = []
    scanned_page_numbers, character_count = [], 0
    for page_number, page in enumerate(_parse_pages(data, name), 1):
        items = list(_flatten_items(page))
        characters = [item for item in items if isinstance(item, LTChar)]
        if (character_count := character_count + len(characters)) > max_length:
            raise InputError(
                "{name}: the document exceeds the limit of {max_length:,} characters. Split it.",
                name=name,
                max_length=max_length,
            )
        pages.append(group_into_runs(characters, page.height))
        if all(run.is_in_margin for run in pages[-1]) and any(isinstance(item, LTImage) for item in items):
            scanned_page_numbers.append(page_number)
    if scanned_page_numbers and all(run.is_in_margin for runs in pages for run in runs):
        raise InputError("{name}: the PDF is a scan, with images but no text layer. Run OCR on it first.", name=name)
    if scanned_page_numbers:
        page_list = ", ".join(map(str, scanned_page_numbers))
        notes.append(
            format_message(
                "{name}: these pages have images but no text layer, and need OCR: {page_list}.",
                name=name,
                page_list=page_list,
            )
        )
    text, page_starts = join_pages(pages)
    if text.count("\ufffd") > len(text) / 4:
        raise InputError(
            "{name}: the PDF's fonts have no Unicode mapping, so its text is unreadable. Run OCR on it.", name=name
        )
    return replace_radicals(text), page_starts


def _check_stream_sizes(data: bytes, name: str) -> None:
    """Measure each Deflate stream in constant memory, because pdfminer unpacks a stream without a limit."""
    position = 0
    while match := re.compile(rb"stream\r?\n").search(data, position):
        decompressor, unpacked_size, position = zlib.decompressobj(), 0, match.end()
        with suppress(zlib.error):  # the stream has another encoding
            while not decompressor.eof and position < len(data):
                block = data[position : position + _INFLATE_BLOCK_SIZE]
                unpacked_size += len(decompressor.decompress(block))
                position += len(block) - len(decompressor.unused_data)
                if unpacked_size > MAX_UNPACKED_BYTES:
                    raise InputError(
                        "{name}: the unpacked content exceeds the limit of 256 MiB. Split the file.", name=name
                    )


def _parse_pages(data: bytes, name: str) -> Iterator[LTPage]:
    try:
        pages = list(islice(PDFPage.get_pages(io.BytesIO(data)), MAX_PAGE_COUNT + 1))
        if len(pages) > MAX_PAGE_COUNT:
            raise InputError(
                "{name}: the PDF exceeds the limit of {max_page_count:,} pages. Split it.",
                name=name,
                max_page_count=MAX_PAGE_COUNT,
            )
        resources = PDFResourceManager()
        collector = _PageCollector(resources)
        interpreter = PDFPageInterpreter(resources, collector)
        for page in pages:
            interpreter.process_page(page)
            yield collector.get_result()
    except InputError:
        raise
    except PDFEncryptionError as error:
        raise InputError("{name}: the file is encrypted. Save a copy without a password.", name=name) from error
    except Exception as error:  # pdfminer raises built-in exceptions too on a corrupt file
        raise InputError(
            "{name}: the file is corrupt or is not a PDF ({cause}). Download or export it again.",
            name=name,
            cause=summarize_error(error),
        ) from error


def _flatten_items(item: LTItem) -> Iterator[LTItem]:
    if isinstance(item, LTContainer):
        for child in item:
            yield from _flatten_items(child)
    else:
        yield item
