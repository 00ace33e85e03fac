"""A table's rows as the items of one collection, and which of them it has already."""

from collections.abc import Generator, Hashable
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

from selfmod.errors import SetupError
from selfmod.models.interface import Progress
from selfmod.source.values import MAPPINGS, SEQUENCES, SETS, Value, show
from selfmod.tables.cells import CellReader, collection, sequence_kind
from selfmod.tables.json_format import nested_in
from selfmod.tables.shape import NUMBERS, Shape
from selfmod.tables.table import (
    BadRow,
    Cell,
    Remarks,
    Table,
    listed,
    matching,
    named_cells,
)
from selfmod.text import count, shorten

_MOST_NAMED = 5


class Row(NamedTuple):
    """A row as an item of the collection."""

    item: Value
    key: Value | None = None  # in a dict


class RowFitter:
    """Turns a table's rows into items of one collection.

    `shape` is that of the whole collection, and `keys` are the columns given as --key.
    """

    def __init__(
        self,
        table: Table,
        name: str,
        shape: Shape,
        keys: list[str],
        cells: CellReader,
        remarks: Remarks,
    ) -> None:
        self._table, self._name, self._shape, self._keys = table, name, shape, keys
        self._cells, self._remarks = cells, remarks

    def rows(self) -> Generator[Progress, None, list[Row]]:
        fit = self._entry if "dict" in self._shape.kinds else self._row
        rows = []
        for at, row in enumerate(self._table.rows):
            if at % 2_000 == 0:
                yield Progress("Fitting the rows", at, len(self._table.rows))
            self._cells.column = ""
            try:
                rows.append(fit(row))
            except BadRow as error:
                raise self._table.fault(at, self._cells.column, error) from error
        return rows

    def _row(self, row: Cell) -> Row:
        item = self._item(row)
        if self._shape.kinds & SETS:
            _require_hashable(item, "in a set")
        return Row(item)

    def _item(self, row: Cell) -> Value:
        shape, is_typed = self._shape.item, self._table.is_typed
        cells = named_cells(row)
        is_only_records = bool(shape.kinds) and shape.kinds <= MAPPINGS
        if not shape.kinds or (is_typed and not shape.is_declared and len(shape.kinds) > 1):
            if isinstance(row, dict) and (is_typed or len(row) > 1):
                return self._cells.mapping(shape, row, 0)
            if is_typed and isinstance(row, list):
                return self._cells.value(shape, row, 1)
            is_only_records = len(cells) > 1
        if is_only_records:
            if not isinstance(row, dict):
                raise BadRow(_no_names(shape, is_typed))
            return self._cells.mapping(shape, row, 0)
        if len(shape.kinds) == 1 and (kind := sequence_kind(shape)):
            return self._sequence(kind, shape, row)
        if is_typed and isinstance(row, list):
            return self._cells.value(shape, row, 1)
        column = self._only_column(cells)
        return self._cells.of_column(shape, cells[column], column)

    def _sequence(self, kind: str, shape: Shape, row: Cell) -> Value:
        cells = named_cells(row)
        if not self._table.is_typed:
            first = str(next(iter(cells.values())))
            if len(cells) == 1 and isinstance(array := nested_in(first), list):
                return self._cells.value(shape, array, 1)
        elif isinstance(row, list) and len(shape.positions or ()) != len(row):
            return self._cells.value(shape, row, 1)
        shapes = shape.positions or [shape.item] * len(cells)
        if len(shapes) != len(cells):
            raise BadRow(
                f"it has {len(cells)} cells, but an item of `{self._name}` has {len(shapes)}."
            )
        if isinstance(row, dict):
            self._remarks.note(f"The columns fill each {kind} in this order: {listed(row)}.", kind)
        pairs = zip(shapes, cells.items(), strict=True)
        items = [self._cells.of_column(inner, cell, column) for inner, (column, cell) in pairs]
        return collection(kind, items)

    def _only_column(self, cells: dict[str, Cell]) -> str:
        if len(cells) == 1:
            return next(iter(cells))
        column = matching(self._name, cells) or matching("value", cells)
        if column is None:
            raise BadRow(
                f"`{self._name}` takes one value from a row, but there are {listed(cells)}. "
                f"Name one column `{self._name}`, or import into a new collection."
            )
        self._remarks.loss(f"`{self._name}` takes only the column `{column}` of {listed(cells)}.")
        return column

    def _entry(self, row: Cell) -> Row:
        """A row as a key and a value, for a dict."""
        cells, shape = dict(named_cells(row)), self._shape
        column = self._key_column
        cell = cells.get(column)
        if cell is None or (cell == "" and not self._table.is_mapping):
            raise BadRow(f"the key, `{column}`, is empty.")
        if self._table.is_mapping:
            key = self._cells.key(shape.key, str(cell))
        else:
            key = self._cells.of_column(shape.key, cell, column)
        _require_hashable(key, "a key")
        if self._table.is_mapping or not matching(column, shape.item.fields):
            del cells[column]
        if not cells:
            raise BadRow(f"`{self._name}` is a dict, which needs a key and a value.")
        if list(cells) == ["value"] and (
            self._table.is_mapping or not matching("value", shape.item.fields)
        ):
            return Row(self._cells.of_column(self._shape_at(key), cells["value"], "value"), key)
        if len(cells) == 1 and not isinstance(row, dict):
            [(column, cell)] = cells.items()
            return Row(self._cells.of_column(shape.item, cell, column), key)
        return Row(self._item(cells if isinstance(row, dict) else list(cells.values())), key)

    def _shape_at(self, key: Value) -> Shape:
        """The shape of the value under a key: in a dict of settings, each has its own type."""
        shape = self._shape
        is_mixed = len(shape.item.kinds) > 1 and key.text in shape.fields
        return shape.fields[key.text].shape if is_mixed else shape.item

    @cached_property
    def _key_column(self) -> str:
        columns = self._table.columns
        if self._table.is_mapping:
            return "key"
        if len(self._keys) > 1:
            raise SetupError(f"`{self._name}` is a dict, so it takes one --key.")
        if self._keys:
            return self._keys[0]
        named = matching("key", columns)
        if named and not matching("key", self._shape.item.fields):
            return named
        first = next(iter(columns), "")
        self._remarks.note(f"The keys are from the column `{first}`. --key names another.")
        return first


