"""Reading and writing CSV and TSV. A reader finds the table among titles, totals and footers."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Generator, Iterable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from selfmod.errors import SelfmodError
from selfmod.models.interface import Progress
from selfmod.source.values import MAPPINGS, SEQUENCES, Value
from selfmod.tables.dates import looks_like_a_date
from selfmod.tables.input_file import InputFile
from selfmod.tables.json_format import cell_text, is_number, key_text
from selfmod.tables.reading import Reading
from selfmod.tables.spelling import amount_in
from selfmod.tables.table import (
    MAX_FILE_BYTES,
    Cell,
    Destination,
    MarkedText,
    Remarks,
    Table,
    loose_name,
    matching,
    quoted,
    require_few_enough,
)
from selfmod.text import count

_HEAD = 50  # rows among which the header is looked for
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|totale|totaal|sum|summe|gesamt):?", re.IGNORECASE)

_DELIMITERS = "\t;|,"  # the likeliest to be an accident comes last
_DECLARED = re.compile(r'"?sep=(.)"?[;,\t]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE = 200_000
_MOST_CELLS = 4_000_000

_NEEDS_QUOTES = re.compile(r'[,;|\t"\r\n]|^ID|^sep=')  # Excel takes a file from ID on for SYLK
_UNWRITABLE = re.compile("[\0\ud800-\udfff]")

# An apostrophe, the mark, keeps a spreadsheet from taking text for a formula.
_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
# Text that starts with apostrophes gets one more, so that taking one off is always right.
_NEEDS_MARK = re.compile(rf"\A'*([{_SIGNS}\s]|\Z)|\s\Z")
# Where the list separator is a semicolon, Excel starts a new cell there, even within quotes.
_AFTER_SEMICOLON = re.compile(rf";(?='*[{_SIGNS}])")
_MARKED_AFTER_SEMICOLON = re.compile(rf";'(?='*[{_SIGNS}])")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # how some exporters keep leading zeros


class _Line(NamedTuple):
    """A line that is not blank, up to its last cell that holds something."""

    number: int
    cells: list[str]
    follows_gap: bool

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def has_data(self) -> bool:
        """Whether it holds an amount or a date. A year may well be the name of a column."""
        cells = (cell for cell in self.cells if not re.fullmatch(r"(19|20)\d\d", cell))
        return any(amount_in(cell) or looks_like_a_date(cell) for cell in cells)


def read_csv(
    file: InputFile, into: Destination, reading: Reading, remarks: Remarks, *, usual_delimiter: str
) -> Generator[Progress, None, Table]:
    """The table in the text, whichever delimiter it turns out to have."""
    text = file.table_text(remarks)
    csv.field_size_limit(MAX_FILE_BYTES)
    if declared := _DECLARED.match(text):
        text, delimiter = text[declared.end() :], declared[1]
    else:
        delimiter = _delimiter(text[:_SAMPLE], usual_delimiter)
    lines: list[_Line] = []
    total = text.count("\n")
    for line in _lines(text, delimiter):
        lines.append(line)
        if len(lines) % 2_000 == 0:
            require_few_enough(len(lines) - _HEAD)
            yield Progress("Reading", line.number, total)
    if not lines:
        return Table([])
    return _table(lines, delimiter, into.fields or [into.name], remarks)


def _lines(text: str, delimiter: str) -> Iterator[_Line]:
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    number, follows_gap, start = 1, False, 0
    for written in reader:
        if reader.line_num > number or stream.tell() == len(text):
            _require_closed_quotes(text[start : stream.tell()], delimiter, number)
        cells = [_unmarked(cell) for cell in written]
        while cells and not cells[-1] and not isinstance(cells[-1], MarkedText):
            cells.pop()
        if cells:
            yield _Line(number, cells, follows_gap)
        number, follows_gap, start = reader.line_num + 1, not cells, stream.tell()


def _require_closed_quotes(row: str, delimiter: str, number: int) -> None:
    """Refuse a quote that is left open, which would swallow the rows below it."""
    unpadded = io.StringIO(re.sub(r'" +', '"', row), newline="")
    try:
        list(csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise SelfmodError(
            f"Line {number:,} opens a quote that is not properly closed: "
            f"{quoted(row.splitlines()[0])}."
        ) from None


def _delimiter(sample: str, usual: str) -> str:
    """The delimiter that splits the most lines into the same number of cells."""
    first, *rest = sample.splitlines()[: 2 * _HEAD] or [""]
    scores = {delimiter: _evenness(sample, delimiter) for delimiter in _DELIMITERS}
    has_only_amounts = all(amount_in(line) for line in rest if line)
    if "," not in first and (usual != "," or has_only_amounts):
        del scores[","]  # they belong to the cells
    if usual == "\t" and scores[usual]:
        return usual
    best = max(scores, key=scores.__getitem__)
    if scores[best] >= min(2, 1 + len(rest)) or (scores[best] and best in first):
        return best
    return usual if usual in scores else "\t"


def _evenness(sample: str, delimiter: str) -> int:
    widths: Counter[int] = Counter()
    with suppress(SelfmodError):
        for line in islice(_lines(sample, delimiter), 2 * _HEAD):
            widths[len(line.cells)] += len(line.cells) > 1
    return max(widths.values(), default=0)


def _table(lines: list[_Line], delimiter: str, fields: Collection[str], remarks: Remarks) -> Table:
    start = _start_of_table(lines, fields)
    _note_left_out(lines[:start], "above", delimiter, remarks)
    first = lines[start]
    has_header = not first.has_data or _fields_named(first, fields) > 0
    body, width = lines[start + has_header :], len(first.cells)
    end = _end_of_table(body, width)
    _note_left_out(body[end:], "below", delimiter, remarks)
    del body[end:]
    stands_apart = [line.follows_gap for line in body[:2]] == [True, False]
    if has_header and stands_apart and width > 1 and not body[0].has_data:
        remarks.note(f"Line {first.number} was taken as the header. If it is a title, delete it.")
    if has_header and width > 1 and any(line.has_data for line in body[:_HEAD]):
        again = [line for line in body if line.cells == first.cells]
        _note_left_out(again, "repeating the header of", delimiter, remarks)
        body = [line for line in body if line.cells != first.cells]
    require_few_enough(len(body))
    if len(body) * width > _MOST_CELLS:
        raise SelfmodError(f"It has more than {_MOST_CELLS:,} cells, which is the limit.")
    for line in body:
        if len(line.cells) > width:
            raise SelfmodError(
                f"Line {line.number:,} has {len(line.cells)} cells, but line {first.number} has "
                f"{width}: {quoted(delimiter.join(line.cells))}. Name every column, and put "
                f"quotes around a cell that holds {quoted(delimiter)}."
            )
        line.cells.extend([""] * (width - len(line.cells)))
    rows: list[Cell]
    if has_header:
        names = _names(first, body)
        rows = [{name: line.cells[at] for name, at in names.items()} for line in body]
    else:
        rows = [list(line.cells) for line in body]
    return Table(rows, [line.number for line in body], delimiter, is_typed=False)


def _names(first: _Line, body: list[_Line]) -> dict[str, int]:
    """The index of each column, by name. One with no name and no cells is left out."""
    names: dict[str, int] = {}
    for at, name in enumerate(first.cells):
        if name in names:
            raise SelfmodError(f"Line {first.number} names two columns `{name}`. Rename one.")
        if name or any(line.cells[at] for line in body):
            names[str(name) or f"column {at + 1}"] = at
    return names


def _note_left_out(lines: list[_Line], where: str, delimiter: str, remarks: Remarks) -> None:
    if lines:
        remarks.note(
            f"Left out {count(len(lines), 'line')} {where} the table, from line "
            f"{lines[0].number:,}: {quoted(delimiter.join(lines[0].cells))}."
        )


def _start_of_table(lines: list[_Line], fields: Collection[str]) -> int:
    """The index of the header, or of the first row if there is none."""
    head = lines[:_HEAD]
    scores = [_fields_named(line, fields) for line in head]
    if max(scores) >= min(2, len(fields)) > 0:
        return scores.index(max(scores))
    widths = Counter(len(line.cells) for line in lines[: 4 * _HEAD])
    usual = max(widths, key=lambda width: (widths[width], width))
    wide = [at for at, line in enumerate(head) if len(line.cells) >= usual]
    start = next((at for at in wide if not head[at].cells[0].startswith("# ")), 0)
    if start - 1 in wide and head[start].has_data:
        start -= 1  # `# of items` is no comment
    for at in range(start + 1, len(head) - 1):
        if _is_title(head[start:at], head[at], head[at + 1]):
            return at
    return start


def _fields_named(line: _Line, fields: Collection[str]) -> int:
    return len({loose_name(cell) for cell in line.cells} & {loose_name(name) for name in fields})


def _is_title(above: list[_Line], line: _Line, below: _Line) -> bool:
    """Whether what seemed to be the table is only the account's details, or the like."""
    if line.has_data or not below.has_data or len(line.filled) < len(line.cells):
        return False
    widest = max(len(earlier.cells) for earlier in above)
    if len(line.cells) > widest:
        return line.follows_gap or widest == 1 or above[0].has_data
    is_alone = len(above) == 1 and (line.follows_gap and not below.follows_gap)
    return len(line.cells) == widest and (is_alone or (line.follows_gap and above[0].has_data))


