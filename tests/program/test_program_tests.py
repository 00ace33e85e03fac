"""A program's own tests, and its scenarios."""

import json

import pytest
from harness import ADD_EGGS, BASE, says
from in_process import cli, head, tell

from selfmod.sandbox.access import Limits

TESTED = BASE.replace(
    "def count():",
    '''def double(n: int):
    """
    >>> double(2)
    4
    """
    return n * 2


def add(item):
    groceries.append(item)


def test_emptying():
    groceries.clear()


def test_no_repeats():
    assert groceries and len(set(groceries)) == len(groceries)


def test_already_broken():
    assert todos == []


def count():''',
)


@pytest.fixture
def tested(chat_with):
    return chat_with(TESTED)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (
            'groceries.append("milk")',
            "test_no_repeats fails: AssertionError at `assert groceries and len(",
        ),
        ("# TOOL_CALL: add milk", "test_no_repeats fails"),
        (
            'def double(n: int):\n    """\n    >>> double(2)\n    4\n    """\n    return n * 3\n# CHANGES: double',
            "the doctest of double fails: `double(2)` gave `6`, not `4`",
        ),
        ("def test_new():\n    assert 1 == 2", "test_new fails"),
        ("def test_reads():\n    open('/etc/passwd')", "test_reads fails: PermissionError"),
    ],
)
def test_one_that_newly_fails_goes_back_to_the_model(tested, reply, cause):
    outcome = tested.say(reply, ADD_EGGS)
    assert cause in tested.causes[0] and cause in tested.model.last_message
    assert (outcome.changes, outcome.output) == (('+ groceries: "eggs"',), "")


def test_removing_a_test_needs_approval(tested):
    assert (
        tested.say(
            'groceries.append("milk")\ndel test_no_repeats\n# CHANGES: test_no_repeats'
        ).status
        == "pending"
    )


def test_a_typed_command_is_held_to_them_too(tested):
    ran = cli("run", tested.path, "add", "milk")
    assert ran.status == 1 and "test_no_repeats fails" in ran.err and tested.text == TESTED


def test_an_undo_that_breaks_one_says_so_and_needs_approval(chat):
    tell(chat, ADD_EGGS, 'def test_eggs():\n    assert "eggs" in groceries')
    ran = cli("undo", chat.path, "2", "--yes")
    assert ran.status == 3 and "! test_eggs fails" in ran.out


def test_one_that_never_ends_fails_alone(chat_with, monkeypatch):
    tests = (
        "def test_a():\n    pass\ndef test_b():\n    while True: pass\ndef test_c():\n    pass\n"
    )
    monkeypatch.setattr(Limits, "for_size", lambda size, granted=False: Limits(2, 10**9, 10**6))
    results = json.loads(cli("test", chat_with(tests).path, "--json").out)["tests"]
    assert [each["failure"] and "time limit" in each["failure"] for each in results] == [
        None,
        True,
        None,
    ]


def test_the_command_lists_each(tested):
    ran = cli("test", tested.path)
    assert ran.status == 1
    assert "FAILED  test_already_broken" in ran.out and "ok      the doctest of double" in ran.out
    assert "Passed 3 of 4 tests." in ran.out


SCENARIOS = """
[[scenario]]
request = "add eggs"
expect = ['groceries[-1] == "eggs"', 'output == "3"']
changes = ["groceries"]

[[scenario]]
request = ["add eggs", "and mow the lawn"]
expect = '"mow" in todos'

[[scenario]]
request = "how many?"
changes = []
"""


def test_scenarios_give_pass_rates_and_change_nothing(chat, tmp_path):
    chat.program.current()
    before, flag = head(chat.path), tmp_path / "flag"
    chat.path.with_name("program.scenarios.toml").write_text("\ufeff" + SCENARIOS, newline="\r\n")
    script = tmp_path / "model.sh"
    script.write_text(
        f"[ -e {flag} ] && echo '{ADD_EGGS}'; touch {flag}; echo '# TOOL_CALL: count'"
    )
    ran = cli("test", chat.path, "--runs", "2", "--model", f"cmd:sh {script}", "--json")
    assert ran.status == 1
    assert [(each["passed"], each["failures"][0]) for each in json.loads(ran.out)["scenarios"]] == [
        (1, '`groceries[-1] == "eggs"` does not hold'),
        (0, '`"mow" in todos` does not hold'),
        (0, "`groceries` changed"),
    ]
    assert "Passed 1 of 6 scenario runs (17%)" in ran.err
    assert (head(chat.path), chat.text) == (before, BASE)
    assert cli("test", chat.path, "--runs", "0").status == 0


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[[scenario]\n", "UTF-8 TOML"),
        ('[scenario]\nrequest = "x"', "[[scenario]]"),
        ('[[scenario]]\nrequest = "x"', "scenario 1: it needs"),
        ('[[scenario]]\nrequest = "x"\nexpects = "1"', "`expects` is not a key"),
        ('[[scenario]]\nrequest = "x"\nexpect = "a = 1; b"', "not a Python expression"),
        ('[[scenario]]\nrequest = 5\nexpect = "1"', "must be text"),
        ("format = 2", "format 1"),
    ],
)
def test_a_faulty_scenario_file_names_the_cause(program, text, cause):
    program.with_name("program.scenarios.toml").write_text(text)
    ran = cli("test", program, "--model", says("x"))
    assert ran.status == 2 and cause in ran.err
