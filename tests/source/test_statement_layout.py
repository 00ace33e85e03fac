"""Where statements and instructions go, and which of a reply's statements are kept."""

import ast

import pytest
from in_memory import DATE

from selfmod.errors import BadReply
from selfmod.source.edit.layout import Layout, is_local_only, with_instructions
from selfmod.source.edit.statements import Edit, Preamble, is_rewrite
from selfmod.source.syntax.outline import Outline

HEADER, IMPORT, DATA = "# Be kind.\n\n", "import sys\n", "\nruns = [1]\ntodo = [2]\n"
COUNT = "\n\ndef count():\n    print(len(runs))\n"
GUARD = '\n\nif __name__ == "__main__":\n    count()\n'
PROGRAM = HEADER + IMPORT + DATA + COUNT + GUARD


def plan(reply, declared=()):
    return Edit.plan(Outline(reply), Outline(PROGRAM), declared)


@pytest.mark.parametrize(
    ("reply", "old", "new"),
    [
        ("def f(): pass", GUARD, f"\n\ndef f(): pass\n{GUARD}"),
        ("class C: pass", DATA, f"\n\nclass C: pass\n\n{DATA}"),
        ("def count(): pass", COUNT, "\n\ndef count(): pass\n"),
        ("def count( ): print(len(runs))", COUNT, COUNT),
        ("del count", COUNT, ""),
        ("def _unused(): pass", GUARD, GUARD),
        ("import re\nprint(re)", IMPORT, IMPORT),
    ],
)
def test_where_a_definition_goes(reply, old, new):
    assert plan(reply).placed().text == PROGRAM.replace(old, new)


@pytest.mark.parametrize(
    ("reply", "line"),
    [
        ("import re, os\ndef f(): re.purge()", "import re\n"),
        ("import os.path\ndef f(): os.path", "import os.path\n"),
        ("import os.path as p\ndef f(): p", "import os.path as p\n"),
        ("def f(): date.today()", DATE),
        ("def f(): datetime.date.today()", "import datetime\n"),
    ],
)
def test_new_code_brings_the_imports_that_it_uses(reply, line):
    assert plan(reply).placed().text.startswith(HEADER + IMPORT + line + DATA)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("def runs(): pass", "`runs` holds data"),
        ("import os as sys\ndef f(): sys", "The program has `import sys`"),
        (GUARD.replace("count()", "pass"), "Every function is a command already"),
    ],
)
def test_an_edit_that_is_refused(reply, cause):
    with pytest.raises(BadReply, match=cause):
        plan(reply).placed()


@pytest.mark.parametrize(
    ("reply", "left_out"),
    [
        ("birthday = date(1990, 5, 1)", []),
        ("rent = 900\nprint(rent)", []),
        ("longest = max(runs)", []),
        ("done = []\ndone.append(todo.pop())\nprint(done)", []),
        ("_rent = 900", ["_rent"]),
        ("for run in runs: print(run)", ["run"]),
        ('row = {"km": 7}\nruns.append(row)', ["row"]),
        ("total = sum(runs)\nprint(total)", ["total"]),
        ("n = 0\nfor run in runs: n += run\nprint(n)", ["n", "run"]),
    ],
)
def test_only_workings_are_left_out(reply, left_out):
    assert plan(reply).left_out == left_out


def test_a_declared_name_is_kept():
    assert plan("total = sum(runs)\nprint(total)", {"total"}).left_out == []


@pytest.mark.parametrize(
    ("reply", "rewrites"),
    [
        (PROGRAM, True),
        (DATA + COUNT, True),
        (HEADER + "runs = []", True),
        (HEADER + "runs.append(2)", False),
        ("runs = []", False),
        ("runs = runs + [1]\ntodo = todo[1:]" + COUNT, False),
    ],
)
def test_a_rewrite_restates_the_header_or_most_definitions(reply, rewrites):
    assert is_rewrite(Outline(reply), Outline(PROGRAM)) == rewrites


def test_a_later_step_gets_the_helpers_that_it_needs():
    earlier = ast.parse("import os\nimport re\ndef _f(): re\ndef g(): pass")
    preamble = Preamble().after(earlier, saved={"g"})
    assert preamble.before("g(_f())") == "import re\ndef _f():\n    re\ng(_f())"


@pytest.mark.parametrize(
    ("text", "name", "added"),
    [
        (DATE, "date", ""),
        ("import datetime as dt\n", "dt.date", ""),
        ("import re\n", "date", DATE),
        ("import re\ndate = 1\n", "_date", "from datetime import date as _date\n"),
    ],
)
def test_a_class_is_spelled_as_the_file_can(text, name, added):
    layout = Layout(Outline(text))
    assert layout.spell("date") == name
    assert layout.outline().text == text.replace("\n", f"\n{added}", 1)


@pytest.mark.parametrize(
    ("header", "added", "dropped", "result"),
    [
        ("# Be kind.\n\n", ["Be brief."], [], "# Be kind.\n# Be brief.\n\n"),
        ("# Be kind.\n\n", ["Be  kind."], [], "# Be kind.\n\n"),
        ("", ["Be brief."], [], "# Be brief.\n\n"),
        ("", ["coding: latin-1"], [], "#\n#\n# coding: latin-1\n\n"),
        ("# Be kind.\n# Be brief.\n\n", [], ["be brief"], "# Be kind.\n\n"),
        ("# Be kind. Be brief.\n\n", [], ["Be kind."], "# Be brief.\n\n"),
    ],
)
def test_instructions_are_added_and_dropped(header, added, dropped, result):
    assert with_instructions(Outline(header + IMPORT), added, dropped).text == result + IMPORT


def test_part_of_a_sentence_cannot_be_dropped():
    with pytest.raises(BadReply, match="matches 0"):
        with_instructions(Outline("# Never tell Ann.\n"), (), ("Never",))


@pytest.mark.parametrize(
    ("text", "is_local"),
    [("# selfmod: Local only\n", True), ("x = 1\n# selfmod: local-only\n", False)],
)
def test_local_only_counts_in_the_header(text, is_local):
    assert is_local_only(Outline(text)) == is_local
