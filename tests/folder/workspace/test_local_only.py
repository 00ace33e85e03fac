"""What a model on this machine saw of a local-only file reaches no model elsewhere."""

from dataclasses import replace

import pytest
from harness import ScriptedModel
from in_process import cli
from workspaces import WorkspaceChat

from selfmod.errors import SetupError
from selfmod.models.interface import Notice

PRIVATE = "<!-- selfmod: local-only -->\nZelda is ill.\n"
PRINT_IT = 'print(read("docs/health.md")[-14:])'


@pytest.fixture
def workspace(tmp_path):
    workspace = WorkspaceChat(tmp_path / "ws", stays_local=True)
    workspace.put("docs/health.md", PRIVATE)
    return workspace


@pytest.fixture(params=["program", "workspace"])
def either(request, chat_with):
    is_program = request.param == "program"
    return chat_with(stays_local=True) if is_program else request.getfixturevalue("workspace")


@pytest.fixture
def private(tmp_path):
    (tmp_path / "private.md").write_text(PRIVATE)
    return tmp_path / "private.md"


def sent_later(workspace, **info):
    later = WorkspaceChat(workspace.path, **info)
    later.say("Hello.")
    return later.sent


def switch_to_remote(chat):
    """As `/model` does."""
    chat.model = chat.session.meter.model = ScriptedModel()
    chat.session.start_afresh()


def everything_sent(chat):
    return "\n".join(
        message.full_text for prompt in chat.model.prompts for message in prompt.messages
    )


@pytest.mark.parametrize(
    "replies",
    [
        [PRINT_IT],
        ['read("docs/health.md")', "Zelda is ill."],
        ['append("docs/health.md", "Zelda is well.")'],
        ['print(delegate("operations/nurse.md", "Go."))'],
    ],
    ids=["printed", "looked at", "appended", "by a subagent"],
)
def test_an_earlier_request_that_drew_on_it_is_given_only_to_a_local_model(workspace, replies):
    workspace.spec("nurse", PRINT_IT)
    workspace.say("Paris.", request="the capital of France")
    assert not workspace.say(*replies).error
    remote = sent_later(workspace)
    assert "Zelda" not in remote and "Paris." in remote
    assert "Left out, as local-only: 1 earlier request." in remote
    assert "Zelda" in sent_later(workspace, stays_local=True)


def test_follow_ups_are_kept_back_too_and_the_person_is_told(workspace):
    workspace.say(PRINT_IT)
    workspace.say("Zelda, as I said.")
    WorkspaceChat(workspace.path, stays_local=True).say("Still Zelda.")
    switch_to_remote(workspace)
    workspace.say("Hello.")
    assert "Zelda" not in everything_sent(workspace)
    assert Notice("Left out, as local-only: 3 earlier requests.") in workspace.events
    assert "Hello." in sent_later(workspace)


def test_an_open_conversation_is_not_continued_elsewhere(workspace):
    workspace.say(PRINT_IT)
    workspace.model.info = replace(workspace.model.info, stays_local=False)
    workspace.say("Hello.")
    assert "Zelda" not in workspace.sent


def test_a_boot_file_that_is_no_longer_loaded_stays_private(workspace):
    workspace.put("USER.md", PRIVATE)
    workspace.say("Zelda is ill.")
    workspace.put("USER.md", "Nothing.\n")
    assert "Zelda" not in sent_later(workspace)


def test_an_undo_does_not_show_its_lines(workspace):
    workspace.say('append("docs/health.md", "Zelda is well.")')
    assert cli("undo", workspace.path, "--yes").status == 0
    assert "Zelda" not in sent_later(workspace)


def test_it_cannot_be_attached_for_a_model_elsewhere(either, private):
    switch_to_remote(either)
    with pytest.raises(SetupError, match=r"private\.md is marked local-only"):
        either.session.attach(private)
    assert either.session.attached == []


def test_an_attachment_that_waits_is_not_sent_after_a_switch(either, private):
    either.session.attach(private)
    switch_to_remote(either)
    assert "private.md is marked local-only" in either.say("Hello.").error
    assert either.model.prompts == []


def test_what_was_said_of_an_attachment_is_not_sent_after_a_switch(either, private):
    either.session.attach(private)
    either.say("Zelda is ill.")
    either.say("Zelda, as I said.")
    assert "Zelda" in everything_sent(either)
    switch_to_remote(either)
    assert not either.say("Hello.").error
    assert "Zelda" not in everything_sent(either) and "local-only" in everything_sent(either)
