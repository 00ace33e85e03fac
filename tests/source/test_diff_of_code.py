"""Changes to code, instructions and comments, as the summary words them."""

import pytest
from in_memory import BOOK, DATE

from selfmod.source.diff.code import diff_code, diff_comments, import_lines, strayed_comments
from selfmod.source.diff.summary import describe_text
from selfmod.source.syntax.outline import Outline

F = "def f():\n    return g()\n"


def lines(diff, old, new):
    return [describe_text(change) for change in diff(Outline(old), Outline(new))]


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        (F, "def f( ):\n\treturn (g())  # so\n", []),
        ("x = 1", "x = 2", []),
        ("", F, ["+ command f"]),
        (F, "", ["- command f"]),
        (F, F.replace("g", "h"), ["~ command f replaced"]),
        ("", "def _f(): pass", ["+ code _f"]),
        (BOOK, BOOK + "    year: int = 0\n", ["~ class Book extended"]),
        (BOOK, BOOK.replace("False", "True"), ["~ class Book replaced"]),
        ("import re", "import os", ["- import re", "+ import os"]),
        ("", DATE, []),
        ("f()", "g()", ["- code f()", "+ code g()"]),
        ("f()\ng()", "g()\nf()", ["~ code the order of top-level statements replaced"]),
        ("# Be kind.", "# Be brief.", ["- instruction: Be kind.", "+ instruction: Be brief."]),
        ("# Be very\n# kind.", '"""Be very kind."""', []),
        ("# One.\n# Two.", "# Two.\n# One.", ["~ instruction: their order"]),
    ],
)
def test_changes_to_code(old, new, changes):
    assert lines(diff_code, old, new) == changes


@pytest.mark.parametrize(
    ("addition", "alters"),
    [
        ("def h(n=1): print(n)", False),
        (BOOK, False),
        ("import re", False),
        ("def g(): pass", True),  # the old code calls it
        ("from os import getcwd as g", True),
        ("def h(n=f()): pass", True),
        ("@f\ndef h(): pass", True),
        ("class C:\n    def __eq__(self, other): pass", True),
        ("class C:\n    for n in (1, 2): pass", True),
        ("x = f()", True),
    ],
)
def test_whether_new_code_alters_what_the_program_does(addition, alters):
    [change] = diff_code(Outline(F), Outline(F + addition))
    assert change.alters_behaviour == alters


@pytest.mark.parametrize(
    ("old", "new", "changes"),
    [
        ("x = 1  # a", "x = 1  #a", []),
        ("x = 1  # a", "x = 1  # b", ["- comment on x: a", "+ comment on x: b"]),
        ("x = 1  # a\ny = 2", "x = 1\ny = 2  # a", []),
        ("x = 1\n# last", "x = 1", ["- comment: last"]),
        ('x = "# a"', 'x = ""', []),
    ],
)
def test_changes_to_comments(old, new, changes):
    assert lines(diff_comments, old, new) == changes


@pytest.mark.parametrize(
    ("new", "changes"),
    [
        ('x = [\n"a",\n"b",  # hers\n]', ["~ comment on x: hers (now beside something else)"]),
        ("x = [\n'b',\n'a',  # hers\n]", []),
        ('x = [\n"c",  # hers\n"b",\n]', []),
    ],
)
def test_a_comment_that_left_its_item(new, changes):
    assert lines(strayed_comments, 'x = [\n"a",  # hers\n"b",\n]', new) == changes


def test_the_import_lines_that_digests_are_made_from():
    outline = Outline(DATE + "import os.path, json as j\nfrom re import sub\n")
    assert list(import_lines(outline)) == ["import os", "import json as j", "from re import sub"]
