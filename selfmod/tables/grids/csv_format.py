"""Reading and writing CSV and TSV."""

import csv
import io
import re
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, islice
from operator import attrgetter

from selfmod.errors import SelfmodError
from selfmod.models.interface import Progress
from selfmod.source.values import MAPPINGS, SEQUENCES, Value
from selfmod.tables.grids.grid import HEAD, table_in
from selfmod.tables.grids.line import ODD_SPACE, Line, kind_of_cell, lines_of, trimmed
from selfmod.tables.input_file import InputFile
from selfmod.tables.json_format import cell_text, is_number, key_text
from selfmod.tables.reading import Reading
from selfmod.tables.spelling import amount_in
from selfmod.tables.table import (
    MAX_FILE_BYTES,
    Destination,
    MarkedText,
    Remarks,
    Table,
    matching,
    quoted,
    require_few_enough,
)

_DELIMITERS = "\t;|,"  # the likeliest to be an accident comes last
_DECLARED = re.compile(r'"?sep=(.)"?[;,\t]*(?=[\r\n])', re.IGNORECASE)
_WRAPPED = re.compile(r'"(?=[^\r\n]*,)(?:[^"\r\n]|"")*+"[\r\n]')
_SAMPLE = 200_000

_NEEDS_QUOTES = re.compile(r'[,;|\t"\r\n]|^ID|^sep=')  # Excel takes a file from ID on for SYLK
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")

# An apostrophe, the mark, keeps a spreadsheet from taking text for a formula.
_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
# Text that starts with apostrophes gets one more, so that taking one off is always right.
_BEHIND_APOSTROPHE = r"'([0-9][0-9*.,:/ -]*)'?"  # how banks keep digits from a spreadsheet
_NEEDS_MARK = re.compile(
    rf"\A'*([{_SIGNS}\s]|\Z|{_BEHIND_APOSTROPHE}\Z)|\s\Z|{ODD_SPACE.pattern}"
    r"|\A[\u200e\u200f\u202a-\u202c]|[\u200e\u200f\u202a-\u202c]\Z"
)
# Where the list separator is a semicolon, Excel starts a new cell there, even within quotes.
_AFTER_SEMICOLON = re.compile(rf";(?='*[{_SIGNS}])")
_MARKED_AFTER_SEMICOLON = re.compile(rf";'(?='*[{_SIGNS}])")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # how some exporters keep leading zeros
# In a row with none of these, `_unmarked` would only strip the cells.
_MORE_THAN_SPACE = re.compile(f"['=\u200e\u200f\u202a-\u202c{ODD_SPACE.pattern[1:-1]}]")


def read_csv(
    file: InputFile, into: Destination, reading: Reading, remarks: Remarks, *, usual_delimiter: str
) -> Generator[Progress, None, Table]:
    """The table in the text, whichever delimiter it turns out to have."""
    text = file.table_text(remarks)
    csv.field_size_limit(MAX_FILE_BYTES)
    text = _unwrapped(text)
    if declared := _DECLARED.match(text):
        text, delimiter = text[declared.end() :], declared[1]
    else:
        delimiter = _delimiter(text[:_SAMPLE], usual_delimiter)
    lines: list[Line] = []
    total = text.count("\n")
    for line in lines_of(_rows(text, delimiter)):
        lines.append(line)
        if len(lines) % 2_000 == 0:
            require_few_enough(len(lines) - 2 * HEAD)
            yield Progress("Reading", line.number, total)
    return table_in(lines, delimiter, into, reading, remarks)


def _unwrapped(text: str) -> str:
    """A statement without the quotes that Excel puts around lines that it took for one cell."""
    if not _WRAPPED.match(text):
        return text
    with suppress(csv.Error):
        rows = [row or [""] for row in csv.reader(io.StringIO(text, newline=""), strict=True)]
        if all(len(row) == 1 for row in rows):
            inner = "\n".join(row[0] for row in rows)
            if any(line.is_entry for line in _split_lines(inner[:_SAMPLE], ",")):
                return inner
    return text


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Each row's cells, with the line that it starts on."""
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    number, start = 1, 0
    for written in reader:
        end = stream.tell()
        if reader.line_num > number or (end == len(text) and text.count('"', start) % 2):
            _require_closed_quotes(text[start:end], delimiter, number)
        read = _unmarked if _MORE_THAN_SPACE.search(text, start, end) else str.strip
        yield number, list(map(read, written))
        number, start = reader.line_num + 1, end


