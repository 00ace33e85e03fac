"""A collection, with a file's rows added to it."""

import builtins
import keyword
import unicodedata
from collections.abc import Generator
from dataclasses import dataclass, field, replace

from selfmod.errors import SetupError
from selfmod.models.interface import Progress
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import COLLECTIONS, Data, Value
from selfmod.tables.cells import Cells, collection
from selfmod.tables.csv_format import read_delimited
from selfmod.tables.files import read_json
from selfmod.tables.rows import Fitter, key_columns, new_rows
from selfmod.tables.shape import Shape
from selfmod.tables.spelling import Spelling
from selfmod.tables.table import (
    Cell,
    Remarks,
    Table,
    listed,
    loosely,
    matching,
    named_cells,
    quoted,
)


@dataclass(frozen=True)
class Order:
    """What is to be imported, and how."""

    text: str = field(repr=False)
    format: str
    into: str
    keys: tuple[str, ...] = ()
    dates: str | None = None
    decimal: str | None = None
    renames: tuple[tuple[str, str], ...] = ()  # a column and its new name, or none to drop it


@dataclass(frozen=True)
class Added:
    value: Value  # the whole collection
    added: int
    skipped: int
    is_unfinished: bool  # its classes have defaults to fill in, or values to work out


def add_rows(
    order: Order, outline: Outline, data: Data, remarks: Remarks
) -> Generator[Progress, None, Added]:
    name, old = order.into, data.get(order.into)
    _require_collection(name, outline, old)
    annotation = getattr(outline.data[name].node, "annotation", None) if old else None
    shape = Shape(outline, annotation, [old or Value("list")])
    table = yield from _read(order, old, shape, remarks)
    if order.renames and table.rows:
        table = _renamed(table, order.renames)
    if not table.rows:
        remarks.note("The file has no rows.")
    if old is None:
        old = Value("dict" if table.is_mapping else "list")
        shape = shape.holding(old.kind)
        if alike := matching(name, data):
            remarks.note(f"`{name}` is a new collection, beside `{alike}`.")
    new_names = {loosely(column): name for column, name in order.renames if name}
    columns = key_columns(table, [new_names.get(loosely(key), key) for key in order.keys])
    cells = Cells(table, Spelling(table, order.dates, order.decimal, remarks), remarks)
    rows = yield from Fitter(table, name, shape, columns, cells, remarks).rows()
    if rows and table.delimiter and not rows[0].item.keys:
        _note_lone_header(table, name, remarks)
    yield Progress("Looking for repeats")
    fresh = new_rows(old, rows, table, columns, remarks)
    value = collection(old.kind, [*old.items, *(row.item for row in fresh)])
    value = value._replace(keys=(*old.keys, *(row.key for row in fresh if row.key)))
    return Added(value, len(fresh), len(rows) - len(fresh), cells.is_unfinished)


def _read(
    order: Order, old: Value | None, shape: Shape, remarks: Remarks
) -> Generator[Progress, None, Table]:
    fields = [*shape.item.fields, *(column for column, _ in order.renames)]
    if order.format in ("json", "jsonl"):
        kind = old.kind if old else None
        return read_json(order.text, order.format == "jsonl", kind, fields, remarks)
    delimiter = "\t" if order.format == "tsv" else ","
    return read_delimited(order.text, delimiter, fields or [order.into], remarks)


def _renamed(table: Table, renames: tuple[tuple[str, str], ...]) -> Table:
    names = {column: column for column in table.columns}
    for written, name in renames:
        column = matching(written, table.columns)
        if column is None:
            raise SetupError(
                f"--column {written} names no column. There are {listed(table.columns)}."
            )
        names[column] = name
    kept = [loosely(name) for name in names.values() if name]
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
    """In a list of words, nothing tells a header from the first word."""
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
