"""Writing small xlsx, ods and xls files from rows of Python values."""

import io
import struct
import zipfile
from datetime import date, datetime, timedelta
from xml.sax.saxutils import escape

OFFICE = "http://schemas.openxmlformats.org"
MAIN = f'xmlns="{OFFICE}/spreadsheetml/2006/main"'
LINKS = f"{OFFICE}/officeDocument/2006/relationships"
OPEN = "urn:oasis:names:tc:opendocument:xmlns"


class Raw(str):
    """A cell's XML as it is. In xlsx, {} stands for its reference."""


def zipped(parts):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return stream.getvalue()


def serial(day, is_1904=False):
    start = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
    return (datetime.fromisoformat(day.isoformat()) - start) / timedelta(1)


def xlsx(rows=None, *, sheets=None, hidden=(), is_1904=False, settings="", extra=None):
    def cell(value, place):
        if isinstance(value, Raw):
            return value.format(place)
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        if isinstance(value, date):
            return f'<c r="{place}" s="1"><v>{serial(value, is_1904)}</v></c>'
        if isinstance(value, bool):
            return f'<c r="{place}" t="b"><v>{value:d}</v></c>'
        return "" if value is None else f'<c r="{place}"><v>{value!r}</v></c>'

    parts, entries, links = {}, "", ""
    for at, (name, table) in enumerate((sheets or {"Sheet1": rows}).items(), 1):
        data = _sheet_data(table, cell)
        parts[f"xl/worksheets/sheet{at}.xml"] = (
            f"<worksheet {MAIN}><sheetData>{data}</sheetData></worksheet>"
        )
        state = "hidden" if name in hidden else "visible"
        entries += f'<sheet name="{name}" sheetId="{at}" state="{state}" r:id="r{at}"/>'
        links += (
            f'<Relationship Id="r{at}" Type="{LINKS}/worksheet" Target="worksheets/sheet{at}.xml"/>'
        )
    package = f'<Relationships xmlns="{OFFICE}/package/2006/relationships">{{}}</Relationships>'
    parts["_rels/.rels"] = package.format(
        f'<Relationship Id="r" Type="{LINKS}/officeDocument" Target="xl/workbook.xml"/>'
    )
    parts["xl/_rels/workbook.xml.rels"] = package.format(links)
    parts["xl/workbook.xml"] = (
        f'<workbook {MAIN} xmlns:r="{LINKS}"><workbookPr date1904="{is_1904:d}"/><sheets>{entries}</sheets>{settings}</workbook>'
    )
    parts["xl/styles.xml"] = (
        f'<styleSheet {MAIN}><cellXfs><xf numFmtId="0"/><xf numFmtId="22"/></cellXfs></styleSheet>'
    )
    return zipped(parts | (extra or {}))


def _sheet_data(rows, cell):
    data = ""
    for number, row in enumerate(rows, 1):
        cells = "".join(cell(value, f"{chr(65 + at)}{number}") for at, value in enumerate(row))
        data += f'<row r="{number}">{cells}</row>'
    return data


def ods(rows, repeats=1, manifest=""):
    def cell(value):
        if isinstance(value, Raw):
            return value
        if isinstance(value, str):
            return f'<table:table-cell office:value-type="string"><text:p>{escape(value)}</text:p></table:table-cell>'
        if isinstance(value, date):
            return f'<table:table-cell office:value-type="date" office:date-value="{value.isoformat()}"/>'
        if isinstance(value, bool):
            return f'<table:table-cell office:value-type="boolean" office:boolean-value="{str(value).lower()}"/>'
        return (
            "<table:table-cell/>"
            if value is None
            else f'<table:table-cell office:value-type="float" office:value="{value!r}"/>'
        )

    data = "".join(
        f'<table:table-row table:number-rows-repeated="{repeats}">{"".join(map(cell, row or [None]))}</table:table-row>'
        for row in rows
    )
    spaces = " ".join(
        f'xmlns:{name}="{OPEN}:{name}:1.0"' for name in ("office", "table", "text", "calcext")
    )
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f'<manifest:manifest xmlns:manifest="{OPEN}:manifest:1.0">{manifest}</manifest:manifest>',
            "content.xml": f'<office:document-content {spaces}><office:body><office:spreadsheet><table:table table:name="Sheet1">{data}</table:table></office:spreadsheet></office:body></office:document-content>',
        }
    )


def xls(rows, is_locked=False):
    """BIFF8 records in a compound file."""

    def record(kind, body=b""):
        return struct.pack("<HH", kind, len(body)) + body

    def start(kind):
        return record(0x809, struct.pack("<HH12x", 0x600, kind))

    def cell(row, column, value):
        place = struct.pack("<HHH", row, column, isinstance(value, date))
        if value == "=":  # a formula that was never worked out
            return record(6, place + b"\3\0\0\0\0\0\xff\xff" + bytes(6) + b"\3\0\x1e\1\0")
        if isinstance(value, str):
            return record(
                0x204, place + struct.pack("<HB", len(value), 1) + value.encode("utf-16-le")
            )
        if isinstance(value, bool):
            return record(0x205, place + bytes([value, 0]))
        return record(
            0x203, place + struct.pack("<d", serial(value) if isinstance(value, date) else value)
        )

    head = start(5) + record(0x2F, b"\1\0" + bytes(52)) * is_locked
    head += b"".join(record(0xE0, struct.pack("<HH16x", 0, style)) for style in (0, 22))
    head += record(0x85, struct.pack("<IHBB", len(head) + 22, 0, 6, 0) + b"Sheet1") + record(0xA)
    cells = (
        cell(number, at, value)
        for number, row in enumerate(rows)
        for at, value in enumerate(row)
        if value is not None
    )
    return compound("Workbook", head + start(0x10) + b"".join(cells) + record(0xA))


def compound(name, stream):
    """A compound file of one stream: a header, a table of sectors, a directory and 8 sectors."""
    free, end = -1, -2

    def entry(name, kind, child, first, size):
        text = f"{name}\0".encode("utf-16-le")
        return struct.pack(
            "<64sHBB3i36xiQ", text, len(text), kind, 1, free, free, child, first, size
        )

    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H6x9i", 62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0
    )
    sectors = struct.pack("<10i", -3, end, *range(3, 10), end)
    directory = entry("Root Entry", 5, 1, end, 0) + entry(name, 2, free, 2, 4096)
    return (
        (header + bytes(4)).ljust(512, b"\xff")
        + sectors.ljust(512, b"\xff")
        + directory.ljust(512, b"\0")
        + stream.ljust(4096, b"\0")
    )
