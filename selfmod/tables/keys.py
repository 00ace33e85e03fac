"""Which rows the collection has already."""

from collections.abc import Hashable
from decimal import Decimal

from selfmod.errors import SetupError
from selfmod.source.render import show
from selfmod.source.values import MAPPINGS, SEQUENCES, SETS, Value
from selfmod.tables.rows import Row
from selfmod.tables.shape import NUMBERS
from selfmod.tables.table import Remarks, Table, listed, matching
from selfmod.text import count, shorten

_MOST_NAMED = 5


def key_columns(table: Table, written: list[str]) -> list[str]:
    """`--key day,amount` is two, unless a column has that name."""
    if table.is_mapping or not table.rows:
        return []
    names = [
        name
        for each in written
        for name in ([each] if matching(each, table.columns) else each.split(","))
    ]
    for name in names:
        if matching(name, table.columns) is None:
            raise SetupError(f"--key {name} names no column. There are {listed(table.columns)}.")
    return [matching(name, table.columns) or name for name in names]


def new_rows(
    old: Value, rows: list[Row], table: Table, columns: list[str], remarks: Remarks
) -> list[Row]:
    """Of the rows with one key, the first is kept."""
    had = list(map(Row, old.items, old.keys) if old.keys else map(Row, old.items))
    if not (columns or old.kind == "dict" or old.kind in SETS):
        _note_repeats(had, rows, remarks)
        return rows
    identify = _Identifier(table, [] if old.kind == "dict" else columns, rows)
    known: dict[Hashable, tuple[Row, int | None]] = {}
    for row in had:
        known.setdefault(identify(row), (row, None))
    whole = {_meaning(row.item) for row in had if columns and old.kind != "dict"}
    fresh, repeated, differing = [], [], 0
    for at, row in enumerate(rows):
        first, first_at = known.setdefault(identify(row), (row, at))
        if first_at == at:
            fresh.append(row)
            continue
        repeated += [] if first_at is None else [at]
        difference = _difference(first.item, row.item, table)
        if difference and _meaning(row.item) not in whole:
            differing += 1
            if differing <= _MOST_NAMED:
                where = (
                    "that is there already" if first_at is None else f"on {table.place(first_at)}"
                )
                remarks.note(
                    f"Skipped {table.place(at)}, which has the key {identify.shown(row)} but "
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


class _Identifier:
    def __init__(self, table: Table, columns: list[str], rows: list[Row]) -> None:
        self._positions = [list(table.columns).index(column) for column in columns]
        fields = dict.fromkeys(key.text for row in rows for key in row.item.keys)
        self._fields = [Value("str", matching(column, fields) or "") for column in columns]
        for column in columns:
            if fields and not matching(column, fields):
                raise SetupError(f"--key {column} is none of the fields {listed(fields)}.")

    def __call__(self, row: Row) -> Hashable:
        return tuple(map(_meaning, self._parts(row)))

    def shown(self, row: Row) -> str:
        return ", ".join(map(_brief, self._parts(row)))

    def _parts(self, row: Row) -> list[Value]:
        """A row whose key is empty is known by all that it holds."""
        item, parts = row.item, []
        if item.kind in MAPPINGS:
            entries = item.entries()
            parts = [entries.get(field, Value("str")) for field in self._fields]
        elif item.kind in SEQUENCES:
            parts = [item.items[at] for at in self._positions if at < len(item.items)]
        return [row.key or item] if all(map(_is_empty, parts)) else parts


def _is_empty(value: Value) -> bool:
    return value.kind == "None" or not (value.text or value.items)


def _meaning(value: Value) -> Hashable:
    """4.5 and 4.50 are one number, and the order of a record's fields is no part of it."""
    if value.kind in NUMBERS:
        number = Decimal(value.text)
        return number if number.is_finite() else value.text
    if value.kind in MAPPINGS:
        return frozenset(zip(value.keys, map(_meaning, value.items), strict=True))
    if value.is_collection:
        return tuple(map(_meaning, value.items))
    return value


def _difference(old: Value, new: Value, table: Table) -> str:
    """Only in the fields that the file gives."""
    if old == new:
        return ""
    if not (old.kind in MAPPINGS and new.kind in MAPPINGS):
        return "" if _meaning(old) == _meaning(new) else f"{_brief(new)}, not {_brief(old)}"
    entries = old.entries()
    for key, item in new.entries().items():
        before = entries.get(key, Value("None", "None"))
        if _meaning(item) == _meaning(before) or (_is_empty(item) and _is_empty(before)):
            continue
        if not _is_empty(item) or matching(key.text, table.columns):
            return f"`{key.text}` is {_brief(item)}, not {_brief(before)}"
    return ""


def _brief(value: Value) -> str:
    return value.text if value.kind in ("Decimal", "date") else shorten(show(value), 80)


def _note_repeats(had: list[Row], rows: list[Row], remarks: Remarks) -> None:
    present = {row.item for row in had}
    if repeats := sum(row.item in present for row in rows):
        remarks.note(
            f"This repeats {count(repeats, 'row')} that the collection has already. "
            "To skip those, give --key COLUMN."
        )
