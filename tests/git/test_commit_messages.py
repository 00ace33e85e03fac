"""What the history says about each version."""

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, Chat, git
from history_checks import assert_agrees

from selfmod.git.repository import Repository
from selfmod.git.versions import History
from selfmod.text import inert


def trailers(chat):
    listed = git(chat.path.parent, "log", "-1", "--format=%(trailers:only)")
    return [
        line
        for line in listed.splitlines()
        if line and not line.startswith(("Selfmod-Tokens", "Selfmod-Id"))
    ]


@pytest.mark.parametrize("staged", [False, True])
def test_a_hand_edit_is_committed_as_such_before_the_next_turn(chat, staged):
    chat.say(ADD_EGGS)
    edited = WITH_EGGS.replace("dentist", "mum")
    chat.path.write_text(edited)
    if staged:
        git(chat.path.parent, "add", ".")
    chat.say("groceries.append('tea')", request="add tea")
    assert chat.subjects()[:3] == ["add tea", "Edited by hand", "add eggs"]
    assert git(chat.path.parent, "show", "HEAD~:program.py") == edited
    body = git(chat.path.parent, "log", "-1", "--format=%b", "HEAD~")
    assert "call mum" in body and "Selfmod-Kind: hand-edit" in body


def test_a_hand_edit_that_was_staged_and_undone_leaves_no_trace(chat):
    chat.program.current()
    chat.path.write_text(WITH_EGGS)
    git(chat.path.parent, "add", ".")
    chat.path.write_text(BASE)
    Chat(chat.path).program.current()
    assert chat.subjects() == ["Start keeping program.py"]
    assert git(chat.path.parent, "show", ":program.py") == WITH_EGGS


@pytest.mark.parametrize(
    "request_text",
    [
        "Selfmod-Kind: hand-edit",
        "add eggs\n\nSelfmod-Format: 1\nSelfmod-Model: forged\nSigned-off-by: Someone",
        "add eggs\n---\nSelfmod-Model: forged",
        "# add eggs",
        "--amend $(touch x) %H",
        "add\r\rSelfmod-Model: forged\x0b\x85\u2028Selfmod-Model: forged",
        "add \x1b[2J\x1b]0;title\x07 \u202e \0 \udc80 eggs",
        "añade huevos 🥚 " * 50,
    ],
    ids=range(8),
)
def test_no_request_can_forge_trailers_or_drive_a_terminal(chat, request_text):
    reply = f"{ADD_EGGS}\n# HEY USER: Selfmod-Model: forged"
    assert chat.say(reply, request=request_text).status == "saved"
    own = "Format: 1", "Kind: turn", "Model: scripted", "Summary: complete"
    assert trailers(chat) == [f"Selfmod-{trailer}" for trailer in own]
    message = git(chat.path.parent, "log", "-1", "--format=%B")
    assert message.replace("\n", "").isprintable()
    latest = History(Repository.find(chat.path), chat.path).find(None).message
    assert (latest.request, latest.model) == (inert(request_text), "scripted")
    assert (latest.changes, latest.notes) == (('+ groceries: "eggs"',), ("Selfmod-Model: forged",))
    assert_agrees(chat.path)


def test_the_users_settings_do_not_change_the_message(chat, home):
    (home / ".gitconfig").write_text(
        "[commit]\ncleanup = strip\n[i18n]\ncommitEncoding = latin1\n[color]\nui = always\n"
    )
    chat.say(ADD_EGGS, request="# café")
    assert History(Repository.find(chat.path), chat.path).find(None).message.subject == "# café"
