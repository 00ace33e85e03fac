"""Placing what a file says of a contact, a task or a note in the fields of a collection.

A detail goes to the field that is named for it. One with no field goes, labelled, into the record's
text, so that no fact is lost: "Dentist at 14:30; place: 12 Mill Lane".
"""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time
from functools import cache
from typing import NamedTuple

from selfmod.source.values import MAPPINGS
from selfmod.tables.reading import Reading
from selfmod.tables.spelling import Spelling
from selfmod.tables.table import BadRow, Cell, Destination, Remarks, Table, first_matching, quoted
from selfmod.text import count

LABEL = r"[^\W\d][\w /-]{0,30}: "
_MOST_NAMED = 5
_LISTS = frozenset({"list", "set"})


class Detail(NamedTuple):
    """One thing that a file says. `kind` narrows its name, as "work" does "phone"."""

    name: str
    cell: Cell
    kind: str = ""

    @property
    def label(self) -> str:
        return f"{self.kind} {self.name}".strip()


@dataclass
class FoundRecord:
    """A contact, a task or a note as its file has it."""

    title: str
    details: list[Detail] = field(default_factory=list)
    line: int = 0
    reference: str = ""  # its id in the file
    source: str = ""  # what its file says of it, which is the same in every zone
    implied: dict[str, Cell] = field(default_factory=dict)  # worth a field, but no place in a text

    def add(self, name: str, cell: Cell, kind: str = "") -> None:
        detail = Detail(name, cell.strip() if isinstance(cell, str) else cell, kind)
        if detail.cell not in ("", None) and detail not in self.details:
            self.details.append(detail)


@dataclass(frozen=True)
class RecordKind:
    """The details that a kind of record has, and the names that programs give their fields."""

    title: str
    text: str  # takes the details that have no field
    synonyms: Mapping[str, str]  # for a detail's name, other names with spaces between them
    usual: tuple[str, ...]  # the fields of a new collection
    keys: tuple[str, ...]  # which tell one record from another


class Placement:
    """Which field of one collection takes which detail.

    With a `reading`, the old name in a `--column` counts as a field, since it is renamed later.
    """

    def __init__(self, kind: RecordKind, into: Destination, reading: Reading | None = None) -> None:
        self._kind, self._shape = kind, into.shape.item
        self._renames = dict(reading.columns) if reading else {}
        self._is_plain = bool(self._shape.kinds) and not self._shape.kinds & MAPPINGS
        self._is_dict = into.kind == "dict"
        own = self._shape.fields if self._shape.kinds else kind.usual
        self._fields = [] if self._is_plain else [*self._renames, *own]
        self._title = self._named(kind.title, self._fields) or kind.title
        self.has_title = self._title in self._shape.fields
        self.column = cache(self._column)
        # Details never join a person's name: with no field for them, they are a loss to approve.
        spare = kind.text if kind.text in kind.usual else self._title
        self._text = self.column(kind.text) or spare
        if self._is_plain:
            self._text = "value" if self._is_dict else self._title

    def _named(self, name: str, fields: Collection[str]) -> str | None:
        return first_matching([name, *self._kind.synonyms.get(name, "").split()], fields) or None

    def _column(self, name: str) -> str | None:
        """The field for details of this name, if there is one."""
        return self._named(name, [other for other in self._fields if other != self._title])

    def kinds(self, name: str) -> frozenset[str]:
        """The types that the field for these details takes. Empty if it may be any."""
        column = self.column(name) or ""
        declared = self._shape.fields.get(self._renames.get(column, column))
        return declared.shape.kinds if declared else frozenset()

    def table(self, records: Sequence[FoundRecord], incidental: Iterable[str] = ()) -> Table:
        """The records as rows whose columns are the collection's fields."""
        rows = [self._row(record) for record in records]
        usual = [column for name in self._kind.usual if (column := self.column(name))]
        columns = dict.fromkeys([self._title, *usual, *(name for row in rows for name in row)])
        if self._is_plain:
            columns = dict.fromkeys([self._title, self._text])
        keys = [self._title, *filter(None, map(self.column, self._kind.keys))]
        references = [record.reference for record in records]
        return Table(
            [{column: row.get(column) for column in columns} for row in rows],
            [record.line for record in records] if all(record.line for record in records) else (),
            keys=tuple(keys) if self._kind.keys and not self._is_plain else (),
            incidental=tuple(filter(None, map(self.column, incidental))),
            references=references if any(references) else (),
            sources=[record.source for record in records],
        )

    def _row(self, record: FoundRecord) -> dict[str, Cell]:
        row: dict[str, Cell] = {self._title: record.title}
        parts = [record.title] if self._text == self._title else []
        for detail in record.details:
            name = detail.label if self.column(detail.label) else detail.name
            column = self.column(name)
            if column is None:
                parts.append(_labelled(detail))
            elif column == self._text:
                parts.insert(0, _unbroken(detail.cell))
            elif self.kinds(name) & _LISTS and isinstance(detail.cell, str):
                cells = row.setdefault(column, [])
                assert isinstance(cells, list)
                is_joined = detail.name in ("tags", "labels", "categories", "groups")
                cells += re.split(r" *[,;] *", detail.cell) if is_joined else [detail.cell]
            elif column in row:
                parts.append(_labelled(detail))
            else:
                row[column] = detail.cell
        for name, cell in record.implied.items():
            if column := self.column(name):
                row.setdefault(column, cell)
        if parts or self._text in self._fields:
            row[self._text] = "; ".join(parts)
        return row


