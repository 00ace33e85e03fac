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
from selfmod.source.render import quote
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
