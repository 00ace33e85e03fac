"""Rows take the shape of the collection, and those that it has are skipped."""

from dataclasses import astuple
from datetime import date
from decimal import Decimal

import pytest
from tables_harness import EXPENSES, assert_same, imported

from selfmod.errors import SelfmodError, SetupError

BOOK = """
class Shelf(Enum):
    HOME = "at home"
    LENT = "lent"

@dataclass
class Thing:
    title: str

@dataclass
class Book(Thing):
    unit_price: Decimal
    year: Optional[int]
    shelf: Shelf = Shelf.HOME
    tags: list[str] = field(default_factory=list)

rows: "list[Book]" = []
"""
PEOPLE = 'rows = [{"id": 1, "name": "Ann", "fee": Decimal("4.5")}]'
DAY = date(2025, 1, 31)


@pytest.mark.parametrize(
    ("source", "text", "wanted"),
    [
        ("", "name\nAnn\nBo\n", ["Ann", "Bo"]),
        ("", "1\n2\n", [1, 2]),
        ("", "name,2024,2025\nAnn,1,2\n", [{"name": "Ann", "2024": 1, "2025": 2}]),
        ("", "a,b\n", []),
        ("rows: list[str] = []", "code\n12\n", ["12"]),
        ("rows: list[Decimal] = []", "n\n12\n", [Decimal(12)]),
        ("rows: list[date] = []", "n\n20250131\n", [DAY]),
        ("rows: list[dict[str, object]] = []", "n\n12\n", [{"n": 12}]),
        ("rows: list[dict[str, str]] = []", "n,m\n12,\n", [{"n": "12", "m": ""}]),
        ("rows = [1.5]", "n\n2\n", [1.5, 2.0]),
        ("rows = [1]", "n\n2.50\n007\n", [1, Decimal("2.50"), "007"]),
        ("rows = {1}", "n\n2\n1\n2\n", {1, 2}),
        ("rows = ('a',)", "n\nb\n", ("a", "b")),
        ("rows = [('a', 1.5)]", "n,m\n7,2\n", [("a", 1.5), ("7", 2.0)]),
        ("rows: list[tuple[date, str]] = []", "31.01.2025;12\n", [(DAY, "12")]),
        ("rows: dict[str, Decimal] = {}", "category,budget\nfood,300\n", {"food": Decimal(300)}),
        ("rows: dict[str, Decimal] = {}", "food,3\ncar,4\n", {"food": Decimal(3), "car": Decimal(4)}),
        ("rows = {'a': {'age': 1}}", "name,Age\nb,2\n", {"a": {"age": 1}, "b": {"age": 2}}),
        ("rows = {}", "name,age,town\nb,2,Ely\n", {"b": {"age": 2, "town": "Ely"}}),
        ("rows = [{'day': '2025-01-01', 'n': 1.5}]", "N;DAY\n2,5;31.1.2025\n", [{"day": "2025-01-01", "n": 1.5}, {"day": "2025-01-31", "n": 2.5}]),
        ("rows = [{'a': 1, 'b': 2}, {'a': 3}]", "a,b\n4,\n", [{"a": 1, "b": 2}, {"a": 3}, {"a": 4}]),
    ],
)  # fmt: skip
def test_csv_takes_the_shape(source, text, wanted):
    assert_same(imported(text, source).value, wanted)


@pytest.mark.parametrize(
    ("source", "text", "wanted"),
    [
        ("", '[{"a": {"b": [1, 2.50, null]}, "zip": "01234"}, {"c": "1"}]', [{"a": {"b": [1, Decimal("2.50"), None]}, "zip": "01234"}, {"c": "1"}]),
        ("", '{"a": 1, "b": "x"}', {"a": 1, "b": "x"}),
        ("", '[1, "a", [2], {"b": 3}]', [1, "a", [2], {"b": 3}]),
        ("", '[{"n": 3}, {"n": 4.5}]', [{"n": Decimal(3)}, {"n": Decimal("4.5")}]),
        ("rows: dict[date, Decimal] = {}", '{"2025-01-31": "$4.50"}', {DAY: Decimal("4.50")}),
        ("rows = [{'a': 'x', 'n': 1.5}]", '{"A": 12, "n": 2}', [{"a": "x", "n": 1.5}, {"a": "12", "n": 2.0}]),
        ("rows = [{'n': 1, 'of': []}]", '{"n": 2, "of": [{"a": 1}]}', [{"n": 1, "of": []}, {"n": 2, "of": [{"a": 1}]}]),
        ("rows = ['a']", '{"words": ["b"]}', ["a", "b"]),
    ],
)  # fmt: skip
def test_json_takes_the_shape(source, text, wanted):
    assert_same(imported(text, source, format="json").value, wanted)


def test_headers_match_whatever_their_case_spaces_and_order():
    text = 'Shelf, Unit Price ,TITLE,Tags,year\nLent,9.90,1984,"[""old""]",1949\n,5,Emma,,\n'
    first, second = imported(text, BOOK).value
    assert (first.title, first.unit_price, first.year) == ("1984", Decimal("9.90"), 1949)
    assert (first.shelf.name, first.tags) == ("LENT", ["old"])
    assert (second.year, second.shelf.name, second.tags) == (None, "HOME", [])


def test_a_column_with_no_field_is_a_loss():
    result = imported(
        "day,amount,category,what,Balance\n2025-01-31,4,a,b,9\n", EXPENSES, "expenses"
    )
    assert [astuple(row) for row in result.value] == [(DAY, Decimal(4), "a", "b")]
    assert result.loses and "`Balance` fits no field of Expense" in result.notes


