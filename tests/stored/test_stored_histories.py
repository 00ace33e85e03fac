"""Histories that the first release wrote are still read, taken back and shared."""

import pytest
from harness import git
from in_process import ALLOW_ALL, assert_sound, cli, copies_of, head
from scenes import Scene, assert_shows, ok

LISTS = "lists/program.py"
HERE, THERE = "here/program.py", "there/program.py"
PARTS = [f"part {number}" for number in range(1, 41)]


@pytest.fixture
def lists(tmp_path):
    return Scene("history-program", tmp_path)


@pytest.fixture
def desk(tmp_path):
    return Scene("history-workspace", tmp_path)


def kinds(scene, name):
    return " ".join(each["kind"] for each in scene.versions(name))


def mentioning(path, fact):
    """The numbers of the versions that `log --fact` finds."""
    lines = ok("log", path, "--fact", fact).splitlines()
    return sorted(int(line.split()[0]) for line in lines if line.endswith("  Ada"))


def test_a_programs_log(lists):
    assert kinds(lists, LISTS) == "new turn turn undo undo turn hand-edit run import mcp git"
    versions = lists.versions(LISTS)
    assert versions[-1]["commit"].startswith("a4b8e37")
    assert (versions[1]["request"], versions[1]["notes"]) == ("add tea", ["It is on the list."])
    assert_shows(versions[3]["request"], "Undo", "Bob has a new number")
    assert_shows("\n".join(versions[5]["changes"]), '"part 1"', '"part 30"', "10 more")
    assert (versions[7]["tool_call"], versions[9]["model"]) == ('buy "olive oil"', "mcp:editor")


@pytest.mark.parametrize(
    ("fact", "numbers"),
    [
        ("555-0000", [3, 4, 5]),
        ("part 12", [6]),
        ("part 37", [6]),  # which the summary leaves out
        ("zoë", [7]),
        ("Emma", [9]),
        ("Be brief", [11]),
    ],
)
def test_the_versions_that_mention_a_fact(lists, fact, numbers):
    assert mentioning(lists / LISTS, fact) == numbers


def test_show(lists):
    assert_shows(ok("show", lists / LISTS, "7"), "Edited by hand", "Zoë", "555-7777")
    assert_shows(ok("show", lists / LISTS, "6"), "add forty parts", "part 40")
    assert '"555-1234"' in cli("show", lists / LISTS, "4", "--file").out
    assert '"555-0000"' in cli("show", lists / LISTS, "5", "--file").out


@pytest.mark.parametrize(
    ("number", "name", "value"),
    [
        (2, "groceries", ["apples", "milk", *PARTS, "olive oil"]),
        (5, "phones", {"Bob": "555-1234", "Zoë": "555-7777"}),
        (6, "groceries", ["apples", "milk", "tea", "olive oil"]),
        (7, "phones", {"Bob": "555-0000"}),
        (10, "steps", [1, 2, 3, 4, 5, 6, 7, 8]),
    ],
)
def test_an_old_version_is_undone(lists, number, name, value):
    ok("undo", lists / LISTS, number, *ALLOW_ALL)
    assert lists.value(LISTS, name) == value
    assert kinds(lists, LISTS).endswith(" git undo")
    assert_sound(lists / LISTS)


def test_a_version_that_was_undone_and_redone_can_be_undone_again(lists):
    ok("undo", lists / LISTS, "3", "--yes")
    assert lists.value(LISTS, "phones")["Bob"] == "555-1234"


def test_a_merged_history_goes_on(tmp_path):
    scene = Scene("history-sync", tmp_path)
    assert kinds(scene, HERE) == "new turn turn turn sync"
    assert 3 in mentioning(scene / HERE, "rice")
    ok("sync", scene / HERE)
    assert head(scene / HERE).startswith("011f033")
    ok("undo", scene / HERE, "3", "--yes")
    ok("sync", scene / HERE)
    assert scene.value(HERE, "groceries") == ["apples", "milk", "tea", "jam"]
    assert git(scene / "remote.git", "rev-parse", "main").strip() == head(scene / HERE)


