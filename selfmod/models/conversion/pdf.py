"""A PDF's text in reading order, and pictures of the pages that are scans."""

import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from pypdf import PageObject, PdfReader
from pypdf.errors import DependencyError

from selfmod.errors import MissingExtra, SetupError
from selfmod.models.conversion.interface import Converted, Picture, Wanted
from selfmod.models.conversion.mark import with_mark

MAX_PAGES = 2_000
_FEW_CHARACTERS = 100  # on a scan: a page number, a stamp or the scanner's name
_CAPTION_CHARACTERS = 500  # with fewer, a page's picture is taken to be its point
_PICTURE_SHARE = 0.1  # of a page, which is more than a logo covers
_DRAWING_BYTES = 2_000  # of a page with no text, which may then have it as outlines
_GAP = re.compile(r"(?<=\S) {3,}(?=\S)")
_ROW = re.compile(rf"{_GAP.pattern}|^ *\S*\d[.,]\d\d\S* *$")  # several cells, or a lone amount
_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\ud800-\uf8ff\ufffd]")  # from a font with no encoding
_LIGATURES = str.maketrans({"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl"})


@dataclass(frozen=True)
class _Page:
    """What one page holds."""

    number: int
    text: str
    whole_text: str  # in the order in which it is drawn, with its comments
    has_picture: bool
    is_scan: bool  # what it shows is not in its text


def read_pdf(content: bytes, wanted: Wanted) -> Converted:
    """Its text, with the file itself if that is wanted, or else pictures of its scanned pages."""
    reader = _opened(content)
    pages = [_read(number, page) for number, page in enumerate(reader.pages, 1)]
    parts = [
        f"[Page {page.number}]\n{page.text}" if pages[1:] else page.text
        for page in pages
        if page.text
    ]
    text = "\n\n".join([*parts, *_form_fields(reader)])
    text = with_mark(text, "\n".join([text, *(page.whole_text for page in pages)]))
    if len(pages) <= wanted.pdf_pages and not reader.is_encrypted:  # Claude refuses those
        return Converted(text, pdf=content, pdf_pages=len(pages))
    unread = [page for page in pages if page.is_scan or page.has_picture]
    to_show = [page.number for page in unread if _characters(page.text) < _CAPTION_CHARACTERS]
    pictures: tuple[Picture, ...] = ()
    cure = [] if wanted.picture_tokens else ["That takes a model that sees images."]
    if to_show and wanted.picture_tokens:
        try:
            pictures = _rendered(content, to_show, wanted.picture_tokens)
        except ModuleNotFoundError:
            cure = [str(MissingExtra("Showing a scan", "files"))]
    unread = [page for page in unread if page.number not in to_show[: len(pictures)]]
    gaps = []
    if scans := [page.number for page in unread if page.is_scan]:
        which = f"{_named(scans)} {'are' if scans[1:] else 'is'}"
        gaps.append(" ".join([f"{which} scanned or drawn, and could not be read as text.", *cure]))
    if others := [page.number for page in unread if not page.is_scan]:
        which = f"{_named(others)} {'have pictures' if others[1:] else 'has a picture'}"
        gaps.append(f"{which}, and only the text could be read.")
    return Converted(text, pictures, gaps=tuple(gaps))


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


def _read(number: int, page: PageObject) -> _Page:
    areas = []

    def measure(operator: bytes, operands: Any, matrix: list[float], _: Any) -> None:
        if operator in (b"Do", b"INLINE IMAGE"):  # an image is a unit square until it is placed
            areas.append(abs(matrix[0] * matrix[3] - matrix[1] * matrix[2]))

    drawn = _extracted(page, visitor_operand_before=measure)
    text, has_picture, comments = _text(page, drawn), False, []
    with suppress(Exception):
        has_picture = sum(areas) > _PICTURE_SHARE * abs(page.cropbox.width * page.cropbox.height)
    with suppress(Exception):
        comments = [str(note.get_object().get("/Contents", "")) for note in page.annotations or ()]
    is_scan = has_picture and _characters(text) < _FEW_CHARACTERS if text else not _is_blank(page)
    return _Page(number, text, "\n".join([drawn, *comments]), has_picture, is_scan)


def _text(page: PageObject, drawn: str) -> str:
    """Its text, row by row as it is printed, unless that would mix two columns of prose."""
    if not drawn or len(_UNMAPPED.findall(drawn)) * 4 > _characters(drawn):
        return ""
    rows = _extracted(page, extraction_mode="layout", layout_mode_strip_rotated=False)
    if _characters(rows) >= _characters(drawn) and not _has_prose_columns(rows):
        lines = _aligned(rows.splitlines())
    else:
        lines = [line.strip() for line in drawn.splitlines()]
    return _UNMAPPED.sub("\ufffd", "\n".join(filter(None, lines))).translate(_LIGATURES)


def _aligned(lines: list[str]) -> list[str]:
    """The lines with less space, and each cell in its column, which tells debit from credit."""
    rows = [line for line in lines if _ROW.search(line)]
    used = {at for row in rows for at, character in enumerate(row) if character != " "}
    kept = sorted({at + space for at in used for space in range(4)})
    return [
        "".join(line[at : at + 1] for at in kept).rstrip() if _ROW.search(line) else line.strip()
        for line in lines
    ]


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


def _is_blank(page: PageObject) -> bool:
    """Whether a page with no readable text shows nothing else either."""
    try:
        contents = page.get_contents()
        drawing = b"" if contents is None else contents.get_data()
    except Exception:
        return False
    return len(drawing) <= _DRAWING_BYTES and not re.search(rb"\b(Do|BI|T[jJ])\b", drawing)


def _rendered(content: bytes, numbers: Sequence[int], tokens: int) -> tuple[Picture, ...]:
    """Pictures of as many of these pages as can be shown legibly, from the first."""
    import pypdfium2

    from selfmod.models.conversion.images import MAX_EDGE, pages_within, scaled

    document, shown = pypdfium2.PdfDocument(content), pages_within(len(numbers), tokens)
    pictures = []
    for number in numbers[:shown]:
        page = document[number - 1]
        image = page.render(scale=MAX_EDGE / max(page.get_size())).to_pil()
        pictures.append(replace(scaled(image, tokens // shown), part=f", page {number}"))
    return tuple(pictures)


def _named(numbers: Sequence[int]) -> str:
    """Pages by their numbers, as in "Pages 2, 4-7"."""
    groups = groupby(enumerate(numbers), lambda pair: pair[1] - pair[0])
    runs = ([number for _, number in group] for _, group in groups)
    ranges = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
    return f"Pages {ranges}" if numbers[1:] else f"Page {ranges}"
