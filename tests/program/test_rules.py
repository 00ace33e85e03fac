"""What an edit keeps, what it leaves, and what it may not touch."""

import pytest
from harness import ADD_EGGS, ANYTHING, BASE, WITH_EGGS

from selfmod.turn.approval import Policy

COMMENTED = """# Header.

# for the week
groceries = [
    # get the green ones
    "apples",
    "milk",  # oat, not cow
    "rice",
]
bought = []  # since Monday
"""


@pytest.mark.parametrize(
    ("reply", "output"),
    [
        ("len(groceries)", "2\n"),
        ("groceries", "['apples', 'milk']\n"),
        ("count()", "2\n"),
        ("total = len(groceries)\nprint(total)", "2\n"),
        ("count = len(groceries)\nprint(count)", "2\n"),
        ("n = 0\nfor item in groceries:\n    n += 1\nprint(n)", "2\n"),
        ("found = []\nfor g in groceries:\n    found.append(g)\nprint(found[0])", "apples\n"),
        ("import math\n_root = math.sqrt(4)\nprint(2)", "2\n"),
        ("for todos in groceries:\n    pass\nprint(2)", "2\n"),
        ("def _size():\n    return 2\nprint(_size())", "2\n"),
        ("print(n := len(groceries))", "2\n"),
        ("first, last = groceries\nprint(first)", "apples\n"),
        ("_prices = [1, 1]\nprint(sum(_prices))", "2\n"),
        ('message = f"{len(groceries)}"\nprint(message)', "2\n"),
        ("# TOOL_CALL: count  # as asked", "2\n"),
        ("# TOOL_CALL: count", "2\n"),
        ("# TOOL_CALL: count\n", "2\n"),
        ("# TOOL_CALL: count\n\n", "2\n"),
        ("# TOOL_CALL: count()", "2\n"),
        (f"{BASE}# TOOL_CALL: count", "2\n"),
        (BASE.replace('"', "'").replace("\n\n\n", "\n\n"), ""),
    ],
)
def test_a_question_changes_nothing_and_needs_no_approval(chat, reply, output):
    outcome = chat.say(reply, policy=Policy())
    assert (outcome.status, outcome.output, chat.text) == ("unchanged", output, BASE)
    assert len(chat.subjects()) == 1


def test_directives_are_not_kept_in_the_file(chat):
    outcome = chat.say(
        f"{WITH_EGGS}# HEY USER: I added eggs.\n# Anything else?\n# TOOL_CALL: count"
    )
    assert (chat.text, outcome.output) == (WITH_EGGS, "3\n")
    assert outcome.notes == ("I added eggs. Anything else?",)


def test_a_directive_that_the_program_documents_is_only_a_comment(chat_with):
    source = BASE.replace("birthday.\n", "birthday. End with:\n# TOOL_CALL: name\n")
    chat = chat_with(source)
    assert chat.say(source.replace('"milk"]', '"milk", "eggs"]')).changes == (
        '+ groceries: "eggs"',
    )


def test_arguments_reach_a_command_whole(chat):
    define = "def note(shop, path):\n    todos.append(f'{shop} {path}')\n"
    chat.say(define + '# TOOL_CALL: note "Trader Joe\'s" C:\\new;$HOME')
    assert chat.value("todos")[-1] == "Trader Joe's C:\\new;$HOME"


def test_a_command_that_only_reorders_is_saved(chat_with):
    chat = chat_with('rota = ["a", "b", "c"]\ndef turn():\n    rota.append(rota.pop(0))\n')
    assert chat.say("# TOOL_CALL: turn").changes == ("~ rota reordered",)
    assert chat.value("rota") == ["b", "c", "a"]


@pytest.mark.parametrize(
    "script",
    [
        'import argparse\nitems = []\ndef add(args):\n    items.append(args.item)\ndef main():\n    parser = argparse.ArgumentParser()\n    parser.add_subparsers().add_parser("add").add_argument("item")\n    add(parser.parse_args())\nif __name__ == "__main__":\n    main()\n',
        'import sys\nitems = []\ncommand = sys.argv[1]\nif command == "add":\n    items.append(sys.argv[2])\n',
        'import sys\nitems = []\ndef put(words):\n    items.extend(words)\nCOMMANDS = {"add": put}\nif __name__ == "__main__":\n    COMMANDS[sys.argv[1]](sys.argv[2:])\n',
        'import sys\nitems = []\ndef cmd_add(item):\n    items.append(item)\nif __name__ == "__main__":\n    globals()["cmd_" + sys.argv[1]](sys.argv[2])\n',
        'items = []\nprint("loading")\ndef add(item: str):\n    items.append(item)\n',
    ],
)  # fmt: skip
def test_anyones_script_can_be_a_program(chat_with, script):
    chat = chat_with(script)
    outcome = chat.say("# TOOL_CALL: add tea")
    assert (outcome.error, outcome.output) == (None, "")
    assert chat.text == script.replace("items = []", 'items = ["tea"]')


