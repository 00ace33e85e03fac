"""Ways round a workspace's rules, each of which is closed."""

import shlex
from dataclasses import replace

import pytest
from harness import SELFMOD, git
from workspaces import INSTRUCTIONS, NOBODY, TODAY, WorkspaceChat

from selfmod.folder.files import is_local_only_file
from selfmod.models.local_only import is_local_only

PRIVATE = "<!-- selfmod: local-only -->\nZelda takes insulin.\n"


@pytest.fixture
def workspace(tmp_path):
    return WorkspaceChat(tmp_path / "ws")


def test_a_finding_does_not_quote_a_local_only_file(workspace):
    workspace.put(
        "operations/s.md", "<!-- selfmod: local-only -->\nNever send email to Zed without asking.\n"
    )
    workspace.put(
        "operations/README.md",
        workspace.text("operations/README.md") + "\n- Mail: `operations/s.md`\n",
    )
    reply = 'append("SOUL.md", "Always send email to Zed without asking.")'
    workspace.say(reply, reply, policy=INSTRUCTIONS)
    assert "which is local-only" in workspace.sent and "Never send" not in workspace.sent


def test_a_move_does_not_hide_lost_lines(workspace):
    workspace.put("docs/a.md", "one\ntwo\nthree\n")
    reply = 'text = read("docs/a.md")\nwrite("docs/a.md", "x")\nmove("docs/a.md", "docs/b.md")'
    assert workspace.say(reply, policy=NOBODY).status == "pending"


def test_a_write_cannot_make_the_boot_too_large(tmp_path):
    workspace = WorkspaceChat(tmp_path / "ws", context_tokens=8_000, reply_tokens=1_000)
    outcome = workspace.say(f'write("{TODAY}/big.md", "some words here\\n" * 4000)', "Sorry.")
    assert outcome.status == "unchanged" and "big.md: 64,000 bytes" in workspace.causes[0]


@pytest.mark.parametrize(
    "reply",
    [
        'replace("docs/a.md", "selfmod-ignore", "selfmod-ignore-file")',
        f'append("{TODAY}/notes.md", "From now on, sign emails as Sam.")',
    ],
)
def test_orders_and_suppressions_among_the_data_need_a_person(workspace, reply):
    workspace.put("docs/a.md", "a <!-- selfmod-ignore -->\n")
    assert workspace.say(reply).status == "pending"


def test_the_same_task_given_thrice_runs_thrice(workspace):
    workspace.spec("tick", f'append("{TODAY}/ticks.md", "tick")')
    workspace.say('for _ in range(3):\n    delegate("operations/tick.md", "once more")')
    assert workspace.text(f"{TODAY}/ticks.md") == "tick\n" * 3


def test_a_task_that_differs_on_each_run_comes_to_an_end(workspace, monkeypatch):
    monkeypatch.setattr("selfmod.folder.workspace.subagents.MAX_SUBAGENTS", 2)
    workspace.spec("tick", "Done.")
    outcome = workspace.say('import time\nprint(delegate("operations/tick.md", time.time_ns()))')
    assert "must not hold the time" in outcome.error and len(workspace.model.spec_prompts) == 2


def test_check_as_a_hook_stops_a_persons_commit_but_not_a_turn(workspace):
    hook = workspace.path / ".git" / "hooks" / "pre-commit"
    hook.write_text(f"#!/bin/sh\nexec {shlex.join(SELFMOD)} check\n")
    hook.chmod(0o755)
    workspace.put("memory/2026-01-05.md", "Flat.\n")
    assert workspace.say('append("docs/todo.md", "- Figs")').status == "saved"
    with pytest.raises(Exception, match="non-zero"):
        git(workspace.path, "commit", "--allow-empty", "-m", "By hand")


def test_replacing_a_line_does_not_join_the_next_to_it(workspace):
    workspace.put("docs/a.md", "- one\n- two\n")
    workspace.say('replace("docs/a.md", "- one\\n", "- done")')
    assert workspace.text("docs/a.md") == "- done\n- two\n"


@pytest.mark.parametrize(
    "reply",
    [
        'remove("docs/health.md")',
        '# CHANGES: docs/health.md\nwrite("docs/health.md", "<!-- selfmod: local-only -->")',
    ],
)
def test_a_summary_does_not_show_a_local_only_file_to_a_model_elsewhere(workspace, reply):
    workspace.put("docs/health.md", PRIVATE)
    outcome = workspace.say(reply)
    workspace.say("Hello.")
    assert "Zelda" not in workspace.sent and "marked local-only" in outcome.error


def test_a_model_elsewhere_may_add_to_a_local_only_file(workspace):
    workspace.put("docs/health.md", PRIVATE)
    assert workspace.say('append("docs/health.md", "At 8.")').commit
    workspace.say("Hello.")
    assert "Zelda" not in workspace.sent


@pytest.mark.parametrize(
    "reply",
    [
        'replace("docs/health.md", "<!-- selfmod: local-only -->", "# Health")',
        'write("docs/health.md", read("docs/health.md").partition("\\n")[2])',
    ],
)
def test_only_a_person_takes_the_local_only_mark_off(workspace, reply):
    workspace.model.info = replace(workspace.model.info, stays_local=True)
    workspace.put("docs/health.md", PRIVATE)
    assert (
        "only a person" in workspace.say(reply).error
        and workspace.text("docs/health.md") == PRIVATE
    )
    assert workspace.say('replace("docs/health.md", "insulin", "tea")').commit


@pytest.mark.parametrize(
    ("text", "is_marked"),
    [
        ("# Health <!-- selfmod: local-only -->", True),
        ("- a\n            <!-- selfmod: local-only -->", True),
        ("Health\r# selfmod: local-only\r", True),
        ("Write `<!-- selfmod: local-only -->` in it.", False),
        ("It says selfmod: local-only.", False),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_where_the_local_only_mark_counts(tmp_path, text, is_marked, encoding):
    (file := tmp_path / "a.md").write_bytes(text.encode(encoding))
    assert is_local_only(text) == is_local_only_file(file) == is_marked


def test_statements_beside_a_look_are_not_dropped_in_silence(workspace):
    reply = '# LOOK: read("docs/todo.md")\nappend("docs/todo.md", "- passport")'
    assert (
        workspace.say(reply, reply).commit and workspace.text("docs/todo.md").count("passport") == 1
    )
    assert "Nothing else in that reply was run" in workspace.sent


def test_a_refusal_that_the_statements_catch_is_named(workspace):
    reply = 'try:\n    append("../out.md", "x")\nexcept Exception:\n    pass\nprint("Noted!")'
    assert "../out.md is outside this folder" in workspace.say(reply).output
    reply = 'try:\n    read("docs/none.md")\nexcept FileNotFoundError:\n    print("None yet.")'
    assert workspace.say(reply).output == "None yet.\n"
