"""Repositories in unusual states. Reading goes on, writing is refused, and nothing is lost."""

import subprocess

import pytest
from harness import ADD_EGGS, WITH_EGGS, Chat, git
from in_process import ALLOW_ALL, cli, commit_by_hand, head, tell


@pytest.fixture
def path(chat):
    tell(chat, ADD_EGGS, 'todos.append("mow")')
    return chat.path


def assert_writers_refuse(path, cause, tmp_path):
    before = path.read_bytes(), head(path)
    git(tmp_path, "init", "--bare", "remote.git")
    for name, *rest in (["undo"], ["sync", tmp_path / "remote.git"], ["forget", "eggs"]):
        ran = cli(name, path, *rest, *ALLOW_ALL)
        assert ran.status == 2 and cause in ran.err, ran.err
    assert (path.read_bytes(), head(path)) == before
    ran = cli("log", path)
    assert ran.status == 0 and cause in ran.err and ">" in ran.out


def test_a_detached_head(path, tmp_path):
    git(path.parent, "switch", "--detach", "HEAD~")
    assert_writers_refuse(path, "HEAD is detached", tmp_path)
    assert "HEAD is detached" in Chat(path).say('todos.append("x")').error
    assert path.read_text() == WITH_EGGS


def test_a_merge_in_progress(path, tmp_path):
    git(path.parent, "switch", "-c", "side", "HEAD~")
    commit_by_hand(path, WITH_EGGS.replace("dentist", "mum"))
    with pytest.raises(subprocess.CalledProcessError):
        git(path.parent, "merge", "main")
    assert_writers_refuse(path, "merge --abort", tmp_path)
    assert "merge --abort" in Chat(path).say(ADD_EGGS).error


def test_a_shallow_clone(path, tmp_path):
    git(tmp_path, "clone", "--depth=1", f"file://{path.parent}", "shallow")
    shallow = tmp_path / "shallow" / path.name
    assert_writers_refuse(shallow, "fetch --unshallow", tmp_path)
    assert "fetch --unshallow" in cli("new", "copy", "--from", shallow).err
    tell(Chat(shallow), 'todos.append("x")')
    assert cli("undo", shallow, "--yes").status == 0


def test_a_history_rewritten_by_hand(path):
    old = head(path)
    git(path.parent, "reset", "--soft", "HEAD~2")
    git(path.parent, "commit", "-m", "Squashed")
    assert "before the history was rewritten" in cli("show", path, old).err
    assert '> Squashed\n+ todos: "mow"' in cli("log", path, "--fact", "mow").out
    assert cli("undo", path, "--yes").status == 0 and "mow" not in path.read_text()


def test_a_program_with_no_history(program):
    assert "no versions yet" in cli("log", program).err
    assert not (program.parent / ".git").exists()
