"""Reading a cell, with whatever is nested in it, as a value of the type that its place takes."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from selfmod.source.limits import MAX_NESTING
from selfmod.source.values import COLLECTIONS, SETS, Value
from selfmod.tables import dates
from selfmod.tables.grids.header import is_numbered
from selfmod.tables.inference import guess_kinds
from selfmod.tables.json_format import nested_in
from selfmod.tables.reading import Choice, Reading
from selfmod.tables.shape import NUMBERS, Shape
from selfmod.tables.spelling import (
    BLANKS,
    Spelling,
    has_leading_zero,
    is_whole,
    looks_like_a_code,
)
from selfmod.tables.table import (
    BadRow,
    Cell,
    MarkedText,
    Remarks,
    Table,
    listed,
    loose_name,
    matching,
    quoted,
)

_NONE = Value("None", "None")
_TRUTHS = dict.fromkeys(("true", "yes", "y", "1", "x", "wahr", "ja", "vrai", "oui"), "True")
_TRUTHS |= dict.fromkeys(("false", "no", "n", "0", "falsch", "nein", "faux", "non"), "False")
_NOT_FINITE = {"nan", "inf", "-inf", "infinity", "-infinity"}
_NOUNS = dict.fromkeys(NUMBERS, "a number") | {
    "bool": "true or false",
    "date": "a date, such as 2025-01-31",
    "datetime": "a date and time, such as 2025-01-31 09:00",
    "time": "a time, such as 09:00",
    "timedelta": "a duration, such as 1:30:00",
    "str": "text",
    "bytes": "hexadecimal",
    "complex": "a complex number",
    "dict": "a JSON object",
    "record": "a JSON object",
}

_SEQUENCES = "list", "tuple", "set", "frozenset"


class _Slot(NamedTuple):
    """A field of a record, and the column that fills it."""

    key: Value
    shape: Shape
    column: str | None
    may_be_absent: bool
    known: dict[str, Value]  # the texts that a row has had here, with their values


class CellReader:
    """Turns one table's cells into values of given shapes.

    `depth` is 0 for a row and 1 for its cells. Deeper ones were JSON, even in a CSV file.
    """

    def __init__(self, table: Table, spelling: Spelling, remarks: Remarks) -> None:
        self._table, self._spelling, self._remarks = table, spelling, remarks
        self._scalars = _ScalarReader(spelling, remarks)
        self._slots = cache(self._slots_for)
        self.shape_for = cache(self._shape_for)
        self.column = ""  # the one being read
        self._last_keys: tuple[Value, ...] = ()
        self.is_unfinished = False  # some record's class has a part in its value

    def _shape_for(self, shape: Shape, column: str) -> Shape:
        """The shape, or if it says nothing, the one that the column's cells suggest."""
        is_whole_so_far = shape.kinds == {"int"} and not shape.is_declared
        if not (shape.is_open or is_whole_so_far):
            return shape
        remarks = Remarks() if is_whole_so_far else self._remarks
        kinds = guess_kinds(self._table, column, self._spelling, remarks)
        if is_whole_so_far and kinds != {"Decimal"}:
            return shape
        if shape.kinds and kinds <= {"str", "None"}:
            return shape
        return shape.holding(*kinds, *["None"] * shape.takes_none)

    def of_column(self, shape: Shape, cell: Cell, column: str) -> Value:
        """A cell at the top of a row, with its column named in any error."""
        self.column = column
        return self.value(self.shape_for(shape, column), cell, 1)

    def value(self, shape: Shape, cell: Cell, depth: int) -> Value:
        if depth >= MAX_NESTING:
            raise BadRow(f"it is nested more than {MAX_NESTING} deep.")
        if type(cell) is str and cell and shape.is_plain_text:
            return Value("str", cell)
        if type(cell) is Decimal and not NUMBERS.isdisjoint(shape.kinds):
            return _of_number(shape, cell)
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
            return _of_number(shape, Decimal(cell))
        return self._scalars.of_text(shape, own.text, self.column)

    def _is_blank(self, shape: Shape, cell: Cell, depth: int) -> bool:
        if type(cell) is not str:
            return cell is None
        if not shape.kinds:
            return not cell and shape.takes_none and depth == 1 and not self._table.is_typed
        if "str" in shape.kinds:
            return not cell and depth == 1 and not self._table.is_typed
        if cell.strip().lower() not in BLANKS or "member" in shape.kinds:
            return not cell
        if cell:
            note = f"{quoted(cell)} in `{self.column}` was read as empty."
            self._remarks.note(note, f"blank {self.column}")
        return True

    def _empty(self, shape: Shape, cell: Cell) -> Value:
        if shape.takes_none or (cell is None and not shape.is_declared):
            return _NONE
        for kind in ("str", "bytes", *_SEQUENCES):
            if kind in shape.kinds:
                return Value(kind)
        if shape.is_declared:
            raise _wrong_type(shape, quoted(cell) if cell else "an empty cell")
        return _NONE

    def _text(self, shape: Shape, text: str, depth: int) -> Value:
        if not shape.kinds or (isinstance(text, MarkedText) and "str" in shape.kinds):
            return Value("str", str(text))
        is_typed = depth > 1 or self._table.is_typed
        if is_typed and "str" in shape.kinds and not shape.kinds & {"date", "datetime"}:
            return self._scalars.as_text(shape, text, self.column)
        if not is_typed and shape.kinds & COLLECTIONS and (nested := nested_in(text)) is not None:
            return self.value(shape, nested, depth)
        return self._scalars.of_text(shape, text, self.column)

    def _sequence(self, shape: Shape, cells: list[Cell], depth: int) -> Value:
        kind = sequence_kind(shape) or "list"
        if shape.is_declared and kind not in shape.kinds:
            raise _wrong_type(shape, "an array")
        shapes = shape.positions if kind == "tuple" else None
        if shapes and shape.is_declared and len(shapes) != len(cells):
            raise BadRow(f"an array has {len(cells)} items where {len(shapes)} belong.")
        if not shapes or len(shapes) != len(cells):
            shapes = [shape.item] * len(cells)
        pairs = zip(shapes, cells, strict=True)
        return collection(kind, [self.value(inner, cell, depth + 1) for inner, cell in pairs])

    def mapping(self, shape: Shape, cells: dict[str, Cell], depth: int) -> Value:
        """Named cells as a record or a dict, each in the field that its name matches."""
        kind = "record" if "record" in shape.kinds else "dict"
        if shape.is_declared and kind not in shape.kinds:
            raise _wrong_type(shape, "an object")
        if depth and kind == "dict" and not shape.class_name:
            return self._free_mapping(shape, cells, depth)
        keys, items = [], []
        for key, inner, column, may_be_absent, known in self._slots(shape, tuple(cells), not depth):
            cell = None if column is None else cells[column]
            if type(cell) is str and cell in known:
                keys.append(key)
                items.append(known[cell])
                continue
            self.column = self.column if depth else column or key.text
            is_given = cell is None and column is not None and not inner.is_declared
            if may_be_absent and not is_given and self._is_absent(inner, cell, column, depth):
                self.is_unfinished |= kind == "record"
                continue
            if column is None and "str" in inner.kinds and not inner.takes_none:
                cell = MarkedText()
            keys.append(key)
            items.append(self.value(inner, cell, depth + 1))
            if type(cell) is str and not depth:
                known[cell] = items[-1]
        if tuple(keys) != self._last_keys:  # rows that share theirs take less memory
            self._last_keys = tuple(keys)
        return Value(kind, shape.class_name * (kind == "record"), tuple(items), self._last_keys)

    def _is_absent(self, shape: Shape, cell: Cell, column: str | None, depth: int) -> bool:
        """Whether a field keeps its default. Not if an empty cell means no text, or None."""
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
        """A dict's key of this shape, from the text that JSON writes every key as."""
        if shape.kinds & COLLECTIONS and (nested := nested_in(text)) is not None:
            return self.value(shape, nested, 1)
        return self._scalars.of_text(shape, text, self.column) if shape.kinds else _plain(text)

    def _slots_for(self, shape: Shape, columns: tuple[str, ...], is_row: bool) -> list[_Slot]:
        """Which column fills which field, with a remark for each that is left over."""
        filling, spare = _match(shape, columns)
        self.column = "" if is_row else self.column
        if is_row and shape.fields and not filling and all(map(is_numbered, columns)):
            filling, spare = self._by_position(shape, columns), []
        self._require_enough(shape, filling, columns)
        self.is_unfinished |= shape.has_post_init
        slots = []
        for name, field in shape.fields.items():
            column = None if field.is_derived else filling.get(name)
            inner = self.shape_for(field.shape, column) if column and is_row else field.shape
            slots.append(_Slot(Value("str", name), inner, column, field.may_be_absent, {}))
        for column in spare:
            if not shape.class_name:
                inner = self.shape_for(shape.new_field, column)
                slots.append(_Slot(Value("str", column), inner, column, False, {}))
                if shape.fields:
                    self._remarks.note(f"`{column}` is a new field, which only the new rows have.")
            elif not is_row or any(cell not in ("", None) for cell in self._table.columns[column]):
                self._remarks.loss(
                    f"`{column}` fits no field of {shape.class_name} ({listed(shape.fields)}), "
                    "and is left out."
                )
        return slots

    def _by_position(self, shape: Shape, columns: tuple[str, ...]) -> dict[str, str]:
        """The columns of a file with no header, if their types leave no other order. Else asks."""
        names = [name for name, field in shape.fields.items() if not field.is_derived]
        if len(columns) > len(names):
            raise BadRow(
                f"there is no header, and {len(columns)} columns for {listed(names)}. Name them "
                "with --column 1=FIELD."
            )
        filling = dict(zip(names, columns, strict=False))
        wanted = [_family(shape.fields[name].shape.kinds) for name in names]
        found = [
            _family(guess_kinds(self._table, column, self._spelling, Remarks()))
            for column in columns
        ]
        if wanted != found or len(set(wanted)) < len(wanted):
            renames = tuple((column, name) for name, column in filling.items())
            raise BadRow(
                "there is no header to say which column is which. --column 1=FIELD names them "
                "in any order.",
                [Choice(f"they are {', '.join(filling)}, in that order", Reading(renames))],
            )
        self._remarks.note(f"The columns fill {listed(filling)}, in that order.")
        return filling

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
            raise BadRow(
                f"nothing among {listed(columns)} fills {listed(needed or missing)}. Rename "
                "with --column OLD=FIELD" + (", or give the field a default." if needed else ".")
            )
        for name in missing:
            self._remarks.note(f"`{name}` is left empty where the file does not have it.")


