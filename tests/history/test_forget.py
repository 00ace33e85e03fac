import os
import py_compile
import subprocess
import sys
import tempfile
from datetime import UTC, datetime

import pytest
from harness import ADD_EGGS, BASE, FULL, WITH_EGGS, Chat, git, says, selfmod
from in_process import assert_sound, cli, commit_by_hand, copies_of, head, tell

from selfmod.program.schedules import Reminder, editing
from selfmod.state.notifier import Notifier
from selfmod.state.records import Exchange, Records
from selfmod.turn.approval import Policy

SECRET = "zq4921"


@pytest.fixture
def secretive(chat):
    tell(
        chat,
        (f"my pin is {SECRET}", f'todos.append("pin {SECRET}")\n# HEY USER: Noted {SECRET}.'),
        ("add eggs", ADD_EGGS),
    )
    return chat


def forget(path, text=SECRET):
    return cli("forget", path, text, "--yes", "--allow", "loss")


def test_it_goes_from_everywhere_and_the_rest_stays(secretive, home):
    chat, folder = secretive, secretive.path.parent
    first = git(folder, "rev-parse", "HEAD~2")
    git(folder, "tag", "-a", "v1", "-m", f"With {SECRET}")
    git(folder, "branch", "side", "HEAD~")
    commit_by_hand(chat.path, f"{chat.text}# dropped {SECRET}\n")
    git(folder, "reset", "--hard", "HEAD~")
    commit_by_hand(chat.path, f"{chat.text}x = ({SECRET.upper()}\n", f"Broken {SECRET}")
    commit_by_hand(chat.path, chat.text.rpartition("x = (")[0], "Mended")
    waiting = chat.say('todos.append("mow")', request="mow", policy=Policy()).pending
    typed = Records(chat.path).input_history()
    typed.write_text(f"\n# 1\n+my pin\n+is {SECRET}\n\n# 2\n+add eggs\n")
    py_compile.compile(chat.path)
    ran = forget(chat.path)
    assert ran.status == 0
    assert (
        f'- todos: "pin {SECRET}"' in ran.out and f'pending proposal {waiting} ("mow")' in ran.out
    )
    assert copies_of(SECRET, folder, home) == []
    assert chat.text == WITH_EGGS == git(folder, "show", "v1:program.py")
    assert chat.subjects() == [
        "Forget something",
        "[forgotten]",
        "[forgotten]",
        "add eggs",
        "[forgotten]",
        "Start keeping program.py",
    ]
    assert git(folder, "rev-parse", "side~") == first
    assert typed.read_text() == "\n# 2\n+add eggs\n"
    assert_sound(chat.path)
    assert cli("undo", chat.path, "2", "--yes").status == 0 and chat.text == BASE


@pytest.mark.parametrize("leaves_a_link", [False, True])
def test_it_goes_from_what_was_kept_before_a_move(secretive, home, tmp_path, leaves_a_link):
    old = secretive.path
    secretive.say('todos.append("mow")', request="mow", policy=Policy())
    Records(old).remember(Exchange("my pin?", SECRET))
    with editing(old) as agenda:
        agenda.reminders.append(Reminder(f"change {SECRET}", Notifier(), datetime.now(UTC)))
    typed = Records(old).input_history()
    typed.write_text(f"\n# 1\n+is it {SECRET}\n\n# 2\n+add eggs\n")
    typed.with_name(".recent.json.123.tmp").write_text(SECRET)
    moved = old.parent.rename(tmp_path / "moved") / old.name
    if leaves_a_link:
        old.parent.symlink_to(moved.parent)
    ran = forget(moved)
    assert ran.status == 0 and f"1 line that you typed, from {old}" in ran.out
    assert copies_of(SECRET, moved.parent, home) == []
    assert "Nothing is pending" in cli("pending").out
    assert typed.read_text() == "\n# 2\n+add eggs\n"


def test_typed_lines_go_for_a_program_that_is_gone_and_stay_for_another(secretive, tmp_path):
    present = tmp_path / "present.py"
    present.write_text(BASE)
    kept, erased = Records(present).input_history(), Records(tmp_path / "gone.py").input_history()
    for file in (kept, erased):
        file.write_text(f"\n# 1\n+/log --fact {SECRET}\n")
    assert f"1 line that you typed, for {present}" in forget(secretive.path).out
    assert SECRET in kept.read_text() and erased.read_text() == ""


