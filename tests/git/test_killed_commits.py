"""A commit is killed at a set moment, and the next command goes on."""

import os
import signal
import subprocess
from itertools import count

import pytest
from harness import ADD_EGGS, BASE, SELFMOD, git, says, subjects
from history_checks import assert_goes_on, hook
from in_process import cli
from workspaces import WorkspaceChat

from selfmod.git.command import GitError
from selfmod.git.repository import Repository, require_unborn

# git logs an update and then renames its lock. No hook runs between, so one takes the rename back.
UNDO_RENAME = "mv .git/refs/heads/main .git/refs/heads/main.lock"
MOMENTS = {
    "index locked": ("pre-commit", "true"),
    "branch locked": ("reference-transaction", '[ "$1" = prepared ]'),
    "update logged": ("reference-transaction", f'[ "$1" = committed ] && {UNDO_RENAME}'),
    "branch moved": ("reference-transaction", '[ "$1" = committed ]'),
}


def kill_at(moment, folder, *command, victim="0"):
    """Runs the command, and returns its status. The victim is its whole group unless given."""
    name, condition = MOMENTS[moment]
    script = hook(folder, name, f'if {condition}; then rm "$0"; kill -KILL {victim}; fi')
    ran = subprocess.run([*SELFMOD, *command], stdin=subprocess.DEVNULL, start_new_session=True)
    assert not script.exists()
    return ran.returncode


@pytest.fixture
def unborn(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    (folder := tmp_path / "notes").mkdir()
    Repository.create(folder)
    return folder


@pytest.mark.parametrize("victim", ["0", "$PPID"], ids=["the group", "git alone"])
@pytest.mark.parametrize("moment", MOMENTS)
def test_a_programs_first_commit(unborn, moment, victim):
    (path := unborn / "program.py").write_text(BASE)
    kill_at(moment, unborn, "ask", path, "add eggs", "--model", says(ADD_EGGS), victim=victim)
    assert bool(Repository.find(path).commit_named("HEAD")) == (moment == "branch moved")
    assert_goes_on(path)
    assert subjects(unborn) == ["go on", "Start keeping program.py"]


def assert_workspace_goes_on(workspace):
    workspace.session.catch_up()
    assert workspace.say('write("docs/tea.md", "Green")').status == "saved"
    assert git(workspace.path, "show", "HEAD:docs/tea.md").strip() == "Green"
    assert not list((workspace.path / ".git").rglob("*.lock"))


@pytest.mark.parametrize("moment", MOMENTS)
def test_a_workspaces_first_commit(unborn, moment):
    assert kill_at(moment, unborn, "new", unborn, "--seed", "workspace") == -signal.SIGKILL
    assert_workspace_goes_on(WorkspaceChat(unborn))
    assert git(unborn, "show", "HEAD:AGENTS.md") == (unborn / "AGENTS.md").read_text()
    assert git(unborn, "status", "--porcelain", "-uno") == ""
    assert "Edited by hand" not in subjects(unborn)


@pytest.mark.parametrize("moment", ["index locked", "branch locked", "branch moved"])
def test_a_workspaces_hand_edit(unborn, moment):
    workspace = WorkspaceChat(unborn)
    workspace.put("docs/todo.md", "- milk\n")
    assert kill_at(moment, unborn, "ask", unborn, "hello", "--model", says("")) == -signal.SIGKILL
    assert_workspace_goes_on(workspace)
    assert git(unborn, "show", "HEAD:docs/todo.md") == "- milk\n"
    assert workspace.is_clean()
    assert subjects(unborn).count("Edited by hand") == 1


@pytest.mark.parametrize("moment", MOMENTS)
def test_an_agents_trust(unborn, moment):
    (unborn / "AGENT.md").write_text("Sort what arrives.\n")
    assert kill_at(moment, unborn, "folder", "trust", unborn) == -signal.SIGKILL
    assert cli("folder", "trust", unborn).status == 0
    assert subjects(unborn) == ["Trust this agent"]
    assert git(unborn, "status", "--porcelain") == ""


def test_a_commit_that_ends_leaves_later_locks_alone(unborn):
    workspace = WorkspaceChat(unborn)
    (lock := unborn / ".git/index.lock").touch()
    workspace.session.catch_up()
    assert lock.exists()


def test_a_lock_from_before_the_killed_commit_is_left(unborn):
    (older := unborn / ".git/refs/heads/other.lock").touch()
    os.utime(older, (0, 0))
    kill_at("index locked", unborn, "new", unborn, "--seed", "workspace")
    WorkspaceChat(unborn).session.catch_up()
    assert list((unborn / ".git").rglob("*.lock")) == [older]


def assert_lost_despite_a_lock(repository, locked):
    branch = repository.git_folder / "refs/heads/main"
    branch.with_suffix(".lock").write_text(locked and git(repository.root, "rev-parse", locked))
    branch.unlink()
    with pytest.raises(GitError, match="is lost"):
        repository.commit_named("HEAD")
    os.utime(repository.root, (0, 0))
    repository.clear_locks(since=repository.root)
    assert not repository.git_locks()
    with pytest.raises(GitError, match="is lost"):
        repository.commit_named("HEAD")


@pytest.mark.parametrize("locked", ["", "HEAD~", "HEAD"])
def test_a_lock_does_not_hide_a_lost_branch(chat, locked):
    chat.say(ADD_EGGS)
    assert_lost_despite_a_lock(Repository.find(chat.path), locked)


def test_a_lock_does_not_hide_a_lost_branch_of_one_commit(chat):
    chat.program.current()
    assert_lost_despite_a_lock(Repository.find(chat.path), "")


def test_a_lock_does_not_hide_the_lost_branch_of_a_fresh_clone(chat, tmp_path):
    chat.say(ADD_EGGS)
    git(tmp_path, "clone", chat.path.parent, "clone")
    assert_lost_despite_a_lock(Repository.find(tmp_path / "clone"), "HEAD")


@pytest.mark.parametrize("question", range(3))
def test_a_first_commit_made_while_a_reader_looks_is_no_damage(unborn, question):
    repository, asked = Repository.find(unborn), count()

    def ask(*arguments):
        if next(asked) == question:
            identity = "-c", "user.name=a", "-c", "user.email=a@b"
            git(unborn, *identity, "commit", "--allow-empty", "-m", "First")
        return repository.ask(*arguments)

    require_unborn(unborn, ask, "HEAD")
    assert repository.commit_named("HEAD")
