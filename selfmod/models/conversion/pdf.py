"""A PDF's text in reading order, and pictures of the pages that are scans."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from typing import Any

from pypdf import PageObject, PdfReader
from pypdf.errors import DependencyError

from selfmod.errors import MissingExtra, SetupError
from selfmod.models.conversion.interface import Converted, Picture, Wanted
from selfmod.models.local_only import is_local_only

MAX_PAGES = 2_000
_FEW_CHARACTERS = 100  # on a scan: a page number, a stamp or the scanner's name
_SCAN_PIXELS = 200_000  # more than a logo has
_DRAWING_BYTES = 2_000  # of a page with no text, which may then have it as outlines
_GAP = re.compile(r" {3,}")
_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\ud800-\uf8ff\ufffd]")  # from a font with no encoding
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


def read_pdf(content: bytes, wanted: Wanted) -> Converted:
    """Its text, with the file itself if that is wanted, or else pictures of its scanned pages."""
    reader = _opened(content)
    pages = reader.pages
    texts = [_text(page) for page in pages]
    parts = [
        f"[Page {number}]\n{text}" if len(pages) > 1 else text
        for number, text in enumerate(texts, 1)
        if text
    ]
    text = "\n\n".join([*parts, *_form_fields(reader)])
    if len(pages) <= wanted.pdf_pages and not reader.is_encrypted:  # Claude refuses those
        return Converted(text, pdf=content, pdf_pages=len(pages))
    scans = [index for index, page in enumerate(pages) if _is_scan(page, texts[index])]
    pictures: tuple[Picture, ...] = ()
    cure = "" if wanted.picture_tokens else " That takes a model that sees images."
    if scans and wanted.picture_tokens:
        try:
            pictures = _rendered(content, scans, wanted.picture_tokens)
        except ModuleNotFoundError:
            cure = f" {MissingExtra('Showing a scan', 'files')}"
    if not (unread := scans[len(pictures) :]):
        return Converted(text, pictures)
    which = f"Page {_ranges(unread)} is" if len(unread) == 1 else f"Pages {_ranges(unread)} are"
    gap = f"{which} scanned or drawn, and could not be read as text.{cure}"
    return Converted(text, pictures, gaps=(gap,))


def _opened(content: bytes) -> PdfReader:
    # pypdf needs a clean start and end, and repairs the rest. It seeks the end mark byte by byte.
    content = content[content.find(b"%PDF-") :]
    body, keyword, tail = content.rpartition(b"startxref")
    offset = re.search(rb"(?m)^\s*(\d+)", tail[:200]) if keyword else None
    end = b"\nstartxref\n%s\n%%%%EOF\n" % (offset[1] if offset else b"0")
    try:
        reader = PdfReader(io.BytesIO((body if keyword else content) + end))
        pages = len(reader.pages)  # by now it has tried the empty password, which banks use
    except DependencyError:
        raise MissingExtra("reading an encrypted PDF", "files") from None
    except Exception:  # damaged input fails with errors of any class
        if b"/Encrypt" in content:
            raise SetupError("the PDF needs a password. Print it to a new PDF.") from None
        pages = 0
    if not pages:
        raise SetupError("no pages can be found in the PDF. Download it again, or print it anew.")
    if pages > MAX_PAGES:
        raise SetupError(
            f"it has {pages:,} pages, and the limit is {MAX_PAGES:,}. Save those that matter."
        )
    return reader


def _text(page: PageObject) -> str:
    """Its text, row by row as it is printed, unless that would mix two columns of prose."""
    text = _extracted(page)
    if text and not is_local_only(text):  # a row could hide the mark
        rows = _extracted(page, extraction_mode="layout", layout_mode_strip_rotated=False)
        if _characters(rows) >= _characters(text) and not _has_prose_columns(rows):
            text = _GAP.sub("   ", rows)
    if len(_UNMAPPED.findall(text)) * 4 > _characters(text):
        return ""
    lines = _UNMAPPED.sub("\ufffd", text).translate(_LIGATURES).splitlines()
    return "\n".join(filter(None, map(str.strip, lines)))


def _extracted(page: PageObject, **options: Any) -> str:
    try:
        return page.extract_text(**options)
    except DependencyError:
        raise MissingExtra("reading this PDF", "files") from None
    except Exception:  # the page is then named as unread
        return ""


def _characters(text: str) -> int:
    return len("".join(text.split()))


def _has_prose_columns(text: str) -> bool:
    """Whether many of its lines have several runs of words side by side, and no amount."""
    lines = [line for line in text.splitlines() if line.strip()]
    side_by_side = sum(
        sum(len(cell.split()) >= 4 for cell in _GAP.split(line)) >= 2
        for line in lines
        if not re.search(r"\d[.,]\d\d\b", line)
    )
    return side_by_side >= max(4, len(lines) / 3)


def _form_fields(reader: PdfReader) -> list[str]:
    """What was filled in or typed onto it, which is no part of a page's text."""
    lines = []
    with suppress(Exception):
        for name, field in (reader.get_fields() or {}).items():
            value = field.get("/V")
            if isinstance(value, str) and value not in ("", "/Off"):
                lines.append(f"{field.get('/TU', name)}: {value.removeprefix('/')}")
    with suppress(Exception):
        notes = (note.get_object() for page in reader.pages for note in page.annotations or ())
        lines += [str(note["/Contents"]) for note in notes if note.get("/Subtype") == "/FreeText"]
    return [_UNMAPPED.sub("\ufffd", "\n".join(["[Filled in]", *lines]))] if lines else []


def _is_scan(page: PageObject, text: str) -> bool:
    """Whether what the page shows is not in its text. A blank page is no scan."""
    if _characters(text) >= _FEW_CHARACTERS:
        return False
    try:
        if not text:
            contents = page.get_contents()
            drawing = b"" if contents is None else contents.get_data()
            return len(drawing) > _DRAWING_BYTES or bool(re.search(rb"\b(Do|BI|T[jJ])\b", drawing))
        return _image_pixels(page) > _SCAN_PIXELS
    except Exception:
        return True


def _image_pixels(holder: Any, depth: int = 3) -> int:
    """The pixels of the images in a page or a form, by their headers."""
    if holder.get("/Subtype") == "/Image":
        return int(holder["/Width"] * holder["/Height"])
    if not (depth and "/Resources" in holder and "/XObject" in holder["/Resources"]):
        return 0
    objects = holder["/Resources"]["/XObject"].values()
    return sum(_image_pixels(inner.get_object(), depth - 1) for inner in objects)


def _rendered(content: bytes, indexes: Sequence[int], tokens: int) -> tuple[Picture, ...]:
    """Pictures of as many of these pages as can be shown legibly, from the first."""
    import pypdfium2

    from selfmod.models.conversion.images import MAX_EDGE, pages_within, scaled

    document, shown = pypdfium2.PdfDocument(content), pages_within(len(indexes), tokens)
    pictures = []
    for index in indexes[:shown]:
        page = document[index]
        image = page.render(scale=MAX_EDGE / max(page.get_size())).to_pil()
        pictures.append(replace(scaled(image, tokens // shown), part=f", page {index + 1}"))
    return tuple(pictures)


def _ranges(indexes: Sequence[int]) -> str:
    """Page numbers as in "2, 4-7"."""
    runs = groupby(enumerate(indexes), lambda pair: pair[1] - pair[0])
    numbers = ([index + 1 for _, index in run] for _, run in runs)
    return ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in numbers)
