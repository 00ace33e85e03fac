"""`kill -9` and Ctrl-C: the old version or the new, and the next start goes on."""

import os
import random
import shlex
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest
from harness import ADD_EGGS, BASE, FULL, SELFMOD, WITH_EGGS, Chat, git, says
from history_checks import assert_goes_on, hook

from selfmod.program import locate

WAYS = {
    "kill": lambda pid: os.kill(pid, signal.SIGKILL),
    "kill the group": lambda pid: os.killpg(pid, signal.SIGKILL),
    "Ctrl-C": lambda pid: os.killpg(pid, signal.SIGINT),
}


@pytest.fixture(autouse=True)
def scratch_for_the_killed(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path_factory.mktemp("temporary")))


def start_turn(program):
    return subprocess.Popen(
        [*SELFMOD, "ask", program, "add eggs", "--yes", "--model", says(ADD_EGGS)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # as in a terminal
    )


def wait_for(condition, process):
    """Returns the seconds that it took."""
    began = time.monotonic()
    while not condition() and process.poll() is None:
        time.sleep(0.0002)
    return time.monotonic() - began


def interrupt(process, way, delay, is_inside):
    """Whether the signal landed while `is_inside` held."""
    time.sleep(delay)
    if process.poll() is not None:
        return False
    was_inside = is_inside()
    WAYS[way](process.pid)
    landed = was_inside and is_inside()
    try:
        process.wait(120)
    finally:
        process.kill()
    return landed


def assert_whole_and_goes_on(path):
    content = path.read_text()
    assert content in (BASE, WITH_EGGS)
    assert_goes_on(path)
    saved = ["add eggs"] * (content == WITH_EGGS)
    assert Chat(path).subjects() == ["go on", *saved, "Start keeping program.py"]
    return "new" if saved else "old"


@pytest.mark.parametrize("way", WAYS)
def test_at_random_points_of_a_turn(chat, tmp_path, way):
    """Two points in three are timed from the moment at which the save's journal appears."""
    chat.program.current()
    path = tmp_path / "trial" / "program.py"
    is_saving = (path.parent / ".git" / "selfmod-journal").exists

    def fresh_turn():
        shutil.rmtree(path.parent, ignore_errors=True)
        shutil.copytree(chat.path.parent, path.parent)
        return start_turn(path)

    with fresh_turn() as process:
        before_save = wait_for(is_saving, process)
        save = wait_for(lambda: not is_saving(), process)
    points = (200 if way == "kill the group" else 40) if FULL else 2
    chance, seen = random.Random(way), Counter()
    for point in range(points * 20):
        if point >= points and seen["inside the save"] > points // 3:
            break
        process = fresh_turn()
        if point % 3:
            wait_for(is_saving, process)
        delay = chance.uniform(0, save if point % 3 else before_save + save)
        seen["inside the save"] += interrupt(process, way, delay, is_saving)
        seen[assert_whole_and_goes_on(path)] += 1
    print(way, dict(seen))
    assert seen["inside the save"] > points // 3


@pytest.mark.parametrize("name", ["KILL", "INT"])
@pytest.mark.parametrize(
    ("moment", "condition"),
    [
        ("pre-commit", "true"),
        ("reference-transaction", '[ "$1" = prepared ]'),
        ("reference-transaction", '[ "$1" = committed ]'),
    ],
    ids=["index locked", "branch locked", "branch moved"],
)
def test_while_git_holds_its_locks(chat, moment, condition, name):
    chat.program.current()
    script = hook(chat.path.parent, moment, f'if {condition}; then rm "$0"; kill -{name} 0; fi')
    start_turn(chat.path).wait(120)
    assert not script.exists()
    assert_whole_and_goes_on(chat.path)


def test_in_a_linked_worktree_only_its_own_locks_are_cleared(chat, tmp_path):
    chat.program.current()
    main, side = chat.path.parent, tmp_path / "side"
    git(main, "worktree", "add", side)
    older = main / ".git" / "refs" / "heads" / "main.lock"
    older.touch()
    on_the_branch = 'if [ "$1" = prepared ] && grep -q heads/side; then rm "$0"; kill -KILL 0; fi'
    hook(main, "reference-transaction", on_the_branch)
    assert start_turn(side / "program.py").wait(120) == -signal.SIGKILL
    assert older.with_name("side.lock").exists()
    assert assert_whole_and_goes_on(side / "program.py") == "new"
    assert list((main / ".git").rglob("*.lock")) == [older]


def test_git_alone_is_killed(chat):
    chat.program.current()
    script = hook(chat.path.parent, "pre-commit", 'rm "$0"; kill -KILL $PPID')
    assert chat.say(ADD_EGGS).status == "failed"
    assert not script.exists()
    assert assert_whole_and_goes_on(chat.path) == "old"


def test_ctrl_c_just_after_the_commit_does_not_undo_it(chat, tmp_path, monkeypatch):
    chat.program.current()
    armed, stand_in = tmp_path / "armed", tmp_path / "bin" / "git"
    stand_in.parent.mkdir()
    stand_in.write_text(
        f"#!/bin/sh\nrm {shlex.quote(str(armed))} 2>/dev/null && kill -INT 0\n"
        f'exec {shlex.quote(shutil.which("git"))} "$@"\n'
    )
    stand_in.chmod(0o755)
    hook(chat.path.parent, "post-commit", f'rm "$0"; touch {shlex.quote(str(armed))}')
    git(chat.path.parent, "config", "maintenance.auto", "false")
    monkeypatch.setenv("PATH", f"{stand_in.parent}:{os.environ['PATH']}")
    assert start_turn(chat.path).wait(120) == 0
    assert not armed.exists()
    assert assert_whole_and_goes_on(chat.path) == "new"


def test_a_hand_edit_after_a_kill_is_kept(chat):
    chat.program.current()
    hook(chat.path.parent, "pre-commit", 'rm "$0"; kill -KILL 0')
    assert start_turn(chat.path).wait(120) == -signal.SIGKILL
    chat.path.write_text(WITH_EGGS.replace("dentist", "mum"))
    Chat(chat.path).program.current()
    assert chat.subjects()[0] == "Edited by hand"
    assert "call mum" in git(chat.path.parent, "show", "HEAD:program.py")


@pytest.mark.parametrize("way", WAYS if FULL else ["kill the group"])
def test_during_first_use(tmp_path, monkeypatch, way):
    """Timed from the moment at which the default program's folder appears."""

    def fresh_turn(name):
        monkeypatch.setenv("SELFMOD_RUNS", str(tmp_path / name))
        process, folder = start_turn("assistant"), tmp_path / name / "assistant"
        wait_for(folder.exists, process)
        return process, lambda: not (folder / ".git" / "index").exists()

    process, is_making = fresh_turn("timed")
    with process:
        making = wait_for(lambda: not is_making(), process)
    points, chance, inside = 12 if FULL else 2, random.Random(way), 0
    for point in range(points * 20):
        if point >= points and inside > points // 3:
            break
        process, is_making = fresh_turn(str(point))
        inside += interrupt(process, way, chance.uniform(0, 1.3 * making), is_making)
        assert_goes_on(locate.existing("assistant"))
    print(way, inside, "of", point, "while the repository was being made")
    assert inside > points // 3
