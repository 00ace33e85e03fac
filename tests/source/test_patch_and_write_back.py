"""New values in old source: what is rewritten, and what is left as it was."""

import pytest
from in_memory import BOOK, DATE, data, value

from selfmod.source.edit.patch import Cell, LiteralCells
from selfmod.source.edit.writeback import Decoration, reshaped, type_faults, write_back
from selfmod.source.syntax.outline import Outline

TYPED = "from typing import TypedDict\nclass Film(TypedDict):\n    title: str\n"

TEA = "[\n    'tea',  # green\n    # for Ann\n    'jam',\n]"


def written(old, new, *more):
    """The program `old`, with the data of the program `new`."""
    return write_back(Outline(old), data(old), data(new), *more).text


def test_a_literal_is_cut_into_cells_and_joined_again():
    text = '{  # head\n    # above\n    "a": [1, 2],  # beside\n    "b" : 3 }'
    literal = LiteralCells.read(text)
    assert literal.cells[0] == Cell("\n    # above\n    ", '"a": ', "[1, 2]", "", "  # beside")
    assert (literal.head, literal.last_comma, literal.text("")) == ("{  # head", False, text)


@pytest.mark.parametrize("text", ["3", '"[a]"', "[1] + [2]"])
def test_anything_but_one_pair_of_brackets_has_no_cells(text):
    assert LiteralCells.read(text) is None


@pytest.mark.parametrize(
    ("old", "new", "patched"),
    [
        ("['a', 0x10]", '["a", 16, "b"]', "['a', 0x10, \"b\"]"),
        ("[1, 2, 3]", "[2, 3]", "[2, 3]"),
        ("(1, 2)", "(2,)", "(2,)"),
        ("{'b', 'a'}", '{"a", "b", "c"}', "{'b', 'a', \"c\"}"),
        ("{1}", "set()", "set()"),
        ("{'a' : [1_000], 'b': 2}", '{"a": [1000, 5], "c": 2}', "{'a' : [1_000, 5], \"c\": 2}"),
        ('{"a": 1, "a": 2}', '{"a": 3}', '{"a": 1, "a": 3}'),
        (TEA, '["tea", "rice"]', "[\n    'tea',  # green\n    \"rice\",\n]"),
        (TEA, '["jam", "tea"]', "[\n    # for Ann\n    'jam',\n    'tea',  # green\n]"),
        (TEA, '["teas", "jam"]', TEA.replace("'tea'", '"teas"')),
        ('["a"]', f'["a", "{"b" * 80}"]', f'[\n    "a",\n    "{"b" * 80}",\n]'),
        ("'''one\n'''", r'"one\ntwo\n"', "'''one\ntwo\n'''"),
        ("Book('Emma')", 'Book("Emma", True)', "Book('Emma', read=True)"),
        ("Book('Emma')", 'Book("Persuasion")', 'Book("Persuasion")'),
    ],
)
def test_only_what_differs_is_rewritten(old, new, patched):
    assert written(f"{BOOK}x = {old}\n", f"{BOOK}x = {new}\n") == f"{BOOK}x = {patched}\n"


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [
        ("a = 1\n\ndef f(): pass\n", "a = 1\nb = 2", "a = 1\n\nb = 2\n\ndef f(): pass\n"),
        ("a = 1\n# about b\nb = 2  # two\nc = 3\n", "a = 1\nc = 3", "a = 1\nc = 3\n"),
        ("a = [ 1 ]  # hers\n", "b = [1]", "b = [ 1 ]  # hers\n"),
        (
            "# Hi.\n\na = 1\n",
            DATE + "a = date(2025, 1, 2)",
            f"# Hi.\n\n{DATE}\na = date(2025, 1, 2)\n",
        ),
        ("a: int = 1\n", "a = None", "a: int | None = None\n"),
        ("a: str = 'x'\n", 'a = ["x", 1]', 'a: list[str | int] = ["x", 1]\n'),
        ("a: float = 1.5\n", "a = 2", "a: float = 2\n"),
    ],
)
def test_names_imports_and_annotations_follow_the_data(old, new, result):
    assert written(old, new) == result


def test_a_comment_follows_its_item_to_another_name():
    text = written(f"todo = {TEA}\ndone = []\n", 'todo = ["jam"]\ndone = ["tea"]')
    assert text == "todo = [\n    # for Ann\n    'jam',\n]\ndone = [\n    'tea',  # green\n]\n"


def test_a_new_name_keeps_the_replys_comments():
    text = written("a = 1\n", "a = 1\nb = 2", {"b": Decoration("# above\n", "", "  # beside")})
    assert text == "a = 1\n\n# above\nb = 2  # beside\n"


def test_data_moves_below_a_class_that_it_comes_to_hold():
    text = written(f"x = []\n{BOOK}", f'{BOOK}x = [Book("Emma")]')
    assert text.startswith(BOOK) and data(text) == data(f'{BOOK}x = [Book("Emma")]')


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("x: list[int] = [1]", "x = [1, 2]", None),
        ("x: list[int] = [1]", 'x = [1, "2"]', '`x` takes int, as in 3, not "2".'),
        ('x: list[int] = ["1"]', 'x = ["1", "2"]', None),
        (
            DATE + "x: date = date(2025, 1, 2)",
            'x = "soon"',
            "`x` takes date, as in date(2025, 1, 31)",
        ),
        (BOOK + "x = []", BOOK + 'x = [Book(["Emma"])]', '`Book.title` takes str, not ["Emma"].'),
        (BOOK + "x: list[Book] = []", 'x = ["Emma"]', "`x` takes Book(title"),
        (BOOK + "x: list[Book] = []", 'x = [{"title": "Emma"}]', "`x` takes Book(title"),
        (BOOK + 'x: list[Book] = ["Persuasion"]', 'x = ["Persuasion", "Emma"]', None),
        (BOOK + "x: Book | None = None", BOOK + 'x = Book("Emma")', None),
        (TYPED + "x: list[Film] = []", 'x = [{"title": "Up"}]', None),
        (DATE + "x: date | None = None", 'x = "soon"', "`x` takes date"),
        (DATE + "x: date | None = date(2025, 1, 2)", "x = None", None),
        (DATE + "x: date | str | None = None", 'x = "soon"', None),
    ],
)
def test_a_new_value_that_is_not_what_its_annotation_says(old, new, fault):
    faults = type_faults(Outline(old), data(old), data(new))
    assert [found[: len(fault or "")] for found in faults] == ([fault] if fault else [])


@pytest.mark.parametrize(
    ("old", "new", "shapes"),
    [
        (1, 2.5, None),
        (None, [1], None),
        (["a"], ["a", 1], None),
        ([], {}, ("list", "dict")),
        (["a"], [{"a": 1}], ("list of str", "list of dict")),
    ],
)
def test_a_shape_that_old_code_may_not_work_on(old, new, shapes):
    assert reshaped(value(old), value(new)) == shapes