def _require_hashable(value: Value, where: str) -> None:
    if value.kind in ("list", "dict", "set"):
        raise BadRow(f"it makes a {value.kind}, which cannot be {where}.")


def _no_names(shape: Shape, is_typed: bool) -> str:
    names = f", such as {listed(shape.fields)}" if shape.fields else ""
    if is_typed:
        return f"it is not an object with named fields{names}."
    return f"it holds data where the header should be. Add a line that names the columns{names}."


def key_columns(table: Table, written: list[str]) -> list[str]:
    """The columns that `--key` names. `day,amount` is two, unless a column has that name."""
    if table.is_mapping or not table.rows:
        return []
    names = [
        name
        for option in written
        for name in ([option] if matching(option, table.columns) else option.split(","))
    ]
    for name in names:
        if matching(name, table.columns) is None:
            raise SetupError(f"--key {name} names no column. There are {listed(table.columns)}.")
    return [matching(name, table.columns) or name for name in names]


def new_rows(
    old: Value, rows: list[Row], table: Table, columns: list[str], remarks: Remarks
) -> list[Row]:
    """The rows that the collection lacks. Of the rows with one key, the first is kept."""
    old_rows = list(map(Row, old.items, old.keys) if old.keys else map(Row, old.items))
    if not (columns or old.kind == "dict" or old.kind in SETS):
        _note_repeats(old_rows, rows, remarks)
        return rows
    key_of = _RowKey(table, [] if old.kind == "dict" else columns, rows)
    known: dict[Hashable, tuple[Row, int | None]] = {}
    for row in old_rows:
        known.setdefault(key_of(row), (row, None))
    whole = {_comparable(row.item) for row in old_rows if columns and old.kind != "dict"}
    fresh, repeated, differing = [], [], 0
    for at, row in enumerate(rows):
        first, first_at = known.setdefault(key_of(row), (row, at))
        if first_at == at:
            fresh.append(row)
            continue
        repeated += [] if first_at is None else [at]
        difference = _difference(first.item, row.item, table)
        if difference and _comparable(row.item) not in whole:
            differing += 1
            if differing <= _MOST_NAMED:
                where = (
                    "that is there already" if first_at is None else f"on {table.place(first_at)}"
                )
                remarks.note(
                    f"Skipped {table.place(at)}, which has the key {key_of.shown(row)} but "
                    f"differs from the row {where}: {difference}."
                )
    if differing > _MOST_NAMED:
        remarks.note(f"Skipped {count(differing - _MOST_NAMED, 'more row')} like that.")
    if repeated:
        remarks.note(
            f"Skipped {count(len(repeated), 'row')} whose key is repeated within the file, "
            f"from {table.place(repeated[0])}."
        )
    return fresh


