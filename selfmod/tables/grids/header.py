"""Whether a table's first line is its header, and a usable name for every column."""

from collections import Counter
from collections.abc import Collection

from selfmod.tables.grids.line import YEAR, Line, kind_of_cell
from selfmod.tables.reading import Choice, Reading, Unclear
from selfmod.tables.table import Remarks, listed, loose_name
from selfmod.text import one_line


def is_numbered(column: str) -> bool:
    """Whether it is the name that a column gets when the file gives it none."""
    return column.removeprefix("column ").isdigit() and column.startswith("column ")


def fields_named(line: Line, fields: Collection[str]) -> int:
    """How many of the fields the line names. The 1 of `--column 1=name` is no name."""
    names = {loose_name(name) for name in fields if not name.isdigit()}
    return len({loose_name(cell) for cell in line.cells} & names)


def is_header(
    first: Line, below: list[Line], fields: Collection[str], reading: Reading, remarks: Remarks
) -> bool:
    """Whether the line names the columns, or is a row like those below it. Raises Unclear."""
    if reading.header:
        return reading.header == "yes"
    if fields_named(first, fields) and not first.is_entry:
        return True
    below = [line for line in below if line.cells != first.cells] or below
    columns = [[line.cell(at) for line in below] for at in range(len(first.cells))]
    signs = Counter(map(_sign, first.cells, columns))
    if signs["row"] and signs["name"]:
        if first.is_entry and signs["row"] > signs["name"]:
            return False
    elif signs["row"] or signs["name"]:
        return bool(signs["name"])
    elif first.has_data:
        if not below or first.is_entry:
            return False
    elif _renames_by_number(reading, first):
        return False
    elif not signs["recurs"] or len(first.cells) == 1:
        if below and len(first.cells) > 1:
            remarks.note(
                f"Line {first.number} was taken as the header. If it is a row, give --header no, "
                "and if it is a title, delete it."
            )
        return True
    raise Unclear(
        f"Line {first.number} could be the header or the first row.",
        [
            Choice("it names the columns", Reading(header="yes")),
            Choice("it is a row", Reading(header="no")),
        ],
        [line.cells for line in [first, *below[:3]]],
    )


def _sign(top: str, column: list[str]) -> str:
    """What a column shows about its top cell: name, row, recurs (a word seen below) or nothing."""
    kind, kinds = kind_of_cell(top), Counter(filter(None, map(kind_of_cell, column)))
    if not kind or not kinds:
        return "row" if kind == "address" else ""
    if YEAR.fullmatch(top) and not all(YEAR.fullmatch(cell) for cell in column if cell):
        return ""
    if kind == "text":
        if top in column:
            return "recurs"
        return "name" if 2 * kinds["text"] < kinds.total() else ""
    if kinds[kind] or {kind, *kinds} <= {"amount", "numeral"}:
        return "row"
    return "" if kinds["text"] else "name"


def _renames_by_number(reading: Reading, first: Line) -> bool:
    """Whether --column goes by number where this line would have given names."""
    named = [at for at, cell in enumerate(first.cells) if cell]
    written = {loose_name(column).removeprefix("column") for column, _ in reading.columns}
    return bool(written) and written <= {str(at + 1) for at in named}


def column_names(
    header: Line | None, body: list[Line], reading: Reading, remarks: Remarks
) -> dict[str, int]:
    """The index of each column, by name. One that the header leaves out and is empty is dropped.

    A column with no name is `column 4`, and the second of one name `amount 2`.
    """
    written = [one_line(cell) for cell in header.cells] if header else []
    written += [""] * (len(body[0].cells) - len(written) if body else 0)
    renamed = {name for old, _ in reading.columns for name in (old, f"column {old}")}
    names: dict[str, int] = {}
    taken = set(written)
    for at, given in enumerate(written):
        if not given and header and not any(line.cells[at] for line in body):
            continue
        name = stem = given or f"column {at + 1}"
        copy = 1
        while name in names or (name != given and name in taken):
            copy += 1
            name = f"{stem} {copy}"
        names[name] = at
    made = [name for name, at in names.items() if name != written[at] and name not in renamed]
    if made and header:
        remarks.note(f"Columns with no name of their own go by {listed(made)}.")
    elif made:
        remarks.note("There is no header, so the columns go by `column 1` and so on.")
    return names
