"""From a file's bytes to its text and format, and reading JSON and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from decimal import Decimal
from pathlib import PurePath
from typing import BinaryIO

from selfmod.decoding import decode
from selfmod.errors import SelfmodError, SetupError
from selfmod.models.interface import Progress
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.tables.table import Cell, Remarks, Table, listed, matching, quoted, require_few_enough

# PART: From a file's bytes to its text and its format.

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


# PART: Reading JSON and JSON Lines.

_SPACE = re.compile(r"\s*")
_SEPARATOR = re.compile(r"\s*,?\s*")


def _object(pairs: list[tuple[str, Cell]]) -> dict[str, Cell]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {quoted(key)} twice")
    return entries


_DECODER = json.JSONDecoder(parse_float=Decimal, object_pairs_hook=_object, strict=False)


def nested_in(text: str) -> list[Cell] | dict[str, Cell] | None:
    """The array or object that a cell holds."""
    try:
        return _DECODER.decode(text) if text[:1] in "[{" else None
    except (ValueError, ArithmeticError, RecursionError):
        return None


def read_json(
    text: str, is_lines: bool, kind: str | None, fields: Collection[str], remarks: Remarks
) -> Generator[Progress, None, Table]:
    """`kind` is that of the collection, unless it is new, and `fields` those of its records."""
    if comments := re.match(r"(\s*//.*)+", text):
        text = "\n" * comments[0].count("\n") + text[comments.end() :]
    is_array = text.lstrip().startswith("[") and not (is_lines and _is_array_a_line(text))
    rows: list[Cell] = []
    lines, total = [], text.count("\n")
    for line, row in _values(text, is_array):
        rows.append(row)
        lines.append(line)
        if len(rows) % 2_000 == 0:
            require_few_enough(len(rows))
            yield Progress("Reading", line, total)
    table = Table(rows, lines if is_lines or total > 1 else ())
    if not (is_array or is_lines) and len(rows) == 1 and isinstance(rows[0], dict):
        is_record = kind != "dict" and fields and all(matching(key, fields) for key in rows[0])
        table = table if is_record else _of_object(rows[0], kind, remarks)
    require_few_enough(len(table.rows))
    return table


def _is_array_a_line(text: str) -> bool:
    """Rather than a JSON file's one array of records."""
    line, _, rest = text.strip().partition("\n")
    first = nested_in(line)
    return first is not None and bool(rest or not re.match(r"\[\s*\{", line))


def _values(text: str, is_array: bool) -> Iterator[tuple[int, Cell]]:
    """One at a time, so that each has its line."""
    at = _past(_SPACE, text, text.index("[") + 1 if is_array else 0)
    line, counted = 1, 0
    while at < len(text) and not (is_array and text[at] == "]"):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, end = _DECODER.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise _malformed(text, error.pos, error.msg.removesuffix(" at")) from error
        except ValueError as error:
            raise _malformed(text, at, str(error).partition(";")[0]) from error
        except (ArithmeticError, RecursionError) as error:
            raise _malformed(text, at, "a number or the nesting is beyond all bounds") from error
        yield line, value
        at = _past(_SEPARATOR, text, end)
        if is_array and "," not in text[end:at] and text[at : at + 1] != "]":
            raise _malformed(text, at, "expecting , or ]")
        if not is_array and text[at : at + 1] not in "[{" and "\n" not in text[end:at]:
            raise _malformed(text, at, "expecting one value a line")
    if is_array and text[at:].strip() != "]":
        raise _malformed(text, at, "expecting the file to end with one ]")


def _past(pattern: re.Pattern[str], text: str, at: int) -> int:
    found = pattern.match(text, at)
    return found.end() if found else at


def _malformed(text: str, at: int, cause: str) -> SelfmodError:
    line = text.count("\n", 0, at) + 1
    rest = text[at : at + 40].partition("\n")[0].strip()
    where = f"at {quoted(rest)}" if rest else "at its end"
    return SelfmodError(f"Line {line:,} is not JSON, {where}: {cause[:1].lower()}{cause[1:]}.")


def _of_object(entries: dict[str, Cell], kind: str | None, remarks: Remarks) -> Table:
    """It wraps the rows, as a web service's answer does, or it is a mapping, or one record."""
    arrays = {key: cell for key, cell in entries.items() if isinstance(cell, list)}
    tables = [key for key, cells in arrays.items() if cells and isinstance(cells[0], dict)]
    if kind not in ("dict", None) and len(entries) == 1:
        tables = list(arrays)
    if kind != "dict" and len(tables) == 1:
        others = [key for key in entries if key not in tables]
        without = f", without {listed(others)}" if others else ""
        say = remarks.loss if any(arrays.get(key) for key in others) else remarks.note
        say(f"The rows are those under `{tables[0]}`{without}.")
        return Table(arrays[tables[0]])
    if kind in ("dict", None):
        rows: list[Cell] = [{"key": key, "value": cell} for key, cell in entries.items()]
        return Table(rows, is_mapping=True)
    return Table([entries])
