"""What a file is attached as, and which files are refused."""

import io
import os
import struct
import warnings
import zlib

import pytest
from PIL.PngImagePlugin import PngInfo
from pypdf import PdfWriter
from sample_files import image, pdf, png

from selfmod.errors import SetupError
from selfmod.models import attachments
from selfmod.models.attachments import TooLarge, read_attachment

RECEIPT = "Café crème\n4,50 €\n"
RUSSIAN = "Молоко, сметана и батон\n"


@pytest.fixture
def attach(tmp_path):
    def read(content, name="receipt.txt"):
        (tmp_path / name).write_bytes(content)
        return read_attachment(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_in_any_usual_encoding(attach, encoding):
    found = attach(RECEIPT.replace("\n", "\r\n").encode(encoding), "receipt.png")
    assert (found.name, found.kind, found.text) == ("receipt.png", "text", RECEIPT)


def test_text_that_looks_like_something_else(attach):
    assert attach(RUSSIAN.encode("cp1251")).text == RUSSIAN
    assert attach("牛乳とパンを買いました".encode("cp932")).text == "牛乳とパンを買いました"
    assert attach(RECEIPT.encode() + b"\xff").text == RECEIPT + "\ufffd"
    for text in ("A PDF starts with %PDF-1.4", "BMW service", "\x1b[1mTotal\x1b[0m\f"):
        assert attach(text.encode()).text == text


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("png", {}),
        ("jpeg", {"progressive": True, "exif": b"Exif\0\0" + image("JPEG", 16, 12)}),
        ("gif", {}),
        ("webp", {}),
        ("webp", {"lossless": True}),
        ("webp", {"mode": "RGBA"}),
    ],
)
def test_images(attach, format, options):
    content = image(format, 280, 560, **options)
    found = attach(content)
    assert (found.kind, found.media_type, found.content) == ("image", f"image/{format}", content)
    assert (found.edge, found.content_tokens) == (560, 224)


def test_a_png_may_hold_much_metadata(attach):
    metadata = PngInfo()
    metadata.add_text("profile", "0" * 2_000_000, zip=True)
    assert attach(image("PNG", 2, 3, pnginfo=metadata)).edge == 3


def test_a_png_may_have_metadata_with_a_wrong_checksum(attach):
    content = png()
    assert attach(content[:33] + b"\0\0\0\3tEXta\0b????" + content[33:]).edge == 3


def png_claiming(width, height):
    content = png()
    header = b"IHDR" + struct.pack(">II", width, height) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


def webp_claiming(width, height):
    content = image("WebP", 2, 3, lossless=True)
    return content[:21] + struct.pack("<I", width - 1 | height - 1 << 14) + content[25:]


def test_an_image_that_would_unpack_to_gigabytes_is_too_large(attach):
    with pytest.raises(TooLarge, match="90,000 by 90,000 pixels"):
        attach(png_claiming(90_000, 90_000))
    with pytest.raises(TooLarge, match="pixels, and the limit is 8,000"):
        attach(webp_claiming(16_000, 16_000))


def test_the_tokens_of_a_large_photo_are_those_of_it_shrunk(attach):
    assert 4_784 < attach(png_claiming(8000, 6000)).tokens < 5_400


def packed_pdf(pages):
    """With its objects in a compressed stream, as most writers have them and pypdf does not."""
    kids = b" ".join(b"%d 0 R" % (4 + n) for n in range(pages))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R/Outlines 3 0 R>>",
        b"<</Count %d/Kids[%b]/Type/Pages>>" % (pages, kids),
        b"<</Type/Outlines/Count 999>>",
        *[b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 72 72]>>"] * pages,
    ]
    index, body = b"", b""
    for number, written in enumerate(objects, 1):
        index, body = index + b"%d %d " % (number, len(body)), body + written
    stream = zlib.compress(index + body)
    return (
        b"%%PDF-1.5\n9999 0 obj\n<</Type/ObjStm/N %d/First %d/Filter/FlateDecode/Length %d>>\n"
        b"stream\n%b\nendstream\nendobj\ntrailer<</Root 1 0 R>>\nstartxref\n3\n%%%%EOF\n"
    ) % (len(objects), len(index), len(stream), stream)


