"""A file's rows, before they are given types."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, lru_cache
from typing import TypeAlias

from selfmod.errors import SelfmodError
from selfmod.source.values import quote
from selfmod.text import shorten

MAX_ROWS = 250_000
Cell: TypeAlias = "str | int | float | Decimal | list[Cell] | dict[str, Cell] | None"


class Marked(str):
    """A cell that its file marks as text, whatever it looks like."""


class UnreadableTable(Exception):
    """The message ends a sentence that starts with the cell's line."""


@dataclass
class Table:
    """A row is a dict if its columns have names."""

    rows: list[Cell]
    lines: Sequence[int] = ()
    delimiter: str = ""  # JSON has none
    is_mapping: bool = False  # one JSON object, as rows with a `key` and a `value`

    @cached_property
    def columns(self) -> dict[str, list[Cell]]:
        columns = defaultdict(list)
        for row in self.rows:
            for name, cell in named_cells(row).items():
                columns[name].append(cell)
        return dict(columns)

    def place(self, row: int) -> str:
        return f"line {self.lines[row]:,}" if self.lines else f"record {row + 1:,}"


@dataclass
class Remarks:
    """What the person should know before approving, one for each topic."""

    notes: dict[str, str] = field(default_factory=dict)
    loses: bool = False

    def note(self, text: str, topic: str = "") -> None:
        self.notes.setdefault(topic or text, text)

    def loss(self, text: str) -> None:
        self.note(text)
        self.loses = True


def named_cells(row: Cell) -> dict[str, Cell]:
    """Columns with no names go by their numbers."""
    if isinstance(row, dict):
        return row
    cells = row if isinstance(row, list) else [row]
    return {str(number): cell for number, cell in enumerate(cells, 1)}


def require_few_enough(rows: int) -> None:
    if rows > MAX_ROWS:
        raise SelfmodError(f"It has more than {MAX_ROWS:,} rows, which is the limit.")


@lru_cache(maxsize=1024)
def loosely(name: str) -> str:
    """`Unit Price` and `unit_price` are one name."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_.:\-\u200b\ufeff]+", "", folded) or folded


def matching(name: str, names: Iterable[str]) -> str | None:
    alike = [each for each in names if loosely(each) == loosely(name)]
    return name if name in alike else next(iter(alike), None)


def quoted(cell: Cell) -> str:
    return shorten(quote(cell) if isinstance(cell, str) else str(cell), 80)


def listed(names: Iterable[str]) -> str:
    return shorten(", ".join(f"`{name}`" for name in names), 300)


# PART: The apostrophe that keeps a spreadsheet from taking text for a formula.

_SIGNS = r"=+\-@\uff1d\uff0b\uff0d\uff20"
# Text that starts with apostrophes gets one more, so that taking one off is always right.
_NEEDS_MARK = re.compile(rf"\A'*([{_SIGNS}\s]|\Z)|\s\Z")
# Where the list separator is a semicolon, Excel starts a new cell there, even within quotes.
_AFTER_SEMICOLON = re.compile(rf";(?='*[{_SIGNS}])")
_MARKED_AFTER_SEMICOLON = re.compile(rf";'(?='*[{_SIGNS}])")
_TEXT_FORMULA = re.compile(r'="([^"]*)"')  # how some exporters keep leading zeros


def marked(text: str) -> str:
    """Spaces at either end are marked too, since reading trims them."""
    text = _AFTER_SEMICOLON.sub(";'", text)
    return f"'{text}" if text and _NEEDS_MARK.search(text) else text


def unmarked(cell: str) -> str:
    if ";'" in cell:
        cell = _MARKED_AFTER_SEMICOLON.sub(";", cell)
    if cell[:1] == "'" and _NEEDS_MARK.search(cell[1:]):
        return Marked(cell[1:])
    if cell[:1] == "=" and (formula := _TEXT_FORMULA.fullmatch(cell)):
        return Marked(formula[1])
    return cell.strip()
