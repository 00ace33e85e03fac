"""Which of a file's rows are new: not imported before, and not in the collection by other means."""

from collections import Counter
from collections.abc import Iterator, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from itertools import groupby
from typing import NamedTuple

from selfmod.errors import SetupError
from selfmod.source.values import COLLECTIONS, MAPPINGS, NUMBERS, SEQUENCES, SETS, Value, show
from selfmod.tables.fingerprints import Fingerprint, digest, pair
from selfmod.tables.rows import Row
from selfmod.tables.table import Remarks, Table, listed, matching
from selfmod.text import count, shorten

_MOST_NAMED = 5
_SHORT = 3  # characters: enough to tell equal rows apart, and too few to give an account away
_EXACT = Context(prec=10_000, Emax=MAX_EMAX, Emin=MIN_EMIN)


class NewRow(NamedTuple):
    """A row that is to be added."""

    row: Row
    fingerprint: Fingerprint


class RowComparer:
    """Compares one table's rows with a collection's items, by the fields that the table gives.

    `keys` are the columns given as --key, and `layout` is the digest of the file's header.
    """

    def __init__(self, table: Table, rows: list[Row], keys: list[str], layout: str) -> None:
        headers = groupby(row.item.keys for row in rows)
        fields = dict.fromkeys(key.text for header, _ in headers for key in header)
        for column in keys:
            if fields and not (rows[0].key or matching(column, fields)):
                raise SetupError(f"--key {column} is none of the fields {listed(fields)}.")
        given = [name for name in fields if matching(name, table.columns)] or list(fields)
        self._fields = sorted(name for name in given if not matching(name, table.incidental))
        self._keys = [matching(column, fields) or "" for column in keys or table.keys]
        self._positions = [list(table.columns).index(column) for column in keys]
        self._has_marks = not keys  # with --key, the user has said what tells rows apart
        self._layout = layout if table.balances and not keys else ""
        self.table, self.rows = table, rows
        self._last_keys: tuple[Value, ...] = ()
        self._last_fields: list[tuple[str, int]] = []

    def fingerprints(self) -> list[Fingerprint]:
        if not self._has_marks:
            return list(map(self.of, self.rows))
        blank = [""] * len(self.rows)
        given = self.table.references, self.table.balances, self.table.sources
        contents, keys = map(self._content, self.rows), map(self._key, self.rows)
        marks = zip(contents, keys, *(mark or blank for mark in given), strict=True)
        return [
            Fingerprint(
                content,
                key,
                reference and digest((key or content) + reference, _SHORT),
                balance and digest(content + balance, _SHORT),
                source and digest(source),
                self._layout,
            )
            for content, key, reference, balance, source in marks
        ]

    def of(self, row: Row) -> Fingerprint:
        """The content and the key of a row, or of an item of the collection."""
        return Fingerprint(self._content(row), self._key(row))

    def _content(self, row: Row) -> str:
        """The digest of `repr((key, [(field, value), ...]))`, which is a stored format."""
        item, key = row
        if item.kind not in MAPPINGS or not self._fields:
            return digest(repr((key and _plain(key), [("", _plain(item))])))
        content = [
            f"({name}, {_plain(part)!r})"
            for name, at in self._fields_in(item)
            if not _is_empty(part := item.items[at])
        ]
        return digest(f"({key and _plain(key)!r}, [{', '.join(content)}])")

    def _fields_in(self, item: Value) -> list[tuple[str, int]]:
        """The compared fields that a record or dict has: each name in quotes, and its position."""
        if item.keys != self._last_keys:
            places = {key.text: at for at, key in enumerate(item.keys)}
            names = filter(places.__contains__, self._fields)
            self._last_keys = item.keys
            self._last_fields = [(repr(name), places[name]) for name in names]
        return self._last_fields

    def like_some_row(self, items: list[Row]) -> list[Row]:
        """The items that may have the content of a row, going by their first field alone."""
        wanted = {self._first_field(row.item) for row in self.rows}
        return [row for row in items if self._first_field(row.item) in wanted]

    def _first_field(self, item: Value) -> object:
        if item.kind not in MAPPINGS or not self._fields:
            return _plain(item)
        for _, at in self._fields_in(item):
            if not _is_empty(item.items[at]):
                return _plain(item.items[at])
        return None

    def _key(self, row: Row) -> str:
        if not (row.key or self._keys):
            return ""
        key = [_plain(part) for part in self.key_parts(row)]
        return digest(repr((self._keys, key))) if key else ""

    def key_parts(self, row: Row) -> list[Value]:
        """The values of its key. It has none if they are all empty."""
        item = row.item
        if row.key or not self._keys:
            return [row.key] if row.key else []
        if item.kind in MAPPINGS:
            entries = _by_name(item)
            parts = [entries.get(name, Value("str")) for name in self._keys]
        elif item.kind in SEQUENCES:
            parts = [item.items[at] for at in self._positions if at < len(item.items)]
        else:
            parts = [item]
        return [] if all(map(_is_empty, parts)) else parts

    def difference(self, old: Value, new: Value) -> str:
        """The first difference, in words. Empty if there is none."""
        if not (old.kind in MAPPINGS and new.kind in MAPPINGS):
            return "" if _plain(old) == _plain(new) else f"{_brief(new)}, not {_brief(old)}"
        before, after, none = _by_name(old), _by_name(new), Value("None", "None")
        for name in self._fields:
            was, now = before.get(name, none), after.get(name, none)
            if _plain(was) != _plain(now) and not (_is_empty(was) and _is_empty(now)):
                return f"`{name}` is {_brief(now)}, not {_brief(was)}"
        return ""


