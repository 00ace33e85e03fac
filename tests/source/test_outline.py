"""Cutting a program into its header and statements, and reading its commands."""

import pytest
from in_memory import BOOK, DATE

from selfmod.source.syntax import commands, parsing
from selfmod.source.syntax.commands import Parameter, Signature, UnknownCommand
from selfmod.source.syntax.outline import Outline

GUARD = 'if __name__ == "__main__":\n'


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ('x = ["a", {"b": (1, -2.5, None)}]', "data"),
        ("x: set[int] = set()", "data"),
        (DATE + "x = date(2025, 1, 31)", "data"),
        ("import datetime as dt\nx = dt.date(2025, 1, 31)", "data"),
        (BOOK + 'x = [Book("Emma", read=True)]', "data"),
        ("from enum import Enum\nclass Size(Enum):\n    S = 1\nx = Size.S", "data"),
        ("LIMIT = 3\nx = [LIMIT]", "data"),
        ("limit = 3\nx = [limit]", "computed"),
        (DATE + "x = date.today()", "computed"),
        ("def date(): pass\nx = date()", "computed"),
        ("class Plain: pass\nx = Plain()", "computed"),
        ('x = f"{1}"', "computed"),
        ('__all__ = ["x"]', "computed"),
        ("import re", "import"),
        ("def f(): pass", "function"),
        ("class C: pass", "class"),
        ("a, b = 1, 2", "other"),
        ("print(1)", "other"),
        (GUARD + "    pass", "entry"),
        ("import sys\nword = sys.argv[1]\nprint(word)", "entry"),
    ],
)
def test_the_kind_of_the_last_statement(text, kind):
    assert Outline(text).statements[-1].kind == kind


@pytest.mark.parametrize(
    ("text", "header"),
    [
        ("# Be brief.\nx = 1\n", "# Be brief.\n"),
        ("# Be brief.\n\n# about x\nx = 1\n", "# Be brief.\n\n"),
        ('"""Be brief."""\n# about x\nx = 1\n', '"""Be brief."""\n'),
        ("#!/bin/python\n\n# Be brief.\nx = 1\n", "#!/bin/python\n\n# Be brief.\n"),
        ("# One.\n\n# Two.\nimport re\n", "# One.\n\n# Two.\n"),
        ("# Nothing else.\n", "# Nothing else.\n"),
        ("x = 1\n", ""),
    ],
)
def test_the_header(text, header):
    assert Outline(text).header == header


def test_the_parts_of_a_statement():
    outline = Outline('é = 1\n\n# loose\n\n# above\nx = ["é"]  # beside\ny = 2\n')
    x = outline.data["x"]
    assert outline.source(x) == '# above\nx = ["é"]  # beside'
    assert outline.comments_above(x) + outline.bare_source(x) == outline.source(x)
    assert (outline.literal(x), outline.after_literal(x)) == ('["é"]', "  # beside")


def test_of_two_bindings_the_later_has_the_name():
    outline = Outline("x = 1\nx = 2\n")
    assert [statement.kind for statement in outline.statements] == ["other", "data"]
    assert outline.literal(outline.data["x"]) == "2"


def test_a_large_literal_is_scanned_and_what_follows_keeps_its_place():
    literal = "[\n" + '    "é",\n' * 500 + '    "é"]'
    outline = Outline(f"x = {literal}; y = 1\n")
    assert "é" not in outline.skeleton
    assert list(map(outline.literal, outline.data.values())) == [literal, "1"]


def test_a_large_literal_that_calls_a_function_is_code():
    outline = Outline("x = [\n" + "    1,\n" * 500 + "    f(),\n]\n")
    assert (outline.data, outline.free_names) == ({}, {"x", "f"})


def test_the_names_that_code_reaches():
    outline = Outline("a = 1\nb = 2\ndef f(): return a\ndef g(): return b\nx = f()\n")
    assert outline.reachable(["g"]) == {"g", "b"}
    assert outline.used_while_loading == {"x", "f", "a"}


@pytest.mark.parametrize(
    ("code", "free"),
    [
        ("def f(a):\n    b = a\n    return b + c", {"c"}),
        ("def f():\n    global n\n    n = 1", {"n"}),
        ("def f(a=start):\n    import re\n    return re", {"start"}),
        ("class C(Base):\n    size: int = limit", {"Base", "int", "limit"}),
    ],
)
def test_free_names(code, free):
    assert parsing.free_names(parsing.parse(code).body) == free


def test_scanning_steps_over_strings_and_groups():
    text = '"a,#", f(1, [2]): 3  # c'
    tokens = [text[start:end] for start, end in parsing.tokens(text, 0, len(text))]
    assert tokens == ['"a,#"', ",", "(1, [2])", ":", "# c"]
    assert [comment[0] for comment in parsing.comments(text)] == ["# c"]


@pytest.mark.parametrize(
    ("edits", "result"),
    [
        ([], "abcdef"),
        ([(0, 0, ">"), (2, 4, ""), (6, 6, "<")], ">abef<"),
        ([(1, 5, "X"), (2, 3, "Y")], "aXYf"),
    ],
)
def test_splice(edits, result):
    assert parsing.splice("abcdef", edits) == result


def test_public_functions_but_main_are_commands():
    text = 'def add(what, n: int = 1, *rest):\n    "Adds."\ndef _help(): pass\ndef main(): pass\n'
    taken = Parameter("what"), Parameter("n", "int", False), Parameter("rest", "", False, True)
    assert commands.signatures(Outline(text)) == [Signature("add", "Adds.", taken)]


@pytest.mark.parametrize(
    ("parameter", "entry", "is_dispatched"),
    [
        ("n", "", False),
        ("n", GUARD + "    globals()[argv[1]](*argv[2:])", True),
        ("n: int", GUARD + "    globals()[argv[1]](*argv[2:])", False),
        ("n: int", GUARD + '    if argv[1] == "add": add(int(argv[2]))', True),
        ("n", GUARD + '    print("add")', False),
    ],
)
def test_a_command_goes_through_the_dispatcher_that_can_run_it(parameter, entry, is_dispatched):
    source = commands.entry_for(Outline(f"def add({parameter}): pass\n{entry}"), "add")
    assert source == (f"\n{entry}\n" if is_dispatched else "")


def test_an_unknown_command_is_refused_with_the_list():
    with pytest.raises(UnknownCommand, match=r"no command `sub`\. The commands are: add\."):
        commands.entry_for(Outline("def add(): pass"), "sub")


@pytest.mark.parametrize(
    ("word", "has_failed", "fault"),
    [
        ("4.5", True, ""),
        ("four", False, ""),
        ("four", True, 'COST takes a number such as 4.50, not "four".'),
        ("nan", False, 'COST takes a number such as 4.50, not "nan".'),
    ],
)
def test_a_word_that_does_not_fit_its_parameter(word, has_failed, fault):
    signature = Signature("pay", "", (Parameter("cost", "float | None"),))
    assert commands.argument_fault(signature, [word], has_failed) == fault
