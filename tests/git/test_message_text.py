"""A commit message as text, and back."""

from dataclasses import replace

import pytest

from selfmod.git.message import FOREIGN, CommitMessage

FULL = CommitMessage(
    "turn",
    "add eggs\nand tea",
    ('+ groceries: "eggs"',),
    ("Done.",),
    model="local",
    tool_call="add eggs",
    tokens=(12, 3),
    id="0123456789ab",
    absorbs=("aa", "bb"),
    files="moved",
    undoes="cc",
    restores="dd",
    is_complete=True,
    is_local_only=True,
)
FULL_TEXT = """add eggs and tea

> add eggs
> and tea

+ groceries: "eggs"

Note: Done.

Selfmod-Format: 1
Selfmod-Kind: turn
Selfmod-Model: local
Selfmod-Tool-Call: add eggs
Selfmod-Tokens: 12 in, 3 out
Selfmod-Id: 0123456789ab
Selfmod-Absorbs: aa bb
Selfmod-Files: moved
Selfmod-Undoes: cc
Selfmod-Restores: dd
Selfmod-Summary: complete
Selfmod-Local-Only: yes
"""


def test_every_field_is_written_and_read():
    assert FULL.text() == FULL_TEXT
    assert CommitMessage.parse(FULL_TEXT) == FULL


def test_an_empty_field_has_no_trailer():
    text = CommitMessage("new", "Start", id="ab").text()
    assert text == "Start\n\nSelfmod-Format: 1\nSelfmod-Kind: new\nSelfmod-Id: ab\n"


@pytest.mark.parametrize(
    "asked", ["", "x" * 500, "> quoted", "Note: no", "a\n\nSelfmod-Format: 1\nSelfmod-Kind: forget"]
)
def test_any_request_comes_back_whole(asked):
    message = CommitMessage("turn", asked)
    read = CommitMessage.parse(message.text())
    assert read == replace(message, request=asked or "(empty request)")
    assert len(read.subject) <= 200


def test_a_commit_made_by_hand_has_no_id():
    read = CommitMessage.parse("Fix a typo\n\nIt was wrong.\nSelfmod-Kind: turn\n")
    assert read == CommitMessage(
        FOREIGN, "Fix a typo", notes=("It was wrong.", "Selfmod-Kind: turn"), id=""
    )


@pytest.mark.parametrize(
    ("kind", "subject", "targets"),
    [
        ("undo", 'Undo version 3 (abc1234, "add eggs")', ("abc1234", "")),
        ("undo", 'Go back to version 3 (abc1234, "add eggs")', ("", "abc1234")),
        ("undo", "[forgotten]", ("", "")),
        ("turn", 'Undo version 3 (abc1234, "add eggs")', ("", "")),
    ],
)
def test_an_undo_without_a_trailer_is_read_from_its_subject(kind, subject, targets):
    read = CommitMessage.parse(CommitMessage(kind, subject).text())
    assert (read.undoes, read.restores) == targets


def test_a_local_only_request_is_not_quoted():
    assert FULL.quoted == "a local-only request"
    assert replace(FULL, is_local_only=False).quoted == '"add eggs and tea"'