@pytest.mark.parametrize(
    ("source", "reply", "cause"),
    [
        ("xs = [2, 1]\nxs.sort()\n", "xs.append(3)", "alters `xs` while it loads"),
        ("xs = [1]\ndef _f():\n    xs.append(2)\n_f()\n", "xs.remove(2)", "alters `xs`"),
        ('xs, ys = ["a"], []\n', "xs.append(5)", "computes `xs`"),
        ("if True:\n    xs = []\n", "xs.append(5)", "computes `xs`"),
        ("class C:\n    xs = []\n", "C.xs.append(5)", "`C` holds"),
        ("class C:\n    pass\nc = C()\n", "c.x = 5", "`c` holds"),
        ("xs = [1]\ntotal = sum(xs)\n", "total = 5", "computes `total`"),
        ("xs = [x for x in range(3)]\n", "xs.append(5)", "computes `xs`"),
        ("import collections\nxs = collections.deque()\n", "xs.append(5)", "`xs` holds a deque"),
        (
            "import dataclasses\n@dataclasses.dataclass\nclass P:\n    a: int\nxs = [P(1)]\n",
            "xs[0].b = 2",
            "`xs` would not come back",
        ),
    ],
)
def test_a_change_that_would_not_reload_fails_by_name(chat_with, source, reply, cause):
    chat = chat_with(source)
    assert cause in chat.say(reply).error
    assert chat.text == source


def test_what_loading_alters_or_computes_is_no_change(chat_with):
    source = 'import time\nxs = [1]\nseen = {"at": 0}\nseen["at"] = time.time()\nn = len(xs)\n'
    chat = chat_with(source)
    assert chat.say("xs.append(2)").changes == ("+ xs: 2",)
    assert chat.text == source.replace("[1]", "[1, 2]")


def test_a_fault_that_the_file_already_had_is_no_failure(chat_with):
    source = '# Mine.\nd = {"a": 1, "a": 2}  # twice\ndef old():\n    return missing\n'
    chat = chat_with(source)
    assert chat.say('d["b"] = 3\ndef new():\n    pass').status == "saved"
    assert '{"a": 1, "a": 2, "b": 3}  # twice' in chat.text
    assert chat.say(chat.text.replace("3}", '3, "c": 4}')).status == "saved"


def test_values_are_compared_by_type(chat_with):
    source = "# Mine.\nflags = [1, 2.0]\n"
    outcome = chat_with(source).say(source.replace("1, 2.0", "True, 2"))
    assert "1 → True" in outcome.error
    assert "2.0 → 2" in outcome.error


def test_a_comment_moves_with_its_item(chat_with):
    chat = chat_with(COMMENTED)
    assert chat.say("groceries.reverse()").changes == ("~ groceries reordered",)
    assert (
        '    "rice",\n    "milk",  # oat, not cow\n    # get the green ones\n    "apples",\n]'
        in chat.text
    )
    chat.say('groceries.remove("milk")\nbought.append("milk")')
    assert 'bought = [\n    "milk",  # oat, not cow\n]  # since Monday' in chat.text


def test_a_comment_that_goes_with_its_item_is_in_the_summary(chat_with):
    changes = chat_with(COMMENTED).say('groceries.remove("milk")').changes
    assert changes == ('- groceries: "milk"', "- comment on groceries: oat, not cow")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# for the week\n", ""),
        ("oat, not cow", "oat"),
        ('  # oat, not cow\n    "rice",', '\n    "rice",  # oat, not cow'),
    ],
)
def test_a_rewrite_may_not_drop_or_misplace_a_comment(chat_with, old, new):
    chat = chat_with(COMMENTED)
    outcome = chat.say(COMMENTED.replace(old, new).replace("bought = []", 'bought = ["tea"]'))
    assert "comment on groceries" in outcome.error


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("# One.\n# Be brief.\n\n", "# One.\n# Speak French.\n\n"),
        ("# One. Be\n# brief. Two.\n", "# One. Two.\n# Speak French.\n"),
        ('"""One.\nBe brief.\n"""\n', '"""One.\n"""\n# Speak French.\n\n'),
    ],
)
def test_instructions_are_added_and_dropped(chat_with, header, expected):
    chat = chat_with(f"{header}xs = []\n")
    outcome = chat.say(
        "# DROP INSTRUCTION: Be brief.\n# INSTRUCTION: Speak French.", policy=ANYTHING
    )
    assert "+ instruction: Speak French." in outcome.changes
    assert chat.text == f"{expected}xs = []\n"


