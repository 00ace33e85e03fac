"""`import` and `export` on a real program, sandbox and repository."""

import io
import os
from dataclasses import astuple
from datetime import date
from decimal import Decimal

import pexpect
import pytest
from harness import BASE, HEADER, SELFMOD, ScriptedPerson, answering, git, selfmod
from in_process import cli
from tables_harness import CLEAN, EXPENSES, ROWS, assert_same, names_of

from selfmod.models.interface import Progress
from selfmod.program.importing import FileImport
from selfmod.tables.adding import ImportRequest
from selfmod.tables.formats import FORMATS, format_of
from selfmod.tables.input_file import InputFile
from selfmod.turn import pending
from selfmod.turn.approval import Policy, settle
from selfmod.turn.events import Approve, follow
from selfmod.ui.cli.invocation import Invocation
from selfmod.ui.cli.parser import parse

BANK = "Day;Amount;Category;What\n31.01.2025;4,50 €;food;tea\n"
TEA = (date(2025, 1, 31), Decimal("4.50"), "food", "tea")


@pytest.fixture
def file(tmp_path):
    def write(text, name="bank.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_an_import_is_one_commit_and_a_second_adds_nothing(chat_with, file):
    chat = chat_with(EXPENSES)
    command = "import", chat.path, file(BANK), "--into", "expenses", "--key", "day", "--yes"
    first, second = cli(*command), cli(*command)
    assert first.status == 0 and "Added 1 row to expenses, skipped 0." in first.out
    assert second.status == 0 and "Added 0 rows to expenses, skipped 1." in second.out
    assert [astuple(row) for row in names_of(chat.text)["expenses"]] == [TEA]
    assert chat.subjects()[:-1] == ["Import 1 row from bank.csv into expenses"]
    assert "Selfmod-Kind: import" in git(chat.path.parent, "log", "-1")


def test_a_script_leaves_it_pending_and_the_program_may_change_meanwhile(chat, file):
    assert cli("import", chat.path, file(CLEAN), "--into", "bills").status == 3
    assert chat.text == BASE
    chat.path.write_text(BASE.replace("call dentist", "call Bo"))
    assert cli("pending", "approve", *pending.identifiers()).status == 0
    assert_same(chat.value("bills"), ROWS)
    assert chat.value("todos") == ["call Bo"]


def test_keys_are_checked_again_if_the_program_changes_while_it_asks(chat):
    def add_eggs():
        chat.path.write_text(BASE.replace('"milk"', '"milk", "eggs"'))
        return Approve()

    order = ImportRequest(
        InputFile("list.csv", b"item\neggs\ntea\n"), "csv", "groceries", ("item",)
    )
    importing, events = FileImport(chat.program, order), []
    proposal = follow(importing.propose(), events.append)
    person = ScriptedPerson(add_eggs, Approve())
    assert (
        follow(settle(importing, proposal, Policy()), answering(person, events)).status == "saved"
    )
    assert chat.value("groceries") == ["apples", "milk", "eggs", "tea"]
    assert (importing.added, importing.skipped) == (1, 1)
    assert Progress("Fitting the rows", 0, 2) in events


def test_dropping_a_column_needs_more_than_yes(chat_with, file):
    chat = chat_with(EXPENSES)
    bank = file(BANK.replace("What", "What;Balance").replace("tea", "tea;9"))
    refused = cli("import", chat.path, bank, "--into", "expenses", "--yes")
    assert refused.status == 3 and "`Balance`" in refused.out and chat.text == EXPENSES
    assert cli("import", chat.path, bank, "--into", "expenses", "--allow", "loss").status == 0


def test_a_bad_row_saves_nothing(chat_with, file):
    chat = chat_with(EXPENSES)
    ran = cli("import", chat.path, file(BANK + "soon;1;a;b\n"), "--into", "expenses", "--yes")
    assert ran.status == 1 and chat.text == EXPENSES
    assert ran.err.startswith('Nothing was imported from bank.csv. Line 3, `Day`: "soon" is not')


def test_defaults_are_written_out_and_the_class_has_its_say(chat_with, file):
    chat = chat_with(
        "import random\nfrom dataclasses import dataclass, field\n\n\n@dataclass\nclass Tag:\n"
        "    name: str\n    luck: float = field(default_factory=random.random)\n"
        "    size: int = field(init=False)\n\n    def __post_init__(self):\n"
        "        self.size = len(self.name)\n\n\ntags: list[Tag] = []\n"
    )
    assert cli("import", chat.path, file("name\nred\n"), "--into", "tags", "--yes").status == 0
    assert 'Tag(name="red", luck=' in chat.text and names_of(chat.text)["tags"][0].size == 3


def test_an_import_that_would_outgrow_the_program_is_refused(chat, file, monkeypatch):
    monkeypatch.setattr("selfmod.program.importing.MAX_PROGRAM_BYTES", len(BASE) + 10)
    ran = cli("import", chat.path, file(CLEAN), "--into", "bills", "--yes")
    assert ran.status == 1 and "the limit is" in ran.err and chat.text == BASE


def test_standard_input_and_output(chat):
    text = '[{"a": "é", "n": 1.50}]'
    assert selfmod("import", chat.path, "-", "--into", "t", "--yes", input=text).returncode == 0
    assert cli("export", chat.path, "t").out == "a,n\r\né,1.50\r\n"


def test_a_terminal_is_asked(chat, file):
    arguments = ["import", str(chat.path), str(file(CLEAN)), "--into", "bills"]
    with pexpect.spawn(SELFMOD[0], [*SELFMOD[1:], *arguments], encoding="utf-8") as terminal:
        terminal.expect_exact("2 rows to add, 0 to skip.")
        terminal.expect_exact("Approve?")
        terminal.send("y\r")
        terminal.expect_exact("Added 2 rows to bills")
        terminal.expect(pexpect.EOF)
    assert_same(chat.value("bills"), ROWS)


def test_export_to_a_terminal_is_inert(chat_with, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    chat, terminal = chat_with('notes = ["\\x1b]0;title\\x07"]\n'), Terminal()
    monkeypatch.setattr("sys.stdout", terminal)
    Invocation(parse(["export", str(chat.path), "notes"])).carry_out()
    assert r"\x1b]0;title\x07" in terminal.getvalue() and "\x07" not in terminal.getvalue()


def test_an_exported_file_is_marked_as_utf_8_for_excel(chat_with, tmp_path):
    chat = chat_with('notes = ["é"]\n')
    assert cli("export", chat.path, "notes", tmp_path / "notes.csv").status == 0
    assert (tmp_path / "notes.csv").read_bytes() == "notes\r\né\r\n".encode("utf-8-sig")


def test_export_overwrites_nothing_but_a_table(chat, tmp_path, file):
    (tmp_path / "soft.csv").symlink_to(chat.path)
    os.link(chat.path, tmp_path / "hard.csv")
    other = file("x = 1\n", "other.py")
    for target in chat.path, tmp_path / "soft.csv", tmp_path / "hard.csv", other:
        assert cli("export", chat.path, "todos", target, "--format", "csv").status == 2
    assert chat.text == BASE and other.read_text() == "x = 1\n"


def test_wrong_usage_of_the_commands(chat, file, tmp_path):
    notes = file("# Notes\n", "notes.md")
    for arguments, message in [
        (("import", notes, file(CLEAN), "--into", "x"), "Python"),
        (("import", chat.path, tmp_path / "none.csv", "--into", "x"), "Cannot read"),
        (("import", chat.path, file(CLEAN), "--into", "x", "--encoding", "?"), "--encoding"),
        (("export", chat.path, "nope"), "`groceries`, `todos`"),
        (("export", chat.path, "todos", tmp_path / "out.xlsx"), "--format"),
    ]:
        ran = cli(*arguments)
        assert ran.status == 2 and message in ran.err


def test_columns_are_renamed_or_left_out(chat_with, file):
    chat = chat_with(EXPENSES)
    bank = file("Account 12\n\nDate;Sum;Category;Payee;Balance\n31.01.2025;4,50;food;tea;99,00\n")
    command = ["import", chat.path, bank, "--into", "expenses", "--yes"]
    assert "--spending" in cli(*command).err
    assert "names no column" in cli(*command, "--column", "Nope=day").err
    assert "one name" in cli(*command, "--column", "Payee=category").err
    command += [f"--column={pair}" for pair in ("date=day", "Sum=amount", "Payee=what", "Balance=")]
    assert cli(*command).status == 0
    assert [astuple(row) for row in chat.value("expenses")] == [TEA]


def test_only_a_python_program_is_imported_into(file):
    cli("new", "list", "--seed", "markdown")
    assert "works on Python programs" in cli("import", "list", file(BANK), "--into", "Notes").err


def test_grouped_digits_stay_text_and_a_closing_balance_is_left_out(chat, file):
    rows = "Day;Phone;Host\n31.01.2025;555 123 456;10.100.200.250\n30.01.2025;612 345 678;192.168.100.200\n"
    options = "--into", "calls", "--column", "Phone=number", "--key", "Phone", "--yes"
    ran = cli("import", chat.path, file(f"{rows}\nKontostand;;1.000,00\n"), *options)
    assert "Kontostand" in ran.out and len(chat.value("calls")) == 2
    assert list(chat.value("calls")[0].values()) == [
        date(2025, 1, 31),
        "555 123 456",
        "10.100.200.250",
    ]


def test_keys_that_json_would_merge_are_refused(chat_with, tmp_path):
    program = chat_with(f'{HEADER}\nrooms = {{1: "Ann", "1": "Bo"}}\n').path
    ran = cli("export", program, "rooms", tmp_path / "rooms.json")
    assert (ran.status, (tmp_path / "rooms.json").exists()) == (1, False)
    assert 'both be "1"' in ran.err


def test_replacing_a_table_is_said(program, tmp_path):
    assert "replaced" not in cli("export", program, "groceries", tmp_path / "a.csv").said
    assert "replaced" in cli("export", program, "groceries", tmp_path / "a.csv").said


def test_a_read_only_table_is_left_alone(program, tmp_path, monkeypatch):
    table, access = tmp_path / "bank.csv", os.access
    table.write_text("mine")
    monkeypatch.setattr(os, "access", lambda path, mode: path != table and access(path, mode))
    assert "read-only" in cli("export", program, "groceries", table).err
    assert table.read_text() == "mine"


@pytest.mark.parametrize("format", FORMATS)
def test_every_format_can_be_named_by_flag_and_by_suffix(format):
    assert parse(["import", "p", "file", "--into", "x", "--format", format]).format == format
    assert {format_of(f"A{suffix.upper()}") for suffix in FORMATS[format].suffixes} == {format}