def test_so_is_a_time_of_day_that_a_date_cannot_hold():
    assert imported("n\n2025-01-31 09:30\n", "rows: list[date] = []").loses
    assert not imported("n\n2025-01-31 00:00\n", "rows: list[date] = []").loses


def test_a_dict_keeps_a_new_column_and_has_every_old_field():
    result = imported("ID,town\n2,Ely\n", PEOPLE)
    assert result.value[1] == {"id": 2, "name": "", "fee": None, "town": "Ely"}
    assert "`town` is a new field" in result.notes and "`fee` is left empty" in result.notes


@pytest.mark.parametrize(
    ("source", "text", "message"),
    [
        (BOOK, 'title,unit_price\n"a\nb",1\n\nc,lots\n', 'Line 5, `unit_price`: "lots" is not a number'),
        (BOOK, "title,unit_price\na,\n", "Line 2, `unit_price`: an empty cell"),
        (BOOK, "title,unit_price,year\na,1,19.5\n", "19.5 is not a whole number"),
        (BOOK, "title,unit_price,year\na,1,007\n", "leading zero"),
        (BOOK, "title,unit_price,shelf\na,1,lost\n", "one of `HOME`, `LENT`"),
        (BOOK, "title,unit_price\na,$1\nb,€1\n", "Line 3.*in €"),
        (BOOK, "title,cost\na,1\n", "`title`, `cost` fills `unit_price`"),
        (PEOPLE, "x,y\n1,2\n", "fills `id`, `name`, `fee`"),
        ("rows: list[date] = []", "n\n2025-02-30\n", '"2025-02-30" is not a date'),
        ("rows = [1.5]", "n\n0.12345678901234567890\n", "more digits than a float"),
        ("rows = ['a']", "x,y\nb,c\n", "one value from a row"),
        ("rows = [('a', 1)]", "x,y,z\nb,1,2\n", "3 cells"),
        ("rows = {'a': 1}", "x\nb\n", "a key and a value"),
        ("rows = set()", "x,y\nb,1\n", "cannot be in a set"),
        ("rows = 3", "x\nb\n", "not a list"),
        ("def rows(): pass", "x\nb\n", "is code"),
    ],
)  # fmt: skip
def test_what_does_not_fit(source, text, message):
    with pytest.raises(SelfmodError, match=message):
        imported(text, source)


def test_a_json_record_that_does_not_fit_names_its_line():
    with pytest.raises(SelfmodError, match='Line 3, `fee`: "x"'):
        imported('[\n{"fee": 1},\n{"fee": "x"}\n]', PEOPLE, format="json")


@pytest.mark.parametrize("keys", [("id", "name"), ("id,name",)])
def test_a_key_of_several_columns(keys):
    result = imported("id,name\n1,Ann\n1,Bo\n", PEOPLE, keys=keys)
    assert (result.added, result.skipped) == (1, 1)


@pytest.mark.parametrize(
    ("source", "text", "wanted"),
    [
        ("rows = ['a']", "k\na\nb\n", ["a", "b"]),
        ("rows = [(1, 'a')]", "n,k\n2,a\n1,b\n", [(1, "a"), (1, "b")]),
        ("rows = {'a': 1}", "n,k\n2,a\n3,b\n", {"a": 1, "b": 3}),
    ],
)
def test_keys_in_other_collections(source, text, wanted):
    assert imported(text, source, keys=("k",)).value == wanted


def test_an_emptied_cell_is_a_difference_and_a_missing_column_is_none():
    assert "`fee` is None, not 4.5" in imported("id,fee\n1,\n", PEOPLE, keys=("id",)).notes
    assert "differs" not in imported("id,name\n1,Ann\n", PEOPLE, keys=("id",)).notes


def test_wrong_usage():
    with pytest.raises(SetupError, match=r"--key nope names no column.*There are `id`, `name`"):
        imported("id,name\n1,Ann\n", PEOPLE, keys=("nope",))
    with pytest.raises(SetupError, match="a Python name"):
        imported("a\nb\n", into="my books")


@pytest.mark.parametrize(
    ("old", "cells", "wanted"),
    [
        ("None", ["1,500.00", ""], [Decimal("1500.00"), None]),
        ("''", ["1,500.00", ""], [Decimal("1500.00"), None]),
        ("''", ["2025-01-31"], [DAY]),
        ("''", ["word", ""], ["word", ""]),
        ("''", [""], [""]),
        ("None", ["word", ""], ["word", None]),
        ("'word'", ["9.50"], ["9.50"]),
        ("12", ["1,500.00", "9.50", "3"], [Decimal("1500.00"), Decimal("9.50"), Decimal(3)]),
        ("12", ["3", ""], [3, None]),
    ],
)
def test_an_earlier_file_does_not_fix_a_type_that_it_did_not_show(old, cells, wanted):
    text = "n,paid\n" + "".join(f'{at},"{cell}"\n' for at, cell in enumerate(cells, 1))
    rows = imported(text, f"rows = [{{'n': 0, 'paid': {old}}}]").value
    assert_same([row["paid"] for row in rows[1:]], wanted)


def test_an_empty_column_is_none_unless_it_is_declared_as_text():
    assert imported("n,paid\n1,\n").value == [{"n": 1, "paid": None}]
    source = "rows: list[dict[str, str]] = [{'n': '0', 'paid': ''}]"
    assert imported("n,paid\n1,9.50\n", source).value[1]["paid"] == "9.50"
