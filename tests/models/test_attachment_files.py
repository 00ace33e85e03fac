"""What a file is attached as, and which files are refused."""

import os

import pytest

from selfmod.errors import SetupError
from selfmod.models.attachments import read_attachment
from selfmod.models.conversion.run import convertible_format

RECEIPT = "Café crème\n4,50 €\n"
RUSSIAN = "Молоко, сметана и батон\n"


@pytest.fixture
def attach(tmp_path):
    def read(content, name="receipt.txt"):
        (tmp_path / name).write_bytes(content)
        assert convertible_format(tmp_path / name) is None
        return read_attachment(tmp_path / name)

    return read


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_in_any_usual_encoding(attach, encoding):
    found = attach(RECEIPT.replace("\n", "\r\n").encode(encoding), "receipt.png")
    assert (found.name, found.text) == ("receipt.png", RECEIPT)


def test_text_that_looks_like_something_else(attach):
    assert attach(RUSSIAN.encode("cp1251")).text == RUSSIAN
    assert attach("牛乳とパンを買いました".encode("cp932")).text == "牛乳とパンを買いました"
    assert attach(RECEIPT.encode() + b"\xff").text == RECEIPT + "\ufffd"
    for text in ("A PDF starts with %PDF-1.4", "BMW service", "\x1b[1mTotal\x1b[0m\f"):
        assert attach(text.encode()).text == text


REFUSED = {
    "is empty": b"",
    "is empty. Check": "\r\n".encode("utf-16"),
    "not text, an image": b"PK\x03\x04\x14\0\0\0",
    "Export it": bytes(1000),
    "limit for text is 5 MB": b"a,b\n" * 1_300_000,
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
        assert convertible_format(tmp_path / name) is None
        with pytest.raises(SetupError, match=cause):
            read_attachment(tmp_path / name)
