"""Files as people save them give the same rows as a clean one, or a message with the cause."""

import gzip
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from tables_harness import CLEAN, ROWS, assert_same, exported, imported

from selfmod.errors import SelfmodError
from selfmod.tables.reading import Reading, Unclear
from selfmod.tables.spelling import Spelling, amount_in
from selfmod.tables.table import MAX_FILE_BYTES, MAX_ROWS, Remarks, Table

GERMAN = "day;what;amount\n31.01.2025;café crème;4,50\n01.02.2025;rent;-1.200,00\n"
SAVED = {
    "clean": CLEAN,
    "semicolons and decimal commas": GERMAN,
    "sep line": "sep=;\r\n" + GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "fenced": f"```csv\n{CLEAN}```\n",
    "full-width digits": CLEAN.replace("4.50", "\uff14\uff0e\uff15\uff10"),
    "odd spaces": CLEAN.replace("café crème", "\u200bcafé\xa0crème\u202f"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Statement\n" + CLEAN,
    "padded title": "Statement,,\n,,\n" + CLEAN,
    "title with commas": "Statement, January, Main account\n\n" + CLEAN,
    "title with a comma above semicolons": "Statement, January\n" + GERMAN,
    "account details": "Account:,12345\nOwner:,Ann\nFrom:,2025-01-01\n\n" + CLEAN,
    "comment": "# day, what, amount, by hand\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "spaces": CLEAN.replace(",", " , "),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "header again": CLEAN.replace("4.50\n", "4.50\nday,what,amount\n"),
    "total": CLEAN + "Total,,-1195.50\n",
    "footer": CLEAN + "\nMade by the bank\n",
    "month first": CLEAN.replace("2025-01-31", "1/31/2025").replace("2025-02-01", "2/1/2025"),
    "day first": CLEAN.replace("2025-01-31", "31/01/25").replace("2025-02-01", "01/02/25"),
    "currency": CLEAN.replace("4.50", "$4.50").replace("-1200.00", '"($1,200.00)"'),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")},
}  # fmt: skip


@pytest.mark.parametrize("name", SAVED)
def test_a_file_however_it_was_saved(name):
    assert_same(imported(SAVED[name]).value, ROWS)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1252", ["Müller", "Straße", "20 €"]),
        ("cp1252", ["José", "Muñoz", "São Paulo"]),
        ("cp1252", ["crème", "naïve", "Søren", "it\u2019s"]),
        ("cp1252", ["café"]),
        ("cp1252", ["£ sign", "tea"]),
        ("cp1251", ["Москва", "Привет, как дела", "Молоко и хлеб"]),
        ("cp1250", ["Łódź", "Zażółć gęślą jaźń", "Świętokrzyska"]),
        ("cp932", ["東京の天気", "こんにちは", "ありがとうございます"]),
    ],
)
def test_a_windows_encoding_is_read_and_named(encoding, words):
    result = imported("".join(f'"{word}"\n' for word in ["rows", *words]).encode(encoding))
    assert result.value == words
    assert encoding in result.notes and "--encoding" in result.notes


def test_a_damaged_byte_after_a_byte_order_mark_is_named_by_its_line():
    with pytest.raises(SelfmodError, match="Line 3 is not utf-8"):
        imported(b"\xef\xbb\xbfrows\ntea\ncaf\xe9\n")


def test_the_encoding_can_be_given():
    result = imported("rows\nЖюль\n".encode("koi8-r"), encoding="koi8-r")
    assert (result.value, result.notes) == (["Жюль"], "")


def test_lines_that_are_left_out_are_named():
    notes = imported("Statement\n" + CLEAN + "Total,,-1195.50\n").notes
    assert 'line 1: "Statement"' in notes and 'line 5: "Total,,-1195.50"' in notes


def test_a_header_that_may_be_a_title_is_pointed_out():
    assert "Line 1 was taken" in imported("Books, mine\n\ntitle,by\nEmma,Austen\n").notes


def test_a_total_that_does_not_add_up_is_a_row():
    assert imported(CLEAN + ",Total,60.00\n").value[2]["what"] == "Total"


def column(*cells, source="", delimiter=";", **options):
    text = f"n{delimiter}x\n" + "".join(f'a{delimiter}"{cell}"\n' for cell in cells)
    return [row["x"] for row in imported(text, source, **options).value]


