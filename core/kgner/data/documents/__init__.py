"""Reads documents (DOCX, PDF, HTML and Markdown) and directories as texts to tag. `read_files` is the entry point."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from kgner.base.errors import InputError
from kgner.base.files import decode_text, read_bytes
from kgner.base.messages import format_message
from kgner.data.formats.texts import read_texts
from kgner.text.doc import Doc

DOCUMENT_SUFFIXES = (".docx", ".pdf", ".html", ".htm", ".xhtml", ".md", ".markdown", ".doc", ".rtf")
RECORD_SUFFIXES = (".txt", ".jsonl", ".json", ".csv", ".tsv", ".xlsx")
PAGE_STARTS = "page_starts"  # the `Doc.fields` key for the offset at which each page of a PDF begins
_PDF_SIGNATURE, _ZIP_SIGNATURE, _OLE_SIGNATURE, _RTF_SIGNATURE = b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf"


def read_files(paths: Sequence[Path], max_length: int, notes: list[str], errors: list[str]) -> Iterator[Doc]:
    """Yield the texts of files and directories, in the order given; a directory's files are sorted by path.

    A document is one text, with its path in the field `file`. Any other file is read by `read_texts`, and its texts
    get `file` too unless it is the only path.

    Args:
        paths: Files, and directories to search recursively.
        max_length: The maximum number of characters in one text.
        notes: Receives a note for each skipped file, page or row.
        errors: Receives the message of each file that cannot be read. The remaining files are still read.

    Raises:
        InputError: The only path is a file that cannot be read, or no directory contains a supported file.
    """
    if len(paths) == 1 and not paths[0].is_dir():
        yield from _read_file(paths[0], max_length, notes, add_file_field=False)
        return
    files = [file for path in paths for file in (_list_directory(path, notes) if path.is_dir() else [path])]
    if not files:
        raise InputError(
            "{paths}: the directory contains no DOCX, PDF, HTML, Markdown, text, JSON, CSV or Excel file.",
            paths=paths[0],
        )
    for file in files:
        try:
            yield from _read_file(file, max_length, notes, add_file_field=True)
        except InputError as error:
            errors.append(str(error))


def is_document(path: Path) -> bool:
    return path.suffix.lower() in DOCUMENT_SUFFIXES


def get_page_number(doc: Doc, offset: int) -> int | None:
    """Return the 1-based PDF page that holds the character at `offset`, or None if `doc` has no pages."""
    try:
        return bisect_right(doc.fields[PAGE_STARTS], offset)
    except KeyError, TypeError:  # an input record can have an unrelated field of this name
        return None


def _list_directory(directory: Path, notes: list[str]) -> Iterator[Path]:
    for path in sorted(directory.rglob("*")):
        # Word names its lock files ~$NAME.
        is_hidden = any(part.startswith((".", "~$")) for part in path.relative_to(directory).parts)
        if is_hidden or not path.is_file() or not path.stat().st_size:
            continue
        if path.suffix.lower() in DOCUMENT_SUFFIXES + RECORD_SUFFIXES:
            yield path
        else:
            notes.append(format_message("{path}: the file type is not supported, so the file is skipped.", path=path))


def _read_file(path: Path, max_length: int, notes: list[str], add_file_field: bool) -> Iterator[Doc]:
    if is_document(path):
        yield _read_document(path, max_length, notes)
        return
    for doc in read_texts(path, max_length, notes):
        key = "source_file" if "file" in doc.fields else "file"
        yield replace(doc, fields={key: str(path), **doc.fields}) if add_file_field else doc


def _read_document(path: Path, max_length: int, notes: list[str]) -> Doc:
    """Choose the parser by the file's signature before its suffix, because exports often have the wrong suffix."""
    data, name, suffix = read_bytes(path), str(path), path.suffix.lower()
    fields: dict[str, object] = {"file": name}
    if data.startswith(_OLE_SIGNATURE) and "EncryptedPackage".encode("utf-16-le") in data:
        raise InputError("{name}: the file is encrypted. Save a copy without a password.", name=name)
    if data.startswith((_OLE_SIGNATURE, _RTF_SIGNATURE)):
        raise InputError("{name}: the old .doc and RTF formats are not supported. Save the file as .docx.", name=name)
    if data.startswith(_PDF_SIGNATURE) or suffix == ".pdf":
        from kgner.data.documents.pdf import extract_pdf_text

        text, fields[PAGE_STARTS] = extract_pdf_text(data, name, max_length, notes)
    elif data.startswith(_ZIP_SIGNATURE) or suffix == ".docx":
        from kgner.data.documents.word import extract_docx_text

        text = extract_docx_text(data, name)
    else:
        from kgner.data.documents.markup import extract_html_text, extract_markdown_text

        text = (extract_markdown_text if suffix in (".md", ".markdown") else extract_html_text)(decode_text(data, name))
    if not text:
        raise InputError(
            "{name}: the document contains no text. Images and script-generated content are not read.", name=name
        )
    if len(text) > max_length:
        raise InputError(
            "{name}: the document exceeds the limit of {max_length:,} characters. Split it.",
            name=name,
            max_length=max_length,
        )
    return Doc(text, fields=fields)
