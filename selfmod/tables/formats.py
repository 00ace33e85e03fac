"""The file formats that `import` and `export` know, and from a file to its format and its text.

A new format is a module like `csv_format`, a row in FORMATS, and a choice of `--format`. A reader
only finds the rows: giving them types, and skipping repeats, is the same for every format. The
tests round-trip every format that has a writer. A reader of contacts, events or notes also places
what it finds in the collection's fields, through `details`.
"""

import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

from selfmod.errors import SetupError
from selfmod.models.interface import Progress
from selfmod.source.values import Value
from selfmod.tables.grids.csv_format import read_csv, write_csv
from selfmod.tables.grids.workbook import SIGNATURES, read_workbook
from selfmod.tables.input_file import InputFile
from selfmod.tables.json_format import read_json, write_json, write_json_lines
from selfmod.tables.personal.calendar_export import calendar_contents, write_calendar
from selfmod.tables.personal.calendar_import import read_calendar
from selfmod.tables.personal.contacts import read_vcards
from selfmod.tables.personal.notes import MARKDOWN, is_notes, read_notes
from selfmod.tables.reading import Reading
from selfmod.tables.table import Destination, Remarks, Table

# From a file to its rows. A fault is a SelfmodError that names the line.
Reader = Callable[[InputFile, Destination, Reading, Remarks], Generator[Progress, None, Table]]
# From a collection's name and value to a file's text, in a piece for about each row.
Writer = Callable[[str, Value], Iterator[str]]


@dataclass(frozen=True)
class TableFormat:
    """A kind of file: the suffixes that it goes by, and how it is read and written.

    One that cannot hold every item has `contents`: how many it holds, and sentences on the rest.
    """

    suffixes: tuple[str, ...]
    read: Reader
    write: Writer | None = None
    contents: Callable[[str, Value], tuple[int, list[str]]] | None = None


def _read_text(
    file: InputFile, into: Destination, reading: Reading, remarks: Remarks
) -> Generator[Progress, None, Table]:
    """Text that does not say what it is: a table, unless it and the collection look like notes."""
    if reading or not is_notes(file.table_text(Remarks()), into):
        return (yield from FORMATS["csv"].read(file, into, reading, remarks))
    remarks.note("It was read as notes. If it is a table, give --format csv.")
    return (yield from read_notes(file, into, reading, remarks))


FORMATS = {
    "csv": TableFormat(
        (".csv",), partial(read_csv, usual_delimiter=","), partial(write_csv, delimiter=",")
    ),
    "tsv": TableFormat(
        (".tsv", ".tab"),
        partial(read_csv, usual_delimiter="\t"),
        partial(write_csv, delimiter="\t"),
    ),
    "json": TableFormat((".json",), partial(read_json, is_lines=False), write_json),
    "jsonl": TableFormat(
        (".jsonl", ".ndjson"), partial(read_json, is_lines=True), write_json_lines
    ),
    "workbook": TableFormat((".xlsx", ".xlsm", ".xls", ".ods"), read_workbook),
    "vcard": TableFormat((".vcf", ".vcard"), read_vcards),
    "ics": TableFormat((".ics", ".ical"), read_calendar, write_calendar, calendar_contents),
    "notes": TableFormat(MARKDOWN, read_notes),
    "text": TableFormat((".txt",), _read_text),
}
_OPENINGS = {
    "vcard": r"(?i)\s*BEGIN:VCARD",
    "ics": r"(?i)\s*BEGIN:VCALENDAR",
    # Notes may start with [2027-01-03] or an empty box.
    "json": r'\s*(\{\s*["}]|\[\s*(?!\d{4}-|\] \w)[-\d"{\[\]])',
}


def format_of(name: str) -> str | None:
    """The format that a file's suffix stands for, if any."""
    suffix = PurePath(name).suffix.lower()
    return next((key for key, format in FORMATS.items() if suffix in format.suffixes), None)


def format_in(file: InputFile) -> str:
    """The format that a file has by its name, or else seems to have by its content."""
    if file.path and file.path.is_dir():
        return "notes"
    if (named := format_of(file.name)) and named != "text":
        return named
    if file.content.startswith(SIGNATURES):
        return "workbook"
    text = file.table_text(Remarks())
    return next((key for key, start in _OPENINGS.items() if re.match(start, text)), "text")


def written(name: str, collection: Value, format: str) -> Generator[Progress, None, str]:
    """The collection called `name`, as the text of a file in this format."""
    write = FORMATS[format].write
    if write is None:
        raise SetupError(f"selfmod reads {format} files, but does not write them. See --format.")
    pieces: list[str] = []
    for piece in write(name, collection):
        if len(pieces) % 2_000 == 0:
            yield Progress("Writing the rows", len(pieces), len(collection.items))
        pieces.append(piece)
    return "".join(pieces)
