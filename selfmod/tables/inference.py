"""The type of a column that the program says nothing about, going by its cells."""

from collections import Counter
from decimal import Decimal

from selfmod.tables import dates
from selfmod.tables.json_format import nested_in
from selfmod.tables.spelling import BLANKS, Spelling, amount_in, is_whole, looks_like_a_code
from selfmod.tables.table import Cell, MarkedText, Remarks, Table, named_cells, quoted


def guess_kinds(table: Table, column: str, spelling: Spelling, remarks: Remarks) -> set[str]:
    """The kinds that the cells suggest. Empty leaves JSON as it is."""
    cells = table.columns.get(column, [])
    if table.is_typed:
        return _kinds_in_json(cells)
    texts = {cell for cell in cells if isinstance(cell, str) and cell.lower() not in BLANKS}
    if any(isinstance(cell, MarkedText) for cell in cells):
        return {"str"}
    if not any(cells):
        return {"None"}  # so that the first file with values there decides
    if texts and dates.is_date_heading(column) and (days := _kinds_of_day_numbers(texts)):
        return days
    kinds = {text: _kind_of(text) for text in texts}
    found = set(kinds.values())
    if "code" in found or not found:
        return {"str"}
    if found == {"number"}:
        return _kinds_of_numbers(texts, column, spelling, remarks)
    if found == {"date", "datetime"}:
        return {"datetime"}
    if found <= {"list", "dict"} or len(found) == 1:
        return found
    _note_exception(table, column, kinds, remarks)
    return {"str"}


def _kinds_of_day_numbers(texts: set[str]) -> set[str]:
    """The kind of a column of dates in which some are numbers, such as 20250131 or 45688."""
    has_times = False
    for text in texts:
        serial, moment = dates.serial_moment(text), dates.moment_in(text)
        if serial and 1950 <= serial[0].year < 2070:
            has_times |= serial[1] is not None
        elif moment and (dates.is_compact_date(text) or dates.looks_like_a_date(text)):
            has_times |= moment.clock is not None
        else:
            return set()
    return {"datetime" if has_times else "date"}


def _kinds_in_json(cells: list[Cell]) -> set[str]:
    """The kinds that JSON cannot state: dates, and that the 3 among 4.50 and 2.25 is money too."""
    present = [cell for cell in cells if cell is not None]
    if {type(cell) for cell in present} == {int, Decimal}:
        return {"Decimal"}
    if all(isinstance(cell, str) and dates.looks_like_a_date(cell) for cell in present):
        found = set(map(_kind_of, set(map(str, present))))
        return {"datetime"} if len(found) > 1 else found
    return set()


def _kind_of(text: str) -> str:
    if amount_in(text):
        return "code" if looks_like_a_code(text) else "number"
    if dates.looks_like_a_date(text) and (moment := dates.moment_in(text)):
        return "date" if moment.clock is None else "datetime"
    if text.lower() in ("true", "false"):
        return "bool"
    nested = nested_in(text)
    return "str" if nested is None else type(nested).__name__


def _kinds_of_numbers(
    texts: set[str], column: str, spelling: Spelling, remarks: Remarks
) -> set[str]:
    amounts = [amount for amount in map(amount_in, texts) if amount]
    currencies = {amount.currency for amount in amounts if amount.currency}
    if len(currencies) > 1:
        remarks.note(f"`{column}` stays text: it mixes {' and '.join(sorted(currencies))}.")
        return {"str"}
    mark = spelling.decimal_mark(column)
    numbers = (
        number
        for readings, *_ in amounts
        for number in ([readings[mark]] if mark in readings else readings.values())
    )
    return {"int"} if not currencies and all(map(is_whole, numbers)) else {"Decimal"}


def _note_exception(table: Table, column: str, kinds: dict[str, str], remarks: Remarks) -> None:
    """Point out the one slip of the finger that turns a column of amounts or dates into text."""
    cells = [named_cells(row).get(column) for row in table.rows]
    families = [kinds.get(str(cell), "").removesuffix("time") for cell in cells]
    tally = Counter(filter(None, families))
    for family in ("number", "date"):
        if 2 * tally[family] >= tally.total():
            at = next(at for at, other in enumerate(families) if other not in ("", family))
            exception = f"{quoted(cells[at])} on {table.place(at)}"
            remarks.note(f"`{column}` stays text: {exception} is not a {family}.")
            return