@pytest.mark.parametrize(
    ("cell", "number"),
    [
        ("1,234.50", "1234.50"),
        ("1.234,50", "1234.50"),
        ("1\xa0234,50 €", "1234.50"),
        ("CHF 1'234.50", "1234.50"),
        ("₹1,23,456.00", "123456.00"),
        ("(4.50)", "-4.50"),
        ("4,50-", "-4.50"),
        ("\u22124.50", "-4.50"),
        ("-$4.50", "-4.50"),
        ("$-4.50", "-4.50"),
        ("4.50 DR", "-4.50"),
        ("4.50 CR", "4.50"),
        ("+4.50", "4.50"),
        ("NGN 2,300.50", "2300.50"),
        ("2.300,50 HRK", "2300.50"),
        ("TRY 4,50", "4.50"),
        ("4.50 Dr.", "-4.50"),
        ("DR 4.50", "-4.50"),
        ("450円", "450"),
        (".5", "0.5"),
        ("0,125", "0.125"),
        ("1.5E-3", "0.0015"),
        ("12345678901234567890123456789.12", "12345678901234567890123456789.12"),
    ],
)
def test_amounts_are_exact(cell, number):
    assert_same(column(cell), [Decimal(number)])


@pytest.mark.parametrize(
    "cell",
    [
        "2025/1/31", "31.1.2025", "31-01-2025", "31 Jan 2025", "31-Jan-25", "January 31, 2025",
        "Friday, January 31st, 2025", "31. Januar 2025", "31 de enero de 2025", "2025年1月31日",
        "31JAN25", "31.01.2025.", "2025:01:31", "31 stycznia 2025", "31 января 2025", "31. januar 2025",
    ],
)  # fmt: skip
def test_date_spellings(cell):
    assert column(cell) == [date(2025, 1, 31)]


def test_times_of_day():
    assert column("1/31/2025 1:05 PM", "2025-02-01T00:00:00Z") == [
        datetime(2025, 1, 31, 13, 5),
        datetime(2025, 2, 1, tzinfo=UTC),
    ]


@pytest.mark.parametrize(
    "cells",
    [
        ["01234", "98765"],
        ["+4930123456"],
        ["4111111111111111"],
        ["12E3"],
        ["1.2.10"],
        ["5%"],
        ["$5", "€5"],
        ["NA", "none"],
        ["10.0.0.1"],
        ["ABC 12.50"],
        ["TOP 10"],
        ["2 CUP"],
        ["SAR-1042"],
        ["CR1042"],
    ],
)
def test_what_only_looks_like_a_number_stays_text(cells):
    assert column(*cells) == cells


def test_whole_numbers_truths_and_blanks():
    assert_same(column("1", "", "N/A", "1,234,567", "2,000"), [1, None, None, 1234567, 2000])
    assert_same(column("TRUE", "false"), [True, False])


def test_one_column_with_decimal_commas():
    assert imported("rows\n1,50\n2,25\n").value == [Decimal("1.50"), Decimal("2.25")]


def test_a_delimiter_that_is_not_the_usual_one():
    assert_same(imported(CLEAN, format="tsv").value, ROWS)
    assert imported("rows\na, b\nc, d\n", format="tsv").value == ["a, b", "c, d"]
    assert imported("rows\na; b\nc\n").value == ["a; b", "c"]


def test_a_header_that_looks_like_a_comment():
    assert imported("# of eggs,box\n6,a\n").value == [{"# of eggs": 6, "box": "a"}]


def test_a_day_as_excel_counts_it():
    result = imported("rows\n45688\n", "rows: list[date] = []")
    assert result.value == [date(2025, 1, 31)] and "Excel" in result.notes


@pytest.mark.parametrize(
    ("heading", "cell", "wanted"),
    [
        ("Posted Date", "45688", date(2025, 1, 31)),
        ("Valutadatum", "20250131", date(2025, 1, 31)),
        ("date", "45688.5", datetime(2025, 1, 31, 12)),
        ("date", "20250131120000[0:GMT]", datetime(2025, 1, 31, 12)),
        ("day", "31", 31),
        ("Amount due", "45688", 45688),
        ("Year to date", "45688.5", Decimal("45688.5")),
        ("mandate", "45688", 45688),
    ],
)
def test_a_number_under_a_date_heading(heading, cell, wanted):
    assert_same(imported(f"{heading}\n{cell}\n").value, [wanted])


