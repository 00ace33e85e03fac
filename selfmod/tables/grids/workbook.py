"""Reading a sheet of an Excel or OpenDocument workbook, as the same table saved as CSV is read."""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from selfmod.errors import MissingExtra, SelfmodError, SetupError
from selfmod.models.interface import Progress
from selfmod.subprocesses import environment_without_keys
from selfmod.tables.grids.csv_format import read_csv
from selfmod.tables.grids.grid import MAX_CELLS, table_in
from selfmod.tables.grids.html_table import html_rows
from selfmod.tables.grids.line import lines_of, trimmed
from selfmod.tables.input_file import InputFile
from selfmod.tables.reading import Choice, Reading, Unclear
from selfmod.tables.spelling import ExactNumber
from selfmod.tables.table import MAX_FILE_BYTES, Destination, Remarks, Table, listed, quoted
from selfmod.text import count

SIGNATURES = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
MAX_UNPACKED_BYTES = 256 * 10**6
MAX_MEMORY_BYTES = 10**9
MAX_SECONDS = 60
# An xls record of a formula that gave "", which is also what libraries save for "not worked out".
_EMPTY_FORMULA = re.compile(rb"\x06\x00.{8}\x03\x00{5}\xff\xff", re.DOTALL)
_OUT_OF_MEMORY = "memory allocation", "MemoryError", "capacity overflow", "Cell limit exceeded"


def read_workbook(
    file: InputFile, into: Destination, reading: Reading, remarks: Remarks
) -> Generator[Progress, None, Table]:
    """The table on one sheet. Banks also give HTML and CSV the name of a workbook."""
    yield Progress("Reading")
    if file.content.startswith(SIGNATURES):
        rows = _sheet_rows(file.content, reading.sheet, remarks)
    elif found := html_rows(file.text(remarks)):
        rows = iter(found)
    else:
        return (yield from read_csv(file, into, reading, remarks, usual_delimiter=","))
    return table_in(list(lines_of(rows)), "", into, reading, remarks)


def _sheet_rows(content: bytes, wanted: str, remarks: Remarks) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows of the wanted sheet, or else of the only one that has data."""
    answer = _read_in_child(content, wanted)
    if "refusal" in answer:
        raise SelfmodError(answer["refusal"])
    names, heights = answer["names"], answer["heights"]
    if heights is None:
        raise SetupError(f"--sheet {quoted(wanted)} names no sheet. There are {listed(names)}.")
    if len(heights) > 1:
        choices = [
            Choice(f"{name}, with {count(height, 'row')}", Reading(sheet=name))
            for name, height in heights.items()
        ]
        raise Unclear(f"The workbook has {len(heights)} sheets with data.", choices)
    if answer["hidden"] and not wanted:
        remarks.note(f"Left out what is hidden: {listed(answer['hidden'])}. --sheet reads one.")
    if content.startswith(SIGNATURES[1]) and _EMPTY_FORMULA.search(content):
        remarks.note(
            "Some of the workbook's formulas are saved as empty, and are read so. If they should "
            "have values, recalculate it in a spreadsheet and save it."
        )
    last = 0
    for number, texts, fractions in answer["rows"]:
        if number > last + 1:
            yield number - 1, []
        cells = [trimmed(text) for text in texts]
        for at in fractions:
            cells[at] = ExactNumber(cells[at])
        yield (last := number), cells


def _read_in_child(content: bytes, sheet: str) -> Any:
    """The answer of `sheets.py`, which says why it is a process of its own."""
    if find_spec("python_calamine") is None:
        raise MissingExtra("Reading a workbook", "files")
    memory = min(MAX_MEMORY_BYTES, 300 * (10**6 + len(content)))
    request = {
        "sheet": sheet,
        "cells": MAX_CELLS,
        "text": MAX_FILE_BYTES,
        "unpacked": MAX_UNPACKED_BYTES,
        "memory": memory,
        "seconds": MAX_SECONDS,
    }
    cure = "Delete any stray cells far from the table, or save the sheet as CSV."
    with tempfile.TemporaryDirectory(prefix="selfmod-") as folder:
        path = Path(folder, "workbook")
        path.write_bytes(content)
        try:
            child = subprocess.run(
                [sys.executable, "-P", Path(__file__).with_name("sheets.py"), path],
                input=json.dumps(request).encode(),
                capture_output=True,
                env=environment_without_keys() | {"RUST_BACKTRACE": "0"},
                timeout=MAX_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise SelfmodError(
                f"Reading it takes more than {MAX_SECONDS} seconds, which is the limit. {cure}"
            ) from None
    if child.returncode == 0:
        return json.loads(child.stdout)
    complaint = child.stderr.decode(errors="replace").strip()
    if any(sign in complaint for sign in _OUT_OF_MEMORY):
        raise SelfmodError(
            f"Reading it takes more than {memory // 10**6:,} MB of memory, which is the limit "
            f"for a file of its size. {cure}"
        )
    cause = complaint.rpartition("\n")[2].partition(": ")[2]
    raise SelfmodError(
        f"It is damaged, or is not a workbook{f' ({quoted(cause)})' if cause else ''}. "
        "Download or save it again."
    )
