"""From a file's bytes to its text and its format."""

import codecs
import re
from pathlib import PurePath
from typing import BinaryIO

from selfmod.errors import SelfmodError, SetupError
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.tables.table import Remarks, quoted

MAX_FILE_BYTES = MAX_PROGRAM_BYTES
_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".json": "json",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
}
_BINARY = {
    b"PK\x03\x04": "a spreadsheet or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"%PDF-": "a PDF",
    b"\x1f\x8b": "a gzip archive",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
}
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_WESTERN = "cp1252"
_WINDOWS = [f"cp{page}" for page in (1252, 1250, 1251, 1253, 1254, 1255, 1256, 1257, 932, 949)]
_CANDIDATES = [*_WINDOWS, "gb18030", "big5", "utf_16_le", "utf_16_be"]
_SAVE_AS = "Save it as CSV, and import that."


def format_of(name: str) -> str | None:
    return _FORMATS.get(PurePath(name).suffix.lower())


def format_in(text: str) -> str:
    """For a file whose name does not say."""
    return "json" if re.match(r'\s*(\{\s*["}]|\[\s*[-\d"{\[\]])', text) else "csv"


def read_text(file: BinaryIO, encoding: str | None, remarks: Remarks) -> str:
    content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise SelfmodError(f"It is larger than the limit of {MAX_FILE_BYTES // 10**6} MB.")
    for start, what in _BINARY.items():
        if content.startswith(start):
            raise SelfmodError(f"It is {what}, not text. {_SAVE_AS}")
    encoding = encoding or _certain_encoding(content)
    text = _decoded(content, encoding) if encoding else _detected(content, remarks)
    if "\0" in text:
        raise SelfmodError(f"It is a binary file, not text. {_SAVE_AS}")
    if re.match(r"\s*<(\?xml|!doctype|html|table)", text, re.IGNORECASE):
        raise SelfmodError(f"It is HTML or XML. {_SAVE_AS}")
    return _unfenced(text.lstrip("\ufeff").removesuffix("\x1a"))


def _unfenced(text: str) -> str:
    """As copied from a chat. The lines keep their numbers."""
    opening = re.match(r"```\w*(?=\r?\n)", text)
    return text[opening.end() :].rstrip().removesuffix("```") if opening else text


def _certain_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    try:
        return None if "\0" in content.decode()[:100] else "utf-8"
    except UnicodeDecodeError:
        return None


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
    from charset_normalizer import from_bytes

    matches = from_bytes(content, cp_isolation=_CANDIDATES, preemptive_behaviour=False)
    best = matches.best()
    if best is None:
        raise SelfmodError(
            "It is a binary file, or text in an unknown encoding. Save it as CSV in UTF-8, "
            "or give its encoding with --encoding."
        )
    # A few accents fit many code pages equally well, and the Western one is by far the commonest.
    western = [each for each in matches if _WESTERN in each.could_be_from_charset]
    encoding = _WESTERN if western and western[0].chaos <= best.chaos else best.encoding
    text = _decoded(content, encoding)
    example = re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", text)
    if example and not encoding.startswith("utf"):
        remarks.note(
            f"The file is not UTF-8, and was read as {encoding}, as in {quoted(example[0])}. "
            "If that is wrong, give --encoding."
        )
    return text
