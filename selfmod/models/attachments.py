"""Files that go with a request: reading them, and whether a model can take them."""

import math
import re
import stat
import struct
import zlib
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from selfmod.decoding import decode
from selfmod.errors import SetupError
from selfmod.models.interface import Attachment, ModelInfo
from selfmod.models.local_only import marked, require_may_send
from selfmod.text import inert, one_line

# PART: What the Messages API accepts. Its limits on bytes are for base64, which is a third larger.

MAX_TEXT_BYTES = 5_000_000  # more than any window holds
MAX_IMAGE_BYTES = 7_500_000
MAX_REQUEST_BYTES = 90_000_000  # leaves room for the rest of the prompt
MAX_EDGE = 8_000
MANY_IMAGES, MAX_EDGE_AMONG_MANY = 20, 2_000
MAX_PAGES = 600  # and as many images


def most_pages(window: int) -> int:
    return MAX_PAGES if window >= 1_000_000 else 100


def megabytes(size: int) -> str:
    return f"{-(-size // 100_000) / 10:,g} MB"


# PART: An image's type and size, from its header.

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}
_UNSUPPORTED = {
    "AVIF": rb"....ftypavi[fs]",
    "HEIC": rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    "TIFF": rb"II\*\0|MM\0\*",
    "BMP": rb"BM....\0\0\0\0",
}
_JPEG_FRAMES = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PATCH = 28  # Claude makes a token of each square this wide
_MOST_PATCHES = 4_784  # and shrinks an image that has more


def image_type(content: bytes) -> str | None:
    return _matching(_SIGNATURES, content)


def unsupported_format(content: bytes) -> str | None:
    return _matching(_UNSUPPORTED, content)


def _matching(signatures: dict[str, bytes], content: bytes) -> str | None:
    found = (name for name, start in signatures.items() if re.match(start, content, re.DOTALL))
    return next(found, None)


def image_size(content: bytes, media_type: str) -> tuple[int, ...]:
    """Width and height, or zeros if the header is damaged."""
    try:
        match media_type:
            case "image/png":
                return struct.unpack_from(">II", content, 16)
            case "image/gif":
                return struct.unpack_from("<HH", content, 6)
            case "image/jpeg":
                return _jpeg_size(content)
        return _webp_size(content)
    except struct.error:
        return 0, 0


def _jpeg_size(content: bytes) -> tuple[int, int]:
    """Segment by segment, since a photo's EXIF data holds a thumbnail with a size of its own."""
    at = 2
    while (at := content.find(b"\xff", at)) >= 0:
        marker, length = struct.unpack_from(">BH", content, at + 1)
        if marker in _JPEG_FRAMES:
            height, width = struct.unpack_from(">HH", content, at + 5)
            return width, height
        at += 1 if marker == 0xFF else 2 + length
    return 0, 0


def _webp_size(content: bytes) -> tuple[int, int]:
    match content[12:16]:
        case b"VP8 ":
            width, height = struct.unpack_from("<HH", content, 26)
            return width & 0x3FFF, height & 0x3FFF
        case b"VP8L":
            (bits,) = struct.unpack_from("<I", content, 21)
            return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
        case b"VP8X":
            across, down = struct.unpack_from("3s3s", content, 24)
            return int.from_bytes(across, "little") + 1, int.from_bytes(down, "little") + 1
    return 0, 0


def image_tokens(width: int, height: int) -> int:
    """A tenth more than Claude counts."""
    patches = math.ceil(width / _PATCH) * math.ceil(height / _PATCH)
    return min(patches, _MOST_PATCHES) * 11 // 10 + 4


# PART: As much of a PDF's structure as it takes to count its pages.

