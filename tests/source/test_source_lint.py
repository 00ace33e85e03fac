"""Faults that Python accepts, each beside the nearest code that has none."""

import pytest
from in_memory import BOOK

from selfmod.source.syntax.lint import (
    Transient,
    literal_faults,
    missing_globals,
    structure_faults,
    transients,
)
from selfmod.source.syntax.outline import Outline

GUARD = 'if __name__ == "__main__":\n'
COUNTER = "from collections import Counter\n"
STORES = "xs = []\ndef add():\n    xs.append({})\n"
PLAIN = "class Book:\n    def __init__(self, title): pass\n"


@pytest.mark.parametrize(
    ("wrong", "right", "fault"),
    [
        ('x = ["a" "b"]', 'x = [("a" "b"), "c " "d"]', 'A comma is missing in "a" "b"'),
        ('x = ("a" "b", "c")', 'x = ("c", ("a" "b"))', 'A comma is missing in "a" "b"'),
        ('x = {"a": 1, "a": 2}', 'x = {"a": 1, "a": 1}', "The key 'a' is in one dict twice"),
        ('x = [..., "a"]', "def f(): ...", "`...` does not stand for existing data"),
        ("xs.append(...)", "print(...)", "`...` does not stand for existing data"),
        ("x = 555-1234", "print(555-1234)", "555-1234 is arithmetic"),
        ("x = 1/2/2025", "x = 1 / 2", "1/2/2025 is arithmetic"),
        ("x = 0.12345678901234567890", "x = 0.10", "does not fit in a float"),
        ("x = Decimal(0.1)", "x = Decimal(0.5)", 'Write Decimal("0.1")'),
        ("for x in xs: del x", "for x in xs: del x[0]", "`del x` removes nothing"),
        ('xs.extend("tea")', 'xs.extend(["tea"])', "adds each letter"),
        ('xs += "tea"', 'note += "tea"', "adds each letter"),
        (r'x = "C:\new"', r'x = r"C:\new"', r'Write r"C:\new"'),
    ],
)
def test_a_literal_that_does_not_hold_what_it_seems_to(wrong, right, fault):
    [found] = literal_faults(wrong, r"it is in C:\new", {"xs"})
    assert fault in found
    assert literal_faults(right, r"it is in C:\new", {"xs"}) == []


@pytest.mark.parametrize(
    ("wrong", "right", "fault"),
    [
        ("def f(): g()", "def f(): f()", "`g` is used but not defined"),
        ("x = 1\nx = 2", "x = 1\nx = x + 1", "`x` is defined 2 times"),
        ("list = []\ndef f(): list()", "list = []", "`list` hides a name of Python's"),
        (GUARD + "    pass\nx = 1", f"x = 1\n{GUARD}    pass", "`x` must stand above"),
        (
            PLAIN + STORES.format("Book(1)"),
            BOOK + STORES.format("Book(1)"),
            "`Book` is not a dataclass",
        ),
        (
            COUNTER + STORES.format("Counter()"),
            COUNTER + STORES.format("len(Counter())"),
            "Put a dict in the data",
        ),
        (
            COUNTER + "n = Counter()\ndef f(): n.update('a')",
            COUNTER + "n = Counter()",
            "`n` is a Counter",
        ),
        (COUNTER + BOOK.replace("str", "Counter"), BOOK, "`Book.title` is a Counter"),
    ],
)
def test_a_program_that_a_stricter_compiler_would_refuse(wrong, right, fault):
    [found] = structure_faults(Outline(wrong))
    assert fault in found
    assert structure_faults(Outline(right)) == []


@pytest.mark.parametrize(
    ("text", "found"),
    [
        (GUARD + "    xs = [1, 2]", [Transient("", "xs", "[1, 2]", 2)]),
        ("def main():\n    n = 0\n    n += 1", [Transient("main", "n", "0", 0)]),
        ("def main():\n    xs = load()\n    xs.append(1)", [Transient("main", "xs", "", -1)]),
        (
            "def add(x):\n    xs = []\n    xs.append(x)\n    print(len(xs))",
            [Transient("add", "xs", "[]", 0)],
        ),
        ("def show(x):\n    xs = []\n    xs.append(x)\n    print(xs)", []),
    ],
)
def test_data_that_is_made_anew_on_every_run(text, found):
    assert transients(Outline(text)) == found


@pytest.mark.parametrize(
    ("body", "found"),
    [
        ("rent = int(n)", [("f", "rent")]),
        ("rent = n; print(rent)", [("f", "rent")]),
        ("rent = n * 2; return rent", []),
    ],
)
def test_a_command_that_forgets_global(body, found):
    assert list(missing_globals(Outline(f"rent = 1\ndef f(n): {body}"))) == found
