"""`watch --status`, and the other commands on a folder of agents."""

import json
import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from harness import SELFMOD, says
from in_process import cli
from watched_folder import WatchedFolder, until

from selfmod.folder.agent.ledger import Ledger
from selfmod.models.interface import ModelError
from selfmod.paths import data_folder
from selfmod.turn import pending


@pytest.fixture
def watched(tmp_path):
    return WatchedFolder(tmp_path / "desk")


def status(watched, *file):
    ran = cli("watch", watched.path, *file, "--status")
    assert ran.status == 0, ran.said
    return ran.out


def sections(watched):
    parts = (part.partition("\n") for part in status(watched).split("\n\n"))
    return {heading: text for heading, _, text in parts}


def test_each_unfinished_file_has_its_reason(watched):
    def down(_):
        raise ModelError("The connection failed.")

    watched.chain().model.rules["books"] = "def total():\n    print(1)"
    watched.drop("inbox/a.txt", "4.50")
    watched.agent("offline", down)
    watched.agent("new", front="ignore: [skipped.txt]", trust=False)
    watched.put("inbox/long.txt", "word " * 200_000)
    watched.put("inbox/b.txt", "4.50")
    for name in ("offline/c.txt", "new/d.txt", "new/skipped.txt"):
        watched.put(name)
    watched.once()
    watched.put("inbox/e\x1b[31m.txt")
    (watched.path / "gallery/index.md").touch()
    found = sections(watched)
    assert "selfmod folder trust" in found["Not working"]
    waiting = re.findall(r"^  (\S+)\n    (.*)", found["Waiting"], re.MULTILINE)
    assert [name[:7] for name, _ in waiting] == ["inbox/e", "new/d.t", "offline"]
    reasons = "`selfmod watch` next runs", "not trusted yet", "The connection failed."
    assert all(reason in said for reason, (_, said) in zip(reasons, waiting, strict=True))
    assert "\x1b" not in found["Waiting"]
    assert re.search(r"inbox/long.txt\n +It is too large.*Touch it", found["Parked"])
    assert re.search(r"inbox/b.txt\n +It is a copy of a.txt.*\(again\)", found["Left as a copy"])
    assert f"selfmod pending approve {pending.identifiers()[0]}" in found["Pending"]
    way = "inbox/a.txt -> gallery/a.txt -> receipts/a.txt -> receipts/entered/a.txt"
    assert way in found["Latest journeys"]
    assert "The journey of inbox/a.txt" in status(watched, "b.txt")


def test_a_journey_is_found_by_any_name_that_its_file_has_had(watched, monkeypatch):
    watched.chain('ask("../books", "4.50")\nmove(FILE, "entered/cafe.txt")')
    watched.drop("inbox/a.txt")
    (watched.path / "receipts/entered/cafe.txt").rename(watched.path / "receipts/mine.txt")
    monkeypatch.chdir(watched.path / "inbox")
    shown = status(watched, "a.txt")
    for name in ("cafe.txt", "mine.txt", "gallery/a.txt", "../receipts/a.txt"):
        assert status(watched, name) == shown
    assert re.findall(r"^  \d{4}-\S+ \S+  (\w+)", shown, re.M) == ["inbox", "gallery", "receipts"]
    assert "+ index.md" in shown and "! ask ../books: 4.50" in shown
    assert re.search(r'Saved in books/program.py as version 2.*\n +\+ entries: "4.50"', shown)
    assert shown.endswith("It is now at receipts/mine.txt\n")
    assert cli("watch", watched.path, "t.txt", "--status").status == 2
    assert "add --status" in cli("watch", watched.path, "a.txt").err
    assert "needs the folder" in cli("watch", "--status").err