def _match(shape: Shape, columns: tuple[str, ...]) -> tuple[dict[str, str], list[str]]:
    """The column for each field, and the columns that are left over."""
    filling = {column: column for column in columns if column in shape.fields}
    by_loose_name = {loose_name(name): name for name in shape.fields}
    spare = []
    for column in columns:
        name = by_loose_name.get(loose_name(column))
        if column in shape.fields:
            continue
        if name is None or name in filling:
            spare.append(column)
        else:
            filling[name] = column
    return filling, spare


def _family(kinds: Iterable[str]) -> frozenset[str]:
    return frozenset("number" if kind in NUMBERS else kind for kind in kinds)


def _plain(cell: str | int | float | Decimal) -> Value:
    return Value(type(cell).__name__, str(cell))


def sequence_kind(shape: Shape) -> str | None:
    return next((kind for kind in _SEQUENCES if kind in shape.kinds), None)


def collection(kind: str, items: list[Value]) -> Value:
    return Value(kind, "", tuple(sorted(set(items)) if kind in SETS else items))


class _ScalarReader:
    """Turns a cell's text into a number, a date or another value that holds no others."""

    def __init__(self, spelling: Spelling, remarks: Remarks) -> None:
        self._spelling, self._remarks = spelling, remarks

    def of_text(self, shape: Shape, text: str, column: str) -> Value:
        kinds, takes_text = shape.kinds, "str" in shape.kinds
        if takes_text and len(kinds) == 1:
            return self.as_text(shape, text, column)
        text = text.strip()
        if kinds & NUMBERS and (value := self._number(shape, text, column)):
            return value
        wants_date = "date" in kinds or "datetime" in kinds
        if wants_date and (value := self._moment(shape, text, column)):
            return value
        is_truth = text.lower() in (("true", "false") if takes_text else _TRUTHS)
        if "bool" in kinds and is_truth:
            return Value("bool", _TRUTHS[text.lower()])
        if value := _of_rarer_kind(shape, text):
            return value
        if takes_text:
            return Value("str", text)
        raise _wrong_type(shape, quoted(text))

    def as_text(self, shape: Shape, text: str, column: str) -> Value:
        """The text itself, but in ISO form for a date among others that are kept as text."""
        if shape.holds_dates_as_text and dates.looks_like_a_date(text):
            moment = self._spelling.moment(text, column)
            if moment and moment[1] in (None, time()):
                return Value("str", moment[0].isoformat())
        return Value("str", str(text))

    def _number(self, shape: Shape, text: str, column: str) -> Value | None:
        if "str" in shape.kinds and looks_like_a_code(text):
            return None
        if has_leading_zero(text) and text.isdigit():
            if shape.is_declared:
                raise BadRow(f"{quoted(text)} would lose its leading zero as a number.")
            self._remarks.note(
                f"{quoted(text)} stays text for its leading zero, though `{column}` has numbers.",
                f"zero {column}",
            )
            return Value("str", text)
        number = self._spelling.signed_number(text, column)
        if number is None and text.lower() in _NOT_FINITE and shape.kinds <= {"float", "Decimal"}:
            number = Decimal(text)
            note = f"`{column}` gets {quoted(text)}, which is no finite number."
            self._remarks.note(note, f"infinite {column}")
        return None if number is None else _of_number(shape, number)

    def _moment(self, shape: Shape, text: str, column: str) -> Value | None:
        moment = self._spelling.moment(text, column)
        if moment is None and "str" not in shape.kinds:
            moment = self._spelling.serial_moment(text)
        if moment is None:
            return None
        day, clock = moment
        if "datetime" in shape.kinds and (clock is not None or "date" not in shape.kinds):
            return Value("datetime", dates.stamp(datetime.combine(day, clock or time())))
        if clock and clock.replace(tzinfo=None) != time():
            self._remarks.loss(f"`{column}` takes dates, so its times of day are left out.")
        return Value("date", self._spelling.own_day(day, clock, column).isoformat())