def new_rows(
    old: Value,
    comparer: RowComparer,
    imported: Sequence[Fingerprint],
    takes_all: bool,
    remarks: Remarks,
) -> list[NewRow]:
    """The rows to add to the collection `old`, which got the `imported` rows earlier."""
    rows, prints = comparer.rows, comparer.fingerprints()
    items = list(map(Row, old.items, old.keys) if old.keys else map(Row, old.items))
    compared = _compared(comparer, prints, items)
    known = dict(zip(rows, prints, strict=True)) if compared else {}
    held = [known.get(item) or comparer.of(item) for item in compared]
    pairs = pair(prints, imported)
    skipped = set() if takes_all else {*pairs, *_held_already(prints, pairs, imported, held)}
    report = _RepeatReport(comparer, prints, remarks)
    report.repeats(skipped, [imported[at] for at in pairs.values()], held)
    if old.kind == "dict" or old.kind in SETS:
        skipped |= _not_unique(comparer, items, remarks)
    report.differences(skipped, compared, held, {at: imported[to] for at, to in pairs.items()})
    if not takes_all:
        report.shared_keys(skipped)
        report.lookalikes(skipped, imported, pairs)
    # A second copy that was asked for is not another row of the file.
    return [
        NewRow(row, Fingerprint() if at in pairs else prints[at])
        for at, row in enumerate(rows)
        if at not in skipped
    ]


def _compared(comparer: RowComparer, prints: list[Fingerprint], items: list[Row]) -> list[Row]:
    """The collection's items, less those that a few rows, known by content alone, cannot be."""
    if 2 * len(prints) > len(items) or any(row.key or row.source for row in prints):
        return items
    return comparer.like_some_row(items)


def _held_already(
    prints: list[Fingerprint],
    pairs: dict[int, int],
    imported: Sequence[Fingerprint],
    held: list[Fingerprint],
) -> Iterator[int]:
    """The rows that the collection has from no import that is on record, as by typing."""
    if not held:
        return
    spare = Counter(item.content for item in held)
    spare.subtract(row.content for row in imported if row.content in spare)
    spare_keys = Counter(item.key for item in held)
    paired = set(pairs.values())
    spare_keys.subtract(row.key for at, row in enumerate(imported) if row.key and at not in paired)
    left = []
    for at, row in enumerate(prints):
        if at not in pairs and spare[row.content] <= 0:
            left.append(at)
            continue
        spare[row.content] -= at not in pairs
        spare_keys[row.key] -= 1
        yield at
    for at in left:
        if (key := prints[at].key) and spare_keys[key] > 0:
            spare_keys[key] -= 1
            yield at


def _not_unique(comparer: RowComparer, items: list[Row], remarks: Remarks) -> set[int]:
    """The rows that a dict or a set has no room for, since it holds each key once."""
    taken = {_plain(item.key or item.item) for item in items}
    first: dict[object, int] = {}
    found, repeated = set(), []
    for at, row in enumerate(comparer.rows):
        key = _plain(row.key or row.item)
        if first.setdefault(key, at) != at:
            repeated.append(at)
        elif key in taken:
            found.add(at)
    if repeated:
        remarks.note(
            f"Skipped {count(len(repeated), 'row')} whose key is repeated within the file, "
            f"from {comparer.table.place(repeated[0])}."
        )
    for at in repeated:
        row, place = comparer.rows[at], comparer.table.place
        kept = first[_plain(row.key or row.item)]
        if difference := comparer.difference(comparer.rows[kept].item, row.item):
            remarks.loss(
                f"The row on {place(at)} differs from that on {place(kept)}: {difference}."
            )
            break
    return found.union(repeated)


