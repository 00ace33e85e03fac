"""Nothing that a sweep reads or keeps is left out, or passed on, without a word."""

import os
import shutil

import pytest
from harness import git, load
from sweeps import KEEP, Box, Reviewer, close

from selfmod.sweep.sources import folder

MARK = "<!-- selfmod: local-only -->"


@pytest.fixture
def box(tmp_path, monkeypatch):
    box = Box(tmp_path, monkeypatch)

    def choose(name, *_):
        reviewer = Reviewer(box, name)
        reviewer.info = type(reviewer.info)(**vars(reviewer.info) | {"stays_local": name == "here"})
        return reviewer

    monkeypatch.setattr("selfmod.sweep.reviewer.choose_model", choose)
    return box


def searched(box, words):
    box.put("a", reply=[{"search": words}, KEEP])
    box.review()
    return box.calls[-1][2]


def stand_in_git(tmp_path, monkeypatch, refused):
    (script := tmp_path / "bin" / "git").parent.mkdir()
    script.write_text(
        f'#!/bin/sh\ncase "$*" in *{refused}*) echo "error: not here" >&2; exit 129;; esac\n'
        f'exec {shutil.which("git")} "$@"\n'
    )
    script.chmod(0o755)
    monkeypatch.setenv("PATH", f"{script.parent}:{os.environ['PATH']}")


def test_a_journal_saved_without_its_last_newline_keeps_that_step(box):
    box.put("a", reply=close())
    box.review()
    box.apply()
    box.do("undo", "a")
    journal = box.root / "journal.jsonl"
    journal.write_text(before := journal.read_text().rstrip())
    assert box.do("undo", "a").status == 2
    box.put("b", reply=close())
    box.review()
    assert box.apply() == ["b"] and journal.read_text().startswith(f"{before}\n{{")


def test_lines_are_found_with_a_git_that_has_no_max_count(box, tmp_path, monkeypatch):
    stand_in_git(tmp_path, monkeypatch, "--max-count")
    (box.checkout / "cli.py").write_text("a needle\n")
    assert "cli.py:1: a needle" in searched(box, "needle")


def test_a_search_that_fails_is_not_an_empty_one(box, tmp_path, monkeypatch):
    stand_in_git(tmp_path, monkeypatch, "grep")
    assert "could not be looked up. error: not here" in searched(box, "needle")


def test_a_search_with_no_match_is_no_failure(box):
    (box.checkout / "cli.py").write_text("hay\n")
    assert "Nothing was found." in searched(box, "needle")


def test_a_tracked_file_is_searched_though_it_is_ignored(box):
    (box.checkout / "built.js").write_text("a needle\n")
    (box.checkout / ".gitignore").write_text("*.js\n")
    git(box.checkout, "init")
    git(box.checkout, "add", "-f", "built.js")
    assert "built.js:1: a needle" in searched(box, "needle")


def test_a_checkout_may_be_a_folder_of_a_repository(box, tmp_path):
    (box.checkout / "cli.py").write_text("a needle\n")
    git(tmp_path, "init")
    git(tmp_path, "add", "code")
    assert "\ncli.py:1: a needle" in searched(box, "needle")


def test_a_search_says_what_it_leaves_out(box):
    for number in range(20):
        (box.checkout / f"needle{number}.py").write_text("a needle\n" * 5)
        box.put(f"b{number}", "A needle.")
    box.put("a", reply=[{"search": "needle"}, KEEP])
    box.review()
    seen = [text for _, item, text in box.calls if item == "a"][-1]
    for left_out in (
        "12 more items",
        "8 more files",
        "more lines of needle0.py",
        "more lines match",
    ):
        assert left_out in seen


def test_notes_that_were_not_read_whole_stop_the_close(box):
    box.put("a")
    box.review()
    box.edit("items/a.md", "## Notes", f"## Notes\n{'Background. ' * 600}\nDo not close this.")
    box.rules["a"] = close()
    box.review()
    assert box.apply() == [] and "not read whole" in box.record("a").read_text()


def test_no_item_that_a_close_names_is_overlooked(box):
    box.put("1", reply=close(comment=" ".join(f"#{n}" for n in (*range(100, 120), 2))))
    box.put("2", reply=close())
    box.review()
    assert box.apply() == ["2"]


