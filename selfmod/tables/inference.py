"""The type of a column that the program says nothing about."""

from collections import Counter
from decimal import Decimal

from selfmod.tables.dates import looks_like_a_date, moment_in
from selfmod.tables.documents import nested_in
from selfmod.tables.numbers import amount_in, is_whole, looks_like_a_code
from selfmod.tables.spelling import BLANKS, Spelling
from selfmod.tables.table import Cell, Marked, Remarks, Table, named_cells, quoted


def kinds_in(table: Table, column: str, spelling: Spelling, remarks: Remarks) -> set[str]:
    """Empty where the cells are to stay as JSON has them."""
    cells = table.columns.get(column, [])
    if not table.delimiter:
        return _kinds_in_json(cells)
    texts = {cell for cell in cells if isinstance(cell, str) and cell.lower() not in BLANKS}
    if any(isinstance(cell, Marked) for cell in cells):
        return {"str"}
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


def _kinds_in_json(cells: list[Cell]) -> set[str]:
    """JSON has no dates, and cannot say that the 3 among 4.50 and 2.25 is money too."""
    present = [cell for cell in cells if cell is not None]
    if {type(cell) for cell in present} == {int, Decimal}:
        return {"Decimal"}
    if all(isinstance(cell, str) and looks_like_a_date(cell) for cell in present):
        found = set(map(_kind_of, set(map(str, present))))
        return {"datetime"} if len(found) > 1 else found
    return set()


def _kind_of(text: str) -> str:
    if amount_in(text):
        return "code" if looks_like_a_code(text) else "number"
    if looks_like_a_date(text) and (moment := moment_in(text)):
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
        for readings, _ in amounts
        for number in ([readings[mark]] if mark in readings else readings.values())
    )
    return {"int"} if not currencies and all(map(is_whole, numbers)) else {"Decimal"}


def _note_exception(table: Table, column: str, kinds: dict[str, str], remarks: Remarks) -> None:
    """One slip of the finger should not turn a column of amounts into text unnoticed."""
    cells = [named_cells(row).get(column) for row in table.rows]
    families = [kinds.get(str(cell), "").removesuffix("time") for cell in cells]
    tally = Counter(filter(None, families))
    for family in ("number", "date"):
        if 2 * tally[family] >= tally.total():
            at = next(at for at, each in enumerate(families) if each not in ("", family))
            exception = f"{quoted(cells[at])} on {table.place(at)}"
            remarks.note(f"`{column}` stays text: {exception} is not a {family}.")
            return