class _RepeatReport:
    """Tells the user which rows were skipped, and which were not although they look alike."""

    def __init__(self, comparer: RowComparer, prints: list[Fingerprint], remarks: Remarks) -> None:
        self._comparer, self._prints, self._remarks = comparer, prints, remarks
        self._place = comparer.table.place

    def differences(
        self,
        skipped: set[int],
        items: list[Row],
        held: list[Fingerprint],
        earlier: dict[int, Fingerprint],
    ) -> None:
        """Of rows that were skipped for their key, and say something that no import has said."""
        by_key = {known.key: item for known, item in zip(held, items, strict=True) if known.key}
        if not by_key:
            return
        contents, differing = {item.content for item in held}, 0
        for at in sorted(skipped):
            row, (content, key, *_) = self._comparer.rows[at], self._prints[at]
            is_known = content in contents or content == earlier.get(at, Fingerprint()).content
            if is_known or key not in by_key:
                continue
            if (differing := differing + 1) <= _MOST_NAMED:
                self._remarks.note(
                    f"Skipped {self._place(at)}, which has the key "
                    f"{', '.join(map(_brief, self._comparer.key_parts(row)))} but differs from the "
                    "row that is there already: "
                    f"{self._comparer.difference(by_key[key].item, row.item)}."
                )
        if differing > _MOST_NAMED:
            self._remarks.note(f"Skipped {count(differing - _MOST_NAMED, 'more row')} like that.")

    def repeats(
        self, skipped: set[int], earlier: list[Fingerprint], held: list[Fingerprint]
    ) -> None:
        contents = Counter(row.content for row in earlier)
        gone = (contents - Counter(item.content for item in held)).total()
        since = f", counting {gone:,} that you changed or deleted" if gone else ""
        if skipped:
            self._remarks.note(
                f"Skipped {count(len(skipped), 'row')} that you had already{since}. "
                "--all takes every row."
            )

    def shared_keys(self, skipped: set[int]) -> None:
        first: dict[str, int] = {}
        added = ((at, row.key) for at, row in enumerate(self._prints) if at not in skipped)
        if again := [at for at, key in added if key and first.setdefault(key, at) != at]:
            self._remarks.note(
                f"Kept {count(len(again), 'row')} whose key is repeated within the file, "
                f"from {self._place(again[0])}."
            )

    def lookalikes(
        self, skipped: set[int], imported: Sequence[Fingerprint], pairs: dict[int, int]
    ) -> None:
        paired = set(pairs.values())
        others = {row.content for at, row in enumerate(imported) if at not in paired}
        added = (at for at in range(len(self._prints)) if at not in skipped)
        if alike := others and [at for at in added if self._prints[at].content in others]:
            self._remarks.note(
                f"Taken as new: {count(len(alike), 'row')}, from {self._place(alike[0])}, equal to "
                "earlier ones but for the account, id, time or balance. With --key, only the "
                "columns that you name count."
            )


def _by_name(item: Value) -> dict[str, Value]:
    return {key.text: part for key, part in zip(item.keys, item.items, strict=True)}


def _is_empty(value: Value) -> bool:
    """Whether it is what an empty cell may become."""
    return value.kind == "None" or not (value.text or value.items)


def _plain(value: Value) -> object:
    """A form of the value in which 4.5 equals 4.50, and the order of fields does not count."""
    kind = value.kind
    if kind == "str":
        return f"'{value.text}"
    if kind in NUMBERS:
        number = Decimal(value.text)
        return "#" + (
            str(_EXACT.plus(number).normalize(_EXACT)) if number.is_finite() else value.text
        )
    if kind not in COLLECTIONS:
        return value.text
    if kind in MAPPINGS:
        entries = zip(map(_plain, value.keys), map(_plain, value.items), strict=True)
        return tuple(sorted(entries, key=repr))
    return tuple(map(_plain, value.items))


def _brief(value: Value) -> str:
    return value.text if value.kind in ("Decimal", "date") else shorten(show(value), 80)
