"""A Word document's text, as it reads once its tracked changes are accepted."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docx2python import docx2python

from selfmod.errors import SetupError
from selfmod.models.conversion.interface import Converted
from selfmod.text import count, megabytes

MAX_XML_BYTES = 50_000_000

# Text that was deleted or moved away, the second copy of a text box that is kept for old readers,
# and a picture's description, which Word makes up.
_NOT_SHOWN = (
    "//*[local-name()='tr'][*[local-name()='trPr']/*[local-name()='del']]"
    " | //*[local-name()='del' or local-name()='moveFrom' or local-name()='Fallback']"
    " | //*[local-name()='docPr']"
)
_PICTURES = "//*[local-name()='blip' or local-name()='imagedata']"


def read_word(path: Path) -> Converted:
    """Its headers, body, footers and notes. A table's row is a line, with ` | ` between cells."""
    with docx2python(_without_media(path), duplicate_merged_cells=False) as document:
        pictures = 0
        for part in document.docx_reader.content_files():
            _remove(part.root_element, _NOT_SHOWN)
            removed = _remove(part.root_element, _PICTURES)
            pictures += removed if part.Type == "officeDocument" else 0  # a header's is a logo
        sections = [
            # The first page, and odd and even ones, each have a header, and often the same one.
            dict.fromkeys(_lines(document.header)),
            _lines(document.body),
            dict.fromkeys(_lines(document.footer)),
            _lines(document.footnotes + document.endnotes),
        ]
        text = "\n\n".join(filter(None, map("\n".join, sections)))
    gap = f"It has {count(pictures, 'picture')}, which could not be read."
    return Converted(text, gaps=(gap,) * bool(pictures))


def _without_media(path: Path) -> io.BytesIO:
    """A copy of its XML, with plain hyphens for non-breaking ones, which the library drops."""
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy := io.BytesIO(), "w") as target:
        parts = [part for part in archive.infolist() if part.filename.endswith((".xml", ".rels"))]
        if (size := sum(part.file_size for part in parts)) > MAX_XML_BYTES:
            raise SetupError(
                f"it unpacks to {megabytes(size)}, and the limit is {megabytes(MAX_XML_BYTES)}. "
                "Save a part of it."
            )
        for part in parts:
            xml = re.sub(rb"<w:noBreakHyphen\s*/>", b"<w:t>-</w:t>", archive.read(part))
            target.writestr(part.filename, xml)
    return copy


def _remove(root: Any, xpath: str) -> int:
    """Take out the elements at this path, and return how many there were."""
    for element in (found := root.xpath(xpath)):
        element.getparent().remove(element)
    return len(found)


def _lines(tables: list[list[list[list[str]]]]) -> Iterator[str]:
    """The library gives paragraphs outside any table as a table with one cell."""
    for row in (row for table in tables for row in table):
        cells = [[text.rstrip() for text in cell if text.strip()] for cell in row]
        if len(cells) == 1:
            yield from cells[0]
        elif any(cells):
            yield " | ".join(map(" ".join, cells))
