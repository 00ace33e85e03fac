"""Where the table starts and ends among a file's lines."""

import re
from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from typing import NamedTuple

from selfmod.tables.dates import looks_like_a_date
from selfmod.tables.numbers import amount_in
from selfmod.tables.table import loosely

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
