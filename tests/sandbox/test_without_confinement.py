"""selfmod on a kernel that answers the Landlock calls as one without Landlock does."""

import json
import os
import subprocess
import sys

import pexpect
import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, says

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="hides Landlock with seccomp")

LAUNCHER = """
import errno, os, sys
from seccompy import Filter

calls = Filter()
for name in ("landlock_create_ruleset", "landlock_add_rule", "landlock_restrict_self"):
    calls.errno(name, errno.ENOSYS)
calls.load()
os.execv(sys.executable, [sys.executable, "-m", "selfmod", *sys.argv[1:]])
"""


def unconfined(*arguments):
    command = [sys.executable, "-c", LAUNCHER, *map(str, arguments)]
    return subprocess.run(command, input="", capture_output=True, text=True, timeout=120)


@pytest.fixture
def trace(tmp_path):
    """A folder that exists once the model's code has run."""
    return tmp_path / "ran"


def leaving(trace):
    return f"__import__('os').makedirs({str(trace)!r}, exist_ok=True)"


def test_doctor_and_the_banner_say_so(program):
    doctor = unconfined("doctor", "--model", "cmd:true")
    assert doctor.returncode == 1
    assert "PROBLEM  confinement  None: this system does not offer Landlock" in doctor.stdout
    assert "No confinement" in unconfined("chat", program, "--model", "cmd:true").stderr


@pytest.mark.parametrize(
    "form",
    ["{}", BASE + "{}\n", "# LOOK: {}", "def act():\n    {}\n# TOOL_CALL: act"],
    ids=["edit", "rewrite", "look", "tool call"],
)
def test_no_flag_runs_the_models_code(program, trace, form):
    flags = "--yes", "--allow", "instructions,code,loss,effects"
    done = unconfined("ask", program, "go", "--model", says(form.format(leaving(trace))), *flags)
    assert done.returncode == 3
    assert "has not been run" in done.stdout
    assert not trace.exists()
    assert program.read_text() == BASE


def test_pending_approve_runs_it_and_then_its_changes_wait_in_turn(program, trace):
    model = says(f"{leaving(trace)}\n{ADD_EGGS}")
    asked = unconfined("ask", program, "add eggs", "--model", model, "--yes", "--json")
    assert str(trace) in unconfined("pending").stdout
    assert not trace.exists()
    ran = unconfined("pending", "approve", json.loads(asked.stdout)["pending"])
    assert trace.exists()
    assert (ran.returncode, program.read_text()) == (3, BASE)
    assert unconfined("pending", "approve", ran.stdout.split()[-1]).returncode == 0
    assert program.read_text() == WITH_EGGS


@pytest.mark.parametrize(("answer", "runs"), [("y", True), ("", False)])
def test_a_person_is_asked_before_it_runs(program, trace, answer, runs):
    model = says(f"{leaving(trace)}\n{ADD_EGGS}")
    arguments = ["-c", LAUNCHER, "ask", str(program), "add eggs", "--model", model, "--yes"]
    environment = os.environ | {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    with pexpect.spawn(sys.executable, arguments, env=environment, timeout=60) as terminal:
        terminal.expect_exact("with all your rights")
        terminal.expect_exact("makedirs")
        terminal.expect_exact("[y/N]")
        assert not trace.exists()
        terminal.send(f"{answer}\r")
        terminal.expect(pexpect.EOF)
    assert trace.exists() == runs
    assert program.read_text() == (WITH_EGGS if runs else BASE)
