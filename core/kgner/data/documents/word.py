"""Extracts the text of a DOCX file, with python-docx."""

import io
import zipfile
from typing import Any

import docx
from docx.oxml import parse_xml
from lxml import etree

from kgner.base.errors import InputError, summarize_error
from kgner.data.documents.text_builder import MAX_UNPACKED_BYTES, Boundary, TextBuilder

# Formatting, tracked deletions, the source of a tracked move, phonetic guides, and the duplicate of a text box.
_SKIPPED_ELEMENTS = {"pPr", "del", "moveFrom", "rt", "Fallback"}
_BOUNDARIES = {
    "tab": Boundary.TAB,
    "br": Boundary.LINE,
    "cr": Boundary.LINE,
    "p": Boundary.PARAGRAPH,
    "tc": Boundary.CELL,
    "tr": Boundary.ROW,
}


def extract_docx_text(data: bytes, name: str) -> str:
    """Return the body with its tables and text boxes, then footnotes and endnotes, with tracked changes accepted.

    Raises:
        InputError: `data` is not a DOCX file, or unpacks to more than `MAX_UNPACKED_BYTES`.
    """
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(
                    "{name}: the unpacked content exceeds the limit of 256 MiB. Split the file.", name=name
                )
        document = docx.Document(io.BytesIO(data))
        roots = [document.element] + [
            parse_xml(relationship.target_part.blob)
            for relationship in document.part.rels.values()
            if relationship.reltype.endswith(("/footnotes", "/endnotes"))
        ]
    except InputError:
        raise
    except Exception as error:  # from zipfile, zlib, lxml or python-docx
        raise InputError(
            "{name}: the file is corrupt or is not DOCX ({cause}). Save it again as .docx.",
            name=name,
            cause=summarize_error(error),
        ) from error
    builder = TextBuilder()
    for root in roots:
        _add_element_text(root, builder)
    return builder.get_text()


def _add_element_text(root: Any, builder: TextBuilder) -> None:
    """Walk the XML, because `Paragraph.text` omits tracked insertions, content controls and text boxes."""
    walker = etree.iterwalk(root, events=("start", "end"))
    for event, element in walker:
        tag = str(element.tag).rpartition("}")[2]
        builder.add_boundary(_BOUNDARIES.get(tag, Boundary.NONE))
        if event == "start" and tag in _SKIPPED_ELEMENTS:
            walker.skip_subtree()
        elif event == "start" and tag in ("t", "noBreakHyphen"):
            builder.add_text("-" if tag == "noBreakHyphen" else element.text or "")
