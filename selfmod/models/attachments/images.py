"""An image's type and size, from its header."""

import math
import re
import struct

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