PAGE_TOKENS = 5_000  # a dense page is read twice: about 3,000 as text and 1,600 as an image
_MOST_UNPACKED_BYTES = 64_000_000
_ENCRYPTED = re.compile(rb"/Encrypt\s*(?:<<|\d+\s+\d+\s+R)")
_TYPE = re.compile(rb"/Type\s*/(Pages|Page|ObjStm)\b")
_COUNT = re.compile(rb"/Count\s+(\d{1,9})\b(?!\s+\d+\s+R)")
_FIRST = re.compile(rb"/First\s+(\d{1,9})")


def is_pdf(content: bytes) -> bool:
    """Readers put up with a little junk before the header."""
    at = content.find(b"%PDF-", 0, 1024)
    return at == 0 or (at > 0 and b"startxref" in content[-1024:])


def is_encrypted(content: bytes) -> bool:
    return bool(_ENCRYPTED.search(content))


def page_count(content: bytes) -> int:
    """What the root of the page tree says. An edited file has several, and the last holds."""
    stated = seen = 0
    for each in _objects(content):
        kind = _type_of(each)
        seen += kind == b"Page"
        if kind == b"Pages" and b"/Parent" not in each and (count := _COUNT.search(each)):
            stated = int(count[1])
    return stated or seen


def _type_of(dictionary: bytes) -> bytes | None:
    found = _TYPE.search(dictionary)
    return found[1] if found else None


def _objects(content: bytes) -> Iterator[bytes]:
    room = _MOST_UNPACKED_BYTES
    for each in content.split(b"endobj"):
        dictionary, _, stream = each.partition(b"stream")
        yield dictionary
        if room > 0 and _type_of(dictionary) == b"ObjStm" and (first := _FIRST.search(dictionary)):
            packed = stream.lstrip(b"\r\n")
            unpacked = _inflated(packed, room) if b"/FlateDecode" in dictionary else packed
            room -= len(unpacked)
            yield from _members(unpacked, int(first[1]))


def _inflated(packed: bytes, most: int) -> bytes:
    try:
        return zlib.decompressobj().decompress(packed, most)
    except zlib.error:
        return b""


def _members(stream: bytes, first: int) -> Iterator[bytes]:
    """An object stream starts with the number and the offset of each object in it."""
    starts = sorted(first + int(each) for each in re.findall(rb"\d{1,9}", stream[:first])[1::2])
    return (stream[start:end] for start, end in pairwise([*starts, len(stream)]))


# PART: Telling text from other bytes.

_CONTROL = re.compile("[\x00-\x06\x0e-\x19\x1c-\x1f]")
_SAMPLE = 65_536


def decoded(content: bytes) -> str | None:
    """With plain newlines. None if it is not text."""
    if _is_damaged_utf8(content):
        text = content.decode("utf-8-sig", "replace")
    elif found := decode(content):
        text = found.text.removeprefix("\ufeff")
    else:
        return None
    if "\0" in text or len(_CONTROL.findall(text, 0, _SAMPLE)) * 100 > min(len(text), _SAMPLE):
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _is_damaged_utf8(content: bytes) -> bool:
    """One damaged byte must not garble every accent."""
    text = content.decode(errors="replace")
    broken = text.count("\ufffd")
    sound = len(text) - len(text.encode("ascii", "ignore")) - broken
    return 0 < 2 * broken <= sound


# PART: From a path to an attachment. The content tells its kind, whatever the suffix.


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
    _require_size(status.st_size, MAX_REQUEST_BYTES, "a request", "Attach a part of it.")
    return path.read_bytes()


def _attachment(name: str, content: bytes) -> Attachment:
    if media_type := image_type(content):
        return _image(name, content, media_type)
    if is_pdf(content):
        return _pdf(name, content)
    if unsupported := unsupported_format(content):
        raise _Refused(f"models do not read {unsupported} images. Convert it to JPEG or PNG.")
    return _text(name, content)


