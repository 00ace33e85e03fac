"""As much of a PDF's structure as it takes to count its pages."""

import re
import zlib
from collections.abc import Iterator
from itertools import pairwise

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