def test_pages(attach):
    writer, revised = PdfWriter(io.BytesIO(pdf(3)), incremental=True), io.BytesIO()
    writer.remove_page(0)
    writer.write(revised)
    assert attach(pdf(1)).pages == 1
    assert attach(packed_pdf(600)).pages == 600
    assert attach(revised.getvalue()).pages == 2


SLIGHTLY_WRONG = {
    "junk before": b"\r\n" + pdf(3),
    "junk after": pdf(3) + bytes(5_000),
    "no end mark": pdf(3).replace(b"%%EOF", b""),
    "no offset of the table": pdf(3).rpartition(b"startxref")[0],
    "the offset on one line": pdf(3).replace(b"\nstartxref\n", b" startxref "),
    "a comment before the offset": pdf(3).replace(b"startxref\n", b"startxref\n% here\n"),
    "padding for an end mark": pdf(3).replace(b"\n%%EOF\n", bytes(9)),
    "no count": pdf(3).replace(b"/Count 3", b" " * 8),
    "a count that is elsewhere": pdf(3).replace(b"/Count 3", b"/Count 77 0 R"),
}


@pytest.mark.parametrize("fault", SLIGHTLY_WRONG)
def test_a_pdf_that_readers_put_up_with_is_taken_quietly(attach, caplog, fault):
    assert attach(SLIGHTLY_WRONG[fault]).pages == 3
    assert not caplog.records


def test_an_odd_image_is_taken_quietly(attach):
    with warnings.catch_warnings(record=True, action="always") as warned:
        assert attach(image("JPEG", 2, 3, exif=b"Exif\0\0II*\0\x08\0\0\0\xff\xff")).edge == 3
    assert not warned


def test_a_pdf_gets_only_so_much_time(attach, monkeypatch):
    monkeypatch.setattr(attachments, "_PDF_SECONDS", -1)
    with pytest.raises(SetupError, match="no pages"):
        attach(packed_pdf(1))


REFUSED = {
    "is empty": b"",
    "is empty. Check": "\r\n".encode("utf-16"),
    "HEIC images. Convert it to JPEG": b"\0\0\0\x18ftypheic\0\0\0\0",
    "TIFF": b"II*\0\x08\0\0\0",
    "not text, a PDF": b"PK\x03\x04\x14\0\0\0",
    "Export it": bytes(1000),
    "image is damaged": png()[:18],
    "damaged. Save": image("JPEG", 10, 10)[:12],
    "download it again": image("WebP", 10, 10)[:-4],
    "8,001 by 1 pixels, and the limit is 8,000": png(8001, 1),
    "7.6 MB, and the limit for an image is 7.5 MB": png() + bytes(7_500_000),
    "limit for text is 5 MB": b"a,b\n" * 1_300_000,
    "601 pages, and the limit is 600": packed_pdf(601),
    "encrypted": pdf(user_password="secret"),
    "is encrypted": pdf(user_password="", owner_password="secret"),
    "PDF is encrypted": pdf(user_password="secret").replace(b"/Standard", b"/Vendors1"),
    "no pages": packed_pdf(1)[:90],
    "no pages can": pdf(0),
    "no pages can be": pdf(9)[:-400],
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals_name_the_file_and_the_cause(attach, cause):
    with pytest.raises(SetupError, match=f"Cannot attach .*receipt.txt: .*{cause}"):
        attach(REFUSED[cause])


def test_what_is_no_ordinary_file(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with open(tmp_path / "film", "wb") as film:
        film.truncate(10**10)
    causes = {"missing": "No such file", ".": "a folder", "pipe": "a pipe", "film": "10,000 MB"}
    for name, cause in causes.items():
        with pytest.raises(SetupError, match=cause):
            read_attachment(tmp_path / name)
