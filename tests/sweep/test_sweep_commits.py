"""What makes an item due besides its time: a commit, or being asked for by id."""

import os
import shutil

import pytest
from harness import git
from sweeps import KEEP, KIM, Box, close

from selfmod.git.lock import claimed
from selfmod.state.records import Records

FILES = dict.fromkeys(
    ["src/export.py", "src/other.py", "docs/my guide.md", "Makefile", "test"], "It is mended.\n"
)


@pytest.fixture
def box(tmp_path, monkeypatch):
    box = Box(tmp_path, monkeypatch)
    box.commit(FILES)
    return box


@pytest.mark.parametrize(
    ("text", "replies", "change"),
    [
        ("See src/export.py:12.", [KEEP], {"src/export.py": "x"}),
        ("In `export.py`.", [KEEP], {"src/export.py": None}),
        (r'File "C:\app\src\export.py", line 3', [KEEP], {"src/export.py": "x"}),
        ("https://x.example/a/b/blob/main/src/export.py#L3", [KEEP], {"src/export.py": "x"}),
        ("All of docs/ is old.", [KEEP], {"docs/new.md": "x"}),
        ("Add a CHANGES.md", [KEEP], {"CHANGES.md": "x"}),
        ("Add a `.flake8`.", [KEEP], {".flake8": "x"}),
        ("The Makefile fails a test.", [KEEP], {"Makefile": "x"}),
        ("Read my guide.md", [KEEP], {"docs/my guide.md": "x"}),
        ("Slow.", [KEEP | {"reason": "export.py still sorts."}], {"src/export.py": "x"}),
        ("Slow.", [{"read": "src/export.py"}, KEEP], {"src/export.py": "x"}),
        ("Slow.", [close("mended", "./Makefile", confidence="low")], {"Makefile": "x"}),
    ],
)
def test_a_commit_to_what_is_named_makes_it_due_once(box, text, replies, change):
    box.put("a", text, [*replies, KEEP])
    box.review()
    box.commit({"src/other.py": "x", "test": "x"}, "Shut a window")
    assert box.found() == {}
    box.commit(change, "The cause")
    assert box.found() == {"touched_by_commit": ["a"]}
    cause = f"touches {next(iter(change))}: The cause"
    assert cause in box.json("schedule")["due"][0]["why"] and cause in box.do("audit").out
    assert (box.review(), box.review()) == (["a"], [])
    assert cause in box.calls[-1][2] and "a window" not in box.calls[-1][2]


@pytest.mark.parametrize(
    ("message", "due"),
    [
        ("Sort less\n\nFixes #12.", ["12"]),
        ("See issue 12 and export-crash", ["12", "export-crash"]),
        ("Closes dark", ["dark"]),
        ("Fix 12 dark colours, as in other/repo#12 and #123", []),
    ],
)
def test_so_does_a_message_that_names_the_item(box, message, due):
    for item in ("12", "export-crash", "dark"):
        box.put(item)
    box.review()
    box.commit({}, message)
    assert box.review() == due


def test_a_commit_is_something_new_for_a_close_and_outdates_one(box):
    box.put("a", "export.py is fixed now.")
    box.review()
    box.commit({"src/export.py": "x"})
    box.rules["a"] = close()
    box.review()
    box.commit({"src/export.py": "y"}, "Revert it")
    assert box.apply() == [] and "Revert it" in box.reasons["a"] and "Revert it" in box.readme()
    box.review()
    assert box.apply() == ["a"]


def test_a_rebase_is_no_news(box):
    box.commit({"src/export.py": "x"}, "Begin on #1")
    box.put("1", "export.py fails.")
    box.review()
    git(box.checkout, *KIM, "commit", "--amend", "-m", "Start on #1")
    assert box.found() == {}


def test_a_fresh_shallow_clone_makes_due_only_what_has_changed(box):
    box.put("a", "export.py fails.")
    box.put("b", "other.py fails.")
    box.review()
    box.commit({"src/export.py": "x"})
    origin = box.checkout.rename(box.root.parent / "origin")
    git(origin, "clone", "--depth=1", f"file://{origin}", str(box.checkout))
    assert box.review() == ["a"]


def test_a_subfolder_and_a_sweep_that_is_kept_in_the_same_repository(box):
    shutil.rmtree(box.checkout / ".git")
    top = box.root.parent
    git(top, "init")

    def commit(message, *paths):
        git(top, "add", *paths)
        git(top, *KIM, "commit", "-m", message)

    commit("Begin", "code")
    box.put("1", "src/export.py and README.md are wrong.")
    box.review()
    commit("Review #1", "sweep/items", "sweep/README.md", "inbox")
    assert box.found() == {}
    box.write({"src/export.py": "x"})
    commit("Work", "code")
    assert box.review() == ["1"]


def test_the_subject_of_a_commit_to_a_local_only_file_is_not_told(box):
    box.put("a", "notes.md is old.")
    box.review()
    box.commit({"notes.md": "selfmod: local-only\nZelda"}, "Add Zelda")
    assert box.review() == ["a"] and "Zelda" not in box.calls[-1][2]


def test_a_damaged_repository_is_reported(box):
    box.put("a")
    (box.checkout / ".git/HEAD").write_text("junk")
    assert "The checkout" in box.do("audit").out and box.review() == ["a"]


def test_review_takes_ids_wherever_they_stand(box):
    for item in ("1", "2", "3", "-4"):
        box.put(item)
    assert box.review("#1", "1") == ["1"]
    assert box.review("1", "--model", "one", "2", "--workers", "1", "--", "-4") == ["-4", "1", "2"]
    with pytest.raises(SystemExit):
        box.review("1", "--wrokers")


def test_ids_are_reviewed_while_another_process_sweeps(box):
    box.put("1")
    box.put("2")
    with claimed(Records(box.root).folder / "reviewing.lock"):
        assert box.review() == [] and "already sweeping" in box.last.err
        assert box.do("run", "--model", "one").status == 2
        assert box.review("2") == ["2"]


@pytest.mark.parametrize(("item", "cause"), [("9", "no item 9"), ("#2", "#2 is not open")])
def test_an_unknown_or_closed_id_is_refused_before_any_review(box, item, cause):
    box.put("1")
    box.put("2", reply=close())
    box.review()
    box.apply()
    assert box.review("1", item) == [] and cause in box.last.err and box.last.status == 2


def test_asking_again_closes_only_on_something_new(box):
    box.put("a")
    box.review()
    for reply in (close(), close("It is mended.", "src/export.py")):
        box.rules["a"] = reply
        assert box.review("a") == ["a"] and "Nothing is new" in box.last.out
    os.utime(file := box.checkout / "src/export.py", (file.stat().st_mtime + 600,) * 2)
    box.review("a")
    assert box.apply() == ["a"]
