"""Adding a file's rows to a collection: the steps of an import, in order."""

import builtins
import keyword
import unicodedata
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from selfmod.errors import SelfmodError, SetupError
from selfmod.models.interface import Progress
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import COLLECTIONS, Data, Value
from selfmod.tables.cells import CellReader, collection
from selfmod.tables.fingerprints import Fingerprint, layout_of
from selfmod.tables.formats import FORMATS
from selfmod.tables.grids.header import is_numbered
from selfmod.tables.grids.line import kind_of_cell
from selfmod.tables.input_file import InputFile
from selfmod.tables.personal.contacts import adapt_contacts
from selfmod.tables.personal.notes import adapt_notes
from selfmod.tables.personal.tasks import adapt_tasks
from selfmod.tables.reading import Reading, Unclear
from selfmod.tables.repeats import NewRow, RowComparer, new_rows
from selfmod.tables.rows import Row, RowFitter, key_columns
from selfmod.tables.shape import Shape
from selfmod.tables.spelling import Spelling
from selfmod.tables.statements.adapter import adapt_statement
from selfmod.tables.table import (
    Cell,
    Destination,
    Remarks,
    Table,
    listed,
    loose_name,
    matching,
    named_cells,
    quoted,
)

# From a table of a kind that it knows to one with the collection's fields, or else to None.
Adapter = Callable[[Table, Destination, Reading, Remarks], Table | None]
ADAPTERS: list[Adapter] = [adapt_statement, adapt_contacts, adapt_tasks, adapt_notes]


@dataclass(frozen=True)
class ImportRequest:
    """What is to be imported, and how."""

    file: InputFile
    format: str  # a key of FORMATS
    into: str
    keys: tuple[str, ...] = ()
    reading: Reading = field(default_factory=Reading)
    takes_all: bool = False  # repeats too


@dataclass(frozen=True)
class PastImports:
    """What earlier imports brought into the collection, and how each header was read."""

    rows: Sequence[Fingerprint] = ()
    readings: Mapping[str, Reading] = field(default_factory=dict)  # by layout


@dataclass(frozen=True)
class Addition:
    """The rows to add to a collection, and what a later import should know of this one."""

    rows: list[NewRow]
    skipped: int
    kind: str  # of the collection
    is_unfinished: bool  # its classes have defaults to fill in, or values to work out
    layout: str
    reading: Reading


def rows_to_add(
    order: ImportRequest, outline: Outline, data: Data, past: PastImports, remarks: Remarks
) -> Generator[Progress, None, Addition]:
    """The file's new rows, as items of the collection `order.into`. Nothing is saved here."""
    name, old = order.into, data.get(order.into)
    _require_collection(name, outline, old)
    annotation = getattr(outline.data[name].node, "annotation", None) if old else None
    shape = Shape(outline, annotation, [old or Value("list")])
    fields = [*shape.item.fields, *(column for column, _ in order.reading.columns)]
    kind, items = (old.kind, old.items) if old else (None, ())
    into = Destination(name, kind, fields, shape, items, len(past.rows))
    table, reading = yield from _read(order, into, past, remarks)
    layout = _layout(table)
    into = replace(into, earlier=past.readings.get(layout, Reading()))
    reading = _with_earlier(reading, into.earlier, remarks)
    table = _adapted(table, into, reading, remarks)
    if old is None:
        old = Value("dict" if table.is_mapping else "list")
        shape = shape.holding(old.kind)
        if alike := matching(name, data):
            remarks.note(f"`{name}` is a new collection, beside `{alike}`.")
    new_names = {loose_name(column): name for column, name in reading.columns if name}
    keys = key_columns(table, [new_names.get(loose_name(key), key) for key in order.keys])
    cells = CellReader(table, Spelling(table, reading, into.earlier, remarks), remarks)
    rows = yield from RowFitter(table, name, shape, keys, cells, remarks).rows()
    if rows and not (table.is_typed or rows[0].item.keys or reading.header):
        _note_lone_header(table, name, remarks)
    yield Progress("Looking for repeats")
    comparer = RowComparer(table, rows, keys, layout)
    new = new_rows(old, comparer, past.rows, order.takes_all, remarks)
    kept = replace(into.earlier, columns=()).then(remarks.shown).then(reading)
    return Addition(new, len(rows) - len(new), old.kind, cells.is_unfinished, layout, kept)


def extended(old: Value, rows: Sequence[Row]) -> Value:
    """The collection with these rows at its end."""
    value = collection(old.kind, [*old.items, *(row.item for row in rows)])
    return value._replace(keys=(*old.keys, *(row.key for row in rows if row.key)))