DAYS = "rows: list[date] = []"


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["2026-04-01T02:30:00Z", "2026-04-01T12:30:00Z"], [31, 1]),
        (["2026-04-01T02:30:00+02:00"], [31]),
        (["2026-04-01T00:00:00Z", "2026-04-02T02:30:00Z"], [31, 1]),
        (["2026-04-01T00:00:00+02:00", "2026-04-02T00:00:00+02:00"], [1, 2]),
        (["2026-04-01T00:00:00Z", "2026-04-02T00:00:00Z"], [1, 2]),
        (["2026-04-01 02:30"], [1]),
    ],
)
def test_a_moment_falls_on_the_users_own_day(cells, days, monkeypatch):
    monkeypatch.setenv("TZ", "America/Los_Angeles")
    assert [day.day for day in imported("\n".join(["rows", *cells]), DAYS).value] == days


@pytest.mark.parametrize("cells", ["20/01/15 20/01/28", "200115 200128"])
def test_a_short_year_that_may_come_first_is_a_question(cells):
    year = date.today().year - 1
    text = "\n".join(["rows", *(f"{year % 100}{cell[2:]}" for cell in cells.split())])
    with pytest.raises(Unclear, match="--dates ymd"):
        imported(text, DAYS)
    assert imported(text, DAYS, dates="ymd").value == [date(year, 1, 15), date(year, 1, 28)]


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        (["80.00", "30.00 CR"], ["80.00", "-30.00"]),
        (["80.00 DR", "30.00 CR"], ["-80.00", "30.00"]),
        (["-80.00", "30.00 CR"], ["-80.00", "30.00"]),
        (["80.00 DR", "30.00"], ["-80.00", "30.00"]),
    ],
)
def test_a_credit_is_the_opposite_of_a_debit(cells, wanted):
    assert_same(column(*cells), list(map(Decimal, wanted)))


def test_an_amount_keeps_its_mark():
    marks = [amount_in(text).mark for text in ("8 cr", "8DR", "+ £8", "-8", "8 IDR", "CRC 8")]
    assert marks == ["CR", "DR", "+", "", "", ""]


def spelled(method, cells, earlier=None):
    """The first cell as it is read after an earlier file, and the remarks."""
    table, remarks = Table([{"x": cell} for cell in cells], is_typed=False), Remarks()
    read = getattr(Spelling(table, Reading(), earlier or Reading(), remarks), method)
    first, *_ = (read(cell, "x") for cell in cells)
    return first, remarks


@pytest.mark.parametrize(
    ("method", "cell", "evidence", "shown", "wanted"),
    [
        ("moment", "01/02/2025", "13/02/2025", Reading(dates="dmy"), (date(2025, 2, 1), None)),
        ("moment", "01.02.2025", "02.13.2025", Reading(dates="mdy"), (date(2025, 1, 2), None)),
        ("number", "1.234", "4,50", Reading(decimal="comma"), 1234),
        ("number", "1,234", "4.50", Reading(decimal="point"), 1234),
        ("signed_number", "3 CR", "8", Reading(spending="positive"), -3),
    ],
)
def test_what_one_file_shows_settles_the_next(method, cell, evidence, shown, wanted):
    assert spelled(method, [cell, evidence])[1].shown == shown
    value, remarks = spelled(method, [cell], shown)
    assert value == wanted and remarks.notes and not remarks.shown


def test_a_file_outranks_an_earlier_one():
    assert spelled("number", ["1.234", "4,50"], Reading(decimal="point"))[0] == 1234
    day, _ = spelled("moment", ["01/02/2025", "13/02/2025"], Reading(dates="mdy"))[0]
    assert day == date(2025, 2, 1)


def test_text_that_reading_would_tidy_survives_an_export():
    texts = ["a\xa0b", "'0012", "''12'", "'80s", "\u200ea"]
    assert imported(exported(f"rows = {texts!r}")).value == texts


def test_a_stray_word_among_numbers_is_pointed_out():
    result = imported("a,b\nx,1\ny,2\nz,3o\n")
    assert [row["b"] for row in result.value] == ["1", "2", "3o"]
    assert '"3o" on line 4 is not a number' in result.notes


