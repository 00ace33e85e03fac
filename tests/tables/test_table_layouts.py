"""The table is found among whatever a bank puts around it, and every column gets a name."""

from dataclasses import astuple
from datetime import date
from decimal import Decimal

import pytest
from tables_harness import imported

from selfmod.errors import SelfmodError
from selfmod.source.syntax.outline import Outline
from selfmod.source.values import Value
from selfmod.tables.formats import FORMATS
from selfmod.tables.input_file import InputFile
from selfmod.tables.reading import Reading, Unclear
from selfmod.tables.shape import Shape
from selfmod.tables.table import Destination, Remarks
from selfmod.turn.events import follow

HEADER = "Datum;Text;Betrag;Saldo\n"
BODY = "30.01.2025;Tee;-4,50;95,50\n31.01.2025;Miete;-20,00;75,50\n"
TABLE = HEADER + BODY
CELLS = [line.split(";") for line in BODY.splitlines()]
AROUND = {
    "details": "Konto;123\nInhaber;Ida Roe\n\n" + TABLE,
    "details with no gap": "Konto;Giro\nInhaber;Ida Roe\nSaldo;31.01.2025;75,50\n" + TABLE,
    "details as wide": "Konto:;Giro;Inhaber:;Ida\n" + TABLE,
    "padded details": "Konto;Giro;;\nVon;01.01.2025;Bis;31.01.2025\n;;;\n" + TABLE,
    "long preamble": "".join(f"Hinweis {n};lesen\n" for n in range(120)) + TABLE,
    "summary": "Konto;Stichtag;Währung;Saldo;Limit\nGiro;31.01.2025;EUR;75,50;0,00\n\n" + TABLE,
    "summary of the fields": "Category;Amount\nfood;4,50\nrent;20,00\n\n" + TABLE,
    "opening balance": HEADER + "Anfangssaldo;;;100,00\n" + BODY,
    "units": HEADER + ";;€;(EUR)\n" + BODY,
    "a dated line above": "0123;01.01.2025;31.01.2025;2;31.01.2025;75,50\n" + TABLE,
    "total with no label": TABLE + ";;-24,50;\n",
    "rule and remarks": TABLE + "--------\n2 Umsätze;gezählt\n",
    "rule": HEADER + "-----;----;------;-----\n" + BODY,
    "closing balance": TABLE + "Kontostand;31.01.2025;;75,50\n",
    "closing balance, indented": TABLE + "\n;Closing balance;;75,50\n",
    "total of another column": TABLE + "Total;;24,50;\n",
    "several totals": TABLE + "\nBelastungen;24,50\nGutschriften;0,00\nStand:;31.01.2025\n",
    "remark": TABLE + "Ende des Auszugs\n",
    "wide remark": TABLE + "\nOhne Gewähr; Irrtum; Fehler; Ausfall; vorbehalten\n",
    "summary below": TABLE + "\nStichtag;Saldo\n31.01.2025;75,50\n",
    "pages": HEADER + BODY.replace("\n", "\n\n" + HEADER, 1),
    "hashes": "#Konto;\n123;\n\n#Saldo;100,00\n" + TABLE + "\n;;#Saldo;75,50\n",
}  # fmt: skip


def found(text, **reading):
    shape, remarks = Shape(Outline(""), None, [Value("list")]), Remarks()
    into = Destination("expenses", "list", ["day", "amount", "category", "what"], shape)
    file = InputFile("bank.csv", text.encode())
    return follow(FORMATS["csv"].read(file, into, Reading(**reading), remarks)), remarks


def cells_of(table):
    return [list(row.values()) for row in table.rows]


@pytest.mark.parametrize("name", AROUND)
def test_clutter_is_left_out_and_named(name):
    table, remarks = found(AROUND[name])
    assert list(table.columns) == ["Datum", "Text", "Betrag", "Saldo"]
    assert cells_of(table) == CELLS
    assert "Left out" in "".join(remarks.notes.values()) and not remarks.loses


def test_the_lines_above_are_kept_for_adapters():
    assert found(AROUND["details"])[0].preamble == ("Konto 123", "Inhaber Ida Roe")


@pytest.mark.parametrize("above", ["", "Konto;Giro\n", "Umsätze\n\nStand;31.01.2025\n"])
def test_rows_with_no_header(above):
    table, _ = found(above + BODY)
    assert list(table.columns) == ["column 1", "column 2", "column 3", "column 4"]
    assert cells_of(table) == CELLS


