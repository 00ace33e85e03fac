"""A Word document's text, as it reads once its tracked changes are accepted."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docx2python import docx2python
from lxml import etree

from selfmod.errors import SetupError
from selfmod.models.conversion.interface import Converted
from selfmod.models.conversion.mark import with_mark
from selfmod.text import count, megabytes

MAX_XML_BYTES = 50_000_000

_PART = re.compile(r"word/.*\.xml|.*\.rels")  # what other programs add need not be sound XML
_IS_ON = "not(@*[local-name()='val'][.='0' or .='false' or .='off'])"
# Text that was deleted, moved away or hidden, the second copy of a text box that is kept for old
# readers, and a picture's description, which Word makes up.
_NOT_SHOWN = (
    "//*[local-name()='tr'][*[local-name()='trPr']/*[local-name()='del']]"
    " | //*[local-name()='del' or local-name()='moveFrom' or local-name()='Fallback']"
    f" | //*[local-name()='r'][*/*[local-name()='vanish'][{_IS_ON}]]"
    " | //*[local-name()='docPr']"
)
_STRUCK = (
    f"//*[local-name()='r'][*/*[local-name()='strike' or local-name()='dstrike'][{_IS_ON}]]"
    "/*[local-name()='t'][text()]"
)
_PICTURES = "//*[local-name()='blip' or local-name()='imagedata']"


def read_word(path: Path) -> Converted:
    """Its headers, body, footers and notes. A table's row is a line, with ` | ` between cells."""
    texts, pictures = [], 0
    # The library joins runs of text as it opens a document, so they are edited in a copy.
    with zipfile.ZipFile(copy := io.BytesIO(), "w") as archive:
        for name, root in _xml_parts(path):
            texts.append("".join(root.itertext()))
            _remove(root, _NOT_SHOWN)
            for struck in root.xpath(_STRUCK):  # or a price that was cut from 10 to 8 reads 108
                struck.text = f"~~{struck.text}~~"
            removed = _remove(root, _PICTURES)
            pictures += removed if name.startswith("word/document") else 0  # a header's is a logo
            archive.writestr(name, etree.tostring(root))
    with docx2python(copy, duplicate_merged_cells=False) as document:
        sections = [
            # The first page, and odd and even ones, each have a header, and often the same one.
            dict.fromkeys(_lines(document.header)),
            _lines(document.body),
            dict.fromkeys(_lines(document.footer)),
            _lines(document.footnotes + document.endnotes),
        ]
        text = "\n\n".join(filter(None, map("\n".join, sections)))
    gap = f"It has {count(pictures, 'picture')}, which could not be read."
    return Converted(with_mark(text, "\n".join(texts)), gaps=(gap,) * bool(pictures))


def _xml_parts(path: Path) -> Iterator[tuple[str, Any]]:
    """Its XML by name, with plain hyphens for non-breaking ones, which the library drops."""
    if not zipfile.is_zipfile(path):
        raise SetupError("it is cut short, or needs a password. Save it again, without one.")
    with zipfile.ZipFile(path) as archive:
        parts = [part for part in archive.infolist() if _PART.fullmatch(part.filename)]
        if (size := sum(part.file_size for part in parts)) > MAX_XML_BYTES:
            raise SetupError(
                f"it unpacks to {megabytes(size)}, and the limit is {megabytes(MAX_XML_BYTES)}. "
                "Save a part of it."
            )
        for part in parts:
            xml = re.sub(rb"<w:noBreakHyphen\s*/>", b"<w:t>-</w:t>", archive.read(part))
            yield part.filename, etree.fromstring(xml)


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