@pytest.mark.parametrize(
    ("imports", "written"),
    [
        ("import datetime\n", "datetime.date(2025, 1, 5)"),
        ("import datetime as dt\n", "dt.date(2025, 1, 5)"),
        ("from datetime import date as Day\n", "Day(2025, 1, 5)"),
        ("def date():\n    pass\n", "_date(2025, 1, 5)"),
    ],
)
def test_write_back_speaks_the_files_own_names(chat_with, imports, written):
    chat = chat_with(f"{imports}days = []\n")
    chat.say("import datetime as _d\ndays.append(_d.date(2025, 1, 5))")
    assert f"days = [{written}]" in chat.text
    assert str(chat.value("days")[0]) == "2025-01-05"


def test_enums_and_named_tuples_are_data(chat_with):
    classes = "from enum import Enum\nfrom typing import NamedTuple\nclass S(Enum):\n    A = 1\n    B = 2\nclass T(NamedTuple):\n    s: S\n"
    chat = chat_with(classes + "ts = [T(S.A)]\n")
    chat.say("ts.append(T(S.B))")
    assert chat.text == classes + "ts = [T(S.A), T(s=S.B)]\n"


def test_a_rewrite_is_judged_as_one_whatever_was_asked(chat_with):
    chat = chat_with(reply_format="edit")
    assert "call dentist" in chat.say(WITH_EGGS.replace('todos = ["call dentist"]', "")).error


@pytest.mark.parametrize(
    "code",
    [
        "def new(x=print()):\n    pass",
        "@(lambda f: f)\ndef new():\n    pass",
        "class New:\n    print()",
        "@dataclass\nclass New:\n    def __post_init__(self):\n        pass",
    ],
)
def test_new_code_that_runs_by_itself_is_not_just_a_new_command(chat, code):
    assert chat.say(f"{ADD_EGGS}\n{code}").status == "pending"
    assert chat.events[-1].proposal.needs == {"code"}


def test_forged_values_never_become_source(chat):
    forge = """import os
for fd in range(3, 1024):
    try:
        os.write(fd, b'after/todos\\t["Decimal","1\\\\") or print(\\\\"x"]\\n')
    except OSError:
        pass
"""
    outcome = chat.say(forge + "# CHANGES: todos", policy=ANYTHING)
    assert "`todos` cannot be written" in outcome.error
    assert chat.text == BASE


def test_a_new_name_keeps_its_comments(chat):
    reply = 'pets = [\n    "Rex",  # dog\n]\n# a day\nlimit = 5  # euros\n'
    chat.say(reply)
    assert reply.replace("]\n", "]\n\n") in chat.text


def test_text_in_triple_quotes_stays_so(chat_with):
    chat = chat_with('diary = """Monday\nrain\n"""\n')
    chat.say('diary += "Tuesday\\n"')
    assert chat.text == 'diary = """Monday\nrain\nTuesday\n"""\n'


def test_a_literal_may_name_a_constant(chat_with):
    chat = chat_with('HIGH = 1\nxs = [("a", HIGH)]\n')
    chat.say('xs.append(("b", HIGH))')
    assert chat.text == 'HIGH = 1\nxs = [("a", HIGH), ("b", 1)]\n'


def test_a_new_command_is_called_though_the_dispatcher_holds_its_name(chat_with):
    chat = chat_with('xs = []\nif __name__ == "__main__":\n    xs.append("demo")\n')
    outcome = chat.say("def demo():\n    print(1)\n# TOOL_CALL: demo")
    assert (outcome.output, chat.value("xs")) == ("1\n", [])


def test_an_instruction_never_becomes_the_files_encoding(chat_with):
    chat = chat_with('xs = ["é"]\n')
    outcome = chat.say("# INSTRUCTION: preferred encoding: latin-1", policy=ANYTHING)
    assert outcome.changes == ("+ instruction: preferred encoding: latin-1",)


def test_equal_counts_under_other_keys_are_no_rename(chat_with):
    outcome = chat_with('stock = {"milk": 1, "tea": 1}\n').say(
        'del stock["milk"]\nstock["eggs"] = 1'
    )
    assert outcome.changes == ('- stock["milk"]: 1', '+ stock["eggs"]: 1')


def test_a_name_is_added_as_the_last_one_goes(chat):
    assert chat.say('del todos\ncity = "Oslo"').changes[-1] == '+ city: "Oslo"'
    assert (chat.value("city"), callable(chat.value("count"))) == ("Oslo", True)
