"""A full disk, met at each step of the save in turn."""

import os
import shutil
import subprocess
import tempfile

import pytest
from harness import ADD_EGGS, BASE, FULL, WITH_EGGS, Chat
from history_checks import assert_goes_on


@pytest.fixture
def disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    command = ["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("mounting a small tmpfs is not permitted here")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk, pages_left):
    space = os.statvfs(disk)
    (disk / "filler").write_bytes(bytes((space.f_bavail - pages_left) * space.f_frsize))


@pytest.mark.parametrize(
    ("is_first_use", "step"), [(False, 1 if FULL else 3), (True, 1 if FULL else 12)]
)
def test_at_every_level_until_there_is_room(disk, is_first_use, step):
    for pages_left in range(0, 100, step):
        chat = Chat(disk / "memory" / "program.py", BASE)
        if not is_first_use:
            chat.program.current()
        fill(disk, pages_left)
        outcome = chat.say(ADD_EGGS)
        assert chat.text == (WITH_EGGS if outcome.status == "saved" else BASE)
        (disk / "filler").unlink()
        assert_goes_on(chat.path)
        assert ("add eggs" in chat.subjects()) == (outcome.status == "saved")
        if outcome.status == "saved":
            break
        assert "space" in outcome.error, outcome.error
        shutil.rmtree(chat.path.parent)
    print("saved with", pages_left, "pages left")
    assert pages_left > 0 and outcome.status == "saved"


def test_the_disk_for_temporary_files_is_full(chat, disk, monkeypatch):
    chat.program.current()
    monkeypatch.setattr(tempfile, "tempdir", str(disk))
    for pages_left in range(3):
        fill(disk, pages_left)
        assert "space" in chat.say(ADD_EGGS).error
        assert chat.text == BASE
        (disk / "filler").unlink()
    assert_goes_on(chat.path)
