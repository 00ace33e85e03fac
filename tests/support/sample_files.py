"""Tiny images and PDFs. The PNG is whole; the rest have only the parts that selfmod reads."""

import struct
import zlib


def png(width=2, height=3):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    rows = zlib.compress(bytes((1 + (width + 7) // 8) * height))
    header = struct.pack(">IIBBBBB", width, height, 1, 0, 0, 0, 0)
    return (
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def jpeg(width, height):
    """Progressive, and with a thumbnail before its own size, as a photo has."""

    def segment(marker, body):
        return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body

    thumbnail = b"\xff\xd8" + segment(0xC0, struct.pack(">BHH", 8, 12, 16))
    frame = segment(0xC2, struct.pack(">BHH", 8, height, width))
    return b"\xff\xd8" + segment(0xE1, b"Exif\0\0" + thumbnail) + b"\xff" + frame + b"\xff\xd9"


def gif(width, height):
    return b"GIF89a" + struct.pack("<HH", width, height) + b"\0\0\0;"


def webp(width, height, form):
    body = {
        b"VP8 ": b"\0\0\0\x9d\x01\x2a" + struct.pack("<HH", width, height),
        b"VP8L": b"\x2f" + struct.pack("<I", width - 1 | height - 1 << 14),
        b"VP8X": bytes(4) + (width - 1).to_bytes(3, "little") + (height - 1).to_bytes(3, "little"),
    }[form]
    chunk = form + struct.pack("<I", len(body)) + body
    return b"RIFF" + struct.pack("<I", len(chunk) + 4) + b"WEBP" + chunk


def pdf(pages=1, packed=False, trailer=b""):
    """`packed` puts the objects in a compressed stream, as most writers do."""
    kids = b" ".join(b"%d 0 R" % (4 + n) for n in range(pages))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R/Outlines 3 0 R>>",
        b"<</Count %d/Kids[%b]/Type /Pages>>" % (pages, kids),
        b"<</Type/Outlines/Count 999>>",
        *[b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 72 72]>>"] * pages,
    ]
    if packed:
        index, body = b"", b""
        for number, each in enumerate(objects, 1):
            index, body = index + b"%d %d " % (number, len(body)), body + each
        head = b"<</Type/ObjStm/N %d/First %d/Filter/FlateDecode>>" % (len(objects), len(index))
        objects = [head + b"\nstream\r\n" + zlib.compress(index + body) + b"\nendstream"]
    written = b"".join(b"%d 0 obj\n%b\nendobj\n" % pair for pair in enumerate(objects, 1))
    return (
        b"%PDF-1.5\n" + written + b"trailer<</Root 1 0 R" + trailer + b">>\nstartxref\n0\n%%EOF\n"
    )
