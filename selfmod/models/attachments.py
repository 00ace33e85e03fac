"""Files that go with a request: reading them, and whether a model can take them."""

import io
import math
import re
import stat
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from selfmod.decoding import Decoded, decode
from selfmod.errors import SelfmodError, SetupError
from selfmod.models.interface import Attachment, ModelInfo
from selfmod.models.local_only import marked, require_may_send
from selfmod.text import inert, one_line

# What the Messages API accepts. Its limits on bytes are for base64, which is a third larger.
MAX_TEXT_BYTES = 5_000_000  # more than any window holds
MAX_IMAGE_BYTES = 7_500_000
MAX_REQUEST_BYTES = 22_000_000  # which in base64, with the rest of the prompt, is under 32 MB
MAX_EDGE = 8_000
MANY_IMAGES, MAX_EDGE_AMONG_MANY = 20, 2_000
MAX_PAGES = 600  # and as many images

_PNG_HEADER_BYTES = 33
_PDF_SECONDS = 10
_PAGE_TOKENS = 5_000  # a dense page is read twice: about 3,000 as text and 1,600 as an image
_PATCH = 28  # Claude makes a token of each square this wide
_MOST_PATCHES = 4_784  # and shrinks an image that has more

# Pillow cannot name the format of a damaged image, or of HEIC, and text should not wait for it.
_IMAGE_SIGNATURES = {
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "JPEG": rb"\xff\xd8\xff",
    "GIF": rb"GIF8[79]a",
    "WebP": rb"RIFF....WEBP",
    "AVIF": rb"....ftypavi[fs]",
    "HEIC": rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    "TIFF": rb"II\*\0|MM\0\*",
    "BMP": rb"BM....\0\0\0\0",
}
_MEDIA_TYPES = {"PNG": "image/png", "JPEG": "image/jpeg", "GIF": "image/gif", "WebP": "image/webp"}

_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_SAMPLE = 65_536


@dataclass(frozen=True)
class AttachedText(Attachment):
    """An attached text file, with what the person should know of how it was read."""

    notes: tuple[str, ...] = ()
    whole_text: str = field(default="", repr=False)  # if `text` is only its start


class TooLarge(SetupError):
    """A file is past a limit. `cause` says which, without the path or the cure."""

    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"Cannot attach {path}: {problem}")
        self.cause = problem.partition(". ")[0]


class _Refused(Exception):
    """A file cannot be attached. The message gives the cause, then the cure."""


class _OverLimit(_Refused):
    """A refusal of a sound file, for its size."""


def read_attachment(
    path: Path, as_text: Callable[[str, bytes], Attachment] | None = None
) -> Attachment:
    """The file as text, an image or a PDF, by its content and whatever its suffix.

    `as_text` takes the name and bytes of any other file, in place of `text_attachment`.
    Raises TooLarge past a limit, and SetupError for any other file that no model can take.
    """
    try:
        return _attachment(inert(one_line(path.name)), _content(path), as_text or text_attachment)
    except OSError as error:
        problem = f"{error.strerror}. Check the path and its permissions."
    except _OverLimit as refusal:
        raise TooLarge(path, str(refusal)) from None
    except (_Refused, SelfmodError) as refusal:
        problem = str(refusal)
    raise SetupError(f"Cannot attach {path}: {problem}")


def notes_on(file: Attachment) -> tuple[str, ...]:
    """What to tell the person who attached it."""
    return file.notes if isinstance(file, AttachedText) else ()


def whole_text(file: Attachment) -> str:
    """All of its text, of which the model may be shown only the start."""
    return (isinstance(file, AttachedText) and file.whole_text) or file.text


def require_can_see(model: ModelInfo, attachments: Sequence[Attachment]) -> None:
    """Raise SetupError unless the model can take these attachments in one request."""
    require_may_send(marked((file.name, file.text) for file in attachments), model)
    for file in attachments:
        if file.kind not in model.sees:
            instead = "its text, or images of its pages" if "image" in model.sees else "its text"
            raise SetupError(
                f"{model.name} cannot see {file.kind}s, and {file.name} is one. "
                f"Attach {instead} instead, or use Claude."
            )
    _require_few_enough(model, attachments)
    needed = sum(file.tokens for file in attachments)
    room = model.prompt_room
    if needed > room:
        raise SetupError(
            f"What is attached may need {needed:,} tokens, and {model.name} has room for "
            f"{room:,}. Attach less, or {model.larger_window or 'use a larger model'}."
        )