def _read(
    order: ImportRequest, into: Destination, past: PastImports, remarks: Remarks
) -> Generator[Progress, None, tuple[Table, Reading]]:
    """The table, and how it was found. An earlier answer serves if it leads to the same header."""
    read = FORMATS[order.format].read
    try:
        return (yield from read(order.file, into, order.reading, remarks)), order.reading
    except Unclear:
        for layout, earlier in past.readings.items():
            if not (answer := Reading(header=earlier.header, sheet=earlier.sheet)):
                continue
            with suppress(SelfmodError):
                reading, its_remarks = answer.then(order.reading), Remarks()
                table = yield from read(order.file, into, reading, its_remarks)
                if _layout(table) == layout:
                    remarks.notes |= its_remarks.notes
                    remarks.loses |= its_remarks.loses
                    remarks.note(f"As last time: {answer}.")
                    return table, reading
        raise


def _layout(table: Table) -> str:
    """The digest of the table's header. Without one, what tells two banks apart is their cells."""
    if not table.columns or not all(map(is_numbered, table.columns)):
        return layout_of(table.columns)
    firsts = (str(next(filter(None, cells), "")) for cells in table.columns.values())
    return layout_of(f"{at} {kind_of_cell(cell)}" for at, cell in enumerate(firsts))


def _with_earlier(reading: Reading, earlier: Reading, remarks: Remarks) -> Reading:
    """The reading, with last time's --column if it has none of its own."""
    for flag in ("spending", "dates", "decimal"):
        before, now = getattr(earlier, flag), getattr(reading, flag)
        if before and now and before != now:
            remarks.note(
                f"This header was last read with --{flag} {before}. If that was a mistake, undo "
                "that import first: its rows will not be recognised."
            )
    if reading.columns or not earlier.columns:
        return reading
    remarks.note(f"As last time: {Reading(earlier.columns)}.")
    return replace(reading, columns=earlier.columns)


def _adapted(table: Table, into: Destination, reading: Reading, remarks: Remarks) -> Table:
    """The table with its columns as the user names them, and then as the collection does."""
    if not table.rows:
        remarks.note("The file has no rows.")
        return table
    table = _renamed(table, reading.columns) if reading.columns else table
    attempts = (adapt(table, into, reading, remarks) for adapt in ADAPTERS)
    return next(filter(None, attempts), table)


def _renamed(table: Table, renames: tuple[tuple[str, str], ...]) -> Table:
    names = {column: column for column in table.columns}
    for written, name in renames:
        column = matching(written, table.columns) or matching(f"column {written}", table.columns)
        if column is None:
            raise SetupError(
                f"--column {written} names no column. There are {listed(table.columns)}."
            )
        names[column] = name
    kept = [loose_name(name) for name in names.values() if name]
    if len(set(kept)) < len(kept):
        raise SetupError(
            "--column would give two columns one name. Drop one with `--column NAME=`."
        )
    rows: list[Cell] = [
        {names[column]: cell for column, cell in named_cells(row).items() if names[column]}
        for row in table.rows
    ]
    keys, incidental = (
        tuple(filter(None, map(names.get, columns))) for columns in (table.keys, table.incidental)
    )
    return replace(table, rows=rows, keys=keys, incidental=incidental)


def _note_lone_header(table: Table, name: str, remarks: Remarks) -> None:
    """Say what was taken as the header: in a list of words, nothing tells it from the first."""
    first = table.rows[0]
    if isinstance(first, dict) and len(first) == 1 and not matching(name, first):
        remarks.note(
            f"{quoted(next(iter(first)))} was taken as the header. If it is a value, give "
            "--header no."
        )


def _require_collection(name: str, outline: Outline, old: Value | None) -> None:
    if old is not None:
        if old.kind not in COLLECTIONS or old.kind == "record":
            raise SetupError(f"`{name}` is not a list, a tuple, a set or a dict.")
    elif name in outline.vocabulary.bound or name in outline.computed_names:
        raise SetupError(f"`{name}` is code, or computed by code. Give --into another name.")
    elif not (
        name.isidentifier()
        and not keyword.iskeyword(name)
        and not name.startswith("_")
        and unicodedata.is_normalized("NFKC", name)
    ):
        raise SetupError(f"--into takes a Python name such as my_books, not {quoted(name)}.")
    elif name in outline.free_names and hasattr(builtins, name):
        raise SetupError(f"The program's code uses `{name}` already. Give --into another name.")