def _of_number(shape: Shape, number: Decimal) -> Value:
    kinds = shape.kinds
    if "int" in kinds and is_whole(number):
        return Value("int", str(int(number)))
    if "float" in kinds and "Decimal" not in kinds:
        near = repr(float(number))
        if number.is_finite() and Decimal(near) != number:
            raise BadRow(f"{number} has more digits than a float keeps.")
        return Value("float", near)
    if "Decimal" not in kinds:
        if number.is_finite() and number.adjusted() < 1_000 and number == int(number):
            return Value("int", str(int(number)))
        if shape.is_declared:
            raise BadRow(f"{number} is not a whole number.")
    return Value("Decimal", str(number))


def _of_rarer_kind(shape: Shape, text: str) -> Value | None:
    kinds = shape.kinds
    if "member" in kinds and (written := matching(text, shape.members)):
        return Value("member", f"{shape.class_name}.{shape.members[written]}")
    if "time" in kinds and (clock := dates.time_in(text)):
        return Value("time", dates.stamp(clock))
    if "timedelta" in kinds and (span := dates.duration_in(text)) is not None:
        return Value("timedelta", f"{span.days} {span.seconds} {span.microseconds}")
    with suppress(ValueError):
        if kinds == {"bytes"}:
            return Value("bytes", bytes.fromhex(text).hex())
        if "complex" in kinds:
            return Value("complex", str(complex(text)))
    return None


def _wrong_type(shape: Shape, cell: str) -> BadRow:
    nouns = _NOUNS | {"member": f"one of {listed(dict.fromkeys(shape.members.values()))}"}
    wanted = sorted({nouns.get(kind, "a JSON array") for kind in shape.kinds})
    return BadRow(f"{cell} is not {' or '.join(wanted)}.")
