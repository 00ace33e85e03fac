"""The child process that reads a workbook's sheets as text, within limits.

calamine allocates the whole rectangle between a sheet's farthest cells, gigabytes for a file of
2 kB, and aborts if it cannot. This is run as a script, and imports nothing of selfmod's.
Its argument is the workbook's path, its input a request, and its output an answer, both in JSON.
"""

import json
import re
import resource
import sys
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from decimal import Decimal
from html import unescape
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import python_calamine as calamine

_PARTS = {"xl/workbook.xml": ".xlsx", "xl/workbook.bin": ".xlsb", "content.xml": ".ods"}
_PASSWORD = "It is protected by a password. Save a copy without one, and import that."
_NOT_A_WORKBOOK = "It is a zip archive or a document, not a workbook."
_FORMULA = re.compile(
    rb"<(?:\w+:)?c\b([^<>]*)>\s*<(?:\w+:)?f\b[^<>]*(?:/>|>[^<]*</[\w:]+>)"
    rb"\s*(?:<(?:\w+:)?v\b[^<>]*>([^<]*))?"
)
_OPEN_FORMULA = re.compile(rb"<table:table-cell\b[^<>]*\btable:formula=[^<>]*>")


class _Refusal(Exception):
    """The workbook is not read, for the reason in the message."""


def main() -> None:
    request = json.load(sys.stdin)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError, OSError):  # macOS refuses a limit on memory
        resource.setrlimit(resource.RLIMIT_CPU, (request["seconds"] + 2,) * 2)
        resource.setrlimit(resource.RLIMIT_AS, (request["memory"],) * 2)
    try:
        answer = _read(Path(sys.argv[1]), request)
    except _Refusal as refusal:
        answer = {"refusal": str(refusal)}
    except calamine.PasswordError:
        answer = {"refusal": _PASSWORD}
    sys.stdout.write(json.dumps(answer))


def _read(path: Path, request: dict[str, Any]) -> dict[str, Any]:
    """The names of the sheets with data, and the rows if there is one or one was asked for."""
    path = path.rename(path.with_suffix(_suffix(path, request["unpacked"])))
    if path.suffix == ".ods":
        _spell_out_errors(path)
    book = calamine.CalamineWorkbook.from_path(path)
    sheets = [
        sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet
    ]
    names = [sheet.name for sheet in sheets]
    shown = [sheet.name for sheet in sheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
    hidden = [name for name in names if name not in shown]
    if wanted := request["sheet"].strip().casefold():
        shown = [name for name in names if name.strip().casefold() == wanted]
        if not shown:
            return {"names": names, "heights": None}
    loaded = (book.get_sheet_by_name(name, load_merged_cells=False) for name in shown)
    filled = [sheet for sheet in loaded if sheet.height]
    rows = []
    if len(filled) == 1:
        _require_saved_values(path, filled[0].name)
        rows = _rows(filled[0], request)
    heights = {sheet.name: sheet.height for sheet in filled}
    return {"names": names, "hidden": hidden, "heights": heights, "rows": rows}


def _suffix(path: Path, most: int) -> str:
    """The suffix that fits the content. An archive is unpacked, to learn its true size."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            content = file.read()
            if "EncryptedPackage".encode("utf-16-le") in content:
                raise _Refusal(_PASSWORD)
            if "WordDocument".encode("utf-16-le") in content:
                raise _Refusal(_NOT_A_WORKBOOK)
            return ".xls"
    too_large = _Refusal(f"It unpacks to more than {most // 10**6} MB, which is the limit.")
    with zipfile.ZipFile(path) as archive:
        names, members = archive.namelist(), archive.infolist()
        suffix = next((suffix for part, suffix in _PARTS.items() if part in names), None)
        if not suffix or any(member.compress_type > zipfile.ZIP_DEFLATED for member in members):
            is_locked = "encrypted-package" in names
            raise _Refusal(_PASSWORD if is_locked else _NOT_A_WORKBOOK)
        if sum(member.file_size for member in members) > most:
            raise too_large
        left = most
        for member in members:
            member.file_size = most + 2**21  # or reading stops at the size that it claims
            with archive.open(member) as stream:
                while chunk := stream.read(2**20):
                    if (left := left - len(chunk)) < 0:
                        raise too_large
        if "mimetype" in names and b"spreadsheet" not in archive.read("mimetype"):
            raise _Refusal(_NOT_A_WORKBOOK)
    return suffix


def _spell_out_errors(path: Path) -> None:
    """Make an ods file's error cells text, since calamine takes the empty value that they state."""
    with zipfile.ZipFile(path) as archive:
        if b'value-type="error"' not in archive.read("content.xml"):
            return
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts["content.xml"] = parts["content.xml"].replace(b' office:string-value=""', b"")
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)


