"""Packing in the background: when it starts, and that saves, crashes and `forget` can meet it."""

import os
import shutil
import signal

import pytest
from harness import ADD_EGGS, git, says
from in_process import assert_sound, cli, copies_of
from shared_program import is_running, wait_until

from selfmod.git import lock, packing

SECRET = "zq4921"


@pytest.fixture
def chat(chat):
    """Its repository has a secret, and no packing outlives the test."""
    chat.say(f'todos.append("pin {SECRET}")')
    repository = chat.program.file.repository
    yield chat
    with packing.paused(repository):
        pass


@pytest.fixture
def due(monkeypatch):
    monkeypatch.setattr(packing, "LEAST_BYTES", 0)


@pytest.fixture
def held_up(tmp_path, monkeypatch):
    """The packing's git stops when its pack is written but not in place. Gives its process id."""
    (folder := tmp_path / "bin").mkdir()
    noted, real = tmp_path / "process", shutil.which("git")
    (folder / "git").write_text(
        '#!/bin/sh\ncase "$*" in *--keep-unreachable*)\n'
        f'  {real} -C "$2" pack-objects -q --all .git/objects/pack/.tmp-1-pack\n'
        f"  echo $$ > {noted}.new; mv {noted}.new {noted}; exec sleep 600;;\n"
        f'esac\nexec {real} "$@"\n'
    )
    (folder / "git").chmod(0o700)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")

    def process():
        wait_until(noted.exists)
        return int(noted.read_text())

    return process


def git_folder(chat):
    return chat.path.parent / ".git"


def has_started(chat):
    return (git_folder(chat) / packing.LOCK).exists()


def is_packing(chat):
    with lock.claimed(git_folder(chat) / packing.LOCK) as is_free:
        return not is_free


def is_packed(chat):
    commits = git(chat.path.parent, "rev-list", "HEAD").split()
    return not any(
        (git_folder(chat) / "objects" / name[:2] / name[2:]).exists() for name in commits
    )


def packs(chat):
    return sorted(git_folder(chat).glob("objects/pack/*"))


def assert_forgets(chat, home):
    assert cli("forget", chat.path, SECRET, "--yes", "--allow", "loss").status == 0
    wait_until(lambda: not is_packing(chat))
    assert copies_of(SECRET, chat.path.parent, home) == []
    assert len({file.stem for file in packs(chat)}) == 1  # git would not read a part of one
    assert_sound(chat.path)


def test_a_few_small_saves_start_nothing(chat):
    chat.say(ADD_EGGS)
    assert not is_packed(chat) and not has_started(chat)


def test_it_packs_all_privately_and_drops_nothing(chat, due, tmp_path):
    (unsaved := tmp_path / "unsaved").write_text("no ref reaches this yet")
    blob = git(chat.path.parent, "hash-object", "-w", unsaved).strip()
    chat.say(ADD_EGGS)
    wait_until(lambda: not is_packing(chat))
    assert is_packed(chat)
    assert not any(file.stat().st_mode & 0o077 for file in git_folder(chat).rglob("*"))
    assert git(chat.path.parent, "cat-file", "blob", blob) == unsaved.read_text()
    assert_sound(chat.path)


@pytest.mark.parametrize(
    "setting", [("gc.auto", "0"), ("maintenance.auto", "off"), ("core.sharedRepository", "group")]
)
def test_the_owners_settings_switch_it_off(chat, due, setting):
    git(chat.path.parent, "config", *setting)
    assert chat.say(ADD_EGGS).commit
    assert not has_started(chat)


def test_a_repository_of_the_users_own_is_left_alone(chat_with, tmp_path, due):
    git(tmp_path, "init", "-q", "memory")
    assert (chat := chat_with()).say(ADD_EGGS).commit
    assert not has_started(chat)


def test_saves_go_on_while_it_is_held_up_at_low_priority(chat, due, held_up):
    chat.say(ADD_EGGS)
    process = held_up()
    assert os.getpriority(os.PRIO_PROCESS, process) == 19
    assert chat.say('todos.append("mow")').commit
    assert is_running(process) and held_up() == process


def test_saves_that_race_with_it_all_stand(chat, due):
    commits = [chat.say(f'todos.append("job {number}")').commit for number in range(12)]
    wait_until(lambda: not is_packing(chat))
    assert git(chat.path.parent, "rev-list", "--reverse", "-12", "HEAD").split() == commits
    assert_sound(chat.path)


def test_a_commit_whose_folder_it_removed_is_made_again(chat, tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    (folder / "git").write_text(
        f'#!/bin/sh\ncase "$*" in *" commit "*) if mkdir {tmp_path}/met 2>/dev/null; then\n'
        '  echo "error: unable to create temporary file: No such file or directory" >&2; exit 128\n'
        f'fi;; esac\nexec {shutil.which("git")} "$@"\n'
    )
    (folder / "git").chmod(0o700)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    git(chat.path.parent, "config", "user.name", "Ann")
    git(chat.path.parent, "config", "user.email", "ann@example.com")
    assert chat.say(ADD_EGGS).status == "saved" and (tmp_path / "met").exists()


def test_forget_stops_it_and_deletes_what_it_wrote(chat, held_up, home, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(packing, "LEAST_BYTES", 0)
        chat.say(ADD_EGGS)
    process = held_up()
    assert packs(chat)
    assert_forgets(chat, home)
    assert not is_running(process)


def test_a_forget_that_cannot_stop_it_is_finished_by_the_next_command(chat, home, monkeypatch):
    monkeypatch.setattr(lock, "PATIENCE_SECONDS", 0.1)
    with lock.claimed(git_folder(chat) / packing.LOCK):  # as by a git that nothing watches over
        ran = cli("forget", chat.path, SECRET, "--yes", "--allow", "loss")
    assert ran.status != 0
    assert cli("ask", chat.path, "hello", "--model", says("Hello.")).status == 0
    assert copies_of(SECRET, chat.path.parent, home) == []


def test_forget_deletes_a_pack_that_lost_its_index(chat, home):
    git(chat.path.parent, "repack", "-a")
    next(file for file in packs(chat) if file.suffix == ".idx").unlink()
    assert_forgets(chat, home)


def test_forget_finds_what_only_its_pack_keeps(chat, due, home):
    git(chat.path.parent, "repack", "-a", "-d")
    git(chat.path.parent, "reset", "--hard", "HEAD~")
    git(chat.path.parent, "reflog", "expire", "--expire=now", "--all")
    chat.say(ADD_EGGS)
    wait_until(lambda: not is_packing(chat))
    assert is_packed(chat) and copies_of(SECRET, chat.path.parent)
    assert_forgets(chat, home)


def test_after_a_crash_the_next_save_packs_and_clears_away(chat, due, held_up, tmp_path):
    chat.say(ADD_EGGS)
    os.killpg(os.getpgid(held_up()), signal.SIGKILL)
    wait_until(lambda: not is_packing(chat))
    assert_sound(chat.path)
    (tmp_path / "bin" / "git").unlink()
    packs(chat)[0].with_name("tmp_pack_half").write_bytes(b"PACK")
    for file in packs(chat):
        os.utime(file, (0, 0))
    chat.say('todos.append("mow")')
    wait_until(lambda: not is_packing(chat))
    assert is_packed(chat) and all(file.name.startswith("pack-") for file in packs(chat))
    assert_sound(chat.path)


def test_it_ends_when_the_repository_is_deleted(chat, due, held_up):
    chat.say(ADD_EGGS)
    process = held_up()
    shutil.rmtree(chat.path.parent)
    wait_until(lambda: not is_running(process))
