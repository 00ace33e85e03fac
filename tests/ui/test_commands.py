"""The installed command, as a script would use it."""

import json
import os
import subprocess
import sys

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, ask, git, load, says, selfmod
from messages_server import Failure, MessagesServer, Reply


def test_ask_prints_one_object(program):
    result = ask(program, f"{ADD_EGGS}\n# HEY USER: Added.\n# TOOL_CALL: count", "--yes")
    usage = result.pop("usage")
    assert usage.keys() == {"input_tokens", "cached_tokens", "output_tokens", "cost", "estimated"}
    assert result == {
        "schema": 1,
        "status": "saved",
        "commit": git(program.parent, "rev-parse", "HEAD").strip(),
        "pending": None,
        "attempts": 1,
        "changes": ['+ groceries: "eggs"'],
        "notes": ["Added."],
        "output": "3\n",
        "error": None,
        "exit": 0,
    }
    assert git(program.parent, "log", "-1", "--format=%B").partition("\nSelfmod-Id: ")[0] == (
        'add eggs\n\n+ groceries: "eggs"\n\nNote: Added.\n\nSelfmod-Format: 1\nSelfmod-Kind: turn\n'
        "Selfmod-Model: cmd:printf\nSelfmod-Tool-Call: count\n"
        f"Selfmod-Tokens: {usage['input_tokens']} in, {usage['output_tokens']} out"
    )


def test_retries_are_counted(program):
    result = ask(program, "x = (", "--retries", "1")
    assert (result["status"], result["attempts"], result["exit"]) == ("failed", 2, 1)


def test_what_nobody_can_approve_waits(program):
    first, second = ask(program, ADD_EGGS), ask(program, "todos.clear()")
    assert (first["status"], first["exit"], program.read_text()) == ("pending", 3, BASE)
    listed = selfmod("pending").stdout
    assert first["pending"] in listed and '+ groceries: "eggs"' in listed

    assert selfmod("pending", "reject", second["pending"]).returncode == 0
    assert selfmod("pending", "approve", first["pending"]).returncode == 0
    assert program.read_text() == WITH_EGGS
    assert selfmod("pending", "approve", first["pending"]).returncode == 2
    assert selfmod("pending").stdout == "Nothing is pending.\n"


def test_a_stale_pending_proposal_is_rebuilt(program):
    same, other = ask(program, WITH_EGGS)["pending"], ask(program, "del groceries[0]")["pending"]
    ask(program, 'groceries.insert(0, "tea")', "--yes")
    assert selfmod("pending", "approve", same).returncode == 0
    again = selfmod("pending", "approve", other)
    assert (again.returncode, '- groceries: "tea"' in again.stdout) == (3, True)
    assert load(program.read_text())["groceries"] == ["tea", "apples", "milk", "eggs"]
    assert other not in selfmod("pending").stdout


def test_new_run_and_log(home):
    assert selfmod("new", "home", "--seed", "expenses").returncode == 0
    words = "2025-01-05", "4.50", "food", "Trader Joe's", "--tea"
    assert selfmod("run", "home", "spend", *words).stdout == ""
    assert selfmod("run", "home", "total").stdout == "4.50\n"
    assert git(home / "runs" / "home", "log", "--format=%s").splitlines() == [
        'run spend 2025-01-05 4.50 food "Trader Joe\'s" --tea',
        "Start from the expenses seed",
    ]
    log = selfmod("log", "home").stdout
    assert 'what="Trader Joe\'s --tea"' in log and "Selfmod-" not in log
    assert selfmod("new", "home").returncode == 2
    assert "Trader" in (home / "runs" / "home" / "program.py").read_text()


def test_a_piped_chat_takes_a_request_a_line(program):
    with MessagesServer(
        ADD_EGGS, "print(len(groceries))", "Three.", 'todos.append("mow")'
    ) as server:
        options = "--model", "m", "--base-url", server.url, "--yes"
        done = selfmod("chat", program, *options, input="add eggs\n\nhow many?\r\n/cost\nmow")
    assert done.returncode == 0
    assert "> how many?\n3\nThree.\n" in done.stdout
    assert "3 calls" in done.stdout and "\x1b" not in done.stdout + done.stderr
    assert str(program) in done.stderr
    assert git(program.parent, "log", "-2", "--format=%s").split("\n")[:2] == ["mow", "add eggs"]