def _unbroken(cell: Cell) -> str:
    """A cell on one line, since a program's commands print a line for each record."""
    return " / ".join(filter(None, map(str.strip, str(cell).splitlines())))


def _labelled(detail: Detail) -> str:
    text = _unbroken(detail.cell)
    is_labelled = detail.name == "notes" and re.match(LABEL, text)
    return text if is_labelled else f"{detail.label}: {text}"


def title_and_rest(text: str) -> tuple[str, str]:
    """A record's text, parted where its labelled details or its second line start."""
    title, *rest = re.split(rf"; (?={LABEL})|\n", text.strip(), maxsplit=1)
    return title.strip(), "".join(rest)


class Mentions:
    """Things to tell the user of, gathered so that each reason takes one note."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], list[str]] = {}

    def add(self, sentence: str, noun: str, name: str) -> None:
        """`sentence` has {} where the count of the noun goes, and the names follow it."""
        self._names.setdefault((sentence, noun), []).append(name)

    def sentences(self) -> list[str]:
        return [
            f"{sentence.format(count(len(names), noun))}: {_some(names)}."
            for (sentence, noun), names in self._names.items()
        ]

    def tell(self, remarks: Remarks) -> None:
        for sentence in self.sentences():
            remarks.note(sentence)


def _some(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MOST_NAMED
    return ", ".join(map(quoted, distinct[:_MOST_NAMED])) + f" and {more:,} more" * (more > 0)


def note_bookkeeping(names: Iterable[str], remarks: Remarks) -> None:
    """Name the properties or columns that are left out because they are no facts to a person."""
    if names := sorted(set(names)):
        remarks.note(f"Left out pictures, ids and other bookkeeping: {', '.join(names)}.")


class ColumnDates:
    """Reads a table's dates for an adapter, as any import would, and asks where that would."""

    def __init__(self, table: Table, into: Destination, reading: Reading, remarks: Remarks) -> None:
        self._table = table
        self._spelling = Spelling(table, reading, into.earlier, remarks)

    def read(self, text: str, column: str, row: int) -> date | None:
        """The date, or the datetime if it has a time of day. None if the text is neither."""
        try:
            moment = self._spelling.moment(text, column) or self._spelling.serial_moment(text)
        except BadRow as error:
            raise self._table.fault(row, column, error) from error
        if moment is None:
            return None
        day, clock = moment
        is_midnight = clock and clock.replace(tzinfo=None) == time()
        if clock is None or (is_midnight and self._spelling.own_day(day, clock, column) == day):
            return day
        return datetime.combine(day, clock)


def text_rows(table: Table) -> list[dict[str, str]] | None:
    """A table's rows with every cell as text, for an adapter.

    None if it has no header, has something nested, or was placed by its reader already.
    """
    if table.keys or table.incidental:
        return None
    rows = []
    for row in table.rows:
        if not isinstance(row, dict) or any(isinstance(cell, list | dict) for cell in row.values()):
            return None
        cells = ((column, row.get(column)) for column in table.columns)
        rows.append({column: "" if cell is None else str(cell).strip() for column, cell in cells})
    return rows
