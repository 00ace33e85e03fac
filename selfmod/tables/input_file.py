"""The file to be imported: reading it within the limit on size, and turning it into text."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from selfmod.decoding import decode, marked_encoding
from selfmod.errors import SelfmodError, SetupError
from selfmod.tables.table import MAX_FILE_BYTES, Remarks

_BINARY = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "a workbook",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}
_SAVE_AS = "Save it as CSV, and import that."


@dataclass(frozen=True)
class InputFile:
    """A file's name and bytes. A folder has a `path` and no bytes, and standard input no path."""

    name: str
    content: bytes = field(repr=False)
    encoding: str | None = None  # as the user gave it
    path: Path | None = None

    @classmethod
    def at(cls, path: Path, encoding: str | None = None) -> "InputFile":
        if path.is_dir():
            return cls(path.resolve().name, b"", encoding, path)
        try:
            with path.open("rb") as stream:
                return cls(path.name, _within_limit(stream), encoding, path)
        except OSError as error:
            raise SetupError(f"Cannot read {path}: {error.strerror}.") from error

    @classmethod
    def piped(cls, stream: BinaryIO, encoding: str | None = None) -> "InputFile":
        return cls("standard input", _within_limit(stream), encoding)

    def text(self, remarks: Remarks) -> str:
        """The text, in the encoding that was given or else the one detected."""
        content = self.content
        for start, what in _BINARY.items():
            if content.startswith(start):
                cure = "For a workbook, give --format workbook." if "book" in what else _SAVE_AS
                raise SelfmodError(f"It is {what}, not text. {cure}")
        encoding = self.encoding or marked_encoding(content)
        text = _decoded(content, encoding) if encoding else _detected(content, remarks)
        if "\0" in text:
            raise SelfmodError(f"It is a binary file, not text. {_SAVE_AS}")
        return text.lstrip("\ufeff").removesuffix("\x1a")

    def table_text(self, remarks: Remarks) -> str:
        """The text of CSV or JSON, without the code fence that copying from a chat leaves."""
        text = self.text(remarks)
        if re.match(r"\s*<(\?xml|!doctype|html|table)", text, re.IGNORECASE):
            raise SelfmodError(f"It is HTML or XML. {_SAVE_AS}")
        opening = re.match(r"```\w*(?=\r?\n)", text)
        return text[opening.end() :].rstrip().removesuffix("```") if opening else text


def _within_limit(stream: BinaryIO) -> bytes:
    content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise SelfmodError(f"It is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")
    return content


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
    if guess := decoded.guess_note():
        remarks.note(f"{guess} If that is wrong, give --encoding.")
    return decoded.text
