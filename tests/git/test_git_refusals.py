"""A repository that git cannot read is never taken for one that is empty."""

import os
import shutil

import pytest
from harness import ADD_EGGS, git, says
from in_process import cli, head

from selfmod.git.command import GitError
from selfmod.git.repository import Repository
from selfmod.git.tracked_folder import TrackedFolder
from selfmod.git.versions import History


def loose(folder, name):
    name = git(folder, "rev-parse", name).strip()
    return folder / ".git/objects" / name[:2] / name[2:]


def overwrite(path):
    path.unlink()
    path.write_text("[garbage")


def give_away(folder):
    if os.geteuid():
        pytest.skip("only root can give a folder to another user")
    for path in (folder, *folder.rglob("*")):
        os.chown(path, 1234, 1234)


FAULTS = {
    "another user's": (give_away, "safe.directory"),
    "corrupt commit": (lambda folder: overwrite(loose(folder, "HEAD")), "fsck"),
    "missing commit": (lambda folder: loose(folder, "HEAD").unlink(), "fsck"),
    "broken branch": (lambda folder: overwrite(folder / ".git/refs/heads/main"), "fsck"),
    "lost branch": (lambda folder: (folder / ".git/refs/heads/main").unlink(), "update-ref"),
    "lost HEAD": (lambda folder: (folder / ".git/HEAD").unlink(), "fsck"),
    "bad settings": (lambda folder: overwrite(folder / ".git/config"), "Mend that setting"),
}


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_refused(folder, cure, *commands):
    before = files(folder)
    for command in commands:
        ran = cli(*command)
        assert ran.status and cure in ran.said, (command, ran.said)
    assert files(folder) == before


@pytest.mark.parametrize(("spoil", "cure"), FAULTS.values(), ids=FAULTS)
def test_a_programs_commands_give_the_refusal_and_its_cure(home, tmp_path, spoil, cure):
    cli("new", "notes")
    spoil(home / "runs/notes")
    assert_refused(
        home / "runs",
        cure,
        ("log", "notes"),
        ("log", "notes", "--json"),
        ("log", "notes", "--fact", "milk"),
        ("log", "notes", "--html", tmp_path / "log.html"),
        ("show", "notes"),
        ("undo", "notes", "--yes"),
        ("forget", "notes", "milk", "--yes"),
        ("sync", "notes", tmp_path),
        ("new", "copy", "--from", "notes"),
        ("new", home / "runs/notes/other.py"),
        ("export", "notes", "groceries"),
        ("ask", "notes", "add eggs", "--yes", "--model", says(ADD_EGGS)),
    )


@pytest.mark.parametrize(("spoil", "cure"), FAULTS.values(), ids=FAULTS)
def test_a_folders_commands_give_the_refusal_and_its_cure(tmp_path, spoil, cure):
    folder = tmp_path / "space"
    git(tmp_path, "init")
    cli("new", folder, "--seed", "workspace")
    spoil(folder)
    assert_refused(
        folder,
        cure,
        ("log", folder),
        ("undo", folder, "--yes"),
        ("check", folder),
        ("check", folder / "docs"),
        ("check", folder / "AGENTS.md", "--json"),
        ("check", folder, "--write-baseline"),
        ("ask", folder, "note", "--yes", "--model", says('append("docs/notes.md", "x")')),
    )


def test_the_cure_for_another_users_repository_works(tmp_path, monkeypatch):
    folder = tmp_path / "space"
    cli("new", folder, "--seed", "workspace")
    give_away(folder)
    for name, value in {"COUNT": "1", "KEY_0": "safe.directory", "VALUE_0": folder}.items():
        monkeypatch.setenv(f"GIT_CONFIG_{name}", str(value))
    assert (cli("check", folder).status, cli("log", folder).status) == (0, 0)


def test_a_repository_that_is_closed_to_this_user(chat, monkeypatch):
    chat.program.current()
    monkeypatch.setattr(os, "access", lambda path, mode: not str(path).endswith(".git"))
    for command in ("log", chat.path), ("export", chat.path, "groceries"):
        assert "no permission to read" in cli(*command).err


def test_a_commit_that_was_never_fetched_is_no_ancestor_but_a_lost_one_is_damage(chat):
    chat.say(ADD_EGGS)
    first = git(chat.path.parent, "rev-parse", "HEAD~").strip()
    chat.say('todos.append("a")')
    repository = Repository.find(chat.path)
    assert not repository.is_ancestor("1" * 40, head(chat.path))
    overwrite(loose(repository.root, "HEAD~"))
    with pytest.raises(GitError, match="fsck"):
        repository.is_ancestor(first, head(chat.path))


def test_a_failure_to_list_ignored_files_does_not_mean_that_there_are_none(tmp_path):
    cli("new", tmp_path, "--seed", "workspace")
    overwrite(tmp_path / ".git/index")
    with pytest.raises(GitError):
        TrackedFolder(Repository.find(tmp_path), tmp_path).out_of_reach(["secret.md"])


def test_an_interrupted_save_outlasts_a_refusal(chat, tmp_path):
    chat.program.current()
    folder = chat.path.parent / ".git"
    journal = folder / "selfmod-journal"
    journal.write_text('{"format": 1, "file": "program.py", "sha256": "", "message": "m"}')
    shutil.copy(folder / "config", tmp_path)
    overwrite(folder / "config")
    assert cli("log", chat.path).status and journal.exists()
    shutil.copy(tmp_path / "config", folder)
    assert not cli("log", chat.path).status and not journal.exists()


def test_a_lost_version_is_not_given_a_size_of_nothing(chat):
    chat.say(ADD_EGGS)
    folder = chat.path.parent
    loose(folder, "HEAD~:program.py").unlink()
    git(folder, "rm", "program.py")
    git(folder, "commit", "-m", "Remove it")
    history = History(Repository.find(chat.path), chat.path)
    sizes = history.with_sizes(history.entries())
    assert next(sizes)[1] == 0 and next(sizes)[1] > 0
    with pytest.raises(GitError):
        next(sizes)
