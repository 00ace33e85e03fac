"""The file formats that `import` and `export` know, and from a file to its format and its text.

A new format is a module like `csv_format`, a row in FORMATS, and a choice of `--format`. A reader
only finds the rows: giving them types, and skipping repeats, is the same for every format. The
tests round-trip every format that has a writer.
"""

import re
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import PurePath

from selfmod.errors import SetupError
from selfmod.models.interface import Progress
from selfmod.source.values import Value
from selfmod.tables.csv_format import read_csv, write_csv
from selfmod.tables.input_file import InputFile
from selfmod.tables.json_format import read_json, write_json, write_json_lines
from selfmod.tables.reading import Reading
from selfmod.tables.table import Destination, Remarks, Table
from selfmod.tables.workbook import SIGNATURES, read_workbook

# From a file to its rows. A fault is a SelfmodError that names the line.
Reader = Callable[[InputFile, Destination, Reading, Remarks], Generator[Progress, None, Table]]
# From a collection's name and value to a file's text, in a piece for about each row.
Writer = Callable[[str, Value], Iterator[str]]


@dataclass(frozen=True)
class TableFormat:
    """A kind of file: the suffixes that it goes by, and how it is read and written."""

    suffixes: tuple[str, ...]
    read: Reader
    write: Writer | None = None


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
}


def format_of(name: str) -> str | None:
    """The format that a file's suffix stands for, if any."""
    suffix = PurePath(name).suffix.lower()
    return next((key for key, format in FORMATS.items() if suffix in format.suffixes), None)


def format_in(file: InputFile) -> str:
    """The format that a file has by its name, or else seems to have by its content."""
    if named := format_of(file.name):
        return named
    if file.content.startswith(SIGNATURES):
        return "workbook"
    text = file.table_text(Remarks())
    return "json" if re.match(r'\s*(\{\s*["}]|\[\s*[-\d"{\[\]])', text) else "csv"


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
