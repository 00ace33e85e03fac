"""The file formats that `import` and `export` know, each with its reader and its writer.

A new format is a module like `csv_format`, a row in FORMATS, and a choice of `--format`. A reader
only finds the rows: giving them types, and skipping repeats, is the same for every format.
"""

from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from functools import partial

from selfmod.models.interface import Progress
from selfmod.source.values import Value
from selfmod.tables.csv_format import read_csv, write_csv
from selfmod.tables.json_format import read_json, write_json, write_json_lines
from selfmod.tables.table import Destination, Remarks, Table

# From a file's text to its rows. A fault is a SelfmodError that names the line.
Reader = Callable[[str, Destination, Remarks], Generator[Progress, None, Table]]
# From a collection's name and value to a file's text, in a piece for about each row.
Writer = Callable[[str, Value], Iterator[str]]


@dataclass(frozen=True)
class TableFormat:
    """A kind of file: the suffixes that it goes by, and how it is read and written."""

    suffixes: tuple[str, ...]
    read: Reader
    write: Writer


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
}
