"""Importing into the default seed, on a fixed day in a fixed zone."""

import io
from dataclasses import astuple, is_dataclass
from datetime import UTC, datetime
from pathlib import Path

import pytest
from tables_harness import IMPORTS, Imported, data_of, names_of

from selfmod.source.edit.writeback import write_back
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Value
from selfmod.tables.adding import ImportRequest, PastImports, extended, rows_to_add
from selfmod.tables.formats import format_in
from selfmod.tables.input_file import InputFile
from selfmod.tables.reading import Reading
from selfmod.tables.table import Remarks
from selfmod.turn.events import follow

NOW = datetime(2027, 1, 6, 11, 0, tzinfo=UTC)  # a Wednesday, at noon in Berlin
_SEED = (Path(__file__).parents[2] / "seeds" / "assistant.py").read_text()
SEED = IMPORTS + _SEED[_SEED.index("@dataclass") : _SEED.index("def agenda")]


@pytest.fixture
def in_berlin(monkeypatch):
    monkeypatch.setenv("TZ", "Europe/Berlin")
    for module in ("calendar_import", "calendar_export", "tasks"):
        monkeypatch.setattr(f"selfmod.tables.personal.{module}.real_clock", lambda: NOW)


class Program:
    """A program's text, which imports add to. The format is worked out as `import` does it."""

    def __init__(self, more=""):
        self.source = f"{SEED}\n{more}\n"

    def bring(self, content, into, format=None, **reading):
        if isinstance(content, Path):
            file = InputFile.at(content)
        else:
            file = InputFile.piped(
                io.BytesIO(content.encode() if type(content) is str else content)
            )
        order = ImportRequest(file, format or format_in(file), into, (), Reading(**reading))
        outline, data, remarks = Outline(self.source), data_of(self.source), Remarks()
        result = follow(rows_to_add(order, outline, data, PastImports(), remarks))
        whole = extended(data.get(into, Value(result.kind)), [new.row for new in result.rows])
        self.source = write_back(outline, data, data | {into: whole}).text
        value = names_of(self.source)[into]
        if isinstance(value, list):
            value = [astuple(item) if is_dataclass(item) else item for item in value]
        notes = "\n".join(remarks.notes.values())
        return Imported(value, len(result.rows), result.skipped, notes, remarks.loses)


def brought(content, into, more="", **options):
    return Program(more).bring(content, into, **options)
