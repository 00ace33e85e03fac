"""Reading CSV and TSV, and finding where the table starts and ends among the lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from typing import NamedTuple

from selfmod.errors import SelfmodError
from selfmod.models.interface import Progress
from selfmod.tables.dates import looks_like_a_date
from selfmod.tables.files import MAX_FILE_BYTES
from selfmod.tables.spelling import amount_in
from selfmod.tables.table import (
    Cell,
    Marked,
    Remarks,
    Table,
    loosely,
    quoted,
    require_few_enough,
    unmarked,
)
from selfmod.text import count

# PART: Where the table starts and ends among a file's lines.

HEAD = 50  # rows among which the header is looked for
_TOTAL = re.compile(r"((grand|sub) ?)?(totals?|totale|totaal|sum|summe|gesamt):?", re.IGNORECASE)


class Line(NamedTuple):
    """It ends at its last cell that holds something."""

    number: int
    cells: list[str]
    follows_gap: bool

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def has_data(self) -> bool:
        """A year may well be the name of a column."""
        cells = (cell for cell in self.cells if not re.fullmatch(r"(19|20)\d\d", cell))
        return any(amount_in(cell) or looks_like_a_date(cell) for cell in cells)


def matches(line: Line, fields: Collection[str]) -> int:
    return len({loosely(cell) for cell in line.cells} & {loosely(name) for name in fields})


def start_of_table(lines: list[Line], fields: Collection[str]) -> int:
    head = lines[:HEAD]
    scores = [matches(line, fields) for line in head]
    if max(scores) >= min(2, len(fields)) > 0:
        return scores.index(max(scores))
    widths = Counter(len(line.cells) for line in lines[: 4 * HEAD])
    usual = max(widths, key=lambda width: (widths[width], width))
    wide = [at for at, line in enumerate(head) if len(line.cells) >= usual]
    start = next((at for at in wide if not head[at].cells[0].startswith("# ")), 0)
    if start - 1 in wide and head[start].has_data:
        start -= 1  # `# of items` is no comment
    for at in range(start + 1, len(head) - 1):
        if _is_title(head[start:at], head[at], head[at + 1]):
            return at
    return start


def _is_title(above: list[Line], line: Line, below: Line) -> bool:
    """Whether what seemed to be the table is only the account's details, or the like."""
    if line.has_data or not below.has_data or len(line.filled) < len(line.cells):
        return False
    widest = max(len(each.cells) for each in above)
    if len(line.cells) > widest:
        return line.follows_gap or widest == 1 or above[0].has_data
    is_alone = len(above) == 1 and (line.follows_gap and not below.follows_gap)
    return len(line.cells) == widest and (is_alone or (line.follows_gap and above[0].has_data))


def end_of_table(lines: list[Line], width: int) -> int:
    """Before a total, and before remarks that stand apart."""
    end = len(lines)
    if width > 1:
        for at in range(end - 1, max(end - HEAD, 0), -1):
            if len(lines[at].cells) > 1:
                break
            if lines[at].follows_gap and not lines[at - 1].follows_gap:
                end = at
    if end > 2 and (
        _is_total(lines[end - 1], lines[: end - 1]) or _is_balance(lines[end - 1], lines[end - 2])
    ):
        end -= 1
    return end


def _is_balance(line: Line, above: Line) -> bool:
    """A last line that stands apart, with words where the rows have their date."""
    first = line.cells[0]
    is_words = bool(first) and not looks_like_a_date(first) and not amount_in(first)
    return (
        line.follows_gap
        and not above.follows_gap
        and is_words
        and looks_like_a_date(above.cells[0])
    )


def _is_total(line: Line, above: list[Line]) -> bool:
    """It has to add up, since Total also sells petrol."""
    label, *sums = line.filled or [""]
    if not (_TOTAL.fullmatch(label) and all(map(amount_in, sums))):
        return False
    return any(
        _sum(above, at, mark) == total
        for at, amount in enumerate(map(amount_in, line.cells))
        if amount
        for mark, total in amount.readings.items()
    )


def _sum(lines: list[Line], at: int, mark: str) -> Decimal | int:
    amounts = (amount_in(line.cells[at]) for line in lines if at < len(line.cells))
    return sum(amount.readings.get(mark, 0) for amount in amounts if amount)


