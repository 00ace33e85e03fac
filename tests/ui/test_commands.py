"""The command line, as a script would use it."""

import json
import os
import runpy
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
from harness import ADD_EGGS, BASE, SELFMOD, WITH_EGGS, git, load, says, selfmod
from in_process import cli
from model_server import Failure, Reply, ScriptedServer

from selfmod.program.locate import create
from selfmod.tables.formats import FORMATS
from selfmod.ui.cli.parser import COMMANDS, parse, subcommands


def ask(program, reply, *options):
    done = cli("ask", program, "add eggs", "--json", "--model", says(reply), *options)
    return {**json.loads(done.out), "exit": done.status}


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
    listed = cli("pending").out
    assert first["pending"] in listed and '+ groceries: "eggs"' in listed

    assert cli("pending", "reject", second["pending"]).status == 0
    assert cli("pending", "approve", first["pending"]).status == 0
    assert program.read_text() == WITH_EGGS
    assert cli("pending", "approve", first["pending"]).status == 2
    assert cli("pending").out == "Nothing is pending.\n"


def test_a_stale_pending_proposal_is_rebuilt(program):
    same, other = ask(program, WITH_EGGS)["pending"], ask(program, "del groceries[0]")["pending"]
    ask(program, 'groceries.insert(0, "tea")', "--yes")
    assert cli("pending", "approve", same).status == 0
    again = cli("pending", "approve", other)
    assert (again.status, '- groceries: "tea"' in again.out) == (3, True)
    assert load(program.read_text())["groceries"] == ["tea", "apples", "milk", "eggs"]
    assert other not in cli("pending").out


def test_new_run_and_log(home):
    assert cli("new", "home", "--seed", "expenses").status == 0
    words = "2025-01-05", "4.50", "food", "Trader Joe's", "--tea"
    assert cli("run", "home", "spend", *words).out == ""
    assert cli("run", "home", "total").out == "4.50\n"
    assert git(home / "runs" / "home", "log", "--format=%s").splitlines() == [
        'run spend 2025-01-05 4.50 food "Trader Joe\'s" --tea',
        "Start from the expenses seed",
    ]
    log = cli("log", "home").out
    assert 'what="Trader Joe\'s --tea"' in log and "Selfmod-" not in log
    assert cli("new", "home").status == 2
    assert "Trader" in (home / "runs" / "home" / "program.py").read_text()


def test_a_piped_chat_takes_a_request_a_line(program):
    with ScriptedServer(
        ADD_EGGS, "print(len(groceries))", "Three.", 'todos.append("mow")'
    ) as server:
        options = "--model", "m", "--base-url", server.url, "--yes"
        done = cli("chat", program, *options, input="add eggs\n\nhow many?\r\n/cost\nmow")
    assert done.status == 0
    assert "> how many?\n3\nThree.\n" in done.out
    assert "3 calls" in done.out and "\x1b" not in done.out + done.err
    assert str(program) in done.err
    assert git(program.parent, "log", "-2", "--format=%s").split("\n")[:2] == ["mow", "add eggs"]


def test_claude_is_the_default_with_a_key_and_its_cost_is_shown(program, monkeypatch):
    with ScriptedServer(Failure(529), Reply(ADD_EGGS, usage={"input_tokens": 5000})) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        done = cli("ask", program, "add eggs", "--yes")
    assert server.requests[1].body["model"] == "claude-sonnet-5-6"
    assert "5,000 in" in done.out and "$0.010" in done.out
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
    with ScriptedServer(failure) as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        done = cli("ask", program, "add eggs", "--yes")
    assert (done.status, program.read_text()) == (status, BASE)
    assert cause in done.err


@pytest.mark.parametrize(
    ("arguments", "cure"),
    [
        (["ask", "nowhere", "hi"], "selfmod new nowhere"),
        (["log", "no/where.py"], "selfmod new no/where.py"),
        (["ask", "assistant", " "], "empty"),
        (["ask", "assistant", "hi", "--model", "gpt"], "claude-NAME"),
        (["new", "x", "--seed", "nope"], "assistant, blank, expenses, go, markdown, portfolio"),
        (["run", "assistant", "nope"], "The commands are"),
        (["pending", "approve"], "ID"),
        (["pending", "reject", "../config"], "selfmod pending"),
    ],
)
def test_wrong_usage_names_the_cure(arguments, cure):
    done = cli(*arguments)
    assert done.status == 2
    assert cure in done.err


