"""Which repository holds a program's versions."""

import shutil

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, Chat, ask, git, selfmod, subjects
from history_checks import assert_agrees


def start(folder, *tracked):
    folder.mkdir(exist_ok=True)
    git(folder, "init")
    for path in tracked:
        git(folder, "add", path)
    git(folder, "commit", "--allow-empty", "-m", "Mine")


def test_one_that_tracks_it_is_used(chat, tmp_path):
    start(tmp_path, chat.path)
    chat.say(ADD_EGGS)
    assert subjects(tmp_path) == ["add eggs", "Mine"]
    assert not (chat.path.parent / ".git").exists()


def test_one_that_starts_in_its_folder_is_used(chat):
    start(chat.path.parent)
    chat.say(ADD_EGGS)
    assert chat.subjects() == ["add eggs", "Start keeping program.py", "Mine"]


def test_one_that_merely_encloses_it_is_left_alone(chat, tmp_path):
    start(tmp_path)
    chat.say(ADD_EGGS)
    assert chat.subjects() == ["add eggs", "Start keeping program.py"]
    assert (subjects(tmp_path), git(tmp_path, "ls-files")) == (["Mine"], "")


@pytest.mark.parametrize("lost", ["HEAD", "refs"])
def test_a_damaged_repository_sends_nothing_to_the_enclosing_one(chat, tmp_path, lost):
    start(tmp_path)
    chat.program.current()
    shutil.move(chat.path.parent / ".git" / lost, tmp_path / "lost")
    outcome = Chat(chat.path).say(ADD_EGGS)
    assert (subjects(tmp_path), git(tmp_path, "ls-files")) == (["Mine"], "")
    assert (outcome.status, chat.text) == ("failed", BASE)


def test_an_empty_git_folder_above_is_no_repository(chat, tmp_path):
    (tmp_path / ".git").mkdir()
    assert chat.say(ADD_EGGS).status == "saved"
    assert not any((tmp_path / ".git").iterdir())


def test_a_name_has_a_repository_of_its_own(home):
    start(home)
    assert selfmod("new", "notes").returncode == 0
    assert subjects(home / "runs" / "notes") == ["Start from the assistant seed"]
    assert subjects(home) == ["Mine"]


def test_the_home_folder_is_never_made_a_repository(home):
    assert selfmod("new", "~/new.py").returncode == 2
    assert "home folder" in Chat(home / "program.py", BASE).say(ADD_EGGS).error
    assert not (home / ".git").exists() and not (home / "new.py").exists()


def test_a_repository_in_the_home_folder_is_used_only_for_what_it_tracks(home):
    tracked, untracked = Chat(home / "tracked.py", BASE), Chat(home / "untracked.py", BASE)
    start(home, tracked.path)
    assert "home folder" in untracked.say(ADD_EGGS).error
    assert tracked.say(ADD_EGGS).status == "saved"
    assert subjects(home) == ["add eggs", "Mine"]


def test_a_link_stands_for_its_target(program, home):
    link = home / "link.py"
    link.symlink_to(program)
    assert ask(link, ADD_EGGS, "--yes")["status"] == "saved"
    assert link.is_symlink() and program.read_text() == WITH_EGGS
    assert_agrees(program)
    assert not (home / ".git").exists()
