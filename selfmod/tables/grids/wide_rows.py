"""Telling a row with unnamed columns from one that a stray delimiter has split."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from selfmod.errors import SelfmodError
from selfmod.tables.dates import is_date_heading
from selfmod.tables.grids.line import Line, kind_of_cell
from selfmod.tables.spelling import amount_in
from selfmod.tables.table import quoted

_SAMPLE = 200


def require_lined_up(body: list[Line], first: Line, has_header: bool, delimiter: str) -> None:
    """Refuse a row that is too wide, unless its dates and amounts are where they belong.

    A delimiter in a cell without quotes moves every later cell into the wrong column.
    """
    named = len(first.cells)
    wide = [line for line in body if len(line.cells) > named]
    if not wide:
        return
    kinds = _kinds_of_columns([line for line in body[:_SAMPLE] if len(line.cells) <= named])
    dated = {at: "date" for at, name in enumerate(first.cells) if is_date_heading(name)}
    is_even = len({line.width for line in body}) == 1
    for line in wide:
        has_room = line.width == first.width  # the first line ends in empty cells
        wanted = dated | kinds if has_header and not has_room else kinds
        fits = all(kind_of_cell(line.cell(at)) in (kind, "") for at, kind in wanted.items())
        is_checked = has_room or "date" in wanted.values()
        spills = not is_even and "amount" in map(kind_of_cell, line.cells[named:])
        is_split = (
            delimiter == "," and (has_header or not has_room) and _has_split_number(line.cells)
        )
        if is_split or spills or not (fits and is_checked):
            raise SelfmodError(
                f"Line {line.number:,} has {len(line.cells)} cells, but line {first.number} has "
                f"{named}: {quoted(delimiter.join(line.cells))}. Name every column, and put "
                f"quotes around a cell that holds {quoted(delimiter)}."
            )


def _kinds_of_columns(rows: list[Line]) -> dict[int, str]:
    """The columns that hold only dates or only amounts."""
    found = {
        (at, kind_of_cell(cell)) for line in rows for at, cell in enumerate(line.cells) if cell
    }
    sorts = Counter(at for at, _ in found)
    return {at: kind for at, kind in found if sorts[at] == 1 and kind in ("date", "amount")}


def _has_split_number(cells: Sequence[str]) -> bool:
    """Whether two neighbours may be the halves of 4,50 or 1,200.00."""
    return any(
        re.fullmatch(r"\W{0,3}[\d. ]+,\d\d?\D{0,4}|\D{0,4}\d{1,3},\d{3}(\.\d+)?\D{0,4}", pair)
        and amount_in(pair)
        for pair in map(",".join, pairwise(cells))
    )
