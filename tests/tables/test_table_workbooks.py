"""A workbook gives the rows of the same table saved as CSV, or a message with the cause."""

import struct
from datetime import date, datetime
from decimal import Decimal

import pytest
from tables_harness import CLEAN, ROWS, assert_same, imported
from workbooks import Raw, compound, ods, xls, xlsx, zipped

from selfmod.errors import MissingExtra, SelfmodError, SetupError
from selfmod.tables.grids import workbook
from selfmod.tables.reading import Unclear

SMALL = [["rows"], [1], [2]]


def read(content, source="", **options):
    return imported(content, source, format="workbook", **options)


@pytest.mark.parametrize("write", [xlsx, xls, ods])
def test_a_sheet_is_read_as_its_csv_is(write):
    sheet = [
        ["Statement"],
        [],
        ["day", "at", "who", "zip", "n", "rate", "as text", "paid"],
        [date(2025, 2, 1), datetime(2025, 2, 1, 9, 30), "Zoë\xa0Lee ", "01234", 3.0, 1.234, "5,90", True],
        [date(2025, 3, 2), datetime(2025, 3, 2), "Bo", "98765", None, 0.1 + 0.2, "1.200,00", False],
        ["Total", None, None, None, 3.0],
    ]  # fmt: skip
    text = (
        "day;at;who;zip;n;rate;as text;paid\n"
        "2025-02-01;2025-02-01 09:30;Zoë Lee;01234;3;1,234;5,90;TRUE\n"
        "2025-03-02;2025-03-02 00:00;Bo;98765;;0,3;1.200,00;FALSE\n"
    )
    result = read(write(sheet))
    assert_same(result.value, imported(text).value)
    assert [row["rate"] for row in result.value] == [Decimal("1.234"), Decimal("0.3")]
    assert 'line 1: "Statement"' in result.notes and 'line 6: "Total' in result.notes


def test_flags_for_text_leave_real_numbers_and_dates_alone():
    content = xlsx([["day", "n"], [date(2025, 2, 1), 1.234]])
    wanted = [{"day": date(2025, 2, 1), "n": Decimal("1.234")}]
    assert read(content, dates="mdy", decimal="comma").value == wanted


def test_dates_counted_from_1904():
    content = xlsx([["rows"], [date(2025, 1, 31)]], is_1904=True)
    assert read(content).value == [date(2025, 1, 31)]


def test_a_number_goes_into_text_with_all_its_digits():
    content = xlsx([["rows"], [4111111111111111.0], [0.00001]])
    assert read(content, "rows: list[str] = []").value == ["4111111111111111", "0.00001"]


@pytest.mark.parametrize(
    "content",
    [
        xlsx([*SMALL, [Raw('<c r="{}" t="e"><f>1/0</f><v>#DIV/0!</v></c>')]]),
        ods([*SMALL, [Raw('<table:table-cell table:formula="of:=1/0" office:value-type="string" office:string-value="" calcext:value-type="error"><text:p>#DIV/0!</text:p></table:table-cell>')]]),
    ],
    ids=["xlsx", "ods"],
)  # fmt: skip
def test_an_error_is_no_number_and_no_empty_cell(content):
    with pytest.raises(SelfmodError, match=r'Line 4.*"#DIV/0!" is not a number'):
        read(content, "rows: list[int | None] = []")


def test_a_formula_gives_its_saved_value():
    cells = '<c r="{}"><f>A2+A3</f><v>3</v></c>', '<c r="{}" t="str"><f>""</f><v></v></c>'
    assert read(xlsx([*SMALL, *([Raw(cell)] for cell in cells)])).value == [1, 2, 3]


def test_an_xls_formula_with_no_value_is_pointed_out():
    assert "formulas are saved as empty" in read(xls([*SMALL, ["="]])).notes
    assert not read(xls(SMALL)).notes


def test_several_sheets_are_a_question():
    content = xlsx(sheets={"Empty": [], "May": SMALL, "June": [["rows"], [7]]})
    with pytest.raises(Unclear) as asked:
        read(content)
    assert [choice.reading.sheet for choice in asked.value.choices] == ["May", "June"]
    assert read(content, sheet="june").value == [7]
    with pytest.raises(SetupError, match=r"names no sheet. There are `Empty`, `May`, `June`"):
        read(content, sheet="July")