def _image(name: str, content: bytes, media_type: str) -> Attachment:
    cure = "Scale it down, or save it as a JPEG of lower quality."
    _require_size(len(content), MAX_IMAGE_BYTES, "an image", cure)
    width, height = image_size(content, media_type)
    if not (width and height):
        raise _Refused("the image is damaged. Save or download it again.")
    if max(width, height) > MAX_EDGE:
        raise _PastALimit(
            f"it is {width:,} by {height:,} pixels, and the limit is {MAX_EDGE:,} a side. "
            "Scale it down, or cut it into parts."
        )
    tokens = image_tokens(width, height)
    return Attachment(name, "image", "", content, media_type, tokens, edge=max(width, height))


def _pdf(name: str, content: bytes) -> Attachment:
    if is_encrypted(content):
        raise _Refused("the PDF is encrypted. Print it to a new PDF, and attach that.")
    pages = page_count(content)
    if not pages:
        raise _Refused("no pages can be found in the PDF. Download it again, or print it anew.")
    if pages > MAX_PAGES:
        raise _PastALimit(
            f"it has {pages:,} pages, and the limit is {MAX_PAGES}. "
            "Attach only the pages that matter."
        )
    tokens = pages * PAGE_TOKENS
    return Attachment(name, "PDF", "", content, "application/pdf", tokens, pages=pages)


def _text(name: str, content: bytes) -> Attachment:
    text = decoded(content[:MAX_TEXT_BYTES])
    if text is None:
        raise _Refused(
            "it is not text, a PDF, or a JPEG, PNG, GIF or WebP image. Export it as one of those."
        )
    cure = "Attach a part of it, or use `selfmod import` for a table."
    _require_size(len(content), MAX_TEXT_BYTES, "text", cure)
    if not text.strip():
        raise _Refused("it is empty. Check that it was saved, or has finished downloading.")
    return Attachment(name, "text", text)


def _require_size(size: int, limit: int, what: str, cure: str) -> None:
    if size > limit:
        raise _PastALimit(
            f"it is {megabytes(size)}, and the limit for {what} is {megabytes(limit)}. {cure}"
        )


# PART: Whether a model can take these attachments in one request.


def require_can_see(traits: ModelInfo, attachments: Sequence[Attachment]) -> None:
    require_may_send(marked((file.name, file.text) for file in attachments), traits)
    for each in attachments:
        if each.kind not in traits.sees:
            instead = "its text, or images of its pages" if "image" in traits.sees else "its text"
            raise SetupError(
                f"{traits.name} cannot see {each.kind}s, and {each.name} is one. "
                f"Attach {instead} instead, or use Claude."
            )
    _require_few_enough(traits, attachments)
    needed = sum(each.tokens for each in attachments)
    room = traits.prompt_room
    if needed > room:
        raise SetupError(
            f"What is attached may need {needed:,} tokens, and {traits.name} has room for "
            f"{room:,}. Attach less, or use a larger model."
        )


def _require_few_enough(traits: ModelInfo, attachments: Sequence[Attachment]) -> None:
    images = [each for each in attachments if each.kind == "image"]
    most = most_pages(traits.context_tokens)
    pages = sum(each.pages for each in attachments)
    for number, things in ((len(images), "images"), (pages, "PDF pages")):
        if number > most:
            raise SetupError(
                f"{number:,} {things} are attached, and {traits.name} takes {most} in one "
                "request. Attach fewer at a time."
            )
    large = [each for each in images if each.edge > MAX_EDGE_AMONG_MANY]
    if large and len(images) > MANY_IMAGES:
        raise SetupError(
            f"Among more than {MANY_IMAGES} images, none may pass "
            f"{MAX_EDGE_AMONG_MANY:,} pixels a side, and {large[0].name} does. "
            "Attach fewer at a time, or scale them down."
        )
    size = sum(len(each.content) for each in attachments)
    if size > MAX_REQUEST_BYTES:
        raise SetupError(
            f"The attachments come to {megabytes(size)}, and the limit for a request is "
            f"{megabytes(MAX_REQUEST_BYTES)}. Attach fewer at a time."
        )


# PART: Files that go with a request.

__all__ = ["Attachment", "TooLarge", "read_attachment", "require_can_see"]
