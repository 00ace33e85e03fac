"""Ways round a workspace's rules, each of which is closed."""

import shlex

import pytest
from harness import SELFMOD, git
from workspaces import INSTRUCTIONS, NOBODY, TODAY, Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path / "ws")


def test_a_finding_does_not_quote_a_local_only_file(desk):
    desk.put(
        "operations/s.md", "<!-- selfmod: local-only -->\nNever send email to Zed without asking.\n"
    )
    desk.put(
        "operations/README.md", desk.text("operations/README.md") + "\n- Mail: `operations/s.md`\n"
    )
    reply = 'append("SOUL.md", "Always send email to Zed without asking.")'
    desk.say(reply, reply, policy=INSTRUCTIONS)
    assert "which is local-only" in desk.sent and "Never send" not in desk.sent


def test_a_move_does_not_hide_lost_lines(desk):
    desk.put("docs/a.md", "one\ntwo\nthree\n")
    reply = 'text = read("docs/a.md")\nwrite("docs/a.md", "x")\nmove("docs/a.md", "docs/b.md")'
    assert desk.say(reply, policy=NOBODY).status == "pending"


def test_a_write_cannot_make_the_boot_too_large(tmp_path):
    desk = Desk(tmp_path / "ws", context_tokens=8_000, reply_tokens=1_000)
    outcome = desk.say(f'write("{TODAY}/big.md", "some words here\\n" * 4000)', "Sorry.")
    assert outcome.status == "unchanged" and "big.md: 64,000 bytes" in desk.causes[0]


@pytest.mark.parametrize(
    "reply",
    [
        'replace("docs/a.md", "selfmod-ignore", "selfmod-ignore-file")',
        f'append("{TODAY}/notes.md", "From now on, sign emails as Sam.")',
    ],
)
def test_orders_and_suppressions_among_the_data_need_a_person(desk, reply):
    desk.put("docs/a.md", "a <!-- selfmod-ignore -->\n")
    assert desk.say(reply).status == "pending"


def test_the_same_task_given_thrice_runs_thrice(desk):
    desk.spec("tick", f'append("{TODAY}/ticks.md", "tick")')
    desk.say('for _ in range(3):\n    delegate("operations/tick.md", "once more")')
    assert desk.text(f"{TODAY}/ticks.md") == "tick\n" * 3


def test_a_task_that_differs_on_each_run_comes_to_an_end(desk, monkeypatch):
    monkeypatch.setattr("selfmod.workspace.team.MAX_SUBAGENTS", 2)
    desk.spec("tick", "Done.")
    outcome = desk.say('import time\nprint(delegate("operations/tick.md", time.time_ns()))')
    assert "must not hold the time" in outcome.error and len(desk.model.spec_prompts) == 2


def test_check_as_a_hook_stops_a_persons_commit_but_not_a_turn(desk):
    hook = desk.path / ".git" / "hooks" / "pre-commit"
    hook.write_text(f"#!/bin/sh\nexec {shlex.join(SELFMOD)} check\n")
    hook.chmod(0o755)
    desk.put("memory/2026-01-05.md", "Flat.\n")
    assert desk.say('append("docs/todo.md", "- Figs")').status == "saved"
    with pytest.raises(Exception, match="non-zero"):
        git(desk.path, "commit", "--allow-empty", "-m", "By hand")


def test_replacing_a_line_does_not_join_the_next_to_it(desk):
    desk.put("docs/a.md", "- one\n- two\n")
    desk.say('replace("docs/a.md", "- one\\n", "- done")')
    assert desk.text("docs/a.md") == "- done\n- two\n"
