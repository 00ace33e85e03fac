"""What selfmod makes is its owner's alone, and what the user made keeps its mode."""

import os
import stat

import pytest
from harness import ADD_EGGS, BASE, ask, git, says, selfmod

import selfmod as api
from selfmod.storage import replace_file


@pytest.fixture(autouse=True)
def usual_umask():
    previous = os.umask(0o022)
    yield
    os.umask(previous)


def mode(path):
    return stat.S_IMODE(path.lstat().st_mode) & 0o777


def modes(folder):
    return {path: mode(path) for path in (folder, *folder.rglob("*"))}


def exposed(*folders):
    return [path for folder in folders for path, bits in modes(folder).items() if bits & 0o077]


def succeed(*arguments, **options):
    done = selfmod(*arguments, **options)
    assert done.returncode == 0, done.stderr
    return done


def as_the_release_left_it(folder):
    for config in folder.rglob(".git/config"):
        git(config.parent, "config", "--unset", "core.sharedRepository")
    for path, bits in modes(folder).items():
        path.chmod(bits | (0o055 if path.is_dir() else 0o044))


def test_every_command_makes_only_private_files(home, tmp_path):
    made, inbox = tmp_path / "made", tmp_path / "inbox"
    inbox.mkdir()
    succeed("new", "notes")
    assert ask("notes", ADD_EGGS, "--yes")["status"] == "saved"
    assert ask("notes", ADD_EGGS)["status"] == "pending"
    succeed("new", made / "deep" / "fork.py", "--from", "notes")
    succeed("export", "notes", "groceries", made / "groceries.csv")
    succeed("log", "notes", "--html", made / "log.html")
    succeed("new", made / "space", "--seed", "workspace")
    succeed(
        "ask",
        made / "space",
        "note",
        "--yes",
        "--model",
        says('write("memory/2025-01-02/b.md", "x")'),
    )
    succeed("new", made / "desk" / "inbox", "--seed", "inbox")
    succeed("watch", made / "desk", "--once", "--model", says("Done."))
    succeed("sweep", "init", made / "triage", "--source", f"folder:{inbox}")
    assert (made / "space/memory/2025-01-02/b.md").exists()
    assert exposed(home, made) == []


def test_the_api_is_private_and_leaves_the_umask_alone(home):
    with api.Program("assistant", model=says(ADD_EGGS), yes=True) as program:
        assert program.ask("add eggs").status == "saved"
    assert exposed(home) == []
    assert os.umask(0o022) == 0o022


def test_a_private_script_is_not_given_away_even_by_the_users_own_git(chat):
    chat.path.chmod(0o600)
    chat.say(ADD_EGGS)
    folder = chat.path.parent
    assert (mode(folder), mode(chat.path), exposed(folder / ".git")) == (0o755, 0o600, [])
    chat.path.write_text(BASE)
    git(folder, "commit", "-am", "By hand")
    assert exposed(folder / ".git") == []


def test_a_repository_that_the_release_made_is_tightened_but_not_its_clone(chat, tmp_path):
    chat.say(ADD_EGGS)
    folder = chat.path.parent
    as_the_release_left_it(folder)
    git(tmp_path, "clone", "--bare", folder, "clone")
    before = modes(tmp_path / "clone")
    succeed("log", chat.path)
    assert (mode(folder), mode(chat.path), mode(folder / ".git")) == (0o755, 0o644, 0o700)
    assert [path for path in exposed(folder / ".git") if path.stat().st_nlink == 1] == []
    assert git(folder, "config", "core.sharedRepository") == "0600\n"
    assert modes(tmp_path / "clone") == before


def test_a_repository_that_its_owner_shares_stays_shared(chat):
    chat.say(ADD_EGGS)
    git(chat.path.parent, "config", "core.sharedRepository", "group")
    (chat.path.parent / ".git").chmod(0o770)
    succeed("log", chat.path)
    assert mode(chat.path.parent / ".git") == 0o770


@pytest.mark.parametrize("is_chosen", [True, False])
def test_the_runs_and_data_of_the_release_are_tightened(home, monkeypatch, is_chosen):
    data = home / ".local/share/selfmod"
    runs = home / "runs" if is_chosen else data / "runs"
    monkeypatch.setenv("SELFMOD_RUNS", str(runs))
    succeed("new", "notes")
    succeed("new", "other")
    ask("notes", ADD_EGGS, "--yes")
    as_the_release_left_it(home)
    succeed("log", "notes")
    assert [mode(path) for path in (runs, runs / "notes", runs / "other", data)] == [0o700] * 4
    assert exposed(data / "programs", runs / "other/.git") == []
    assert (mode(home / ".local"), mode(runs / "notes/program.py")) == (0o755, 0o644)


def test_a_runs_folder_that_holds_other_work_keeps_its_mode(home):
    succeed("new", "notes")
    (home / "runs/thesis").mkdir()
    as_the_release_left_it(home)
    succeed("log", "notes")
    assert [mode(home / "runs" / name) for name in ("", "thesis", "notes")] == [0o755, 0o755, 0o700]


def test_the_users_repository_and_remote_keep_their_modes(program, tmp_path):
    folder, remote = program.parent, tmp_path / "remote.git"
    git(folder, "init")
    git(folder, "add", program.name)
    git(folder, "commit", "-m", "Mine")
    before = modes(folder)
    assert ask(program, ADD_EGGS, "--yes")["status"] == "saved"
    assert before.items() <= modes(folder).items()
    assert all(bits & 0o004 for bits in modes(folder / ".git/objects").values())
    git(tmp_path, "init", "--bare", remote)
    succeed("new", "notes")
    succeed("sync", "notes", remote)
    assert all(bits & 0o004 for bits in modes(remote).values())


def test_a_first_sync_makes_a_private_copy(home, tmp_path):
    git(tmp_path, "init", "--bare", "remote.git")
    succeed("new", "notes")
    succeed("sync", "notes", tmp_path / "remote.git")
    succeed("sync", "copy", tmp_path / "remote.git", "--allow", "instructions,code")
    assert exposed(home) == []


def test_a_model_command_gets_the_users_umask(program):
    assert ask(program, "", "--model", "cmd:sh -c 'echo It is $(umask).'")["notes"] == [
        "It is 0022."
    ]


def test_files_that_are_written_over_keep_their_mode(program, tmp_path):
    table, page = tmp_path / "out.csv", tmp_path / "out.html"
    table.touch(0o640)
    page.touch(0o644)
    succeed("export", program, "groceries", table)
    succeed("log", program, "--html", page)
    assert (mode(table), mode(page)) == (0o640, 0o644)


def test_a_renamed_folder_keeps_its_mode_and_a_new_one_is_private(tmp_path):
    for name in ("docs/deep/a.md", "notes/b.md", "notes/c.md", "AGENTS.md"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("Words.\n")
    (tmp_path / "docs/deep").chmod(0o750)
    succeed("folder", "mv", "docs", "guides", "--yes", "--allow", "instructions", cwd=tmp_path)
    succeed("folder", "mv", "notes/b.md", "old/b.md", "--allow", "instructions", cwd=tmp_path)
    names = "guides", "guides/deep", "guides/deep/a.md", "old", ".selfmod"
    assert [mode(tmp_path / name) for name in names] == [0o755, 0o750, 0o644, 0o700, 0o700]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs a second group")
def test_a_save_keeps_the_group_even_for_a_user_who_is_not_root(tmp_path, monkeypatch):
    file = tmp_path / "file"
    file.touch(0o640)
    os.chown(file, -1, 1234)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    replace_file(file, b"new")
    assert (file.stat().st_gid, mode(file)) == (1234, 0o640)
