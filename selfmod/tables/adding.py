"""Adding a file's rows to a collection: the steps of an import, in order."""

import builtins
import keyword
import unicodedata
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace

from selfmod.errors import SetupError
from selfmod.models.interface import Progress
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import COLLECTIONS, Data, Value
from selfmod.tables.cells import CellReader, collection
from selfmod.tables.contacts import adapt_contacts
from selfmod.tables.formats import FORMATS
from selfmod.tables.input_file import InputFile
from selfmod.tables.notes import adapt_notes
from selfmod.tables.reading import Reading
from selfmod.tables.rows import RowFitter, key_columns, new_rows
from selfmod.tables.shape import Shape
from selfmod.tables.spelling import Spelling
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
from selfmod.tables.tasks import adapt_tasks

# From a table of a kind that it knows to one with the collection's fields, or else to None.
Adapter = Callable[[Table, Destination, Reading, Remarks], Table | None]
ADAPTERS: list[Adapter] = [adapt_contacts, adapt_tasks, adapt_notes]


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
class Extended:
    """A collection with the new rows in it, and how many rows were added and skipped."""

    value: Value  # the whole collection
    added: int
    skipped: int
    is_unfinished: bool  # its classes have defaults to fill in, or values to work out


def add_rows(
    order: ImportRequest, outline: Outline, data: Data, remarks: Remarks
) -> Generator[Progress, None, Extended]:
    """The collection `order.into` with the file's rows added. Nothing is saved here."""
    name, old = order.into, data.get(order.into)
    _require_collection(name, outline, old)
    annotation = getattr(outline.data[name].node, "annotation", None) if old else None
    shape = Shape(outline, annotation, [old or Value("list")])
    fields = [*shape.item.fields, *(column for column, _ in order.reading.columns)]
    destination = Destination(
        name, old.kind if old else None, fields, shape, old.items if old else ()
    )
    table = yield from FORMATS[order.format].read(order.file, destination, order.reading, remarks)
    if order.reading.columns and table.rows:
        table = _renamed(table, order.reading.columns)
    for adapt in ADAPTERS if table.rows else ():
        if adapted := adapt(table, destination, order.reading, remarks):
            table = adapted
            break
    if not table.rows:
        remarks.note("The file has no rows.")
    if old is None:
        old = Value("dict" if table.is_mapping else "list")
        shape = shape.holding(old.kind)
        if alike := matching(name, data):
            remarks.note(f"`{name}` is a new collection, beside `{alike}`.")
    new_names = {loose_name(column): name for column, name in order.reading.columns if name}
    columns = key_columns(table, [new_names.get(loose_name(key), key) for key in order.keys])
    cells = CellReader(table, Spelling(table, order.reading, destination.earlier, remarks), remarks)
    rows = yield from RowFitter(table, name, shape, columns, cells, remarks).rows()
    if rows and not table.is_typed and not rows[0].item.keys:
        _note_lone_header(table, name, remarks)
    yield Progress("Looking for repeats")
    fresh = new_rows(old, rows, table, columns, remarks)
    value = collection(old.kind, [*old.items, *(row.item for row in fresh)])
    value = value._replace(keys=(*old.keys, *(row.key for row in fresh if row.key)))
    return Extended(value, len(fresh), len(rows) - len(fresh), cells.is_unfinished)


def _renamed(table: Table, renames: tuple[tuple[str, str], ...]) -> Table:
    names = {column: column for column in table.columns}
    for written, name in renames:
        column = matching(written, table.columns)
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
    return replace(table, rows=rows)


def _note_lone_header(table: Table, name: str, remarks: Remarks) -> None:
    """Say what was taken as the header: in a list of words, nothing tells it from the first."""
    first = table.rows[0]
    if isinstance(first, dict) and len(first) == 1 and not matching(name, first):
        remarks.note(
            f"{quoted(next(iter(first)))} was taken as the header. If it is a value, put a line "
            "above it."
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