def _require_few_enough(model: ModelInfo, attachments: Sequence[Attachment]) -> None:
    images = [file for file in attachments if file.kind == "image"]
    most = MAX_PAGES if model.context_tokens >= 1_000_000 else 100
    pages = sum(file.pages for file in attachments)
    for number, things in ((len(images), "images"), (pages, "PDF pages")):
        if number > most:
            raise SetupError(
                f"{number:,} {things} are attached, and {model.name} takes {most} in one "
                "request. Attach fewer at a time."
            )
    large = [file for file in images if file.edge > MAX_EDGE_AMONG_MANY]
    if large and len(images) > MANY_IMAGES:
        raise SetupError(
            f"Among more than {MANY_IMAGES} images, none may pass "
            f"{MAX_EDGE_AMONG_MANY:,} pixels a side, and {large[0].name} does. "
            "Attach fewer at a time, or scale them down."
        )
    size = sum(len(file.content) for file in attachments)
    if size > MAX_REQUEST_BYTES:
        raise SetupError(
            f"The attachments come to {megabytes(size)}, and the limit for a request is "
            f"{megabytes(MAX_REQUEST_BYTES)}. Attach fewer at a time."
        )


def _content(path: Path) -> bytes:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise _Refused("it is a folder. Attach the files in it one by one.")
    if not stat.S_ISREG(status.st_mode):
        raise _Refused("it is a pipe or a device. Save its content to a file, and attach that.")
    _require_size(status.st_size, MAX_REQUEST_BYTES, "a request", "Attach a part of it.")
    return path.read_bytes()


def _attachment(
    name: str, content: bytes, as_text: Callable[[str, bytes], Attachment]
) -> Attachment:
    formats = (key for key, start in _IMAGE_SIGNATURES.items() if re.match(start, content, re.S))
    format = next(formats, None)
    if format and format in _MEDIA_TYPES:
        return _image(name, content, format)
    if _is_pdf(content):
        return _pdf(name, content)
    if format:
        raise _Refused(f"models do not read {format} images. Convert it to JPEG or PNG.")
    return as_text(name, content)


def _image(name: str, content: bytes, format: str) -> Attachment:
    cure = "Scale it down, or save it as a JPEG of lower quality."
    _require_size(len(content), MAX_IMAGE_BYTES, "an image", cure)
    width, height = _image_size(content, format)
    if (edge := max(width, height)) > MAX_EDGE:
        raise _too_many_pixels(f"it is {width:,} by {height:,} pixels")
    patches = math.ceil(width / _PATCH) * math.ceil(height / _PATCH)
    tokens = min(patches, _MOST_PATCHES) * 11 // 10 + 4  # a tenth more than Claude counts
    return Attachment(name, "image", "", content, _MEDIA_TYPES[format], tokens, edge=edge)


def _image_size(content: bytes, format: str) -> tuple[int, int]:
    """The width and height in an image's header. No pixel is decoded."""
    from PIL import GifImagePlugin, Image, JpegImagePlugin, PngImagePlugin, WebPImagePlugin

    # Not `Image.open`, which refuses a huge image without telling its size.
    readers: dict[str, Callable[[io.BytesIO], Image.Image]] = {
        "PNG": PngImagePlugin.PngImageFile,
        "JPEG": JpegImagePlugin.JpegImageFile,
        "GIF": GifImagePlugin.GifImageFile,
        "WebP": WebPImagePlugin.WebPImageFile,
    }
    if format == "PNG":  # Pillow refuses metadata that is large or faulty, which viewers pass over
        content = content[:_PNG_HEADER_BYTES] + b"\0\0\0\0IDAT"
    try:
        with _silenced("PIL"), readers[format](io.BytesIO(content)) as image:
            return image.size
    except Image.DecompressionBombError:
        raise _too_many_pixels("it has too many pixels") from None
    except Exception:  # damaged input fails with errors of any class
        raise _Refused("the image is damaged. Save or download it again.") from None


def _too_many_pixels(cause: str) -> _OverLimit:
    return _OverLimit(
        f"{cause}, and the limit is {MAX_EDGE:,} a side. Scale it down, or cut it into parts."
    )