class _RowKey:
    """Gives the key by which two rows count as the same."""

    def __init__(self, table: Table, columns: list[str], rows: list[Row]) -> None:
        self._positions = [list(table.columns).index(column) for column in columns]
        fields = dict.fromkeys(key.text for row in rows for key in row.item.keys)
        self._fields = [Value("str", matching(column, fields) or "") for column in columns]
        for column in columns:
            if fields and not matching(column, fields):
                raise SetupError(f"--key {column} is none of the fields {listed(fields)}.")

    def __call__(self, row: Row) -> Hashable:
        return tuple(map(_comparable, self._parts(row)))

    def shown(self, row: Row) -> str:
        return ", ".join(map(_brief, self._parts(row)))

    def _parts(self, row: Row) -> list[Value]:
        """The values of its key columns, or the whole row if they are empty."""
        item, parts = row.item, []
        if item.kind in MAPPINGS:
            entries = item.entries()
            parts = [entries.get(field, Value("str")) for field in self._fields]
        elif item.kind in SEQUENCES:
            parts = [item.items[at] for at in self._positions if at < len(item.items)]
        return [row.key or item] if all(map(_is_empty, parts)) else parts


def _is_empty(value: Value) -> bool:
    return value.kind == "None" or not (value.text or value.items)


def _comparable(value: Value) -> Hashable:
    """A form of the value in which 4.5 equals 4.50, and the order of fields does not count."""
    if value.kind in NUMBERS:
        number = Decimal(value.text)
        return number if number.is_finite() else value.text
    if value.kind in MAPPINGS:
        return frozenset(zip(value.keys, map(_comparable, value.items), strict=True))
    if value.is_collection:
        return tuple(map(_comparable, value.items))
    return value


def _difference(old: Value, new: Value, table: Table) -> str:
    """The first difference, in words, among the fields that the file gives. Empty if none."""
    if old == new:
        return ""
    if not (old.kind in MAPPINGS and new.kind in MAPPINGS):
        return "" if _comparable(old) == _comparable(new) else f"{_brief(new)}, not {_brief(old)}"
    entries = old.entries()
    for key, item in new.entries().items():
        before = entries.get(key, Value("None", "None"))
        if _comparable(item) == _comparable(before) or (_is_empty(item) and _is_empty(before)):
            continue
        if not _is_empty(item) or matching(key.text, table.columns):
            return f"`{key.text}` is {_brief(item)}, not {_brief(before)}"
    return ""


def _brief(value: Value) -> str:
    return value.text if value.kind in ("Decimal", "date") else shorten(show(value), 80)


def _note_repeats(old_rows: list[Row], rows: list[Row], remarks: Remarks) -> None:
    present = {row.item for row in old_rows}
    if repeats := sum(row.item in present for row in rows):
        remarks.note(
            f"This repeats {count(repeats, 'row')} that the collection has already. "
            "To skip those, give --key COLUMN."
        )
