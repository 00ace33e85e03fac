"""Giving and revoking grants, what they are pinned to, and which folders are refused."""

import shutil
import sys
from pathlib import Path

import pytest
from harness import ANYTHING, BASE, WITH_EGGS, Chat, git, selfmod

from selfmod import paths
from selfmod.errors import SetupError
from selfmod.program import grants, locate
from selfmod.program.subject import StoredProgram
from selfmod.sandbox.access import Access

NETWORK = Access(network=True)


def in_force(path):
    program = StoredProgram(path)
    program.current()
    return program.runner.grants


@pytest.fixture
def granted(chat):
    grants.pin(chat.program.records, NETWORK, chat.program.current().outline)
    assert in_force(chat.path) == NETWORK
    return chat


def test_grants_add_up_and_are_revoked_singly_or_together(program, tmp_path):
    notes = tmp_path / "my notes"
    notes.mkdir()
    (tmp_path / "link").symlink_to(notes)
    selfmod("grant", program, "--folder", "link", "--variable", "KEY", cwd=tmp_path)
    said = selfmod("grant", program, "--network").stdout
    assert f"may use the network, the folder {notes}, the variable KEY." in said
    selfmod("grant", program, "--revoke", "--folder", notes)
    assert in_force(program) == Access((), True, ("KEY",))
    again = selfmod("grant", program, "--revoke", "--folder", notes)
    assert again.returncode == 2 and "never granted" in again.stderr
    assert "may use nothing" in selfmod("grant", program, "--revoke").stdout


@pytest.mark.parametrize("option", [("--variable", "KEY=secret"), ("--folder", ".")])
def test_a_refused_option_grants_nothing(program, option):
    assert selfmod("grant", program, "--network", *option, cwd=program.parent).returncode == 2
    assert not in_force(program)


def test_grants_follow_approved_code(granted):
    reply = "def hello():\n    print('hello')"
    assert granted.say(reply).status == "pending"
    assert granted.say(reply, policy=ANYTHING).status == "saved"
    assert in_force(granted.path) == NETWORK


def test_grants_outlast_an_import_that_write_back_adds(granted):
    assert granted.say("todos.append(date(2030, 1, 2))").status == "saved"
    assert "import date" in granted.text
    assert in_force(granted.path) == NETWORK


def test_grants_outlast_a_hand_edit_of_data(granted):
    granted.path.write_text(WITH_EGGS)
    assert in_force(granted.path) == NETWORK


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("len(groceries)", "len(todos)"),
        ("import sys", "import sys, os"),
        ("import sys", "import sys\nfrom os import *"),
        ('["call dentist"]', '[print("now code")]'),
    ],
)
def test_a_hand_edit_of_code_suspends_them(granted, old, new):
    granted.path.write_text(BASE.replace(old, new))
    assert not in_force(granted.path)


def test_only_granting_again_ends_a_suspension(granted):
    granted.path.write_text(BASE.replace("len(groceries)", "len(todos)"))
    assert granted.say("def hello():\n    print('hello')").status == "saved"
    assert "suspended" in selfmod("grant", granted.path).stdout
    assert "suspended" not in selfmod("grant", granted.path, "--network").stdout
    assert in_force(granted.path) == NETWORK


def test_a_copy_has_none(granted, tmp_path):
    copy = shutil.copytree(granted.path.parent, tmp_path / "copy")
    assert not in_force(copy / "program.py")


def test_a_new_program_at_the_same_path_has_none():
    program = StoredProgram(locate.create("mine", "blank"))
    grants.pin(program.records, NETWORK, program.current().outline)
    shutil.rmtree(program.path.parent)
    assert not in_force(locate.create("mine", "blank"))


def require_grantable(folder, program):
    grants.require_grantable(grants.real_folder(str(folder)), program, program.parent / ".git")


def made(folder):
    folder.mkdir(parents=True, exist_ok=True)
    return folder


PROTECTED = {
    "root": lambda program: "/",
    "home": lambda program: "~",
    "the program's folder": lambda program: program.parent,
    "inside its history": lambda program: made(program.parent / ".git" / "hooks"),
    "records": lambda program: made(paths.data_folder() / "programs" / "any"),
    "pending": lambda program: made(paths.data_folder() / "pending"),
    "settings": lambda program: made(paths.config_file().parent),
    "git's settings": lambda program: made(Path.home() / ".config" / "git"),
    "programs yet to be made": lambda program: made(paths.runs_folder()),
    "selfmod": lambda program: Path(paths.__file__).parent / "sandbox",
    "installed packages": lambda program: Path(sys.prefix, "lib"),
    "the standard library": lambda program: Path(shutil.__file__).parent,
    "the interpreter": lambda program: Path(sys.executable).parent,
}


@pytest.mark.parametrize("name", PROTECTED)
def test_protected_folders_are_refused(program, name):
    with pytest.raises(SetupError, match="would let it change"):
        require_grantable(PROTECTED[name](program), program)


@pytest.mark.parametrize("part", ["", "deep/project", "deep/project/.git/hooks", "bare"])
def test_another_repository_is_refused(program, tmp_path, part):
    """Its hooks and settings are commands that git would later run unconfined."""
    git(made(tmp_path / "work" / "deep" / "project"), "init")
    git(made(tmp_path / "work" / "bare"), "init", "--bare")
    (tmp_path / "work" / "deep" / "project" / ".git" / "hooks").mkdir(exist_ok=True)
    with pytest.raises(SetupError, match="git repository"):
        require_grantable(tmp_path / "work" / part, program)


def test_another_programs_folder_is_refused(program, tmp_path):
    other = Chat(tmp_path / "other" / "program.py", BASE)
    other.program.current()
    with pytest.raises(SetupError, match="git repository"):
        require_grantable(other.path.parent, program)


def test_a_folder_beside_the_program_or_its_history_can_be_granted():
    path = locate.create("mine", "blank")
    data = made(path.parent / "data")
    assert selfmod("grant", "mine", "--folder", data).returncode == 0
    assert in_force(path) == Access((str(data),))


def test_a_missing_folder_is_refused(program, tmp_path):
    with pytest.raises(SetupError, match="not a folder"):
        require_grantable(tmp_path / "missing", program)
