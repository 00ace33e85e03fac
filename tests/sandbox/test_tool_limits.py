"""A command that misbehaves is stopped, and the model and the user are told which limit it met."""

import textwrap
from dataclasses import replace

import pytest
from harness import BASE, FULL

from selfmod.sandbox.access import Limits


def failure_of(chat, body):
    command = f"def act():\n    groceries.append('eggs')\n{textwrap.indent(body, '    ')}\n"
    outcome = chat.say(f"{command}# TOOL_CALL: act")
    assert (outcome.status, outcome.output) == ("failed", "")
    assert chat.text == BASE
    return outcome.error


@pytest.mark.parametrize(
    ("body", "named"),
    [
        ("input('name? ')", "input()"),
        ("while True:\n    print('x' * 1000)", "output limit of 1 MB"),
        ("bytearray(10 * 10**9)", "memory limit of 1,000 MB"),
        ("import os\nos.fork()", "limit on processes"),
        ("import os\nos.system('true')", "limit on processes"),
        ("import subprocess\nsubprocess.run(['true'])", "limit on processes"),
        ("import os\ntry:\n    os.fork()\nexcept OSError:\n    pass", "limit on processes"),
        ("todos.append(chr(0) * 12_000_000)", "size limit of 64 MB"),
        ("todos.append('x' * 40_000_000)", "limit of 32 MB"),
        ("todos.extend(range(3_000_000))", "at most 1,000,000 values"),
        pytest.param("pass\n" * 10_001, "10,000 statements", id="statements"),
        ("import ctypes\nctypes.string_at(0)", "crashed"),
        ("import os\nos._exit(0)", "ended the process early"),
        ("open('scratch.txt', 'w')", "selfmod grant"),
    ],
)
def test_it_is_stopped_and_the_limit_named(chat, body, named):
    assert named in failure_of(chat, body)


def test_an_endless_loop_meets_the_time_limit(chat, monkeypatch):
    if not FULL:
        shorter = replace(Limits.for_size(0), seconds=2)
        monkeypatch.setattr(Limits, "for_size", lambda *_, **__: shorter)
    error = failure_of(chat, "while True:\n    pass")
    assert f"time limit of {10 if FULL else 2} seconds" in error


def test_the_watch_takes_no_ordinary_code_for_an_effect(chat):
    outcome = chat.say(
        "import argparse, asyncio, os, sqlite3, uuid\n"
        "assert argparse.ArgumentParser().format_help()\n"
        "asyncio.run(asyncio.sleep(0))\n"
        "sqlite3.connect(':memory:').close()\n"
        "print(uuid.uuid4().version, os.environ.get('HOME'), 'PATH' in os.environ)"
    )
    assert (outcome.error, outcome.output) == (None, "4 None False\n")


def test_limits_grow_with_the_program_as_the_manual_says():
    assert Limits.for_size(0) == Limits(10, 1_000_000_000, 64_000_000)
    assert Limits.for_size(1_000_000, granted=True) == Limits(65, 1_250_000_000, 76_000_000)
