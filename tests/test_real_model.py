"""A real open model keeps a real program, through the installed command."""

import json
import os
import subprocess
import sysconfig
from pathlib import Path

import pytest
from harness import git, load

COMMAND = Path(sysconfig.get_path("scripts")) / "selfmod"
MODEL = "hf:HuggingFaceTB/SmolLM2-1.7B-Instruct"
ADD = "add apples and rice to my grocery list"
REMOVE = "remove apples from my grocery list"
REMEMBER = "remember that my locker number is 218"

pytestmark = pytest.mark.skipif(
    os.environ.get("REAL_MODEL_TESTS") != "1",
    reason="downloads and runs a 1.7B model; set REAL_MODEL_TESTS=1",
)


def data_of(program):
    names = load(program.read_bytes()).items()
    kinds = list | dict | set | str | int
    return {name: value for name, value in names if name[0] != "_" and isinstance(value, kinds)}


def data_after(program, request):
    command = [COMMAND, "ask", program, request, "--model", MODEL, "--yes", "--json"]
    done = subprocess.run(command, input="", capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert json.loads(done.stdout)["status"] == "saved", done.stdout
    return data_of(program)


def test_add_remove_and_remember(tmp_path):
    program = tmp_path / "memory" / "program.py"
    subprocess.run([COMMAND, "new", program], check=True, capture_output=True)
    empty = data_of(program)

    assert data_after(program, ADD) == empty | {"groceries": ["apples", "rice"]}
    assert data_after(program, REMOVE) == empty | {"groceries": ["rice"]}
    data = data_after(program, REMEMBER)
    assert data["groceries"] == ["rice"]
    assert "locker" in str(data).lower()
    assert "218" in str(data)

    subjects = git(program.parent, "log", "--format=%s").splitlines()
    assert subjects == [REMEMBER, REMOVE, ADD, "Start from the assistant seed"]
    assert git(program.parent, "log", "-3", "--format=%b").count(MODEL) == 3
    assert git(program.parent, "status", "--porcelain") == ""
