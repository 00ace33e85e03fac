"""A commit is killed at a set moment, and the next command goes on."""

import os
import signal
import subprocess

import pytest
from harness import ADD_EGGS, BASE, SELFMOD, git, says
from history_checks import assert_goes_on, hook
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
    assert git(unborn, "log", "--format=%s").splitlines() == ["go on", "Start keeping program.py"]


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


@pytest.mark.parametrize("moment", ["index locked", "branch locked", "branch moved"])
def test_a_workspaces_hand_edit(unborn, moment):
    workspace = WorkspaceChat(unborn)
    workspace.put("docs/todo.md", "- milk\n")
    assert kill_at(moment, unborn, "ask", unborn, "hello", "--model", says("")) == -signal.SIGKILL
    assert_workspace_goes_on(workspace)
    assert git(unborn, "show", "HEAD:docs/todo.md") == "- milk\n"
    assert workspace.is_clean()


def test_a_lock_from_before_the_killed_commit_is_left(unborn):
    (older := unborn / ".git/refs/heads/other.lock").touch()
    os.utime(older, (0, 0))
    kill_at("index locked", unborn, "new", unborn, "--seed", "workspace")
    WorkspaceChat(unborn).session.catch_up()
    assert list((unborn / ".git").rglob("*.lock")) == [older]


@pytest.mark.parametrize("locked", ["", "HEAD~", "HEAD"])
def test_a_lock_does_not_hide_a_lost_branch(chat, locked):
    chat.say(ADD_EGGS)
    repository = Repository.find(chat.path)
    branch = repository.git_folder / "refs/heads/main"
    branch.with_suffix(".lock").write_text(locked and git(repository.root, "rev-parse", locked))
    os.utime(chat.path, (0, 0))
    branch.unlink()
    with pytest.raises(GitError, match="is lost"):
        repository.commit_named("HEAD")
    repository.clear_locks(since=chat.path)
    assert not repository.git_locks()
    with pytest.raises(GitError, match="is lost"):
        repository.commit_named("HEAD")


def test_a_first_commit_made_while_a_reader_looks_is_no_damage(unborn):
    repository = Repository.find(unborn)

    def ask_after_a_commit(*arguments):
        git(unborn, "-c", "user.name=a", "-c", "user.email=a@b", "commit", "--allow-empty", "-m.")
        return repository.ask(*arguments)

    require_unborn(unborn, ask_after_a_commit, "HEAD")
    assert repository.commit_named("HEAD")
