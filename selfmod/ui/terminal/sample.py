"""A few rows of a file, laid out to fit a terminal."""

from collections.abc import Iterator
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size

from selfmod.text import inert, one_line
from selfmod.ui.terminal.lines import Style

_MOST_ROWS = 8
_WIDEST = 40
_NARROWEST = 16  # a date with its time, or any amount, stays whole
_GAP = "  "


def sample_lines(rows: list[list[str]], width: int) -> Iterator[tuple[str, Style]]:
    """The rows in columns, the header first.

    Long cells are cut. Columns that still do not fit go below, since any may be the one in doubt.
    """
    cells = [[inert(one_line(cell)) for cell in row] for row in rows[: 1 + _MOST_ROWS]]
    columns = list(zip_longest(*cells, fillvalue=""))
    widths = _widths([max(map(cell_len, column)) for column in columns], width)
    blocks: list[list[list[str]]] = []
    room = 0
    for column, size in zip(columns, widths, strict=True):
        if (room := room - len(_GAP) - size) < 0:
            blocks.append([])
            room = width - len(_GAP) - size
        blocks[-1].append([_GAP + _cut(cell, size) for cell in column])
    for block in blocks:
        for number, row in enumerate(zip(*block, strict=True)):
            yield "".join(row).rstrip(), "plain" if number else "bold"
        yield "", "plain"


def _widths(wanted: list[int], width: int) -> list[int]:
    """The columns' widths, with the widest narrowed until all fit or none can spare more."""
    most = _WIDEST
    while most > _NARROWEST and sum(min(size, most) + len(_GAP) for size in wanted) > width:
        most -= 1
    return [min(size, most, max(width - len(_GAP), 1)) for size in wanted]


def _cut(cell: str, size: int) -> str:
    if cell_len(cell) > size:
        return set_cell_size(cell, size - 1) + "…"
    return set_cell_size(cell, size)
