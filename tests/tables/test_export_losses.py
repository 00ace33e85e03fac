"""An export loses nothing without saying so."""

import os

from harness import HEADER
from in_process import cli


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
