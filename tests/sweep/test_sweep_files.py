"""The files of a sweep that a person may edit: settings, records and the journal."""

import re

import pytest

from selfmod.errors import SetupError
from selfmod.sweep.journal import Journal, JournalEntry
from selfmod.sweep.records import Head, Record
from selfmod.sweep.sweep import Settings


def front_matter(lines):
    return Record.parse(f"---\nformat: 1\n{lines}\n---\n").head


def test_settings_that_are_left_out_have_their_defaults(tmp_path):
    (tmp_path / "sweep.toml").write_text('protected_authors = ["kim"]\nmax_closes = 0\n')
    assert Settings.read(tmp_path) == Settings(protected_authors=("kim",), max_closes=0)


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("source = 1", "`source` must be text in quotes"),
        ('protected_labels = "bug"', "`protected_labels` must be a list of texts"),
        ("protected_labels = [1]", "`protected_labels` must be a list of texts"),
        ("max_closes = -1", "`max_closes` must be a whole number, 0 or more"),
        ("max_closes = true", "`max_closes` must be a whole number"),
        ("max_closes = 1.0", "`max_closes` must be a whole number"),
        ("most = 1", "`most` is none of source, checkout, protected_labels,"),
    ],
)
def test_a_wrong_setting_is_named_with_its_cure(tmp_path, line, cure):
    (tmp_path / "sweep.toml").write_text(line)
    with pytest.raises(SetupError, match=cure):
        Settings.read(tmp_path)


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("decision: close", "`decision` must be keep_open or proposed_close"),
        ("confidence: 9", "`confidence` must be high or medium or low"),
        ("hold: 1", "`hold` must be true or false"),
        ("title: [a]", "`title` must be as it was written"),
        ("leans_on: [7]", "`leans_on` must be as it was written"),
        ('evidence: [["item"]]', "`evidence` must be a list of sources with their quotes"),
        ("owner: Kim", "`owner` is not a field; write it under Notes"),
    ],
)
def test_a_wrong_field_of_a_record_is_named_with_its_cure(line, cure):
    with pytest.raises(ValueError, match=f"^{re.escape(cure)}$"):
        front_matter(line)


def test_a_record_may_be_written_as_plain_yaml():
    head = front_matter("hold: yes\nreviewed: 2026-01-02\nleans_on:\n  7: open\ncomment:")
    assert head == Head(hold=True, reviewed="2026-01-02", leans_on={"7": "open"})


def test_a_name_that_is_not_utf_8_is_stored_and_read_back(tmp_path):
    name = "caf\udce9"
    record = Record(Head(title=name, leans_on={name: "open"}, evidence=[(name, "fixed now")]))
    assert Record.parse(record.text().encode().decode()) == record
    Journal(tmp_path).add(entry := JournalEntry(name, "begun", [name]))
    assert Journal(tmp_path).standing() == {name: entry}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"format": 2, "item": "a", "step": "closed"}', "newer selfmod"),
        ('{"format": 1, "item": "a"}', "Line 1 .* is damaged"),
        ('{"format": 1, "item": "a", "step": "closed", "lean_on": ["b"]}', "damaged"),
        ("[]", "damaged"),
    ],
)
def test_a_journal_that_is_not_understood_is_refused(tmp_path, line, cause):
    (tmp_path / "journal.jsonl").write_text(f"{line}\n")
    with pytest.raises(SetupError, match=cause):
        Journal(tmp_path)


def test_a_journal_opens_with_ids_that_a_person_left_unquoted_in_a_record(tmp_path):
    line = '{"format": 1, "item": "7", "step": "closed", "leans_on": [12], "kept": "", "time": 1}'
    (tmp_path / "journal.jsonl").write_text(line + "\n")
    assert Journal(tmp_path).latest["7"].leans_on == ["12"]