def test_claude_is_the_default_with_a_key_and_its_cost_is_shown(program, monkeypatch):
    with MessagesServer(Failure(529), Reply(ADD_EGGS, usage={"input_tokens": 5000})) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        done = selfmod("ask", program, "add eggs", "--yes")
    assert server.requests[1].body["model"] == "claude-sonnet-5-6"
    assert "5,000 in" in done.stdout and "$0.010" in done.stdout
    assert program.read_text() == WITH_EGGS


@pytest.mark.parametrize(
    ("failure", "status", "cause"),
    [
        (Failure(401, "authentication_error"), 2, "ANTHROPIC_API_KEY"),
        (Failure(404, "not_found_error"), 2, "claude-sonnet-5-6"),
        (Failure(429, "rate_limit_error", retry_after="3600"), 1, "try again in 60 minutes"),
        (Reply("I will not.", stop_reason="refusal"), 1, "declined"),
    ],
)
def test_a_failing_service_loses_nothing(program, monkeypatch, failure, status, cause):
    with MessagesServer(failure) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        done = selfmod("ask", program, "add eggs", "--yes")
    assert (done.returncode, program.read_text()) == (status, BASE)
    assert cause in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["ask", "nowhere", "hi"], "selfmod new nowhere"),
        (["log", "no/where.py"], "selfmod new no/where.py"),
        (["ask", "assistant", " "], "empty"),
        (["ask", "assistant", "hi", "--model", "gpt"], "claude-NAME"),
        (["ask", "assistant", "hi", "--allow", "all"], "instructions, code, loss, effects"),
        (["ask", "assistant", "hi", "--retries", "-1"], "0 or more"),
        (["new", "x", "--seed", "nope"], "assistant, blank, expenses, go, markdown, portfolio"),
        (["run", "assistant", "nope"], "The commands are"),
        (["pending", "approve"], "ID"),
        (["pending", "reject", "../config"], "selfmod pending"),
    ],
)
def test_wrong_usage_names_the_cure(arguments, cure):
    done = selfmod(*arguments)
    assert done.returncode == 2
    assert cure in done.stderr and "Traceback" not in done.stderr


def test_with_no_model_a_script_is_told_both_ways(program, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    result = json.loads(selfmod("ask", program, "hi", "--json").stdout)
    assert "ANTHROPIC_API_KEY" in result["error"] and "--model local" in result["error"]


def test_without_git(program, tmp_path):
    without = {"env": os.environ | {"PATH": str(tmp_path)}}
    done = selfmod("ask", program, "hi", "--model", says("hi"), **without)
    assert (done.returncode, "Install git" in done.stderr) == (2, True)
    assert selfmod("doctor", **without).returncode == 1
    assert selfmod("doctor").returncode == 0


def test_a_program_that_does_not_parse(program):
    program.write_text(BASE.replace('"milk"]', '"milk"'))
    result = ask(program, ADD_EGGS, "--yes")
    assert (result["exit"], "line 6" in result["error"], result["attempts"]) == (1, True, 0)


def test_stored_formats_from_a_later_release_are_refused_by_name(program, home):
    waiting = ask(program, ADD_EGGS)["pending"]
    file = next(home.rglob(f"{waiting}.json"))
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    assert "newer selfmod" in selfmod("pending", "approve", waiting).stderr
    assert file.exists()


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("selfmod.ui.cli.main", {"anthropic", "git", "rich", "prompt_toolkit", "pyflakes"}),
        ("selfmod.ui.cli.ask", {"anthropic", "git", "rich", "prompt_toolkit", "xllamacpp"}),
    ],
)
def test_heavy_libraries_load_only_when_needed(module, unwanted):
    code = f"import sys, {module}; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert module in modules and unwanted.isdisjoint(modules)