def _is_pdf(content: bytes) -> bool:
    """Whether it has a PDF's header, before which readers put up with a little junk."""
    at = content.find(b"%PDF-", 0, 1024)
    return at == 0 or (at > 0 and b"startxref" in content[-1024:])


def _pdf(name: str, content: bytes) -> Attachment:
    pages = _page_count(content)
    if pages is None:
        raise _Refused("the PDF is encrypted. Print it to a new PDF, and attach that.")
    if not pages:
        raise _Refused("no pages can be found in the PDF. Download it again, or print it anew.")
    if pages > MAX_PAGES:
        raise _OverLimit(
            f"it has {pages:,} pages, and the limit is {MAX_PAGES}. "
            "Attach only the pages that matter."
        )
    tokens = pages * _PAGE_TOKENS
    return Attachment(name, "PDF", "", content, "application/pdf", tokens, pages=pages)


def _page_count(content: bytes) -> int | None:
    """The number of pages in a PDF: 0 if it is damaged, and None if it is encrypted."""
    from pypdf import PdfReader

    # pypdf needs a clean start and end, and repairs the rest. It seeks the end mark byte by byte.
    content = content[content.find(b"%PDF-") :]
    body, keyword, tail = content.rpartition(b"startxref")
    offset = re.search(rb"(?m)^\s*(\d+)", tail[:200]) if keyword else None
    end = b"\nstartxref\n%s\n%%%%EOF\n" % (offset[1] if offset else b"0")
    stream = _TimedStream((body if keyword else content) + end)
    try:
        with _silenced("pypdf"):
            reader = PdfReader(stream)
            if reader.is_encrypted:
                return None
            tree: Any = reader.root_object["/Pages"]
            # The stated number spares a walk through every page of a file that has too many.
            stated = tree.get("/Count")
            return int(stated) if isinstance(stated, int) and stated > 0 else len(reader.pages)
    except (Exception, _OutOfTime):  # of any class, and also for a cipher that pypdf lacks
        return None if b"/Encrypt" in content else 0


class _OutOfTime(BaseException):
    """Not an Exception, which pypdf would catch so as to go on with the next object."""


class _TimedStream(io.BytesIO):
    """Bytes that stop their reader once it has used `_PDF_SECONDS` of processor time.

    pypdf limits what one compressed stream unpacks to, but a bomb can hold thousands of them.
    """

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self._deadline = time.thread_time() + _PDF_SECONDS

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        if whence == io.SEEK_SET and time.thread_time() > self._deadline:
            raise _OutOfTime
        return super().seek(offset, whence)


@contextmanager
def _silenced(library: str) -> Iterator[None]:
    """Keep a library's warnings and log lines about an odd file off the terminal."""
    import logging

    logging.getLogger(library).setLevel(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"):
        yield


def text_attachment(name: str, content: bytes, limit: int = MAX_TEXT_BYTES) -> AttachedText:
    found = decode(content[:limit], lenient=True)
    if found is None or (text := _plain(found)) is None:
        raise _Refused(
            "it is not text, a PDF, or a JPEG, PNG, GIF or WebP image. Export it as one of those."
        )
    cure = "Attach a part of it, or use `selfmod import` for a table."
    _require_size(len(content), limit, "text", cure)
    if not text.strip():
        raise _Refused("it is empty. Check that it was saved, or has finished downloading.")
    if guess := found.guess_note(name):
        return AttachedText(
            name, "text", text, notes=(f"{guess} If that is wrong, save it as UTF-8.",)
        )
    return AttachedText(name, "text", text)


def decoded(content: bytes) -> str | None:
    """The bytes as text with plain newlines, or None if they are not text."""
    found = decode(content, lenient=True)
    return _plain(found) if found else None


def _plain(found: Decoded) -> str | None:
    text = found.body
    if len(_CONTROL.findall(text, 0, _SAMPLE)) * 100 > min(len(text), _SAMPLE):
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _require_size(size: int, limit: int, what: str, cure: str) -> None:
    if size > limit:
        raise _OverLimit(
            f"it is {megabytes(size)}, and the limit for {what} is {megabytes(limit)}. {cure}"
        )


def megabytes(size: int) -> str:
    """A size for a message, rounded up so that one past a limit never looks equal to it."""
    return f"{-(-size // 100_000) / 10:,g} MB"
