"""From a path to an attachment. The content tells its kind, whatever the suffix."""

import stat
from pathlib import Path

from selfmod.errors import SetupError
from selfmod.models.attachments import images, limits, pdfs, texts
from selfmod.models.attachments.limits import megabytes
from selfmod.models.interface import Attachment
from selfmod.text import inert, one_line


class _Refused(Exception):
    """The cause, then the cure."""


class _PastALimit(_Refused):
    pass


class TooLarge(SetupError):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(f"Cannot attach {path}: {problem}")
        self.cause = problem.partition(". ")[0]


def read_attachment(path: Path) -> Attachment:
    try:
        return _attachment(inert(one_line(path.name)), _content(path))
    except OSError as error:
        problem = f"{error.strerror}. Check the path and its permissions."
    except _PastALimit as refusal:
        raise TooLarge(path, str(refusal)) from None
    except _Refused as refusal:
        problem = str(refusal)
    raise SetupError(f"Cannot attach {path}: {problem}")


def _content(path: Path) -> bytes:
    status = path.stat()
    if stat.S_ISDIR(status.st_mode):
        raise _Refused("it is a folder. Attach the files in it one by one.")
    if not stat.S_ISREG(status.st_mode):
        raise _Refused("it is a pipe or a device. Save its content to a file, and attach that.")
    _require_size(status.st_size, limits.MAX_REQUEST_BYTES, "a request", "Attach a part of it.")
    return path.read_bytes()


def _attachment(name: str, content: bytes) -> Attachment:
    if media_type := images.image_type(content):
        return _image(name, content, media_type)
    if pdfs.is_pdf(content):
        return _pdf(name, content)
    if unsupported := images.unsupported_format(content):
        raise _Refused(f"models do not read {unsupported} images. Convert it to JPEG or PNG.")
    return _text(name, content)


def _image(name: str, content: bytes, media_type: str) -> Attachment:
    cure = "Scale it down, or save it as a JPEG of lower quality."
    _require_size(len(content), limits.MAX_IMAGE_BYTES, "an image", cure)
    width, height = images.image_size(content, media_type)
    if not (width and height):
        raise _Refused("the image is damaged. Save or download it again.")
    if max(width, height) > limits.MAX_EDGE:
        raise _PastALimit(
            f"it is {width:,} by {height:,} pixels, and the limit is {limits.MAX_EDGE:,} a side. "
            "Scale it down, or cut it into parts."
        )
    tokens = images.image_tokens(width, height)
    return Attachment(name, "image", "", content, media_type, tokens, edge=max(width, height))


def _pdf(name: str, content: bytes) -> Attachment:
    if pdfs.is_encrypted(content):
        raise _Refused("the PDF is encrypted. Print it to a new PDF, and attach that.")
    pages = pdfs.page_count(content)
    if not pages:
        raise _Refused("no pages can be found in the PDF. Download it again, or print it anew.")
    if pages > limits.MAX_PAGES:
        raise _PastALimit(
            f"it has {pages:,} pages, and the limit is {limits.MAX_PAGES}. "
            "Attach only the pages that matter."
        )
    tokens = pages * pdfs.PAGE_TOKENS
    return Attachment(name, "PDF", "", content, "application/pdf", tokens, pages=pages)


def _text(name: str, content: bytes) -> Attachment:
    text = texts.decoded(content[: limits.MAX_TEXT_BYTES])
    if text is None:
        raise _Refused(
            "it is not text, a PDF, or a JPEG, PNG, GIF or WebP image. Export it as one of those."
        )
    cure = "Attach a part of it, or use `selfmod import` for a table."
    _require_size(len(content), limits.MAX_TEXT_BYTES, "text", cure)
    if not text.strip():
        raise _Refused("it is empty. Check that it was saved, or has finished downloading.")
    return Attachment(name, "text", text)


def _require_size(size: int, limit: int, what: str, cure: str) -> None:
    if size > limit:
        raise _PastALimit(
            f"it is {megabytes(size)}, and the limit for {what} is {megabytes(limit)}. {cure}"
        )
