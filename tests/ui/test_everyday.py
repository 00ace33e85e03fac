"""The program's commands as slash commands, /data, /edit, /model, tips and completion."""

import os
import runpy
import subprocess
from pathlib import Path

from harness import ADD_EGGS, BASE, SELFMOD, git, says, selfmod
from terminal import Terminal

from selfmod.program.locate import create


def piped(program, *lines):
    """With a model that fails, so that nothing can lean on it."""
    done = selfmod("chat", program, "--model", "cmd:false", "--yes", input="\n".join(lines))
    assert "Traceback" not in done.stderr
    return done


def test_the_programs_commands_are_slash_commands():
    program = create("money", "expenses")
    done = piped(
        program,
        "/spend 2025-01-05 4.50 food Trader Joe's",
        "/total food",
        "/help spend",
        "/help",
        "/data",
        "/cost",
    )
    assert done.returncode == 0
    assert "> /total food\n4.50\n" in done.stdout and "0 calls" in done.stdout
    assert "> /help spend\n/spend DAY AMOUNT CATEGORY [WHAT]\nRecord " in done.stdout
    assert (
        "day         amount  category  what\n2025-01-05  4.50    food      Trader Joe's\n"
        in done.stdout
    )
    assert git(program.parent, "log", "-1", "--format=%s").startswith("run spend")
    for wrong in ("/spend 4.50", "/spend Friday 4.50 food"):
        assert "Usage: /spend DAY AMOUNT" in piped(program, wrong).stderr


def test_a_new_command_is_there_at_once_and_a_taken_name_is_reached_by_run(program):
    reply = 'def twice_2(n: int):\n    print(2 * n)\ndef log():\n    """Mine."""\n    print("own")'
    done = piped(
        program,
        f"/model {says(reply)}".replace("\n", "\\n").replace("%s", "%b"),
        "make them",
        "/twice_2 21",
        "/run log",
        "/help",
    )
    assert "> /twice_2 21\n42\n> /run log\nown\n" in done.stdout
    assert [line.split() for line in done.stdout.splitlines() if "Mine." in line][-1] == [
        "/run",
        "log",
        "Mine.",
    ]


def test_data_shows_the_latest_and_keeps_text_inert(chat_with):
    rows = "".join(f"    {{'n': {n}}},\n" for n in range(40))
    path = chat_with(
        f"rows = [\n{rows}]\nwho = {{'Bo': {{'age': 3, 'tags': ['a', 'b']}}}}\nmotto = '\\x1b[2J'\n"
    ).path
    overview, whole = piped(path, "/data", "/data rows", "/data nope").stdout.split("> /data rows")
    assert "rows (40 items)\nn\n25\n" in overview and "\nn\n0\n1\n" in whole
    assert "    age  tags\nBo  3    a, b\n" in overview and "motto  \\x1b[2J" in overview


def test_model_switches_but_keeps_a_local_only_program_at_home(chat_with):
    path = chat_with(BASE).path
    done = piped(path, "/model nonsense", f"/model {says(ADD_EGGS)}", "add eggs")
    assert "no model called" in done.stderr and "eggs" in path.read_text()
    path.write_text(f"# selfmod: local-only\n{BASE}")
    options = "--model", "m", "--base-url", "http://127.0.0.1:9"
    done = selfmod("chat", path, *options, input="/model claude-sonnet-5-6\n/model")
    assert "local-only" in done.stderr and "> /model\nm (" in done.stdout


def test_a_first_chat_has_tips_and_edit_opens_the_file(program, tmp_path):
    editor = tmp_path / "editor.sh"
    editor.write_text(
        """grep -q 'tea"' "$1" && sed -i 's/"tea"$/"tea"]/' "$1" || sed -i 's/"milk"]/"tea"/' "$1" """
    )
    terminal = Terminal("chat", program, "--model", "cmd:false", EDITOR=f"sh {editor}")
    terminal.expect("add apples to my grocery list")
    terminal.type("/edit\r")
    terminal.expect("does not compile")
    terminal.type("\r")
    terminal.expect('+ groceries: "tea"')
    terminal.type("/cou\t")
    terminal.expect("nt")
    terminal.child.send("\r")
    terminal.expect("2\r\n")
    terminal.end()
    assert git(program.parent, "log", "-1", "--format=%s") == "Edited by hand\n"
    assert "things to try" not in Terminal("chat", program, "--model", "cmd:false").end()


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


def test_a_wrong_argument_is_named_and_quotes_in_the_last_are_kept():
    program = create("money", "expenses")
    lines = [
        "/spend today 4,50 food",
        "/spend today NaN food",
        "/import f.csv",
        '/spend today 1 food a "big" tea',
    ]
    said = piped(program, *lines).stderr
    assert said.count("AMOUNT takes a number") == 2 and "/import: the following" in said
    assert 'a "big" tea' in program.read_text() and "NaN" not in program.read_text()


def test_the_editor_and_the_pager_get_the_users_umask(program, tmp_path):
    (script := tmp_path / "tool.sh").write_text(f'umask >> {tmp_path}/masks; echo "tool $#"')
    previous = os.umask(0o027)
    try:
        tools = {"EDITOR": f"sh {script}", "PAGER": f"sh {script}"}
        terminal = Terminal("chat", program, "--model", "cmd:false", **tools)
    finally:
        os.umask(previous)
    terminal.type("/edit\r")
    terminal.expect("tool 1")
    terminal.type("/data groceries\r")
    terminal.expect("tool 0")
    terminal.end()
    assert (tmp_path / "masks").read_text().split() == ["0027", "0027"]