def test_a_proposal_under_a_path_that_is_used_again_is_named(secretive, tmp_path):
    old = secretive.path
    waiting = secretive.say('todos.append("mow")', request="mow", policy=Policy()).pending
    moved = old.parent.rename(tmp_path / "moved") / old.name
    assert cli("new", old).status == 0
    assert f'pending proposal {waiting} ("mow"), for {old}' in forget(moved).out


def test_a_moved_folders_exchanges_stay(secretive, tmp_path):
    records = Records(tmp_path / "workspace")
    records.remember(Exchange("my pin?", SECRET))
    assert f"follow-ups, for {tmp_path / 'workspace'}" in forget(secretive.path).out
    assert records.recent() == [Exchange("my pin?", SECRET)]


def test_a_damaged_record_of_another_program_is_named(secretive, tmp_path):
    records = Records(tmp_path / "gone.py")
    records.approve_additions(True)
    records.file("recent").write_text("{")
    ran = forget(secretive.path)
    assert ran.status == 0 and f"{records.file('recent')} is damaged" in ran.out
    assert SECRET not in secretive.text


@pytest.mark.parametrize("options", [[], ["--yes"], ["--allow", "code"]])
def test_it_shows_and_does_nothing_without_approval(secretive, options):
    before = head(secretive.path)
    ran = cli("forget", secretive.path, SECRET, *options)
    assert ran.status == 1 and "2 versions of the file, and 1 commit message" in ran.out
    assert "--yes --allow loss" in ran.err and head(secretive.path) == before
    assert "Nothing is pending" in cli("pending").out


def test_a_fact_that_is_only_in_old_versions_or_dropped_commits(secretive):
    tell(secretive, "todos.pop()")
    commit_by_hand(secretive.path, f"{WITH_EGGS}# dangling\n")
    git(secretive.path.parent, "reset", "--hard", "HEAD~")
    for text in ("dangling", SECRET):
        assert forget(secretive.path, text).status == 0
        assert copies_of(text, secretive.path.parent) == [] and secretive.text == WITH_EGGS


def test_the_start_of_it_goes_from_a_shortened_line(chat):
    secret = "the safe is behind the second painting in the upstairs hall"
    tell(chat, f'rows = [{{"what": "{secret}", "n": 1}}]', ("bump", 'rows[0]["n"] = 2'))
    forget(chat.path, secret)
    assert copies_of("second painting", chat.path.parent) == []


def test_copies_out_of_reach_and_longer_words_are_named(secretive, tmp_path):
    git(secretive.path.parent, "remote", "add", "origin", "https://me:token@example.invalid/m.git")
    secretive.path.with_name("notes.txt").write_text(SECRET)
    cli("new", "fork", "--from", secretive.path)
    tell(secretive, f'todos.append("{SECRET}0")')
    said = forget(secretive.path).out
    for part in (
        "https://example.invalid/m.git",
        "notes.txt",
        "fork/program.py",
        "scripted",
        f"as they are: {SECRET}0",
    ):
        assert part in said
    assert secretive.value("todos") == ["call dentist", f"{SECRET}0"]


def test_text_that_is_nowhere_changes_nothing(secretive):
    before = head(secretive.path)
    ran = forget(secretive.path, "caviar")
    assert (ran.status, head(secretive.path)) == (
        0,
        before,
    ) and "Nothing that selfmod keeps" in ran.out
    assert forget(secretive.path, " ").status == 2


def test_text_that_the_code_needs_is_refused(secretive):
    ran = forget(secretive.path, "len")
    assert ran.status == 1 and "would not work" in ran.err and "len(" in secretive.text


@pytest.mark.parametrize(
    ("steps", "named"),
    [
        (["add other.txt"], "other.txt"),
        (["add other.txt", "commit -m x", "rm other.txt", "commit -m y"], "other.txt"),
        (["switch -c side", "add other.txt", "commit -m x", "switch main"], "other.txt"),
        (["stash -u"], "a stash"),
        (["worktree add ../elsewhere"], "another worktree"),
    ],
)
def test_a_repository_that_holds_other_work_is_refused(secretive, steps, named):
    secretive.path.with_name("other.txt").write_text("x")
    for step in steps:
        git(secretive.path.parent, *step.split())
    before = head(secretive.path)
    ran = forget(secretive.path)
    assert (ran.status, head(secretive.path)) == (2, before) and f"other work ({named})" in ran.err