def test_empty_and_hidden_sheets_are_no_question():
    content = xlsx(sheets={"May": SMALL, "Empty": [], "Lists": [["rows"], [7]]}, hidden=["Lists"])
    result = read(content)
    assert result.value == [1, 2] and "hidden: `Lists`" in result.notes
    assert read(content, sheet="Lists").value == [7]
    assert read(xlsx([])).value == []


PAGE = """<html><style>td {}</style><table><tr><td colspan=3>Statement</table>
<table><tr><th>day<th>what<th>amount</tr>
<tr><td>2025-01-31</td><td><b>caf&eacute;</b><br>crème&nbsp;</td><td>4.50</td></tr>
<tr><td>2025-02-01<td>rent<td>-1,200.00</table>"""


@pytest.mark.parametrize("content", [CLEAN, CLEAN.replace(",", "\t").encode("utf-16"), PAGE])
def test_text_under_the_name_of_a_workbook(content):
    assert_same(read(content).value, ROWS)


def test_cells_that_span_keep_the_others_in_their_columns():
    page = "<table><tr><th>a<th>b<th>c<tr><td rowspan=2>x<td colspan=2>y<tr><td>z<td>3"
    assert read(page).value == [{"a": "x", "b": "y", "c": None}, {"a": "", "b": "z", "c": 3}]


LOCKED = "<manifest:file-entry><manifest:encryption-data></manifest:encryption-data></manifest:file-entry>"
WIDE = '<table:table-cell table:number-columns-repeated="16000" office:value-type="float" office:value="1"/>'
REFUSED = {
    "xlsx password": (compound("EncryptedPackage", b"x"), "password"),
    "xls password": (xls(SMALL, is_locked=True), "password"),
    "ods password": (ods(SMALL, manifest=LOCKED), "password"),
    "cut short": (xlsx(SMALL)[:400], "damaged"),
    "xls cut short": (xls(SMALL)[:600], "damaged"),
    "docx": (zipped({"word/document.xml": "<a/>"}), "not a workbook"),
    "doc": (compound("WordDocument", b"x"), "not a workbook"),
    "odt": (zipped({"mimetype": "application/vnd.oasis.opendocument.text", "content.xml": ""}), "not a workbook"),
    "xml": ('<?xml version="1.0"?><Workbook/>', "XML"),
    "no value": (xlsx([*SMALL, [Raw('<c r="{}"><f>A2+A3</f><v/></c>')]]), "Cell A4 has a formula"),
    "zero for a value": (xlsx([*SMALL, [Raw('<c r="{}"><f>A2+A3</f><v>0</v></c>')]], settings='<calcPr fullCalcOnLoad="1"/>'), "Cell A4 has a formula"),
    "ods no value": (ods([*SMALL, [Raw('<table:table-cell table:formula="of:=1+2"/>')]]), "has a formula"),
    "far corner": (xlsx([*SMALL, [Raw('<c r="XFD1048576"><v>1</v></c>')]]), "limit.*stray cells"),
    "gigabytes": (xlsx([*SMALL, [Raw('<c r="XFD5000"><v>1</v></c>')]]), "limit.*stray cells"),
    "far cell": (xlsx([*SMALL, [Raw('<c r="XFD300"><v>1</v></c>')]]), "limit.*stray cells"),
    "repeats": (ods([[Raw(WIDE)]], repeats=1_000_000), "limit.*stray cells"),
}  # fmt: skip


@pytest.mark.parametrize("name", REFUSED)
def test_a_workbook_that_cannot_be_read(name):
    content, message = REFUSED[name]
    with pytest.raises(SelfmodError, match=message):
        read(content)


@pytest.mark.parametrize("claimed", [3_000_000, 10])
def test_a_zip_bomb_whatever_size_it_claims(claimed, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED_BYTES", 2_000_000)
    bomb = xlsx(SMALL, extra={"xl/sharedStrings.xml": " " * 3_000_000})
    bomb = bomb.replace(struct.pack("<I", 3_000_000), struct.pack("<I", claimed))
    with pytest.raises(SelfmodError, match="unpacks to more than 2 MB"):
        read(bomb)


def test_the_limit_on_time(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SECONDS", 0)
    with pytest.raises(SelfmodError, match="more than 0 seconds"):
        read(xlsx(SMALL))


def test_without_the_extra(monkeypatch):
    monkeypatch.setattr(workbook, "find_spec", lambda name: None)
    with pytest.raises(MissingExtra, match="`files`"):
        read(xlsx(SMALL))