def test_equal_entries_are_not_closed_as_one(tmp_path, monkeypatch):
    (program := tmp_path / "todo.py").write_text('todos = ["fixed now", "fixed now"]\n')
    box = Box(tmp_path, monkeypatch, f"program:{program}")
    [item] = box.found()["never_reviewed"]
    box.rules[item] = close()
    box.review()
    assert box.apply() == [] and "2 equal entries" in box.reasons[item]
    assert load(program.read_text())["todos"] == ["fixed now"] * 2


def test_an_entry_that_is_marked_done_is_no_item(tmp_path, monkeypatch):
    todos = [{"what": "gate", "done": True}, {"what": "roof", "done": None}]
    (program := tmp_path / "todo.py").write_text(f"todos = {todos}\n")
    assert len(Box(tmp_path, monkeypatch, f"program:{program}").found()["never_reviewed"]) == 1


def test_undo_does_not_guess_among_files_of_one_name(box):
    (done := box.inbox / "done").mkdir()
    (done / "a.txt").write_text("An older one.")
    (done / "a (1st draft).txt").write_text("Another file.")
    box.put("a", reply=close())
    box.review()
    box.apply()
    (done / "a (2).txt").write_text("Edited since.")
    assert "a (2).txt or a.txt" in box.do("undo", "a").err and box.open_items() == []
    (done / "a.txt").unlink()
    assert box.do("undo", "a").status == 0
    assert (box.inbox / "a.txt").read_text() == "Edited since."


@pytest.mark.parametrize("name", ["AGENTS.md", "prompts/review-prompt.md", "items/a.md"])
def test_local_only_instructions_and_notes_are_not_sent(box, name):
    box.put("a")
    box.review()
    with (box.root / name).open("a") as file:
        file.write(f"\n{MARK}\nZelda pays late.\n")
    assert box.review() == [] and "local-only" in box.last.said
    assert box.review("--model", "here") == ["a"] and "Zelda" in box.calls[-1][2]


@pytest.mark.parametrize("look", [{"read": "private.md"}, {"search": "pays"}, {"read": "b"}])
def test_what_a_review_learnt_from_a_local_only_file_stays_here(box, monkeypatch, look):
    posted = []
    monkeypatch.setattr(folder._FolderWriter, "comment", lambda _, item, text: posted.append(text))
    (box.checkout / "private.md").write_text(f"{MARK}\nZelda pays late.\n")
    box.put("b", f"{MARK}\nZelda pays late.\n")
    told = {"reason": "Zelda pays late.", "comment": "Zelda pays late."}
    box.put("a", reply=[look, KEEP | told])
    box.put("c", reply=[look, close(**told), close(**told)])
    box.review("--model", "here")
    assert box.apply() == ["c"] and posted and "Zelda" not in posted[0]
    assert "Zelda" in (box.root / "closed/c.md").read_text()

    box.put("a", "It has changed.", KEEP | told)  # this one learns it from the earlier review
    box.review("--model", "here")
    box.rules["a"] = KEEP
    assert box.review() == ["a"] and "Zelda" not in box.calls[-1][2]
    assert "2 earlier reviews" in box.calls[-1][2]


def test_a_mark_counts_though_it_lies_past_what_is_read(box):
    text = "Zelda pays late.\n" * 130_000 + f"{MARK}\n"
    (box.checkout / "long.md").write_text(text)
    box.put("a", text)
    box.put("b", reply=[{"read": "long.md"}, KEEP])
    assert box.review() == ["b", "b"] and "Zelda" not in box.calls[-1][2]


def test_the_prompt_names_each_local_only_text_that_it_draws_on(box, monkeypatch):
    marks, complete = [], Reviewer.complete
    monkeypatch.setattr(
        Reviewer,
        "complete",
        lambda model, prompt: marks.append(prompt.local_only) or complete(model, prompt),
    )
    (box.checkout / "private.md").write_text(MARK)
    box.put("a", MARK, [{"read": "private.md"}, KEEP, KEEP])
    box.review("--model", "here")
    box.edit("AGENTS.md", "Age is", f"{MARK}\nAge is")
    box.review("--model", "here")
    instructions = "AGENTS.md or prompts/review-prompt.md"
    assert marks == [{"a"}, {"a", "private.md"}, {"a", "The record of a", instructions}]
