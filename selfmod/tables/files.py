"""From a file's name and bytes to its format and its text."""

import re
from pathlib import PurePath
from typing import BinaryIO

from selfmod.decoding import decode
from selfmod.errors import SelfmodError, SetupError
from selfmod.tables.formats import FORMATS
from selfmod.tables.table import MAX_FILE_BYTES, Remarks, quoted

_BINARY = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}
_SAVE_AS = "Save it as CSV, and import that."


def format_of(name: str) -> str | None:
    """The format that a file's suffix stands for, if any."""
    suffix = PurePath(name).suffix.lower()
    return next((key for key, format in FORMATS.items() if suffix in format.suffixes), None)


def format_in(text: str) -> str:
    """The format that the text seems to have, for a file whose name does not say."""
    return "json" if re.match(r'\s*(\{\s*["}]|\[\s*[-\d"{\[\]])', text) else "csv"


def read_text(file: BinaryIO, encoding: str | None, remarks: Remarks) -> str:
    """The file's text, in `encoding` or else the one detected. What is no table is refused."""
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise SelfmodError(f"It is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")
    for start, what in _BINARY.items():
        if content.startswith(start):
            raise SelfmodError(f"It is {what}, not text. {_SAVE_AS}")
    text = _decoded(content, encoding) if encoding else _detected(content, remarks)
    if "\0" in text:
        raise SelfmodError(f"It is a binary file, not text. {_SAVE_AS}")
    if re.match(r"\s*<(\?xml|!doctype|html|table)", text, re.IGNORECASE):
        raise SelfmodError(f"It is HTML or XML. {_SAVE_AS}")
    return _unfenced(text.lstrip("\ufeff").removesuffix("\x1a"))


def _unfenced(text: str) -> str:
    """The text without the code fence that copying from a chat leaves. Lines keep their numbers."""
    opening = re.match(r"```\w*(?=\r?\n)", text)
    return text[opening.end() :].rstrip().removesuffix("```") if opening else text


def _decoded(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding)
    except LookupError:
        raise SetupError(f"--encoding takes a name such as cp1252, not {encoding}.") from None
    except UnicodeError as error:
        line = content.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise SelfmodError(
            f"Line {line:,} is not {encoding}. Give the file's encoding with --encoding."
        ) from error


def _detected(content: bytes, remarks: Remarks) -> str:
    decoded = decode(content)
    if decoded is None:
        raise SelfmodError(
            "It is a binary file, or text in an unknown encoding. Save it as CSV in UTF-8, "
            "or give its encoding with --encoding."
        )
    text, encoding = decoded
    example = re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)
    if example and not encoding.startswith("utf"):
        remarks.note(
            f"The file is not UTF-8, and was read as {encoding}, as in {quoted(example[0])}. "
            "If that is wrong, give --encoding."
        )
    return text
