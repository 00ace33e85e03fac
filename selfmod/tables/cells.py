"""A cell, with whatever is nested in it, as a value of some shape."""

from collections.abc import Iterable
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from selfmod.source.limits import MAX_NESTING
from selfmod.source.values import COLLECTIONS, SETS, Value
from selfmod.tables.documents import nested_in
from selfmod.tables.inference import kinds_in
from selfmod.tables.scalars import NONE, Scalars, misfit, of_number
from selfmod.tables.shape import NUMBERS, Shape
from selfmod.tables.spelling import BLANKS, Spelling
from selfmod.tables.table import (
    Cell,
    Marked,
    Remarks,
    Table,
    UnreadableTable,
    listed,
    loosely,
    quoted,
)

_SEQUENCES = "list", "tuple", "set", "frozenset"


class _Slot(NamedTuple):
    """A field of a record, and the column that fills it."""

    key: Value
    shape: Shape
    column: str | None
    may_be_absent: bool


class Cells:
    """`depth` is 0 for a row and 1 for its cells. Deeper ones were JSON, even in a CSV file."""

    def __init__(self, table: Table, spelling: Spelling, remarks: Remarks) -> None:
        self._table, self._spelling, self._remarks = table, spelling, remarks
        self._scalars = Scalars(spelling, remarks)
        self._slots = cache(self._slots_for)
        self.shape_for = cache(self._shape_for)
        self.column = ""  # the one being read
        self.is_unfinished = False  # some record's class has a part in its value

    def _shape_for(self, shape: Shape, column: str) -> Shape:
        if shape.kinds:
            return shape
        return shape.holding(*kinds_in(self._table, column, self._spelling, self._remarks))

    def of_column(self, shape: Shape, cell: Cell, column: str) -> Value:
        self.column = column
        return self.value(self.shape_for(shape, column), cell, 1)

    def value(self, shape: Shape, cell: Cell, depth: int) -> Value:
        if depth >= MAX_NESTING:
            raise UnreadableTable(f"it is nested more than {MAX_NESTING} deep.")
        if cell is None or self._is_blank(shape, cell, depth):
            return self._empty(shape, cell)
        if isinstance(cell, str):
            return self._text(shape, cell, depth)
        if isinstance(cell, dict):
            return self.mapping(shape, cell, depth)
        if isinstance(cell, list):
            return self._sequence(shape, cell, depth)
        own = Value("Decimal", str(cell)) if type(cell) is Decimal else _plain(cell)
        if not shape.kinds or (own.kind == "bool" and "bool" in shape.kinds):
            return own
        if shape.kinds & NUMBERS and own.kind != "bool":
            return of_number(shape, Decimal(cell))
        return self._scalars.of_text(shape, own.text, self.column)

    def _is_blank(self, shape: Shape, cell: Cell, depth: int) -> bool:
        if type(cell) is not str or not shape.kinds:
            return cell is None
        if "str" in shape.kinds:
            return not cell and depth == 1 and bool(self._table.delimiter)
        if cell.strip().lower() not in BLANKS or "member" in shape.kinds:
            return not cell
        if cell:
            note = f"{quoted(cell)} in `{self.column}` was read as empty."
            self._remarks.note(note, f"blank {self.column}")
        return True

    def _empty(self, shape: Shape, cell: Cell) -> Value:
        if shape.takes_none or (cell is None and not shape.is_declared):
            return NONE
        for kind in ("str", "bytes", *_SEQUENCES):
            if kind in shape.kinds:
                return Value(kind)
        if shape.is_declared:
            raise misfit(shape, quoted(cell) if cell else "an empty cell")
        return NONE

    def _text(self, shape: Shape, text: str, depth: int) -> Value:
        if not shape.kinds or (isinstance(text, Marked) and "str" in shape.kinds):
            return Value("str", str(text))
        is_json = depth > 1 or not self._table.delimiter
        if is_json and "str" in shape.kinds and not shape.kinds & {"date", "datetime"}:
            return self._scalars.as_text(shape, text, self.column)
        if not is_json and shape.kinds & COLLECTIONS and (nested := nested_in(text)) is not None:
            return self.value(shape, nested, depth)
        return self._scalars.of_text(shape, text, self.column)

    def _sequence(self, shape: Shape, cells: list[Cell], depth: int) -> Value:
        kind = sequence_kind(shape) or "list"
        if shape.is_declared and kind not in shape.kinds:
            raise misfit(shape, "an array")
        shapes = shape.positions if kind == "tuple" else None
        if shapes and shape.is_declared and len(shapes) != len(cells):
            raise UnreadableTable(f"an array has {len(cells)} items where {len(shapes)} belong.")
        if not shapes or len(shapes) != len(cells):
            shapes = [shape.item] * len(cells)
        pairs = zip(shapes, cells, strict=True)
        return collection(kind, [self.value(each, cell, depth + 1) for each, cell in pairs])

    def mapping(self, shape: Shape, cells: dict[str, Cell], depth: int) -> Value:
        kind = "record" if "record" in shape.kinds else "dict"
        if shape.is_declared and kind not in shape.kinds:
            raise misfit(shape, "an object")
        if depth and kind == "dict" and not shape.class_name:
            return self._free_mapping(shape, cells, depth)
        keys, items = [], []
        for key, inner, column, may_be_absent in self._slots(shape, tuple(cells), depth == 0):
            cell = None if column is None else cells[column]
            self.column = self.column if depth else column or key.text
            is_given = cell is None and column is not None and not inner.is_declared
            if may_be_absent and not is_given and self._is_absent(inner, cell, column, depth):
                self.is_unfinished |= kind == "record"
                continue
            if column is None and "str" in inner.kinds and not inner.takes_none:
                cell = Marked()
            keys.append(key)
            items.append(self.value(inner, cell, depth + 1))
        return Value(kind, shape.class_name * (kind == "record"), tuple(items), tuple(keys))

    def _is_absent(self, shape: Shape, cell: Cell, column: str | None, depth: int) -> bool:
        """A default does not replace an empty cell that means something: no text, or None."""
        if column is None:
            return True
        means_something = shape.is_declared and (shape.takes_none or "str" in shape.kinds)
        return not means_something and self._is_blank(shape, cell, depth + 1)

    def _free_mapping(self, shape: Shape, cells: dict[str, Cell], depth: int) -> Value:
        has_text_keys = shape.key.kinds <= {"str"}
        entries = {}
        for name, cell in cells.items():
            field = shape.fields.get(name)
            inner = field.shape if field else shape.new_field if has_text_keys else shape.item
            key = Value("str", name) if has_text_keys else self.key(shape.key, name)
            entries[key] = self.value(inner, cell, depth + 1)
        return Value("dict", "", tuple(entries.values()), tuple(entries))

    def key(self, shape: Shape, text: str) -> Value:
        """JSON writes every key as text."""
        if shape.kinds & COLLECTIONS and (nested := nested_in(text)) is not None:
            return self.value(shape, nested, 1)
        return self._scalars.of_text(shape, text, self.column) if shape.kinds else _plain(text)

    def _slots_for(self, shape: Shape, columns: tuple[str, ...], is_row: bool) -> list[_Slot]:
        filling, spare = _match(shape, columns)
        self.column = "" if is_row else self.column
        self._require_enough(shape, filling, columns)
        self.is_unfinished |= shape.has_post_init
        slots = []
        for name, field in shape.fields.items():
            column = None if field.is_derived else filling.get(name)
            inner = self.shape_for(field.shape, column) if column and is_row else field.shape
            slots.append(_Slot(Value("str", name), inner, column, field.may_be_absent))
        for column in spare:
            if not shape.class_name:
                inner = self.shape_for(shape.new_field, column)
                slots.append(_Slot(Value("str", column), inner, column, False))
                if shape.fields:
                    self._remarks.note(f"`{column}` is a new field, which only the new rows have.")
            elif not is_row or any(each not in ("", None) for each in self._table.columns[column]):
                self._remarks.loss(
                    f"`{column}` fits no field of {shape.class_name} ({listed(shape.fields)}), "
                    "and is left out."
                )
        return slots

    def _require_enough(
        self, shape: Shape, filling: dict[str, str], columns: Iterable[str]
    ) -> None:
        fields = shape.fields
        missing = [
            name for name in fields if name not in filling and not fields[name].may_be_absent
        ]
        needed = [
            name
            for name in missing
            if fields[name].shape.is_declared and shape.class_name
            if not fields[name].shape.takes_none
        ]
        if needed or (missing and not filling):
            raise UnreadableTable(
                f"nothing among {listed(columns)} fills {listed(needed or missing)}. Rename "
                "with --column OLD=FIELD" + (", or give the field a default." if needed else ".")
            )
        for name in missing:
            self._remarks.note(f"`{name}` is left empty where the file does not have it.")


def _match(shape: Shape, columns: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    """The column for each field, and the columns that are left over."""
    filling = {column: column for column in columns if column in shape.fields}
    by_loose_name = {loosely(name): name for name in shape.fields}
    spare = []
    for column in columns:
        name = by_loose_name.get(loosely(column))
        if column in shape.fields:
            continue
        if name is None or name in filling:
            spare.append(column)
        else:
            filling[name] = column
    return filling, spare


def _plain(cell: str | int | float | Decimal) -> Value:
    return Value(type(cell).__name__, str(cell))


def sequence_kind(shape: Shape) -> str | None:
    return next((kind for kind in _SEQUENCES if kind in shape.kinds), None)


def collection(kind: str, items: list[Value]) -> Value:
    return Value(kind, "", tuple(sorted(set(items)) if kind in SETS else items))
