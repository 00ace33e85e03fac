"""A file's rows before they are given types, and what every step of an import shares."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property, lru_cache
from itertools import chain
from operator import itemgetter
from typing import TypeAlias

from selfmod.errors import SelfmodError
from selfmod.source.limits import MAX_PROGRAM_BYTES
from selfmod.source.values import Value, quote
from selfmod.tables.reading import Choice, Reading, Unclear
from selfmod.tables.shape import Shape
from selfmod.text import shorten

MAX_FILE_BYTES = MAX_PROGRAM_BYTES
MAX_ROWS = 250_000
Cell: TypeAlias = "str | int | float | Decimal | list[Cell] | dict[str, Cell] | None"


@dataclass
class Table:
    """The rows that a reader found. A row is a dict if its columns have names."""

    rows: list[Cell]
    lines: Sequence[int] = ()  # where each row starts in the file, if that is known
    delimiter: str = ""  # JSON has none
    is_mapping: bool = False  # one JSON object, as rows with a `key` and a `value`
    is_typed: bool = True  # it tells numbers from text, as JSON does. In CSV every cell is text
    preamble: tuple[str, ...] = ()  # the lines above it
    keys: tuple[str, ...] = ()  # the columns that serve as --key, if that is not given
    incidental: tuple[str, ...] = ()  # the columns that may differ between two copies of one row
    # For each row, what tells it from an equal one without being stored:
    references: Sequence[str] = ()  # its id, its account or its time of day
    balances: Sequence[str] = ()
    sources: Sequence[str] = ()  # each row as its file has it, if this computer's zone changes it

    @cached_property
    def columns(self) -> dict[str, list[Cell]]:
        rows = list(map(named_cells, self.rows))
        names = dict.fromkeys(chain.from_iterable(rows))
        if set(map(len, rows)) == {len(names)}:
            return {name: list(map(itemgetter(name), rows)) for name in names}
        columns = defaultdict(list)
        for row in rows:
            for name, cell in row.items():
                columns[name].append(cell)
        return dict(columns)

    def place(self, row: int) -> str:
        """Where a row is, for a message."""
        return f"line {self.lines[row]:,}" if self.lines else f"record {row + 1:,}"

    def sample(self, rows: Iterable[int]) -> list[list[str]]:
        """The header and these rows, to show with a question."""
        shown = (named_cells(self.rows[at]) for at in rows if at < len(self.rows))
        cells = ([row.get(column) for column in self.columns] for row in shown)
        texts = (["" if cell is None else str(cell) for cell in row] for row in cells)
        return [list(self.columns), *texts]

    def fault(self, row: int, column: str, error: "BadRow") -> SelfmodError:
        """The error that names the place of a row that does not fit."""
        place = self.place(row).capitalize() + (f", `{column}`" if column else "")
        if error.choices:
            return Unclear(f"{place}: {error}", error.choices, self.sample(range(row, row + 4)))
        return SelfmodError(f"{place}: {error}")


@dataclass(frozen=True)
class Destination:
    """The collection that rows are read for, which helps a reader to find them in the file."""

    name: str
    kind: str | None  # "list", "dict" and so on, or None for a new collection
    fields: Sequence[str]  # names that the file's columns are expected to have
    shape: Shape  # of the whole collection
    items: Sequence[Value] = ()  # those that it has already
    imported: int = 0  # how many rows the imports on record have brought it
    earlier: Reading = field(default_factory=Reading)  # how this header was last read for it


@dataclass
class Remarks:
    """What the user should know before approving an import: one note for each topic."""

    notes: dict[str, str] = field(default_factory=dict)
    loses: bool = False
    shown: Reading = field(default_factory=Reading)  # by this file, and worth knowing for the next

    def note(self, text: str, topic: str = "") -> None:
        self.notes.setdefault(topic or text, text)

    def loss(self, text: str) -> None:
        """Note that something in the file is left out, which needs more than `--yes`."""
        self.note(text)
        self.loses = True


class MarkedText(str):
    """A cell that its file marks as text, whatever it looks like."""


class BadRow(Exception):
    """A row does not fit. The message ends a sentence that starts with the row's line.

    With `choices`, the row could be read in each of those ways.
    """

    def __init__(self, message: str, choices: Sequence[Choice] = ()) -> None:
        super().__init__(message)
        self.choices = list(choices)


def named_cells(row: Cell) -> dict[str, Cell]:
    """A row's cells by column. Columns with no names go by their numbers."""
    if isinstance(row, dict):
        return row
    cells = row if isinstance(row, list) else [row]
    return {str(number): cell for number, cell in enumerate(cells, 1)}


def require_few_enough(rows: int) -> None:
    if rows > MAX_ROWS:
        raise SelfmodError(f"It has more than {MAX_ROWS:,} rows, which is the limit.")


@lru_cache(maxsize=4096)
def loose_name(name: str) -> str:
    """A name without case or punctuation, so that `Unit Price` equals `unit_price`."""
    folded = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[\s_.:\-\u200b\ufeff]+", "", folded) or folded


def matching(name: str, names: Iterable[str]) -> str | None:
    """The one of `names` that is `name`, exactly or else loosely."""
    alike = [other for other in names if loose_name(other) == loose_name(name)]
    return name if name in alike else next(iter(alike), None)


def first_matching(wanted: Iterable[str], names: Collection[str]) -> str:
    """The one of `names` that matches the earliest of the wanted names, or ""."""
    return next(filter(None, (matching(name, names) for name in wanted)), "")


def quoted(cell: Cell) -> str:
    """A cell, shortened for a message."""
    return shorten(quote(cell) if isinstance(cell, str) else str(cell), 80)


def listed(names: Iterable[str]) -> str:
    """Names in backticks, shortened for a message."""
    return shorten(", ".join(f"`{name}`" for name in names), 300)