@pytest.mark.parametrize(
    ("script", "told", "remark", "undone"),
    [
        ("true", "It succeeded.", "", "This stays done"),
        (
            "echo No tags; exit 3",
            "It failed. sh ended with status 3. No tags.",
            " (a call failed)",
            "This failed",
        ),
        (
            "kill $$",
            "It may have happened. sh was stopped by signal 15.",
            " (a call may have happened)",
            "This may have happened",
        ),
    ],
)
def test_a_journey_says_how_a_call_ended(watched, script, told, remark, undone):
    watched.put("inbox/tag.sh", f"{script}\n")
    watched.agent("inbox", 'call("tag", FILE)', "calls: {tag: sh tag.sh}")
    watched.drop("inbox/a.txt")
    assert f"! call tag a.txt\n      {told}\n" in status(watched, "a.txt")
    assert sections(watched)["Latest journeys"].endswith(f"inbox/a.txt{remark}")
    assert undone in cli("undo", watched.path, "--yes").said


def test_pending_with_a_folder_says_what_to_run():
    ran = subprocess.run([*SELFMOD, "pending", "desk/"], capture_output=True, text=True)
    assert ran.returncode == 2 and "selfmod watch DIR --status" in ran.stderr


def test_it_stores_nothing(watched):
    def stored():
        files = (path for folder in (watched.path, data_folder()) for path in folder.rglob("*"))
        return {
            path: rows(path) if path.suffix == ".sqlite" else path.read_bytes()
            for path in files
            if path.is_file() and path.suffix not in (".sqlite-shm", ".sqlite-wal")
        }

    def rows(path):
        with closing(sqlite3.connect(path)) as database:
            return list(database.iterdump())

    watched.agent("inbox", trust=False)
    watched.put("inbox/a.txt")
    before = stored()
    assert "inbox/a.txt" in status(watched) and stored() == before
    watched.trust("inbox")
    watched.once()
    before = stored()
    with Ledger().locked():
        assert "left as it is" in status(watched) and stored() == before


def test_status_and_undo_work_beside_a_daemon(watched):
    watched.agent("inbox", front="send_to: [../out]")
    watched.agent("out", program="def on_file(name):\n    print('move(FILE, \"done/\")')\n")
    assert "No daemon is watching" in status(watched)
    model = says('move(FILE, "../out/")')
    command = [*SELFMOD, "watch", watched.path, "--settle", "0", "--model", model]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as daemon:
        try:
            watched.put("a.txt").rename(watched.path / "inbox/a.txt")
            until(lambda: "out/done/a.txt" in status(watched))
            below = cli("watch", watched.path / "out", "--status").out
            assert f"A daemon is watching {watched.path}." in below
            assert cli("undo", watched.path, "--yes").status == 0
            watched.put("b.txt").rename(watched.path / "inbox/b.txt")
            until(lambda: "out/done/b.txt" in status(watched))
        finally:
            daemon.kill()
    assert watched.files() == {"inbox/a.txt", "out/done/b.txt"}
    assert "No daemon is watching" in status(watched) and "a.txt" in sections(watched)["Undone"]


def test_a_folder_of_agents_has_their_history(watched, monkeypatch):
    watched.chain().drop("inbox/a.txt", "4.50")
    monkeypatch.chdir(watched.path.parent)
    for written in ("desk", "desk/"):
        versions = json.loads(cli("log", written, "--json").out)["versions"]
        assert [version["number"] for version in versions] == [6, 5, 4, 3, 2, 1]
        assert [version["agent"] for version in versions[:3]] == ["receipts", "gallery", "inbox"]
    assert re.search(r"^5 .* gallery\n> Handle a.txt", cli("show", "desk/", "5").out)
    assert cli("log", "desk/", "--fact", "4.50").out.count("> Handle") == 1
    assert "no version 7" in cli("show", "desk/", "7").err


@pytest.mark.parametrize(
    "command",
    ["chat", "ask hello", "test", "run", "replay", "sync", "forget x", "grant", "schedule"],
)
def test_a_command_for_programs_says_what_a_folder_of_agents_takes(watched, command):
    watched.agent("inbox")
    name, *words = command.split()
    for folder, what in (("", "is a folder of agents"), ("inbox", "is a folder agent")):
        ran = cli(name, watched.path / folder, *words)
        assert ran.status == 2 and what in ran.err and "selfmod watch" in ran.err
