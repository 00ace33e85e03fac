import os

import pytest
from sample_files import gif, jpeg, pdf, png, webp

from selfmod.errors import SetupError
from selfmod.models.attachments import read_attachment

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
    ("content", "media_type"),
    [
        (png(280, 560), "image/png"),
        (jpeg(280, 560), "image/jpeg"),
        (gif(560, 280), "image/gif"),
        *((webp(280, 560, form), "image/webp") for form in (b"VP8 ", b"VP8L", b"VP8X")),
    ],
    ids=range(6),
)
def test_images(attach, content, media_type):
    found = attach(content)
    assert (found.kind, found.media_type, found.content) == ("image", media_type, content)
    assert (found.edge, found.content_tokens) == (560, 224)


def test_the_tokens_of_a_large_photo_are_those_of_it_shrunk(attach):
    assert 4_784 < attach(jpeg(8000, 6000)).tokens < 5_400


def test_pages(attach):
    revised = pdf(3) + b"2 0 obj\n<</Type/Pages/Count 2/Kids[4 0 R 5 0 R]>>\nendobj\n%%EOF"
    indirect = pdf(3).replace(b"/Count 3", b"/Count 77 0 R")
    files = pdf(1), pdf(600, packed=True), b"\r\n" + pdf(4), revised, indirect
    assert [attach(each).pages for each in files] == [1, 600, 4, 2, 3]


REFUSED = {
    "is empty": b"",
    "is empty. Check": "\r\n".encode("utf-16"),
    "HEIC images. Convert it to JPEG": b"\0\0\0\x18ftypheic\0\0\0\0",
    "TIFF": b"II*\0\x08\0\0\0",
    "not text, a PDF": b"PK\x03\x04\x14\0\0\0",
    "Export it": bytes(1000),
    "image is damaged": png()[:18],
    "damaged. Save": jpeg(10, 10)[:12],
    "8,001 by 1 pixels, and the limit is 8,000": png(8001, 1),
    "7.6 MB, and the limit for an image is 7.5 MB": png() + bytes(7_500_000),
    "limit for text is 5 MB": b"a,b\n" * 1_300_000,
    "601 pages, and the limit is 600": pdf(601, packed=True),
    "encrypted": pdf(trailer=b"/Encrypt 9 0 R"),
    "no pages": pdf(packed=True)[:90],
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
