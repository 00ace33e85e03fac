"""Tables in and out of a program: `import` and `export`. The formats are in `selfmod.tables`."""

import codecs
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

from selfmod.app.programs import catch_up
from selfmod.errors import SetupError
from selfmod.paths import real_path
from selfmod.program.importing import Imported, import_file, naming
from selfmod.program.languages.interface import SUFFIXES
from selfmod.program.subject import StoredProgram
from selfmod.storage import replace_file
from selfmod.tables.adding import ImportRequest
from selfmod.tables.formats import FORMATS, format_in, format_of, written
from selfmod.tables.input_file import InputFile
from selfmod.tables.reading import Reading
from selfmod.tables.table import listed
from selfmod.turn.approval import Approver, Policy
from selfmod.turn.events import Events


@dataclass(frozen=True)
class ImportOptions:
    """How to read a table, and where its rows go. Whatever is None is worked out from the file."""

    into: str
    format: str | None = None
    encoding: str | None = None
    keys: tuple[str, ...] = ()
    reading: Reading = field(default_factory=Reading)
    takes_all: bool = False


@dataclass(frozen=True)
class Exported:
    """A collection as a table."""

    text: str
    format: str
    rows: int
    has_replaced_file: bool = False
    notes: tuple[str, ...] = ()  # on the items that the format cannot hold

    def encoded(self) -> bytes:
        """The bytes for a file. With no byte-order mark, Excel takes UTF-8 for a code page."""
        needs_mark = self.format in ("csv", "tsv") and not self.text.isascii()
        return codecs.BOM_UTF8 * needs_mark + self.text.encode()


def import_table(
    program: StoredProgram,
    file: str | BinaryIO,
    options: ImportOptions,
    policy: Policy,
    approver: Approver | None = None,
) -> Events[Imported]:
    """Add a table's rows to a collection, from a file by name or from standard input.

    The input is read at once, before the first step, since a person may be typing it.
    """
    if program.path.suffix in SUFFIXES:
        raise SetupError(f"`import` works on Python programs, and {program.path.name} is not one.")
    source = Path(file).name if isinstance(file, str) else "standard input"
    with naming(source):
        if isinstance(file, str):
            opened = InputFile.at(Path(file).expanduser(), options.encoding)
        else:
            opened = InputFile.piped(file, options.encoding)
        format = options.format or format_in(opened)
    order = ImportRequest(
        opened, format, options.into, options.keys, options.reading, options.takes_all
    )

    def steps() -> Events[Imported]:
        yield from catch_up(program, approver)
        return (yield from import_file(program, order, policy))

    return steps()


def export_table(
    program: StoredProgram, name: str, file: Path | None = None, format: str | None = None
) -> Events[Exported]:
    """A collection as a table, which is also written to the `file` if there is one."""
    format = format or (format_of(file.name) if file else "csv")
    if file:
        _require_expendable(file, program.path)
    if format is None or not FORMATS[format].write:
        *suffixes, last = (known.suffixes[0] for known in FORMATS.values() if known.write)
        raise SetupError(f"End {file} with {', '.join(suffixes)} or {last}, or give --format.")
    collections = {
        key: value for key, value in program.current().data.items() if value.is_collection
    }
    if name not in collections:
        others = f"It has {listed(collections)}." if collections else "It has none."
        raise SetupError(f"The program has no collection `{name}`. {others}")
    collection = collections[name]
    text = yield from written(name, collection, format)
    has_content = file is not None and file.is_file() and file.stat().st_size > 0
    contents = FORMATS[format].contents
    rows, notes = contents(name, collection) if contents else (len(collection.items), [])
    table = Exported(text, format, rows, has_content, tuple(notes))
    if file and file.exists() and not file.is_file():  # a pipe or a device
        file.write_bytes(table.encoded())
    elif file:
        replace_file(file.resolve(), table.encoded())
    return table


def _require_expendable(file: Path, program: Path) -> None:
    if file.exists() and file.samefile(program):
        raise SetupError(f"{file} is the program itself. Choose another name.")
    real = real_path(file)
    if ".git" in real.parts:
        raise SetupError(f"{file} is inside a git repository's own folder. Choose another place.")
    is_table = ((kind := format_of(real.name)) and FORMATS[kind].write) or real.suffix == ".txt"
    if file.is_file() and file.stat().st_size and not is_table:
        raise SetupError(f"{file} exists and is no table. Choose another name.")
    if file.is_file() and not os.access(file, os.W_OK):
        raise SetupError(f"{file} is read-only. Make it writable, or choose another name.")
    if file.is_dir() or not real.parent.is_dir():
        raise SetupError(f"Cannot write {file}. Name a file, in a folder that exists.")
