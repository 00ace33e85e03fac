"""A table's rows as the items of one collection."""

from collections.abc import Generator
from functools import cached_property
from typing import NamedTuple

from selfmod.errors import SetupError
from selfmod.models.interface import Progress
from selfmod.source.values import MAPPINGS, SETS, Value
from selfmod.tables.cells import CellReader, collection, sequence_kind
from selfmod.tables.json_format import nested_in
from selfmod.tables.shape import Shape
from selfmod.tables.table import (
    BadRow,
    Cell,
    Remarks,
    Table,
    listed,
    matching,
    named_cells,
)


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
