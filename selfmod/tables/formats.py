"""The file formats that `import` and `export` know, and from a file to its format and its text.

A new format is a module like `csv_format`, a row in FORMATS, and a choice of `--format`. A reader
only finds the rows: giving them types, and skipping repeats, is the same for every format. Readers
are given text: `read_text` refuses binary files and XML first. The tests round-trip every row.
"""

import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath
from typing import BinaryIO

from selfmod.decoding import decode, marked_encoding
from selfmod.errors import SelfmodError, SetupError
from selfmod.models.interface import Progress
from selfmod.source.values import Value
from selfmod.tables.csv_format import read_csv, write_csv
from selfmod.tables.json_format import read_json, write_json, write_json_lines
from selfmod.tables.table import MAX_FILE_BYTES, Destination, Remarks, Table, quoted

# From a file's text to its rows. A fault is a SelfmodError that names the line.
Reader = Callable[[str, Destination, Remarks], Generator[Progress, None, Table]]
# From a collection's name and value to a file's text, in a piece for about each row.
Writer = Callable[[str, Value], Iterator[str]]


@dataclass(frozen=True)
class TableFormat:
    """A kind of file: the suffixes that it goes by, and how it is read and written."""

    suffixes: tuple[str, ...]
    read: Reader
    write: Writer


FORMATS = {
    "csv": TableFormat(
        (".csv",), partial(read_csv, usual_delimiter=","), partial(write_csv, delimiter=",")
    ),
    "tsv": TableFormat(
        (".tsv", ".tab"),
        partial(read_csv, usual_delimiter="\t"),
        partial(write_csv, delimiter="\t"),
    ),
    "json": TableFormat((".json",), partial(read_json, is_lines=False), write_json),
    "jsonl": TableFormat(
        (".jsonl", ".ndjson"), partial(read_json, is_lines=True), write_json_lines
    ),
}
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
    encoding = encoding or marked_encoding(content)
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


def written(name: str, collection: Value, format: str) -> Generator[Progress, None, str]:
    """The collection called `name`, as the text of a file in this format."""
    pieces: list[str] = []
    for piece in FORMATS[format].write(name, collection):
        if len(pieces) % 2_000 == 0:
            yield Progress("Writing the rows", len(pieces), len(collection.items))
        pieces.append(piece)
    return "".join(pieces)