@pytest.mark.parametrize(
    ("cell", "message", "flags", "settled"),
    [
        ("01/02/2025", r"\n  --dates dmy .*\n  --dates mdy", {"dates": "dmy"}, date(2025, 2, 1)),
        ("01/02/2025", "2025-02-01 or 2025-01-02", {"dates": "mdy"}, date(2025, 1, 2)),
        ("1.234", r"\n  --decimal point .*\n  --decimal comma", {"decimal": "comma"}, 1234),
        ("1,234", "1234 or 1.234", {"decimal": "comma"}, Decimal("1.234")),
    ],
)
def test_what_is_ambiguous_names_its_flag(cell, message, flags, settled):
    with pytest.raises(SelfmodError, match=f'Line 2, `x`: "{cell}" .*{message}'):
        column(cell)
    assert_same(column(cell, **flags), [settled])


def test_another_column_settles_it():
    rows = imported("from;to;price;fee\n01/02/2025;13/02/2025;1.234;0,50\n").value
    assert (rows[0]["from"], rows[0]["price"]) == (date(2025, 2, 1), 1234)


def test_a_reading_that_goes_by_custom_names_its_flag():
    dots, point = imported("a,b\nx,01.02.2025\n"), imported("a,b\nx,1.234\n")
    assert dots.value[0]["b"] == date(2025, 2, 1) and "--dates mdy" in dots.notes
    assert point.value[0]["b"] == Decimal("1.234") and "--decimal comma" in point.notes


def test_a_flag_that_the_file_contradicts():
    with pytest.raises(SelfmodError, match="not a date with --dates mdy"):
        column("31/01/2025", dates="mdy")
    with pytest.raises(SelfmodError, match="not a number with a decimal comma"):
        column("4.50", decimal="comma")


@pytest.mark.parametrize(
    ("content", "format", "message"),
    [
        (b"PK\x03\x04\x14\x00", "csv", "zip archive.*--format workbook"),
        (gzip.compress(b"a,b", mtime=0), "csv", "gzip"),
        (bytes(range(256)) * 4, "csv", "binary"),
        ("<html><table>", "csv", "HTML"),
        ("a,b\n1,2\n3,4,5\n6,7\n", "csv", 'Line 3 has 3 cells.*"3,4,5"'),
        ('a,b\n1,"open\n3,4\n', "csv", "Line 2 opens a quote"),
        ('a,b\n1,"open\n3,"4"\n5,6\n', "csv", "Line 2 opens a quote"),
        ('{"a": 1}\n{"a": oops}\n', "jsonl", "Line 2 is not JSON.*oops"),
        ('[\n{"a": 1},\n{"a": 2}\n', "json", "Line 4 is not JSON"),
        ('[{"a": 1, "a": 2}]', "json", 'the key "a" twice'),
        ("[" * 100_000, "json", "not JSON"),
        ("[" * 60 + "]" * 60, "json", "nested more than"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_file_that_cannot_be_read(content, format, message):
    with pytest.raises(SelfmodError, match=message):
        imported(content, format=format)


def test_the_limits():
    with pytest.raises(SelfmodError, match="limit of 32 MB"):
        imported(b"x" * (MAX_FILE_BYTES + 1))
    with pytest.raises(SelfmodError, match="more than 250,000 rows"):
        imported("1\n" * (MAX_ROWS + 1), format="jsonl")


JSON_ROWS = [
    '{"day": "2025-01-31", "what": "café crème", "amount": 4.50}',
    '{"day": "2025-02-01", "what": "rent", "amount": -1200.00}',
]


@pytest.mark.parametrize("format", ["json", "jsonl"])
@pytest.mark.parametrize(
    "text",
    [
        f"[{','.join(JSON_ROWS)}]",
        "[\r\n" + ",\r\n".join(JSON_ROWS) + ",\r\n]",
        "\ufeff" + "\n\n".join(JSON_ROWS),
        "// exported today\n" + "\n".join(JSON_ROWS),
        "\n".join(JSON_ROWS).replace("2025-01-31", "31 Jan 2025"),
    ],
)
def test_json_and_json_lines_are_told_apart_by_content(text, format):
    assert_same(imported(text, format=format).value, ROWS)


def test_json_that_wraps_its_rows():
    result = imported(f'{{"count": 2, "items": [{",".join(JSON_ROWS)}]}}', format="json")
    assert_same(result.value, ROWS)
    assert "`items`, without `count`" in result.notes


@pytest.mark.parametrize("text", ["13 apr 2023. 11:48:16", "13.04.2023-11:48:16"])
def test_what_may_stand_between_a_year_and_a_time(text):
    assert imported(f"at,n\n{text},1\n").value[0]["at"].isoformat() == "2023-04-13T11:48:16"