@pytest.mark.parametrize(
    ("option", "cure"),
    [("--allow=all", "instructions, code, loss, effects"), ("--retries=-1", "0 or more")],
)
def test_a_wrong_value_names_the_cure(option, cure, capsys):
    with pytest.raises(SystemExit) as end:
        parse(["ask", "assistant", "hi", option])
    assert end.value.code == 2 and cure in capsys.readouterr().err


def test_with_no_model_a_script_is_told_both_ways(program, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    result = json.loads(cli("ask", program, "hi", "--json").out)
    assert "ANTHROPIC_API_KEY" in result["error"] and "--model local" in result["error"]


def test_a_program_that_does_not_parse(program):
    program.write_text(BASE.replace('"milk"]', '"milk"'))
    result = ask(program, ADD_EGGS, "--yes")
    assert (result["exit"], "line 6" in result["error"], result["attempts"]) == (1, True, 0)


def test_stored_formats_from_a_later_release_are_refused_by_name(program, home):
    waiting = ask(program, ADD_EGGS)["pending"]
    file = next(home.rglob(f"{waiting}.json"))
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format": 99}))
    assert "newer selfmod" in cli("pending", "approve", waiting).err
    assert file.exists()


def test_without_git(program, tmp_path):
    without = os.environ | {"PATH": str(tmp_path)}
    done = selfmod("ask", program, "hi", "--model", says("hi"), env=without)
    assert done.returncode == 2
    assert done.stderr.startswith("selfmod: ") and "Install git" in done.stderr
    assert selfmod("doctor", "--model", says("hi"), env=without).returncode == 1
    assert cli("doctor").status == 0


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [
        ("--help", "selfmod.app.log selfmod.git.command pyflakes"),
        ("log PROGRAM", "selfmod.turn.approval selfmod.program.runner selfmod.models.choose"),
        ("ask PROGRAM hi --model cmd:true", "selfmod.check.tree selfmod.history.sync xllamacpp"),
    ],
)
def test_a_command_loads_only_what_it_needs(chat, command, unwanted):
    chat.say(ADD_EGGS)
    code = (
        "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import selfmod.__main__"
    )
    words = [chat.path if word == "PROGRAM" else word for word in command.split()]
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    loaded = set(done.stdout.splitlines()[-1].split())
    assert "selfmod.ui.cli.parser" in loaded and "Traceback" not in done.stderr
    assert loaded & {"anthropic", "rich", "prompt_toolkit", *unwanted.split()} == set()


def test_every_command_has_its_handler():
    assert all(callable(resolve_name(f"selfmod.ui.{row.handler}")) for row in COMMANDS.values())


@pytest.mark.parametrize("command", ["import", "export"])
def test_every_table_format_can_be_named(command):
    [option] = [action for action in subcommands()[command]._actions if action.dest == "format"]
    usable = {name for name, format in FORMATS.items() if format.write or command == "import"}
    assert set(option.choices) == usable


def test_completion_in_a_real_shell(tmp_path):
    create("money", "expenses")
    launcher = tmp_path / "selfmod"
    launcher.write_text(f'#!/bin/sh\nexec {" ".join(SELFMOD)} "$@"\n')
    launcher.chmod(0o755)
    script = """
    eval "$(selfmod completion bash)"
    for COMP_LINE in "selfmod rep" "selfmod log mo" "selfmod run money sp" "selfmod export money bu" "selfmod undo money --t"; do
        COMP_POINT=${#COMP_LINE} _python_argcomplete selfmod; echo ${COMPREPLY[@]}
    done"""
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert done.stdout.split() == ["replay", "money", "spend", "budgets", "--to"]


def test_the_command_reference_is_not_stale():
    maker = runpy.run_path(str(Path(__file__).parents[2] / "docs" / "make" / "reference.py"))
    assert maker["PAGE"].read_text() == maker["page"](), "run `python docs/make/reference.py`"
    assert "selfmod sweep review DIR" in maker["page"]() and "--revoke" in maker["page"]()
