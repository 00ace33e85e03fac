"""The journal of a save, as it is stored and read."""

import hashlib
import json

import pytest
from harness import git

from selfmod.errors import SetupError
from selfmod.git.message import CommitMessage
from selfmod.git.repository import Repository
from selfmod.git.tracked_file import TrackedFile

START = {"format": 1, "file": "program.py", "sha256": hashlib.sha256(b"new").hexdigest()}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "program.py").write_bytes(b"old")
    file = TrackedFile(Repository.create(tmp_path), tmp_path / "program.py")
    with file.locked():
        file.commit_as_it_is(b"old", CommitMessage("new", "Start"))
    return file


def journal(file):
    return file.repository.git_folder / "selfmod-journal"


def test_a_journal_has_only_the_fields_of_its_kind(file, monkeypatch):
    monkeypatch.setattr(TrackedFile, "_tidy", lambda self: None)
    message = CommitMessage("turn", "Change")
    with file.locked():
        commit = file.save(b"old", b"new", message)
        assert json.loads(journal(file).read_text()) == START | {"message": message.text()}
        file.path.with_name(".program.py.selfmod-old").unlink()
        file.move(b"new", b"new", {"refs/heads/main": (commit, commit)})
    moved = {"moves": {"refs/heads/main": [commit, commit]}, "erases": False}
    assert json.loads(journal(file).read_text()) == START | moved


@pytest.mark.parametrize(("content", "subject"), [(b"new", "Change"), (b"old", "Start")])
def test_an_interrupted_save_is_finished_if_the_file_was_written(file, content, subject):
    file.path.write_bytes(content)
    journal(file).write_text(json.dumps(START | {"message": "Change"}))
    file.finish_interrupted()
    assert git(file.path.parent, "log", "-1", "--format=%s").strip() == subject
    assert not journal(file).exists()


def test_an_interrupted_move_is_finished_for_a_ref_whose_name_is_not_utf8(file):
    head, ref = file.repository.commit_named("HEAD"), "refs/tags/caf\udce9"
    git(file.path.parent, "update-ref", ref, head)
    file.path.write_bytes(b"new")
    journal(file).write_text(json.dumps(START | {"moves": {ref: [head, ""]}, "erases": False}))
    file.finish_interrupted()
    assert list(file.repository.refs()) == ["refs/heads/main"]


def test_a_damaged_journal_is_named(file):
    journal(file).write_text(json.dumps(START | {"moves": 3}))
    with pytest.raises(SetupError, match="selfmod-journal is damaged"):
        file.finish_interrupted()