def _end_of_table(lines: list[_Line], width: int) -> int:
    """The index at which the rows end: before a total, and before remarks that stand apart."""
    end = len(lines)
    if width > 1:
        for at in range(end - 1, max(end - _HEAD, 0), -1):
            if len(lines[at].cells) > 1:
                break
            if lines[at].follows_gap and not lines[at - 1].follows_gap:
                end = at
    if end > 2 and (
        _is_total(lines[end - 1], lines[: end - 1]) or _is_balance(lines[end - 1], lines[end - 2])
    ):
        end -= 1
    return end


def _is_balance(line: _Line, above: _Line) -> bool:
    """Whether a last line stands apart, with words where the rows have their date."""
    first = line.cells[0]
    is_words = bool(first) and not looks_like_a_date(first) and not amount_in(first)
    return (
        line.follows_gap
        and not above.follows_gap
        and is_words
        and looks_like_a_date(above.cells[0])
    )


def _is_total(line: _Line, above: list[_Line]) -> bool:
    """Whether a line is labelled as a total and adds up, since Total also sells petrol."""
    label, *sums = line.filled or [""]
    if not (_TOTAL.fullmatch(label) and all(map(amount_in, sums))):
        return False
    return any(
        _sum(above, at, mark) == total
        for at, amount in enumerate(map(amount_in, line.cells))
        if amount
        for mark, total in amount.readings.items()
    )


