"""A file that an agent has handled before is recognised, under any name."""

import os
import shutil
from itertools import pairwise

import pytest
from in_process import cli
from watched_folder import WatchedFolder


@pytest.fixture
def watched(tmp_path):
    return WatchedFolder(tmp_path / "desk")


def test_a_copy_is_left_in_any_agent_that_the_original_passed_through(watched):
    watched.chain().drop("inbox/a.txt", "4.50")
    os.remove(watched.path / "receipts/entered/a.txt")
    for name in ("inbox/a.txt", "inbox/sub/b.txt", "gallery/c.md", "receipts/a.txt"):
        assert watched.drop(name, "4.50") == 0 and name in watched.files()
        assert watched.said.count("It is a copy of a.txt") == 1
    assert watched.entries() == ["4.50"]


def test_a_copy_is_handled_only_when_its_name_asks_for_that(watched):
    watched.chain().drop("inbox/a.txt", "4.50")
    assert [watched.drop("inbox/b.txt", "4.50") for _ in range(2)] == [0, 0]
    assert '"(again)"' in watched.said
    (watched.path / "inbox/b.txt").rename(watched.path / "inbox/c.txt")
    assert watched.once() == 0
    (watched.path / "inbox/c.txt").rename(watched.path / "inbox/c (again).txt")
    assert watched.once() == 4 and watched.entries() == ["4.50", "4.50"]
    assert watched.drop("inbox/c (again).txt", "4.50") == 0
    (watched.path / "inbox/c (again).txt").rename(watched.path / "inbox/d (again).txt")
    assert watched.once() == 4


def test_a_finished_file_is_handled_once_more_when_its_name_asks_for_that(watched):
    watched.agent("inbox")
    watched.drop("inbox/a.txt")
    calls = []
    for old, new in pairwise(["a.txt", "b.txt", "b (again).txt", "c (again).txt"]):
        (watched.path / "inbox" / old).rename(watched.path / "inbox" / new)
        calls.append(watched.once())
    assert calls == [0, 1, 0]


def test_a_copy_from_upstream_stops_where_the_original_was_handled(watched):
    watched.chain().agent("other")
    watched.drop("receipts/a.txt", "4.50")
    assert watched.drop("inbox/b.txt", "4.50") == 2
    assert "receipts/b.txt" in watched.files() and watched.entries() == ["4.50"]
    assert [watched.drop(f"other/{name}", "4.50") for name in "cd"] == [1, 0]


def test_after_an_undo_the_content_is_new_again(watched):
    watched.chain().drop("inbox/a.txt", "4.50")
    watched.drop("inbox/b.txt", "4.50")
    assert cli("undo", watched.path, "--yes").status == 0
    assert "Its original was undone" in cli("watch", watched.path, "--status").out
    assert watched.drop("inbox/c.txt", "4.50") == 4
    (watched.path / "inbox/a.txt").touch()
    assert watched.once() == 0 and watched.entries() == ["4.50"]


def test_after_going_back_to_a_version_a_touch_has_the_file_handled(watched):
    watched.agent("inbox", 'move(FILE, "done/")')
    watched.drop("inbox/a.txt")
    assert cli("undo", watched.path / "inbox", "--to", "1", "--yes").status == 0
    (watched.path / "inbox/a.txt").touch()
    assert watched.once() == 1


def test_a_file_that_is_edited_back_has_changed_and_one_given_anothers_content_is_a_copy(watched):
    watched.agent("inbox")
    assert [watched.drop("inbox/a.txt", text) for text in ("one", "two", "one")] == [1, 1, 1]
    (watched.path / "inbox/a.txt").rename(watched.path / "inbox/b.txt")
    assert (watched.once(), watched.drop("inbox/b.txt", "two")) == (0, 1)
    assert [watched.drop("inbox/c.txt", text) for text in ("three", "one")] == [1, 0]


def test_equal_files_that_an_agent_writes_are_each_handled(watched):
    watched.chain().model.rules["inbox"] = 'write("../gallery/note.txt", "4.50")'
    watched.drop("inbox/a.txt")
    watched.drop("inbox/b.txt")
    assert watched.entries() == ["4.50", "4.50"]


def test_a_file_is_known_as_a_call_left_it_too(watched):
    watched.put("inbox/tag.sh", 'echo tagged >> "$1"\n')
    watched.agent("inbox", 'call("tag", FILE)', "calls: {tag: sh tag.sh}")
    watched.drop("inbox/a.txt", "photo ")
    assert watched.drop("inbox/b.txt", "photo ") == 0
    assert watched.drop("inbox/c.txt", "photo tagged\n") == 0


@pytest.mark.parametrize("size", [40_000_000, 300_000_000])
def test_a_large_file_is_known_by_its_content_and_not_its_time(watched, size):
    program = "entries = []\ndef on_file(name):\n    entries.append(name)\n    print('pass')\n"
    watched.agent("inbox", program=program)
    for name, ending, time in (("a", b"1", 1), ("b", b"1", 2), ("c", b"2", 1)):
        with watched.put(f"inbox/{name}", "start").open("r+b") as file:
            file.seek(size)
            file.write(ending)
        os.utime(file.name, (time, time))
        watched.once()
    assert watched.entries("inbox") == ["a", "c"]


def test_a_new_agent_in_an_old_ones_place_has_seen_nothing(watched):
    for _ in range(2):
        watched.agent("inbox", 'move(FILE, "done/")')
        assert watched.drop("inbox/a.txt") == 1
        shutil.rmtree(watched.path)