@pytest.mark.parametrize(
    "line", ["offen;Bus;-2,00;", ";Bus;-2,00;", "01.02.2025;Total;-2,00;73,50", "01.02.2025;Bus"]
)
def test_an_odd_row_is_still_a_row(line):
    for text in f"{HEADER}{line}\n{BODY}", f"{TABLE}{line}\n", f"{BODY}{line}\n":
        assert len(found(text)[0].rows) == 3


def test_a_first_row_too_short_for_the_table_is_a_loss():
    assert found("29.01.2025;5,00\n" + BODY)[1].loses


def test_rows_with_no_date_may_stand_apart():
    text = "task,due,cost\nroof,2025-01-30,900\ndoor,2025-01-31,80\n\nfence,,20\npaint,,\n"
    assert len(found(text)[0].rows) == 4


def test_balances_in_columns_of_their_own_are_no_rows():
    table, remarks = found("date,n,End balance,Terms\n2025-01-30,4.50,,\n,,95.50,\n,,,Ask us\n")
    assert len(table.rows) == 1 and "Left out 2 lines" in "".join(remarks.notes.values())


OTHER = "Karte\nBuchungstag;Händler;Ort;Umsatz\n29.01.2025;Kino;Ulm;-9,00\n"


@pytest.mark.parametrize(
    "text",
    [f"{TABLE}\n{OTHER}", TABLE + OTHER, f"{OTHER}\n{TABLE}", f"{TABLE}\noffen;Kino;-9,00\n"],
)
def test_another_table_is_a_loss(text):
    table, remarks = found(text)
    assert cells_of(table) == CELLS
    assert remarks.loses and "Kino" in "".join(remarks.notes.values())


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ('"Konto";"1"\n""\n"a";"b";"c";"d"\n"x";"-1,45";"";""\n"y\nz";"-2,45";"";"7"\n"w";"3,45";"";""\n', [["x", "-1,45", "", ""], ["y\nz", "-2,45", "", "7"], ["w", "3,45", "", ""]]),
        ("a;b;c\nx;1,5;y\nz;2,5\nw;3,5\n", [["x", "1,5", "y"], ["z", "2,5", ""], ["w", "3,5", ""]]),
        ('a,b,c\n2025-01-31 \t,"x \t","4.50 \t"\n2025-02-01 \t,"y \t","2.00"\t\n', [["2025-01-31", "x", "4.50"], ["2025-02-01", "y", "2.00"]]),
        ('"date,what,n"\n"2025-01-30,""tea, hot"",4.50"\n', [["2025-01-30", "tea, hot", "4.50"]]),
        ("a;b;\n1;2;\n3;4;\n", [["1", "2"], ["3", "4"]]),
        ("a;b\n1;2;\n3;4;;\n", [["1", "2"], ["3", "4"]]),
        ("a,b,c\n'2025-01-31,'-4.50,'0012'\n", [["2025-01-31", "-4.50", "0012"]]),
        ("date,n,memo\n2025-01-30,4.50,tea\n2025-01-31,2.00,jam, toast\n", [["2025-01-30", "4.50", "tea", ""], ["2025-01-31", "2.00", "jam", "toast"]]),
        ("date;n\n2025-01-30;4,50;9,00\n2025-01-31;2,00;7,00\n", [["2025-01-30", "4,50", "9,00"], ["2025-01-31", "2,00", "7,00"]]),
    ],
)  # fmt: skip
def test_cells_are_split_where_the_file_means(text, wanted):
    assert cells_of(found(text)[0]) == wanted


