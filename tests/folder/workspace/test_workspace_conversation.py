"""A workspace has the same turn of several steps as a program."""

import pytest
from harness import ANYTHING
from workspaces import WorkspaceChat

from selfmod.models.interface import Notice

ADD = 'append("docs/pets.md", "- Rex")'


@pytest.fixture
def workspace(tmp_path):
    workspace = WorkspaceChat(tmp_path / "ws")
    workspace.put("docs/pets.md", "# Pets\n\n- Tom\n")
    workspace.say("Hello.")
    return workspace


def test_steps_add_up_to_one_commit(workspace):
    before = len(workspace.subjects())
    outcome = workspace.say(
        f'{ADD}\n_n = read("docs/pets.md").count("- ")\nprint(_n)',
        'append("docs/pets.md", f"That is {_n}.")\nprint("ok")',
        "You have two pets.",
        retries=0,
    )
    assert (outcome.output, outcome.notes[-1]) == ("2\nok\n", "You have two pets.")
    assert "- Rex" in workspace.text("docs/pets.md") and "That is 2." in workspace.text(
        "docs/pets.md"
    )
    assert len(workspace.subjects()) == before + 1


def test_a_failed_step_leaves_only_the_earlier_ones(workspace):
    workspace.say(f"{ADD}\nprint(1)", 'append("docs/pets.md", "- Bob")\n1 / 0', "Done.")
    assert workspace.text("docs/pets.md") == "# Pets\n\n- Tom\n- Rex\n"


def test_no_flag_approves_a_turn_that_ended_early(workspace):
    outcome = workspace.say(f"{ADD}\nprint(1)", "print(1 / 0)", policy=ANYTHING, retries=0)
    assert outcome.status == "pending" and "Rex" not in workspace.text("docs/pets.md")


def test_history_and_undo(workspace):
    workspace.say(ADD, request="we got a dog")
    assert workspace.say('print(history("Rex")[0]["request"])', "A dog.").output == "we got a dog\n"
    assert not workspace.say("undo(99)", 'when("some day")', "There is no such version.").error
    assert workspace.say("undo()", policy=ANYTHING).status == "saved"
    assert workspace.text("docs/pets.md") == "# Pets\n\n- Tom\n"


@pytest.mark.parametrize("code", ["print(history())", "undo()"])
def test_the_verbs_give_nothing_local_only_to_a_model_elsewhere(tmp_path, code):
    local = WorkspaceChat(tmp_path / "ws", stays_local=True)
    local.put("docs/health.md", "<!-- selfmod: local-only -->\n# Health\n")
    local.say('append("docs/health.md", "Zelda is ill.")', request="Zelda is ill")
    remote = WorkspaceChat(local.path)
    remote.say(code, "Done.", policy=ANYTHING)
    remote.say("Hello.")
    assert "Zelda" not in remote.sent and "Zelda" in local.text("docs/health.md")


def test_history_withholds_a_later_request_that_named_no_local_only_file(tmp_path):
    local = WorkspaceChat(tmp_path / "ws", stays_local=True)
    local.put("docs/health.md", "<!-- selfmod: local-only -->\nZelda is ill.\n")
    local.say('read("docs/health.md")', "She is ill.")
    local.say('append("docs/todo.md", "- call the clinic")', request="Zelda is worse")
    remote = WorkspaceChat(local.path)
    assert "left out" in remote.say("print(history())", "Done.").output
    assert "Zelda" not in remote.sent


def test_a_file_that_has_changed_is_read_anew(workspace):
    look = 'read("docs/pets.md")'
    assert workspace.say(look, f"{ADD}\nprint(1)", look, "Two.").notes == ("Two.",)
    assert "- Tom\n- Rex" in workspace.model.last_message


@pytest.mark.parametrize(
    ("reply", "cause"), [(f"# LOOK: {ADD}", "only reads"), ("undo()\nundo()", "already")]
)
def test_what_cannot_be_done_is_refused_with_its_cause(workspace, reply, cause):
    workspace.say(ADD)
    assert cause in workspace.say(reply).error


def test_a_line_is_not_added_twice(workspace):
    workspace.say(f'{ADD}\nprint(read("docs/pets.md"))', ADD, "Done.")
    assert workspace.text("docs/pets.md") == "# Pets\n\n- Tom\n- Rex\n"


def test_undo_is_not_taken_for_the_turns_own_step(workspace):
    workspace.say(ADD)
    outcome = workspace.say('append("docs/pets.md", "- Bob")\nprint(1)', "undo()", retries=0)
    assert "not saved yet" in outcome.error


def test_a_guessed_code_page_is_named(tmp_path):
    workspace = WorkspaceChat(tmp_path / "ws")
    workspace.put("USER.md", "# User\n\n- Is called Müller.\n".encode("cp1252"))
    workspace.put("docs/pets.md", "- Loves crème\n".encode("cp1252"))
    workspace.say('print(read("docs/pets.md"))', "Cream.")
    notices = [event.text for event in workspace.events if isinstance(event, Notice)]
    assert 'USER.md is not UTF-8, and was read as cp1252, as in "Müller".' in notices
    assert 'docs/pets.md is not UTF-8, and was read as cp1252, as in "crème".' in notices
