"""Import and export with no sandbox and no git."""

import io
import sys
import types
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from unittest.mock import patch

from selfmod.program.confined.wire import encode
from selfmod.source.edit.writeback import write_back
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Value, decode
from selfmod.tables.adding import ImportRequest, PastImports, extended, rows_to_add
from selfmod.tables.formats import written
from selfmod.tables.input_file import InputFile
from selfmod.tables.reading import Reading
from selfmod.tables.table import Remarks
from selfmod.turn.events import follow

EXPENSES = (Path(__file__).parents[2] / "seeds" / "expenses.py").read_text()
WRITTEN = ["csv", "tsv", "json", "jsonl"]
IMPORTS = """from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Literal, NamedTuple, Optional, TypedDict
from zoneinfo import ZoneInfo

"""
CLEAN = "day,what,amount\n2025-01-31,café crème,4.50\n2025-02-01,rent,-1200.00\n"
ROWS = [
    {"day": date(2025, 1, 31), "what": "café crème", "amount": Decimal("4.50")},
    {"day": date(2025, 2, 1), "what": "rent", "amount": Decimal("-1200.00")},
]


def names_of(source):
    module = types.ModuleType("program")
    with patch.dict(sys.modules, program=module):
        exec(compile(source, "program", "exec", dont_inherit=True), vars(module))
    return vars(module)


def data_of(source):
    names = names_of(source)
    return {name: decode(encode(names[name], "program")) for name in Outline(source).data}


@dataclass
class Imported:
    value: object
    added: int
    skipped: int
    notes: str
    loses: bool


def imported(
    content, source="", into="rows", format="csv", encoding=None, keys=(), renames=(), **reading
):
    source, remarks = IMPORTS + source + "\n", Remarks()
    content = content if isinstance(content, bytes) else content.encode()
    file = InputFile.piped(io.BytesIO(content), encoding)
    order = ImportRequest(file, format, into, keys, Reading(renames, **reading))
    outline, data = Outline(source), data_of(source)
    result = follow(rows_to_add(order, outline, data, PastImports(), remarks))
    whole = extended(data.get(into, Value(result.kind)), [new.row for new in result.rows])
    value = names_of(write_back(outline, data, data | {into: whole}).text)[into]
    notes = "\n".join(remarks.notes.values())
    return Imported(value, len(result.rows), result.skipped, notes, remarks.loses)


def exported(source, format="csv", name="rows"):
    return follow(written(name, data_of(IMPORTS + source)[name], format))


def assert_same(got, wanted):
    """In type and in digits too: 4.5 is not Decimal("4.50")."""
    assert repr(got) == repr(wanted)