def test_the_synced_ref_tells_that_the_remote_was_set_back(tmp_path):
    scene = Scene("history-sync", tmp_path)
    git(scene / "remote.git", "update-ref", "refs/heads/main", "6589765")
    ran = cli("sync", scene / HERE)
    assert ran.status == 3 and "loss" in ran.said, ran.said


def test_a_history_with_a_forget(tmp_path):
    scene = Scene("history-forget", tmp_path)
    assert kinds(scene, HERE) == "new turn sync"  # the others no longer change the file
    assert mentioning(scene / HERE, "555-6666") == []
    assert mentioning(scene / HERE, "rice") == [3]
    ok("undo", scene / HERE, "2", "--yes")
    assert scene.value(HERE, "groceries") == ["apples", "milk", "rice"]


def test_a_forget_reaches_the_other_computer(tmp_path):
    scene = Scene("history-forget", tmp_path)
    assert copies_of("555-6666", scene / "there")
    ok("sync", scene / THERE, "--allow", "loss")
    assert scene.value(THERE, "groceries") == ["apples", "milk", "tea", "rice", "jam"]
    assert copies_of("555-6666", scene / "there", scene / "remote.git") == []


def test_an_absorbed_version_is_not_taken_for_a_new_one(tmp_path):
    scene = Scene("history-forget", tmp_path)
    ok("undo", scene / HERE, "3", "--yes")
    ok("sync", scene / HERE)
    ok("sync", scene / THERE, "--allow", "loss")
    assert scene.value(THERE, "groceries") == ["apples", "milk", "tea", "jam"]


def test_a_workspaces_log(desk):
    assert kinds(desk, "desk") == "new turn turn turn hand-edit turn undo undo repair"
    assert desk.versions("desk")[-1]["commit"].startswith("6ed44d0")
    assert mentioning(desk / "desk", "see the dentist") == [2, 7, 8]
    shown = ok("show", desk / "desk", "3")
    assert_shows(shown, "file the trip", "docs/trips/lisbon.md", "An old note.")
    assert "docs/private plans.md" in ok("show", desk / "desk", "4")


@pytest.mark.parametrize(
    ("number", "files"),
    [
        (3, {"docs/trip.md": "Lisbon in May.\n", "docs/old.md": "An old note.\n"}),
        (4, {"docs/private plans.md": "A surprise party.\n"}),  # from the trash
        (5, {"SOUL.md": "Be brief.\n"}),
        (6, {"docs/private.md": "PIN hint: blue.\n"}),  # likewise
        (9, {"docs/todo.md": "- call Kim\n- see the dentist\n"}),
    ],
)
def test_a_workspaces_old_version_is_undone(desk, number, files):
    ok("undo", desk / "desk", number, *ALLOW_ALL)
    assert {name: desk.text(f"desk/{name}") for name in files} == files
    assert git(desk / "desk", "status", "--porcelain") == "?? .gitignore\n"


def test_the_mark_of_an_ignored_file_guards_a_later_edit(desk):
    (desk / "desk/docs/private.md").write_text("PIN hint: red.\n")
    assert cli("undo", desk / "desk", "6", *ALLOW_ALL).status == 1
    assert desk.text("desk/docs/private.md") == "PIN hint: red.\n"


def test_an_agents_log(tmp_path):
    scene = Scene("agent", tmp_path)
    assert kinds(scene, "desk/inbox") == "new new run run run run"
    assert_shows(ok("show", scene / "desk/inbox", "3"), "../out/bill.txt", "enter 7.40")
    assert mentioning(scene / "desk/inbox", "spam.txt") == [2, 4]  # 2 has it in its code


def test_an_agents_move_and_removal_are_undone(tmp_path):
    scene = Scene("agent", tmp_path)
    said = ok("undo", scene / "desk/inbox", "3", "--yes")
    assert "withdraw what is not yet done: ask ../books: enter 7.40" in said
    assert "enter 7.40" not in ok("pending")
    ok("undo", scene / "desk", "note.txt", "--yes")
    assert scene.value("desk/inbox/program.py", "seen") == []
    ok("undo", scene / "desk/inbox", "4", "--yes")
    assert scene.text("desk/inbox/bill.txt") == "7.40 for lunch\n"
    assert scene.text("desk/inbox/spam.txt") == "Buy now.\n"
    assert not (scene / "desk/out/bill.txt").exists()