@pytest.mark.parametrize(
    "rows",
    [
        "2025-01-30,tea,4.50\n2025-01-31,Lee, Ann,2.00\n",
        "2025-01-30,tea,4,50\n2025-01-31,jam,2,00\n",
        "2025-01-30,tea,4.50\n2025-01-31,rent,1,200.00\n",
        "2025-01-30,tea,4.50\n2025-01-31,Flat, 12,2.00\n",
    ],
)
@pytest.mark.parametrize("header", ["date,what,amount\n", "date,what,amount,\n"])
def test_a_comma_without_quotes_moves_no_amount(header, rows):
    with pytest.raises(SelfmodError, match="has 4 cells"):
        found(header + rows)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("what,amount,\ntea,4.50,\njam,2.00,CR\n", ["what", "amount", "column 3"]),
        ("what,amount,\ntea,4.50,DR\njam,2.00,CR\n", ["what", "amount", "column 3"]),
        (",what\n1,tea\n", ["column 1", "what"]),
        ("amount,amount,amount 2\n1,2,3\n", ["amount", "amount 3", "amount 2"]),
        ('"Unit\nprice",n\n1,2\n', ["Unit price", "n"]),
        ("name,city\nAnn,Ely\nBo,Ely\n", ["name", "city"]),
        ("Ann Lee,ann@example.com\nBo Ray,bo@example.com\n", ["column 1", "column 2"]),
        ("Ann,020 7946 0001\nBo,020 7946 0002\n", ["column 1", "column 2"]),
        ("Emma,1815\nUlysses,1922\n", ["column 1", "column 2"]),
        ("account,2025-01-31,2025-02-28\ncash,4.50,2.00\n", ["account", "2025-01-31", "2025-02-28"]),
    ],
)  # fmt: skip
def test_the_names_of_columns(text, names):
    assert list(imported(text).value[0]) == names


@pytest.mark.parametrize("text", ["Ann,Ely\nBo,Ely\nCy,Rye\n", "size,10\n4,20\n5,30\n"])
def test_a_first_line_that_could_be_either_is_a_question(text):
    with pytest.raises(Unclear, match=r"(?s)Line 1 could be.*--header yes.*--header no"):
        imported(text)
    assert len(imported(text, header="yes").value) == 2
    assert len(imported(text, header="no").value) == 3


def test_a_cell_that_happens_to_be_a_name_makes_no_header():
    assert len(imported("name,kind\nAnn,friends\nBo,work\n", into="friends").value) == 2
    assert len(imported("2025-01-31,food,4.50\n2025-02-01,car,9.00\n", into="food").value) == 2
    text = "when,what,cost\n2025-01-31,tea,4.50\ntbd,Mother's day,ask\n2025-02-01,jam,2.00\n"
    assert len(imported(text).value) == 3


def test_a_list_of_words_can_be_said_to_have_no_header():
    assert imported("Ann\nBo\n", header="no").value == ["Ann", "Bo"]


PEOPLE = "@dataclass\nclass Person:\n    name: str\n    email: str\n\nrows: list[Person] = []"
FEES = "@dataclass\nclass Fee:\n    day: date\n    who: str\n    n: Decimal\n\nrows: list[Fee] = []"


@pytest.mark.parametrize("prefix", ["", "column "])
@pytest.mark.parametrize("text", ["a@example.com,Ann\nb@example.com,Bo\n", "none,Ann\nno,Bo\n"])
def test_columns_are_named_by_their_numbers(prefix, text):
    renames = (f"{prefix}2", "name"), (f"{prefix}1", "email")
    assert [row.name for row in imported(text, PEOPLE, renames=renames).value] == ["Ann", "Bo"]


def test_columns_fill_fields_by_position_only_if_no_other_order_fits():
    [fee] = imported("2025-01-31,Ann,4.50\n", FEES).value
    assert astuple(fee) == (date(2025, 1, 31), "Ann", Decimal("4.50"))
    with pytest.raises(Unclear, match="--column 'column 1=name' --column 'column 2=email'"):
        imported("a@example.com,Ann\nb@example.com,Bo\n", PEOPLE)
    with pytest.raises(SelfmodError, match="--column 1=FIELD"):
        imported("2025-01-31,4.50,Ann\n", FEES)


@pytest.mark.parametrize("rest", ["", "2025-01-09,Heat,1\n"])
def test_a_line_that_only_starts_like_a_total_is_a_loss_in_a_table_with_no_money(rest):
    table = "seen,film,stars\n2025-01-01,Up,3\n2025-01-02,Jaws,4\n"
    assert imported(table + "Total Recall,again,2\n" + rest).loses
    assert not imported(table + "Total,,7\n" + rest).loses


def test_an_undated_row_is_no_total_because_one_cell_adds_up():
    assert imported("day,a,b\n2025-01-01,1,2\n2025-01-02,1,2\n,2,9\n").added == 3


def test_the_limit_on_columns():
    with pytest.raises(SelfmodError, match="more than 2,000 columns"):
        imported("a," * 2_001 + "\n" + "1," * 2_001)
