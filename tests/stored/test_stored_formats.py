"""What an earlier release stored must still open. Never regenerate a fixture: add another."""

import json
import sqlite3
import subprocess
from contextlib import closing
from decimal import Decimal
from pathlib import Path

import pytest
from harness import Chat, git
from in_process import assert_sound, cli, head, tell

from selfmod.folder.agent.ledger import FileRecord, Ledger, Stamp
from selfmod.paths import data_folder
from selfmod.state.records import Records
from selfmod.sweep.journal import Journal
from selfmod.sweep.records import Record
from selfmod.turn import pending

FIXTURE = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture
def stored(tmp_path):
    """history.txt is `git fast-export` of a repository that the command line wrote."""
    path = tmp_path / "stored" / "program.py"
    git(tmp_path, "init", "--initial-branch=main", "stored")
    importer = ["git", "-C", path.parent, "fast-import", "--quiet"]
    subprocess.run(importer, input=(FIXTURE / "history.txt").read_bytes(), check=True)
    git(path.parent, "reset", "--hard")
    copies = {each: Records(path).folder / each.name for each in (FIXTURE / "records").iterdir()}
    for source, target in (
        copies | {FIXTURE / "pending.json": pending.folder() / "1.json"}
    ).items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(source.read_text().replace("PLACE", str(path.parent)))
    assert head(path) == "91ff940082ae94302f9ba18415d7f65a8eb59a77"
    return path


def test_the_history_reads_as_it_did(stored):
    versions = json.loads(cli("log", stored, "--json").out)["versions"]
    kinds = ["undo", "sync", "sync", "hand-edit", "turn", "run", "turn", "new"]
    assert [each["kind"] for each in versions] == kinds
    assert {name: versions[6][name] for name in ("request", "notes", "model", "tool_call")} == {
        "request": "4.50 on coffee\nat the station",
        "notes": ["I filed it under food."],
        "model": "cmd:printf",
        "tool_call": "total",
    }
    assert cli("log", stored, "--fact", "café").out.count("\n> ") == 2
    assert cli("run", stored, "--at", "3", "total").out == "16.50\n"


def test_the_records_still_count_and_the_history_goes_on(stored):
    assert "may use the network" in cli("grant", stored).out
    assert Records(stored).approves_additions and Records(stored).recent()[-1].request == "be kind"
    assert cli("undo", stored, "2", "--yes").status == 0
    assert cli("pending", "approve", "1").status == 0
    chat = Chat(stored)
    tell(chat, 'budgets["fun"] = Decimal("20")')
    assert "# Be kind." in chat.text and "coffee" not in chat.text
    assert chat.value("budgets") == {"food": Decimal("300"), "fun": Decimal("20")}
    assert_sound(stored)


RECORD_1 = """---
format: 1
title: "Export crashes"
decision: proposed_close
confidence: high
confirmed: true
hold: false
comment: "Fixed in 2.1."
reviewed: "2026-12-26T08:00:00Z"
models: ["local"]
leans_on: {"7": "merged"}
evidence: [["item", "works now"]]
---

## Notes

Ask Kim.

## Review at 2026-12-26T08:00:00Z

    | proposed_close, high, confirmed.
"""
JOURNAL_1 = '{"format": 1, "item": "9", "step": "closed", "leans_on": ["7"], "kept": "", "time": 1798272000.0}\n'
LEDGER_1 = """
CREATE TABLE files (path BLOB PRIMARY KEY, state TEXT, mark TEXT, hops INTEGER, failures INTEGER, reason TEXT, identity TEXT, changed INTEGER) WITHOUT ROWID;
CREATE TABLE errands (id TEXT PRIMARY KEY, folder BLOB, errand TEXT);
INSERT INTO files VALUES (CAST('/in/a.txt' AS BLOB), 'parked', 'ab', 2, 3, 'Why.', '1:2:3', 4);
INSERT INTO errands VALUES ('e1', CAST('/in' AS BLOB), '["e1", "a.txt", "ask", ["books", "7.40"], 2, true, 0, ""]');
PRAGMA user_version = 1;
"""


def test_a_sweeps_record_and_journal_of_format_1_open_whole(tmp_path):
    record = Record.parse(RECORD_1)
    assert record.head.leans_on == {"7": "merged"} and record.notes == "Ask Kim."
    assert record.head.confirmed and record.head.models == ["local"] and len(record.reviews) == 1
    assert Record.parse(record.text()) == record
    (tmp_path / "journal.jsonl").write_text(JOURNAL_1)
    assert Journal(tmp_path).standing()["9"].leans_on == ["7"]


def test_a_ledger_of_format_1_opens_whole():
    (folder := data_folder() / "ledger").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as database:
        database.executescript(LEDGER_1)
    with closing(Ledger()) as ledger:
        entry, [errand] = ledger.entry(Path("/in/a.txt")), ledger.queued_effects(Path("/in"))
    assert entry == FileRecord("parked", "ab", 2, 3, "Why.", Stamp("1:2:3", 4))
    assert (errand.words, errand.is_started) == (("books", "7.40"), True)