@pytest.mark.parametrize(
    "reply",
    [f"# TOOL_CALL: forget {SECRET}", f"forget('{SECRET}')", f"/forget {SECRET} --allow loss"],
)
def test_no_model_can_call_it(secretive, reply):
    before = head(secretive.path)
    selfmod(
        "chat",
        secretive.path,
        "--allow",
        "loss",
        "--retries",
        "0",
        "--model",
        says(reply),
        input="forget my pin",
    )
    assert head(secretive.path) == before


DIES_AT_A_STEP = """
import os, subprocess, sys
from selfmod.ui.cli.main import main
from selfmod.git import tracked_file as tracked

steps = iter(range(int(sys.argv.pop(1))))

def dying(function):
    def step(*arguments, **options):
        if next(steps, None) is None:
            os._exit(99)
        return function(*arguments, **options)
    return step

def move(*arguments, real=tracked.TrackedFile.move):
    os.replace, os.unlink = dying(os.replace), dying(os.unlink)
    subprocess.Popen.__init__ = dying(subprocess.Popen.__init__)
    real(*arguments)

tracked.TrackedFile.move = move
sys.exit(main())
"""


def test_an_interruption_leaves_the_old_history_or_the_new(secretive, tmp_path):
    ends = set()
    for steps in range(0, 100, 1 if FULL else 3):
        copy = tmp_path / f"copy{steps}" / "program.py"
        subprocess.run(["cp", "-r", secretive.path.parent, copy.parent], check=True)
        command = [
            sys.executable,
            "-c",
            DIES_AT_A_STEP,
            str(steps),
            "forget",
            copy,
            SECRET,
            "--allow",
            "loss",
        ]
        status = subprocess.run(command, capture_output=True).returncode
        assert cli("log", copy).status == 0
        is_old = head(copy) == head(secretive.path)
        assert copy.read_text() == (secretive.text if is_old else WITH_EGGS)
        assert is_old or copies_of(SECRET, copy.parent) == []
        tell(Chat(copy), 'todos.append("mow")')
        git(copy.parent, "fsck", "--strict")
        ends.add((status, is_old))
        if status == 0:
            break
    assert ends == {(99, True), (99, False), (0, False)}


def test_another_process_may_remove_its_temporary_folder_during_the_search(
    secretive, tmp_path, monkeypatch
):
    (passing := tmp_path / "selfmod-passing").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    scandir = os.scandir

    def too_late(path):
        if str(path).rstrip("/") == str(passing):
            passing.rmdir()
        return scandir(path)

    monkeypatch.setattr(os, "scandir", too_late)
    assert cli("forget", secretive.path, SECRET, "--allow", "loss").status == 0
    assert not passing.exists() and SECRET not in secretive.text


def test_erasing_that_git_cannot_finish_is_reported_and_finished_later(secretive):
    lock = secretive.path.parent / ".git" / "index.lock"
    lock.touch()
    os.utime(lock, (0, 0))
    ran = forget(secretive.path)
    assert ran.status == 1 and "could not clear away" in ran.err and "Forgotten" not in ran.out
    lock.unlink()
    assert cli("log", secretive.path).status == 0
    assert copies_of(SECRET, secretive.path.parent) == []


@pytest.mark.parametrize("others", [0, 40])
def test_the_words_of_a_version_go_with_its_facts(chat, home, others):
    stores = f"todos += {[*map(str, range(others)), 'Zelda takes insulin at 8']}"
    request = "she takes insulin at 8"
    tell(chat, (request, f"{stores}\n# HEY USER: Her injection is noted."), ("add tea", ADD_EGGS))
    cli("undo", chat.path, "--to", "2", "--yes")
    chat.program.records.input_history().write_text(f"\n# 2025\n+{request}\n\n# 2025\n+add tea\n")
    assert cli("forget", chat.path, "Zelda", "--yes", "--allow", "loss").status == 0
    for word in ("insulin", "injection"):
        assert copies_of(word, chat.path.parent, home) == []
    assert "add tea" in chat.subjects()
    assert "add tea" in chat.program.records.input_history().read_text()