def _require_closed_quotes(row: str, delimiter: str, number: int) -> None:
    """Refuse a quote that is left open, which would swallow the rows below it."""
    padding = '" +' if delimiter == "\t" else '"[ \t]+'
    unpadded = io.StringIO(re.sub(padding, '"', row), newline="")
    try:
        list(csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise SelfmodError(
            f"Line {number:,} opens a quote that is not properly closed: "
            f"{quoted(row.splitlines()[0])}."
        ) from None


def _delimiter(sample: str, usual: str) -> str:
    """The delimiter that sets the most dates and amounts apart, or else splits lines evenly."""
    first, *rest = sample.splitlines()[:HEAD] or [""]
    split = {delimiter: _split_lines(sample, delimiter) for delimiter in _DELIMITERS}
    has_only_amounts = all(amount_in(line) for line in rest if line)
    if "," not in first and (usual != "," or has_only_amounts):
        del split[","]  # they belong to the cells
    if usual == "\t" and split[usual]:
        return usual
    best = max(split, key=lambda delimiter: _score(split[delimiter]))
    if _evenness(split[best]) >= min(2, 1 + len(rest)) or (split[best] and best in first):
        return best
    return usual if usual in split else "\t"


def _split_lines(sample: str, delimiter: str) -> list[Line]:
    """The first lines that this delimiter splits, less those that show another one at work."""
    others = re.escape(_DELIMITERS.replace(delimiter, ""))
    leftover = re.compile(rf'[{others}]"[^"]*$|[{others}]"[^"]*"[{others}]|^[{others}]')
    lines = []
    with suppress(SelfmodError):
        for line in islice(lines_of(_rows(sample, delimiter)), HEAD):
            is_clean = line.is_entry or not any(leftover.search(cell[:200]) for cell in line.cells)
            lines += [line] * (len(line.cells) > 1 and is_clean)
    return lines


def _score(lines: list[Line]) -> tuple[int, int]:
    entries = sum(line.is_entry for line in lines)
    return entries if 4 * entries >= len(lines) else 0, len(lines) + _evenness(lines)


def _evenness(lines: list[Line]) -> int:
    return max(Counter(line.width for line in lines).values(), default=0)


def write_csv(name: str, collection: Value, *, delimiter: str) -> Iterator[str]:
    """A header, then a line for each item. No cell can be taken for a formula."""
    if not collection.items:
        return
    is_mapping = collection.kind in MAPPINGS
    header, rows = _grid("value" if is_mapping else name, collection.items)
    if is_mapping:
        header = [f"{name} key" if matching("key", header) else "key", *header]
        rows = ([key, *row] for key, row in zip(collection.keys, rows, strict=True))
    yield delimiter.join(_cell(Value("str", column)) for column in header) + "\r\n"
    cell = lru_cache(2**14)(_cell)  # dates, amounts and categories repeat
    for number, row in enumerate(rows, 1):
        cells = list(map(cell, row))
        if not any(cells) and Value("str") in row:
            cells[row.index(Value("str"))] = "'"  # an empty row would not be read back
        line = delimiter.join(cells)
        if _UNWRITABLE.search(line):
            raise SelfmodError(
                f"Row {number:,} of `{name}` has a character that a table cannot hold. "
                "Export it as JSON."
            )
        yield line + "\r\n"


def _grid(name: str, items: tuple[Value, ...]) -> tuple[list[str], Iterable[Sequence[Value]]]:
    """The header and the rows. Records and tuples are spread over columns; the rest take one."""
    is_named = all(item.kind in MAPPINGS for item in items)
    firsts = (next(alike) for _, alike in groupby(items, attrgetter("kind", "keys")))
    labels = {key: key_text(item, key) for item in firsts for key in item.keys} if is_named else {}
    if labels and all(key.kind == "str" for key in labels):
        keys, absent = tuple(labels), [Value("None")] * len(labels)
        rows = (
            item.items if item.keys == keys else list(map(item.entries().get, keys, absent))
            for item in items
        )
        return list(labels.values()), rows
    width = len(items[0].items)
    if width > 1 and all(item.kind in SEQUENCES and len(item.items) == width for item in items):
        return [f"column {at + 1}" for at in range(width)], (item.items for item in items)
    return [name], ([item] for item in items)


def _cell(value: Value) -> str:
    if is_number(value):
        return value.text
    text = _marked(cell_text(value))
    if value.kind == "datetime":
        text = text.replace("T", " ", 1)  # or a spreadsheet takes it for text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _marked(text: str) -> str:
    """The text, marked if it could be a formula, or has spaces that reading would trim."""
    if ";" in text:
        text = _AFTER_SEMICOLON.sub(";'", text)
    return f"'{text}" if text and _NEEDS_MARK.search(text) else text


def _unmarked(cell: str) -> str:
    """A cell's text, trimmed, or as MarkedText without its mark."""
    if ";'" in cell:
        cell = _MARKED_AFTER_SEMICOLON.sub(";", cell)
    if cell[:1] == "'" and _NEEDS_MARK.search(cell[1:]):
        return MarkedText(cell[1:])
    if cell[:1] == "=" and (formula := _TEXT_FORMULA.fullmatch(cell)):
        return MarkedText(formula[1])
    cell = trimmed(cell)
    if cell[:1] == "'" and (digits := re.fullmatch(_BEHIND_APOSTROPHE, cell)):
        is_value = kind_of_cell(digits[1]) in ("date", "amount") and not digits[1].isdigit()
        return digits[1] if is_value else MarkedText(digits[1])
    return cell