def _sum(lines: list[_Line], at: int, mark: str) -> Decimal | int:
    amounts = (amount_in(line.cells[at]) for line in lines if at < len(line.cells))
    return sum(amount.readings.get(mark, 0) for amount in amounts if amount)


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
    for number, row in enumerate(rows, 1):
        cells = [_cell(value) for value in row]
        if not any(cells) and Value("str") in row:
            cells[row.index(Value("str"))] = "'"  # an empty row would not be read back
        line = delimiter.join(cells)
        if _UNWRITABLE.search(line):
            raise SelfmodError(
                f"Row {number:,} of `{name}` has a character that a table cannot hold. "
                "Export it as JSON."
            )
        yield line + "\r\n"


def _grid(name: str, items: tuple[Value, ...]) -> tuple[list[str], Iterable[list[Value]]]:
    """The header and the rows. Records and tuples are spread over columns; the rest take one."""
    is_named = all(item.kind in MAPPINGS for item in items)
    labels = {key: key_text(item, key) for item in items for key in item.keys} if is_named else {}
    if labels and all(key.kind == "str" for key in labels):
        absent = Value("None")
        rows = (
            [entries.get(key, absent) for key in labels] for entries in map(Value.entries, items)
        )
        return list(labels.values()), rows
    width = len(items[0].items)
    if width > 1 and all(item.kind in SEQUENCES and len(item.items) == width for item in items):
        return [f"column {at + 1}" for at in range(width)], (list(item.items) for item in items)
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
    return cell.strip()
