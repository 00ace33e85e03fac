"""Values as they come from the sandbox, and as they are written."""

import pytest
from in_memory import BOOK, execute, value

from selfmod.source.values import Renderer, Value, decode, show

IMPORTS = (
    "from datetime import *\nfrom decimal import Decimal\nfrom zoneinfo import ZoneInfo\n"
    "from enum import Enum\nclass Size(Enum):\n    S = 1\n"
)


@pytest.mark.parametrize(
    "source",
    [
        "[None, True, -3, 0.1, 1e+30]",
        r"""["it's", 'say "hi"', "a\nb", "é", b'\x00']""",
        '[float("nan"), float("-inf"), complex("(1+2j)"), Decimal("4.50")]',
        "[(), (1,), set(), {1, 2}, frozenset(), frozenset({1})]",
        '{"a": {(1, 2): []}, 3: {}}',
        "[date(2025, 1, 31), time(9, 0), time(9, 0, 0, 5), datetime(2025, 1, 31, 9, 0, 30)]",
        'datetime(2025, 1, 31, 9, 0, tzinfo=ZoneInfo("Europe/Oslo"))',
        "[time(9, 0, tzinfo=timezone.utc), time(9, 0, tzinfo=timezone(timedelta(hours=-5)))]",
        "[timedelta(0), timedelta(days=1, minutes=30)]",
        '[Book(title="Emma", read=False), Size.S]',
    ],
)
def test_a_value_is_written_as_it_was_read(source):
    assert show(value(execute(f"{IMPORTS}{BOOK}x = {source}")["x"])) == source


def test_values_are_equal_only_in_type_and_content():
    assert len({value(1), value(1.0), value(True), value("1"), value([1]), value((1,))}) == 6
    assert value({"b", "a"}) == value({"a", "b"})


@pytest.mark.parametrize(
    ("live", "is_blank"),
    [(None, True), (0.0, True), (" ", True), ([], True), (10, False), (False, False), ([0], False)],
)
def test_what_is_blank(live, is_blank):
    assert value(live).is_blank == is_blank


@pytest.mark.parametrize(
    "wire",
    [
        "",
        "{}",
        "[]",
        '["module", []]',
        '["dict", [1], []]',
        '["record", [], [], 3]',
        '["list", {"kind": "int", "texts": ["print()"]}]',
        '["list", {"kind": "None", "texts": ["print()"]}]',
        '["list", {"rows": ["list", [[1]], ["a"]]}]',
        '["list", {"rows": ["dict", [[1], [1, 2]], ["a", "b"]]}]',
        '["list", {"rows": ["dict", [[1]], ["a", "b"]]}]',
        '["list", [' * 50 + "]]" * 50,
    ],
    ids=lambda wire: wire[:30],
)
def test_a_wire_that_lies_is_refused(wire):
    with pytest.raises(ValueError):
        decode(wire)


@pytest.mark.parametrize(
    "lie",
    [
        Value("Decimal", '1"); print("'),
        Value("date", "print()"),
        Value("member", "Size.S; print()"),
        Value("record", "print()"),
        Value("record", "Book", (Value("int", "1"),), (Value("str", "class"),)),
    ],
)
def test_no_text_from_the_sandbox_becomes_source(lie):
    with pytest.raises(ValueError):
        show(lie)


@pytest.mark.parametrize(
    "item",
    [
        "n",
        "-0.0 * (-1) ** n",
        "[1, 1.0, True][n % 3]",
        '{"day": date(2025, 1, n + 1), "cost": Decimal(n), "tags": [str(n)] * n}',
        '{"a": n, "b": 0} if n else {"b": 0, "a": n}',
        "{1: n} if n else {True: n}",
        "{}",
        "Book(str(n), n > 4)",
    ],
)
def test_many_items_that_are_alike_have_the_values_of_each(item):
    items = execute(f"{IMPORTS}{BOOK}x = [{item} for n in range(12)]")["x"]
    assert value(items).items == tuple(map(value, items))
    assert value(dict(enumerate(items))).items == tuple(map(value, items))


@pytest.mark.parametrize(
    ("live", "source"),
    [
        ([1, 2], "[1, 2]"),
        (["a" * 40, "b" * 40], f'[\n    "{"a" * 40}",\n    "{"b" * 40}",\n]'),
        ([{"km": 1}, {"km": 2}], '[\n    {"km": 1},\n    {"km": 2},\n]'),
    ],
)
def test_a_block_has_one_item_a_line_where_that_reads_better(live, source):
    assert Renderer().block(value(live)) == source


def test_a_renderer_uses_the_files_names_and_notes_them():
    renderer = Renderer(lambda name: f"dt.{name}")
    assert renderer.line(Value("date", "2025-01-31")) == "dt.date(2025, 1, 31)"
    assert renderer.names == {"dt.date"}
