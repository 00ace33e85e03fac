"""Which versions stand after undos, and so what a bare `undo` takes back."""

import pytest
from harness import git

from selfmod.errors import SetupError
from selfmod.git.message import CommitMessage
from selfmod.git.repository import Repository
from selfmod.git.versions import History, undoer_of, version_to_undo


@pytest.fixture
def history_of(tmp_path):
    def make(story):
        """Version 1 is the start. Each word is a further one: a kind, `undo:N` or `back:N`."""
        repository = Repository.create(tmp_path)
        for number, word in enumerate(["new", *story.split()], 1):
            kind, _, target = word.partition(":")
            field = {"undo": {"undoes": f"v{target}"}, "back": {"restores": f"v{target}"}}
            message = CommitMessage(
                "undo" if target else kind, word, id=f"v{number}", **field.get(kind, {})
            )
            git(tmp_path, "commit", "--allow-empty", "-m", message.text())
        return History(repository, tmp_path)

    return make


@pytest.mark.parametrize(
    ("story", "number"),
    [
        ("turn turn", 3),
        ("turn turn undo:3", 2),
        ("turn turn undo:2", 3),
        ("turn turn turn undo:4 undo:3", 2),
        ("turn undo:2 undo:3", 4),
        ("turn turn undo:3 undo:4 undo:5", 2),
        ("turn turn back:1", 4),
        ("turn forget", 2),
    ],
)
def test_a_bare_undo_takes_the_latest_change_that_stands(history_of, story, number):
    assert version_to_undo(history_of(story), None).number == number


def test_the_first_version_cannot_be_undone(history_of):
    with pytest.raises(SetupError, match="There is nothing before version 1"):
        version_to_undo(history_of("turn undo:2"), None)


@pytest.mark.parametrize(
    ("story", "number"),
    [
        ("turn turn", None),
        ("turn undo:2 turn", 3),
        ("turn turn undo:3", None),
        ("turn undo:2 undo:3", None),
        ("turn undo:2 undo:3 undo:4", 3),
        ("turn undo:2 back:2", None),
    ],
)
def test_a_version_is_undone_while_its_undo_stands(history_of, story, number):
    history = history_of(story)
    undoer = undoer_of(history, history.find("2"))
    assert (undoer and undoer.number) == number