def _require_saved_values(path: Path, name: str) -> None:
    """Refuse formulas that were never worked out, which calamine gives as empty or as 0."""
    if path.suffix not in (".xlsx", ".ods"):
        return
    with zipfile.ZipFile(path) as archive:
        find = _unsaved_in_xlsx if path.suffix == ".xlsx" else _unsaved_in_ods
        if place := find(archive, name):
            raise _Refusal(
                f"{place} has a formula whose value is not saved in the file. Open the workbook "
                "in a spreadsheet, recalculate it and save it."
            )


def _unsaved_in_xlsx(archive: zipfile.ZipFile, name: str) -> str:
    book = archive.read("xl/workbook.xml")
    listed = ElementTree.fromstring(book).iterfind(".//{*}sheet")
    entry = next(sheet for sheet in listed if sheet.get("name") == name)
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    own = next(value for key, value in entry.items() if key.endswith("}id"))
    target = next(link.attrib["Target"] for link in links if link.get("Id") == own).lower()
    part = next(part for part in archive.namelist() if f"/{part.lower()}".endswith(target))
    formulas = _FORMULA.findall(archive.read(part))
    unsaved = [cell for cell, value in formulas if not value and b't="str"' not in cell]
    # Some libraries save 0 for every formula, and ask the spreadsheet to work them out.
    if re.search(rb'fullCalcOnLoad="(1|true)"', book) and all(v == b"0" for _, v in formulas):
        unsaved = [cell for cell, _ in formulas]
    if not unsaved:
        return ""
    reference = re.search(rb'\br="(\w+)"', unsaved[0])
    return f"Cell {reference[1].decode()}" if reference else "A cell"


def _unsaved_in_ods(archive: zipfile.ZipFile, name: str) -> str:
    for table in re.split(rb"<table:table\s", archive.read("content.xml"))[1:]:
        named = re.search(rb'table:name="([^"]*)"', table)
        if named and unescape(named[1].decode()) == name:
            for cell in _OPEN_FORMULA.finditer(table):
                # A formula that gave empty text has no type either, but has a paragraph.
                if b"value-type" not in cell[0] and not table.startswith(b"<text:p", cell.end()):
                    return "A cell"
    return ""


def _rows(sheet: calamine.CalamineSheet, request: dict[str, Any]) -> list[Any]:
    """Each row that holds something: its number, its cells, and which of them are fractions."""
    top, left = sheet.start or (0, 0)
    if sheet.height * (left + sheet.width) > request["cells"]:
        raise _Refusal(
            f"Its sheet spans {sheet.height:,} rows of {left + sheet.width:,} columns, and the "
            f"limit is {request['cells']:,} cells. Delete any stray cells far from the table."
        )
    rows, size = [], 0
    values: Sequence[Sequence[object]] = sheet.to_python(preserve_errors=True)
    for number, cells in enumerate(values, top + 1):
        texts = [""] * left + [_text(cell) for cell in cells]
        if (size := size + sum(map(len, texts))) > request["text"]:
            raise _Refusal(f"It has more than {request['text'] // 10**6} MB of text, the limit.")
        fractions = [at for at, cell in enumerate(cells, left) if type(cell) is float and cell % 1]
        if any(texts):
            rows.append((number, texts, fractions))
    return rows


def _text(cell: object) -> str:
    """A cell as text. A fraction has the 15 digits that Excel shows, so 0.1 + 0.2 is 0.3."""
    match cell:
        case bool():
            return str(cell).upper()
        case float() if cell.is_integer() and abs(cell) < 2**53:
            return str(int(cell))
        case float():
            return f"{Decimal(f'{cell:.15g}'):f}"
        case timedelta():
            minutes, seconds = divmod(round(abs(cell.total_seconds())), 60)
            return f"{'-' * (cell.days < 0)}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
        case calamine.CellError():
            return cell.value
    return str(cell)


if __name__ == "__main__":
    main()
