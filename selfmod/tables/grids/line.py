"""A line of a CSV file or a row of a sheet, and what its cells seem to be."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from selfmod.tables.dates import is_compact_date, looks_like_a_date
from selfmod.tables.spelling import BLANKS, amount_in
from selfmod.tables.table import MarkedText, quoted

ODD_SPACE = re.compile("[\xa0\u2000-\u200b\u202f\u205f\u2060\ufeff]")
_NO_WIDTH = "\u200b\u2060\ufeff"
_ADDRESS = re.compile(r"[\w.+-]+@[\w-]+\.[\w.-]+|https?://\S+")
_NUMERAL = re.compile(r"\+?\(?\d[\d ()./:-]{3,}\d")  # a telephone number, a time, a sort code
_RULE = re.compile(r"[-=_*]{3,}|")
YEAR = re.compile(r"(19|20)\d\d")


class Line(NamedTuple):
    """A line that is not blank, up to its last cell that holds something."""

    number: int
    cells: list[str]
    follows_gap: bool
    width: int  # with the empty cells at its end

    def cell(self, at: int) -> str:
        return self.cells[at] if at < len(self.cells) else ""

    def shown(self, delimiter: str) -> str:
        return quoted((delimiter or ", ").join(self.cells))

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def has_data(self) -> bool:
        """Whether it holds an amount or a date. A year may well be the name of a column."""
        cells = (cell for cell in self.cells if not YEAR.fullmatch(cell))
        return any(kind_of_cell(cell) in ("amount", "date") for cell in cells)

    @property
    def is_heading(self) -> bool:
        """Whether it could name several columns."""
        return len(self.filled) > 1 and not self.has_data and not self.is_rule

    @property
    def is_rule(self) -> bool:
        return all(map(_RULE.fullmatch, self.cells))

    @property
    def is_entry(self) -> bool:
        """Whether it has a date and an amount, as a row of a statement does."""
        return {"date", "amount"} <= set(map(kind_of_cell, self.cells))

    @property
    def day_column(self) -> int | None:
        return next(
            (at for at, cell in enumerate(self.cells) if kind_of_cell(cell) == "date"), None
        )


def lines_of(rows: Iterable[tuple[int, list[str]]]) -> Iterator[Line]:
    """The lines that are not blank, among rows of cells with their numbers."""
    follows_gap = False
    for number, cells in rows:
        width = len(cells)
        while cells and not cells[-1] and not isinstance(cells[-1], MarkedText):
            cells.pop()
        if cells:
            yield Line(number, cells, follows_gap, width)
        follows_gap = not cells


def trimmed(cell: str) -> str:
    """A cell's text with no space around it, and plain spaces for no-break and other odd ones."""
    if not cell.isascii():
        cell = ODD_SPACE.sub(lambda odd: "" if odd[0] in _NO_WIDTH else " ", cell)
        cell = cell.strip().strip("\u200e\u200f\u202a\u202b\u202c")
    return cell.strip()


def kind_of_cell(cell: str) -> str:
    """One of date, amount, address, numeral and text, or nothing for a blank."""
    if cell.lower() in BLANKS:
        return ""
    if is_compact_date(cell):
        return "date"
    if amount_in(cell):
        return "amount"
    if looks_like_a_date(cell):
        return "date"
    if len(cell) < 300 and _ADDRESS.fullmatch(cell):
        return "address"
    return "numeral" if _NUMERAL.fullmatch(cell) else "text"