# PART: Reading CSV and TSV.

_DELIMITERS = "\t;|,"  # the likeliest to be an accident comes last
_DECLARED = re.compile(r'"?sep=(.)"?[;,\t]*(?=[\r\n])', re.IGNORECASE)
_SAMPLE = 200_000
_MOST_CELLS = 4_000_000


def read_delimited(
    text: str, usual: str, fields: Collection[str], remarks: Remarks
) -> Generator[Progress, None, Table]:
    """`usual` is the format's delimiter, and `fields` are names that the header may have."""
    csv.field_size_limit(MAX_FILE_BYTES)
    if declared := _DECLARED.match(text):
        text, delimiter = text[declared.end() :], declared[1]
    else:
        delimiter = _delimiter(text[:_SAMPLE], usual)
    lines: list[Line] = []
    total = text.count("\n")
    for line in _lines(text, delimiter):
        lines.append(line)
        if len(lines) % 2_000 == 0:
            require_few_enough(len(lines) - HEAD)
            yield Progress("Reading", line.number, total)
    if not lines:
        return Table([])
    return _table(lines, delimiter, fields, remarks)


def _lines(text: str, delimiter: str) -> Iterator[Line]:
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    number, follows_gap, start = 1, False, 0
    for written in reader:
        if reader.line_num > number or stream.tell() == len(text):
            _require_closed_quotes(text[start : stream.tell()], delimiter, number)
        cells = [unmarked(cell) for cell in written]
        while cells and not cells[-1] and not isinstance(cells[-1], Marked):
            cells.pop()
        if cells:
            yield Line(number, cells, follows_gap)
        number, follows_gap, start = reader.line_num + 1, not cells, stream.tell()


def _require_closed_quotes(row: str, delimiter: str, number: int) -> None:
    """A quote left open would swallow the rows below it."""
    unpadded = io.StringIO(re.sub(r'" +', '"', row), newline="")
    try:
        list(csv.reader(unpadded, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error:
        raise SelfmodError(
            f"Line {number:,} opens a quote that is not properly closed: "
            f"{quoted(row.splitlines()[0])}."
        ) from None


def _delimiter(sample: str, usual: str) -> str:
    """The one that splits the most lines into the same number of cells."""
    first, *rest = sample.splitlines()[: 2 * HEAD] or [""]
    scores = {each: _evenness(sample, each) for each in _DELIMITERS}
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
        for line in islice(_lines(sample, delimiter), 2 * HEAD):
            widths[len(line.cells)] += len(line.cells) > 1
    return max(widths.values(), default=0)


def _table(lines: list[Line], delimiter: str, fields: Collection[str], remarks: Remarks) -> Table:
    start = start_of_table(lines, fields)
    _note_left_out(lines[:start], "above", delimiter, remarks)
    first = lines[start]
    has_header = not first.has_data or matches(first, fields) > 0
    body, width = lines[start + has_header :], len(first.cells)
    end = end_of_table(body, width)
    _note_left_out(body[end:], "below", delimiter, remarks)
    del body[end:]
    stands_apart = [line.follows_gap for line in body[:2]] == [True, False]
    if has_header and stands_apart and width > 1 and not body[0].has_data:
        remarks.note(f"Line {first.number} was taken as the header. If it is a title, delete it.")
    if has_header and width > 1 and any(line.has_data for line in body[:HEAD]):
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
    return Table(rows, [line.number for line in body], delimiter)


def _names(first: Line, body: list[Line]) -> dict[str, int]:
    names: dict[str, int] = {}
    for at, name in enumerate(first.cells):
        if name in names:
            raise SelfmodError(f"Line {first.number} names two columns `{name}`. Rename one.")
        if name or any(line.cells[at] for line in body):
            names[str(name) or f"column {at + 1}"] = at
    return names


def _note_left_out(lines: list[Line], where: str, delimiter: str, remarks: Remarks) -> None:
    if lines:
        remarks.note(
            f"Left out {count(len(lines), 'line')} {where} the table, from line "
            f"{lines[0].number:,}: {quoted(delimiter.join(lines[0].cells))}."
        )
