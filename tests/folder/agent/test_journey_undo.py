"""One undo takes back a file's whole journey, or none of it."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest
from harness import git
from in_process import cli
from watched_folder import DYING, WatchedFolder, until

from selfmod.folder.agent.ledger import Ledger
from selfmod.paths import data_folder
from selfmod.turn import pending

AT_THE_END = {"receipts/entered/a.txt", "gallery/index.md"}


@pytest.fixture
def watched(tmp_path):
    return WatchedFolder(tmp_path / "desk")


def undo(watched, *words, folder=""):
    ran = cli("undo", watched.path / folder, *words, "--yes")
    assert ran.status == 0, ran.said
    return ran.said


def versions(watched):
    return json.loads(cli("log", watched.path, "--json").out)["versions"]


def index(watched):
    return (watched.path / "gallery/index.md").read_text().split()


@pytest.mark.parametrize("folder", ["", "inbox", "gallery", "receipts"])
def test_it_is_undone_from_any_of_its_folders_and_waits_for_a_touch(watched, folder):
    assert watched.chain().drop("inbox/a.txt", "4.50") == 4
    said = undo(watched, folder=folder)
    assert '- entries: "4.50"' in said and "Undo the journey of" in said
    assert (watched.files(), watched.entries()) == ({"inbox/a.txt"}, [])
    assert watched.once() == 0
    (watched.path / "inbox/a.txt").touch()
    assert watched.once() == 4
    assert (watched.files(), watched.entries()) == (AT_THE_END, ["4.50"])


def test_a_journey_is_named_by_a_file_or_a_version_and_later_ones_stay(watched):
    watched.chain()
    for name in "abcd":
        watched.drop(f"inbox/{name}.txt", name)
    undo(watched, "receipts/entered/b.txt")
    assert (watched.entries(), index(watched)) == (["a", "c", "d"], ["a.txt", "c.txt", "d.txt"])
    [version] = (
        found
        for found in versions(watched)
        if (found["agent"], found["request"]) == ("gallery", "Handle c.txt")
    )
    undo(watched, version["number"])
    assert (watched.entries(), index(watched)) == (["a", "d"], ["a.txt", "d.txt"])
    assert "Nothing is left to undo" in undo(watched, version["commit"][:7])
    undo(watched)
    assert (watched.entries(), index(watched)) == (["a"], ["a.txt"])
    undo(watched)
    assert watched.files() == {f"inbox/{name}.txt" for name in "abcd"}
    assert "No journey in" in cli("undo", watched.path, "--yes").err
    assert "Nor has a file" in cli("undo", watched.path, "e.txt", "--yes").err
    assert "--to is for one agent" in cli("undo", watched.path, "--to", "1").err


def test_an_undo_is_undone_whole_and_can_be_made_again(watched):
    watched.chain().drop("inbox/a.txt", "4.50")
    for _ in range(2):
        undo(watched)
        assert (watched.files(), watched.entries()) == ({"inbox/a.txt"}, [])
        assert "Redo the journey" in undo(watched, versions(watched)[0]["number"])
        assert (watched.files(), watched.entries()) == (AT_THE_END, ["4.50"])
        assert index(watched) == ["a.txt"]
    assert watched.drop("inbox/b.txt", "4.50") == 0


def test_after_a_redo_the_file_is_finished_or_goes_on_its_way(watched):
    def redo():
        undo(watched)
        assert "Redo the journey" in undo(watched, versions(watched)[0]["number"])
        assert "Undone" not in cli("watch", watched.path, "--status").out

    watched.chain().drop("inbox/a.txt", "a")
    redo()
    (watched.path / "receipts/entered/a.txt").touch()
    assert watched.once() == 0 and "copy" not in watched.said
    cli("folder", "trust", watched.path / "receipts", "--revoke")
    watched.drop("inbox/b.txt", "b")
    redo()
    watched.trust("receipts")
    assert watched.once() == 2 and watched.entries() == ["a", "b"]
    undo(watched)
    assert "inbox/b.txt" in watched.files() and watched.entries() == ["a"]


def test_the_log_keeps_undos_in_order_within_one_second(watched, monkeypatch):
    watched.chain().drop("inbox/a.txt", "a")
    for name in "GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE":
        monkeypatch.setenv(name, f"{int(time.time()) + 60} +0000")
    undo(watched)
    watched.drop("inbox/b.txt", "b")
    assert versions(watched)[0]["request"] == "Handle b.txt"
    undo(watched)
    assert [version["agent"] for version in versions(watched)[:3]] == [
        "inbox",
        "gallery",
        "receipts",
    ]


def test_a_name_that_is_also_a_version_is_refused(watched):
    watched.chain().drop("inbox/9", "nine")
    watched.drop("inbox/a.txt", "a")
    ran = cli("undo", watched.path, "9", "--yes")
    assert ran.status == 2 and "./9 for the file" in ran.err
    undo(watched, "./9")
    assert watched.entries() == ["a"]


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("at 9.14\u202fAM  b.txt", "at 9.14\u202fAM  b.txt"),
        ("a\n- b.txt", r"a\n- b.txt"),
        ("a\x1b[31m.txt", r"a\x1b[31m.txt"),
    ],
)
@pytest.mark.parametrize("is_from_format_1", [False, True])
def test_an_odd_name_stays_on_its_line_and_is_taken_as_shown(
    watched, name, shown, is_from_format_1
):
    watched.chain().drop(f"inbox/{name}", "a")
    if is_from_format_1:
        as_format_1()
    assert f"inbox/{shown} -> gallery/{shown}" in cli("watch", watched.path, "--status").out
    assert f"~ receipts/entered/{shown} moves to inbox/{shown}\n" in undo(watched, shown)
    assert (watched.files(), watched.entries()) == ({f"inbox/{name}"}, [])


def test_with_no_approval_it_is_pending_as_one_proposal(watched):
    watched.chain().drop("inbox/a.txt", "4.50")
    assert cli("undo", watched.path).status == 3 and watched.files() == AT_THE_END
    [identifier], listed = pending.identifiers(), cli("pending").out
    assert "receipts/entered/a.txt moves to inbox/a.txt" in listed and '"4.50"' in listed
    assert cli("pending", "approve", identifier).status == 0
    assert (watched.files(), watched.entries(), pending.identifiers()) == ({"inbox/a.txt"}, [], [])


@pytest.mark.parametrize(
    ("path", "old", "new", "cause"),
    [
        ("books/program.py", "4.50", "5.40", "refused by books/program.py"),
        ("gallery/index.md", "a.txt", "a cafe", "index.md has changed since"),
        ("receipts/entered/a.txt", "4.50", "mine", "entered/a.txt has changed since"),
    ],
)
def test_nothing_changes_if_any_part_is_in_the_way(watched, path, old, new, cause):
    watched.chain().model.rules["books"] = 'entries.append({"shop": "cafe", "total": "4.50"})'
    watched.drop("inbox/a.txt", "4.50")
    watched.put(path, (watched.path / path).read_text().replace(old, new))
    before = watched.entries(), versions(watched)
    ran = cli("undo", watched.path, "--yes")
    assert ran.status == 1 and cause in ran.err
    assert (watched.entries(), versions(watched)) == before and watched.files() == AT_THE_END


def test_an_entry_that_was_undone_by_hand_is_not_undone_twice(watched):
    watched.chain().drop("inbox/a.txt", "4.50")
    undo(watched, folder="books")
    watched.put("books/program.py", 'entries = ["4.50"]\n')
    assert "undone already" in undo(watched)
    assert (watched.files(), watched.entries()) == ({"inbox/a.txt"}, ["4.50"])


def test_an_entry_that_was_replaced_by_hand_stays_and_is_named(watched):
    watched.chain().drop("inbox/a.txt", "4.50")
    watched.put("books/program.py", 'entries = ["5.40"]\n')
    assert "has since been removed or replaced" in undo(watched)
    assert (watched.files(), watched.entries()) == ({"inbox/a.txt"}, ["5.40"])


def test_entries_that_build_on_each_other_go_together(watched):
    watched.chain('ask("../books", "one")\nask("../books", "two")')
    watched.put("books/program.py", "entries = []\ntotal = 0\n")
    watched.model.rules["books"] = "total += 1\nentries.append(total)"
    watched.drop("inbox/a.txt")
    assert watched.entries() == [1, 2]
    undo(watched, "--allow", "loss")
    assert (watched.path / "books/program.py").read_text() == "entries = []\ntotal = 0\n"


def test_a_pending_request_is_withdrawn(watched):
    watched.chain().model.rules["books"] = "def total():\n    print(1)"
    watched.drop("inbox/a.txt")
    assert len(pending.identifiers()) == 1
    assert "withdraw what is not yet done: ask" in undo(watched)
    assert (watched.files(), pending.identifiers()) == ({"inbox/a.txt"}, [])


def test_an_undo_while_the_daemon_works_on_the_request_withdraws_it(watched, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("selfmod.daemon.worker.Worker.deliver_effects", lambda *_: None)
        watched.chain().drop("inbox/a.txt")
    watched.model.rules["books"] = lambda _: undo(watched) and "entries.append(1)"
    assert watched.once() == 1 and "undone meanwhile" in watched.said
    assert (watched.files(), watched.entries(), watched.once()) == ({"inbox/a.txt"}, [], 0)


def test_a_request_that_was_saved_just_before_a_crash_is_taken_back_and_not_made_again(
    watched, monkeypatch
):
    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "end_effect", lambda *_: None)
        watched.chain().drop("inbox/a.txt", "a")
    assert "withdraw" not in undo(watched)
    assert (watched.once(), watched.entries()) == (0, [])
    undo(watched, versions(watched)[0]["number"])
    assert watched.entries() == ["a"]


def test_an_undo_during_an_agents_turn_ends_the_journey(watched):
    watched.chain(lambda _: undo(watched) and 'ask("../books", "x")')
    watched.drop("inbox/a.txt")
    assert (watched.files(), watched.entries(), watched.once()) == ({"inbox/a.txt"}, [], 0)


def test_on_files_data_goes_and_a_call_stays_done_though_it_changed_the_file(watched):
    watched.put("inbox/tag.sh", 'echo tagged >> "$1"\n')
    reply = 'call("tag", FILE); move(FILE, "done/")'
    program = f"entries = []\ndef on_file(name):\n    entries.append(name)\n    print({reply!r})\n"
    watched.agent("inbox", front="calls: {tag: sh tag.sh}", program=program)
    watched.drop("inbox/a.txt", "photo ")
    assert "This stays done: call tag" in undo(watched, folder="inbox")
    assert watched.entries("inbox") == []
    assert (watched.path / "inbox/a.txt").read_text() == "photo tagged\n"


def test_a_call_does_not_start_while_an_undo_withdraws_it(watched, monkeypatch):
    watched.put("inbox/note.sh", "touch ../called\n")
    watched.agent("inbox", 'call("note"); move(FILE, "done/")', "calls: {note: sh note.sh}")
    with monkeypatch.context() as patch:
        patch.setattr("selfmod.daemon.worker.Worker.deliver_effects", lambda *_: None)
        watched.drop("inbox/a.txt")
    daemon, is_held_up = threading.Thread(target=watched.once), threading.Event()
    locked, begin_undo = Ledger.locked, Ledger.begin_undo

    def noticed(ledger):
        if threading.current_thread() is daemon:
            is_held_up.set()
        return locked(ledger)

    def beside_the_daemon(*arguments):
        daemon.start()
        until(lambda: is_held_up.is_set() or not daemon.is_alive())
        begin_undo(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(Ledger, "locked", noticed)
        patch.setattr(Ledger, "begin_undo", beside_the_daemon)
        assert "withdraw what is not yet done: call note" in undo(watched)
        daemon.join()
    assert watched.files() == {"inbox/a.txt", "inbox/note.sh"}
    assert "It was withdrawn." in cli("watch", watched.path, "a.txt", "--status").out
    assert "stays withdrawn: call note" in undo(watched, versions(watched)[0]["number"])
    assert "stays done" not in undo(watched)


def test_it_follows_a_rename_and_steps_round_names_that_are_taken(watched):
    watched.chain().drop("inbox/a.txt", "4.50")
    (watched.path / "receipts/entered/a.txt").rename(watched.path / "receipts/cafe.txt")
    watched.put("gallery/a.txt", "4.50")
    assert watched.drop("inbox/a.txt", "4.50") == 0
    undo(watched, "cafe.txt")
    assert watched.files() == {"inbox/a.txt", "inbox/a (2).txt", "gallery/a.txt"}
    assert (watched.entries(), watched.once()) == ([], 0)


def test_what_an_agent_made_of_the_file_is_part_of_its_journey(watched):
    watched.chain().model.rules["inbox"] = 'write("../gallery/note.txt", "4.50")'
    watched.drop("inbox/a.txt")
    assert watched.entries() == ["4.50"]
    undo(watched, "a.txt")
    assert (watched.files(), watched.entries(), watched.once()) == ({"inbox/a.txt"}, [], 0)
    (watched.path / "inbox/a.txt").touch()
    assert watched.once() == 4


def test_a_parked_file_keeps_its_journey_when_it_is_tried_again(watched):
    watched.chain("print(1 / 0)").drop("inbox/a.txt")
    watched.once(), watched.once()
    assert "Parked" in watched.said
    watched.model.rules["receipts"] = 'ask("../books", "x")'
    watched.trust("receipts")
    assert watched.once() == 2
    undo(watched, folder="receipts")
    assert (watched.files(), watched.entries()) == ({"inbox/a.txt"}, [])


def test_journeys_move_with_their_folder(watched, tmp_path):
    watched.chain().drop("inbox/a.txt")
    moved = WatchedFolder(shutil.move(watched.path, tmp_path / "moved"))
    moved.trust("")
    undo(moved)
    assert (moved.files(), moved.entries()) == ({"inbox/a.txt"}, [])


def test_a_version_outside_any_journey_is_undone_alone(watched):
    watched.chain().drop("inbox/a.txt")
    text = (watched.path / "inbox/AGENT.md").read_text()
    watched.put("inbox/AGENT.md", f"{text}More.\n")
    watched.trust("inbox")
    undo(watched, git(watched.path / "inbox", "rev-parse", "HEAD").strip())
    assert (watched.path / "inbox/AGENT.md").read_text() == text and watched.files() == AT_THE_END


@pytest.mark.parametrize(
    "point",
    [
        "selfmod.folder.agent.ledger:Ledger begin_undo after",
        "selfmod.folder.agent.ledger:Ledger begin before",
        "selfmod.folder.files move after",
        "selfmod.folder.agent.ledger:Ledger end before",
        "selfmod.folder.agent.ledger:Ledger end after",
        "selfmod.folder.agent.ledger:Ledger end_undo before",
    ],
)
def test_after_a_crash_the_next_undo_finishes_it(watched, point):
    watched.chain().drop("inbox/a.txt", "a")
    watched.drop("inbox/b.txt", "b")
    command = [sys.executable, "-c", DYING, *point.split(), "undo", watched.path, "a.txt", "--yes"]
    assert subprocess.run(command, stdout=subprocess.DEVNULL).returncode == -9
    assert "Partly undone" in cli("watch", watched.path, "--status").out
    assert watched.once() == 0
    assert "finish the undo that was interrupted" in undo(watched)
    assert watched.files() == {"inbox/a.txt", "receipts/entered/b.txt", "gallery/index.md"}
    assert (watched.entries(), index(watched), watched.once()) == (["b"], ["b.txt"], 0)
    assert "Partly undone" not in cli("watch", watched.path, "--status").out


def as_format_1():
    """Take from the ledger all that its first format lacked."""
    with closing(sqlite3.connect(data_folder() / "ledger/ledger.sqlite")) as database:
        database.executescript(
            "DROP TABLE steps; DROP TABLE contents; DROP TABLE waits; DROP TABLE undos;"
            "DROP TABLE endings; DROP TABLE times;"
            "ALTER TABLE files DROP COLUMN journey; ALTER TABLE files DROP COLUMN is_exempt;"
            "PRAGMA user_version = 1;"
        )


def test_journeys_from_before_the_ledger_kept_them_are_found_in_the_histories(watched):
    watched.chain()
    for content in ("one", "two", "three"):
        watched.drop("inbox/a.txt", content)
    as_format_1()
    shown = cli("watch", watched.path, "a (2).txt", "--status").out
    assert shown.count("The journey of inbox/a.txt") == 1 and '+ entries: "two"' in shown
    undo(watched, "a (2).txt", folder="receipts")
    assert (watched.entries(), (watched.path / "inbox/a.txt").read_text()) == (
        ["one", "three"],
        "two",
    )
    os.remove(watched.path / "inbox/a.txt")
    as_format_1()
    assert (watched.drop("inbox/b.txt", "one"), watched.drop("inbox/c.txt", "two")) == (0, 4)


def test_an_old_file_that_stayed_in_place_is_known_and_can_be_handled_anew(watched):
    watched.chain('ask("../books", read(FILE))').drop("receipts/a.txt", "4.50")
    as_format_1()
    assert watched.drop("receipts/b.txt", "4.50") == 0
    undo(watched, "a.txt")
    assert watched.entries() == []
    (watched.path / "receipts/a.txt").touch()
    assert watched.once() == 2 and watched.entries() == ["4.50"]


def test_an_old_entry_that_cannot_be_told_from_another_stays_and_is_named(watched):
    watched.chain('ask("../books", "4.50")')
    watched.drop("inbox/a.txt")
    watched.model.rules["books"] = "pass"
    watched.drop("inbox/b.txt")
    as_format_1()
    assert "its entry cannot be found: ask" in undo(watched, "b.txt")
    assert watched.entries() == ["4.50"]
