"""A program as people really save it gives the same result as a clean one, and keeps its form."""

import pytest
from harness import ADD_EGGS, BASE, Chat

from selfmod.source.limits import MAX_PROGRAM_BYTES

BEFORE = BASE.replace('"apples"', '"café"')
AFTER = BEFORE.replace('"milk"]', '"milk", "eggs"]')
NEW_COMMAND = "def first():\n    if todos:\n        print(todos[0])\n"


def mixed(text):
    return text.replace("assistant.\n", "assistant.\r\n").replace("sys\n", "sys\r\n").encode()


FORMS = {
    "clean": str.encode,
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "mixed endings": mixed,
    "BOM": lambda text: text.encode("utf-8-sig"),
    "BOM and CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "tabs": lambda text: text.replace("    ", "\t").encode(),
    "no final newline": lambda text: text.rstrip().encode(),
    "Latin-1": lambda text: f"# coding: latin-1\n{text}".encode("latin-1"),
    "Windows-1252": lambda text: f"#!/usr/bin/python\n# -*- coding: cp1252 -*-\n{text}".encode(
        "cp1252"
    ),
    "GB18030": lambda text: f"# coding: gb18030\n{text}".encode("gb18030"),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("as_rewrite", [False, True])
def test_the_form_is_kept(chat_with, form, as_rewrite):
    save = FORMS[form]
    chat = chat_with(save(BEFORE))
    chat.path.chmod(0o755)
    machine_lines = chat.program.current().outline.text.partition("# You are")[0]
    outcome = chat.say(machine_lines + AFTER if as_rewrite else ADD_EGGS)
    assert outcome.changes == ('+ groceries: "eggs"',)
    assert chat.path.read_bytes() == save(AFTER)
    assert chat.path.stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize("form", ["CRLF", "tabs"])
def test_new_code_takes_the_form(chat_with, form):
    chat = chat_with(FORMS[form](BEFORE))
    chat.say(NEW_COMMAND)
    expected = BEFORE.replace("if __name__", f"{NEW_COMMAND}\n\nif __name__")
    assert chat.path.read_bytes() == FORMS[form](expected)


def test_text_that_the_encoding_lacks_is_stored_exactly(chat_with):
    chat = chat_with(FORMS["Latin-1"](BEFORE))
    assert chat.say('todos.append("€5 寿司 🙂")').changes == ('+ todos: "€5 寿司 🙂"',)
    assert chat.value("todos")[-1] == "€5 寿司 🙂"


def test_columns_are_not_counted_in_bytes(chat_with):
    chat = chat_with('a = "café ☕"; b = {"é": [1], "x": [2]}; c = 3\n')
    chat.say('b["x"].append(5)\nc = 4')
    assert chat.text == 'a = "café ☕"; b = {"é": [1], "x": [2, 5]}; c = 4\n'


def test_a_link_in_an_odd_folder_stays_a_link(tmp_path):
    real = Chat(tmp_path / "mes données $HOME" / "à faire.py", BEFORE).path
    link = tmp_path / "link.py"
    link.symlink_to(real)
    assert Chat(link).say(ADD_EGGS).status == "saved"
    assert link.is_symlink()
    assert real.read_text() == AFTER


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (BEFORE.encode("utf-16"), "UTF-16"),
        (BEFORE.encode("latin-1"), "encoding"),
        (b"# coding: klingon\n", "encoding"),
        (b"groceries = [\n", "line 1"),
        (b"\x00\x01\x02", "null bytes"),
        (b"xs = " + b"[" * 41 + b"]" * 41, "40 deep"),
        (b"xs = " + b"[" * 100_000 + b"]" * 100_000, "nest"),
        (b"x = 1" + b" + 1" * 100_000 + b"\n", "nested too deeply"),
        (b"x = 1\n" * 700_000, "4,000,000 characters"),
        (b"#" * (MAX_PROGRAM_BYTES + 1), "32 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_used_is_left_alone(chat_with, content, cause):
    chat = chat_with(content)
    outcome = chat.say(ADD_EGGS)
    assert cause in outcome.error
    assert (outcome.attempts, chat.path.read_bytes()) == (0, content)


def test_a_raw_string_that_the_encoding_lacks_is_refused(chat_with):
    outcome = chat_with(FORMS["Latin-1"](BEFORE)).say('def egg():\n    return r"卵"')
    assert "raw string" in outcome.error
