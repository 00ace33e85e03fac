import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, git
from in_process import ALLOW_ALL, assert_sound, cli, head, tell


def test_the_last_version_is_undone_by_a_new_commit(chat_with):
    chat = chat_with(BASE.replace("\n", "\r\n"))
    tell(chat, ("add eggs", ADD_EGGS))
    undone = head(chat.path)
    assert cli("undo", chat.path, "--yes").status == 0
    assert chat.path.read_bytes() == BASE.replace("\n", "\r\n").encode()
    assert chat.subjects()[:2] == [f'Undo version 2 ({undone[:7]}, "add eggs")', "add eggs"]
    assert '- groceries: "eggs"\n\nSelfmod-Format: 1\nSelfmod-Kind: undo' in git(
        chat.path.parent, "log", "-1", "--format=%b"
    )
    chat.say("Fine.")
    assert "Undo version 2" in chat.model.last_message


@pytest.mark.parametrize(
    ("undone", "later"),
    [
        (ADD_EGGS, 'groceries.append("tea")'),
        ('groceries.remove("apples")', 'groceries.append("tea")'),
        ('groceries[1] = "oat milk"', 'groceries.insert(0, "tea")'),
        ("todos.append(groceries.pop(0))", 'todos.insert(0, "mow")'),
        ("groceries.reverse()", 'groceries.append("tea")'),
        (
            "shopping = groceries\ndel groceries\ndef count():\n    print(len(shopping))\n# CHANGES: count",
            'todos.append("mow")',
        ),
        ("def hello():\n    print('hi')", "def bye():\n    print('bye')"),
        ("def count():\n    print('n', len(groceries))\n# CHANGES: count", ADD_EGGS),
        ("# INSTRUCTION: Be brief.", "# INSTRUCTION: Be kind."),
        ("due = date(2025, 1, 1)", "todos.append(date(2025, 2, 2))"),
    ],
)
def test_one_old_version_is_undone_as_if_it_had_never_been(chat, tmp_path, undone, later):
    tell(chat, undone, later)
    assert cli("undo", chat.path, "2", *ALLOW_ALL).status == 0
    never = type(chat)(tmp_path / "never" / "program.py", BASE)
    tell(never, later)
    assert chat.text == never.text
    assert_sound(chat.path)


def test_a_list_stays_for_what_was_added_to_it_later(chat):
    tell(chat, 'films = ["Up"]', 'films.append("Heat")')
    cli("undo", chat.path, "2", "--yes")
    assert chat.value("films") == ["Heat"]


def test_a_rename_is_undone_around_later_additions(chat):
    tell(chat, "jobs = todos\ndel todos", 'jobs.append("mow")')
    cli("undo", chat.path, "2", "--yes")
    assert chat.value("todos") == ["call dentist", "mow"] and "jobs" not in chat.text


def test_later_work_that_depends_on_it_is_named(chat):
    tell(
        chat,
        ("Bob's number", 'phones = {"Bob": "555-1234"}'),
        ("add eggs", ADD_EGGS),
        ("he has a new one", 'phones["Bob"] = "555-0000"'),
        ("add tea", 'groceries.append("tea")'),
        ("and another", 'phones["Bob"] = "555-9999"'),
        ("add jam", 'groceries.append("jam")'),
    )
    before = chat.text
    ran = cli("undo", chat.path, "2", *ALLOW_ALL)
    named = [line.split()[1] for line in ran.err.splitlines() if line.startswith("  ")]
    assert (ran.status, named, chat.text) == (1, ["6", "4"], before)
    assert '`phones["Bob"]` is now "555-9999"' in ran.err


def test_later_code_that_needs_it_is_named(chat):
    tell(chat, "def _half(n):\n    return n / 2\ndef half():\n    print(_half(4))", ADD_EGGS)
    tell(chat, ("quarter", "def quarter():\n    print(_half(_half(4)))"), 'todos.append("mow")')
    ran = cli("undo", chat.path, "2", *ALLOW_ALL)
    assert (
        ran.status == 1
        and "  version 4 (" in ran.err
        and "`_half` is used but not defined" in ran.err
    )
    assert "version 5" not in ran.err


def test_what_is_already_gone_or_back_changes_nothing(chat):
    tell(chat, ADD_EGGS, 'groceries.remove("milk")', 'groceries.remove("eggs")')
    cli("undo", chat.path, "3", "--yes")
    before = head(chat.path)
    for version in "23":
        assert "left to undo" in cli("undo", chat.path, version, "--yes").out
    assert head(chat.path) == before


def test_to_goes_back_and_keeps_an_edit_by_hand_in_the_history(chat):
    tell(chat, ADD_EGGS, 'todos.append("mow")')
    chat.path.write_text(chat.text.replace("mow", "sow"))
    assert cli("undo", chat.path, "--to", "2", "--yes").status == 0
    assert chat.text == WITH_EGGS
    assert "sow" in cli("show", chat.path, "4", "--file").out


def test_it_needs_the_same_approval_as_a_turn(chat):
    tell(chat, "# INSTRUCTION: Be brief.")
    ran = cli("undo", chat.path, "--yes")
    assert ran.status == 3 and "Be brief" in chat.text
    tell(chat, ADD_EGGS)
    assert cli("pending", "approve", ran.out.split()[-1]).status == 0
    assert chat.text == WITH_EGGS
    assert "Selfmod-Kind: undo" in git(chat.path.parent, "log", "-1")


def test_the_first_version_cannot_be_undone(chat):
    assert "nothing before version 1" in cli("undo", chat.path, "--yes").err


def test_a_later_fact_that_looks_like_it_stays(chat):
    tell(chat, 'jobs = [{"task": "rent", "done": False}]', 'jobs[0]["done"] = True', ADD_EGGS)
    tell(
        chat,
        "jobs.pop()",
        "groceries.pop()",
        'jobs.append({"task": "dentist", "done": True})',
        ADD_EGGS,
    )
    before = chat.text
    assert "is now gone" in cli("undo", chat.path, "3", "--yes").err
    assert "  version 8 (" in cli("undo", chat.path, "4", "--yes").err
    assert chat.text == before
