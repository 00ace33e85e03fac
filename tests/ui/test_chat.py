"""The chat, the pager and `replay` where a person is present, through a pseudo-terminal."""

import os
import re
import shutil
import sys

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, git, load, says
from in_process import cli
from model_server import Reply, ScriptedServer
from terminal import Terminal

COLOUR = re.compile(r"\x1b\[[\d;]*(3|9)\d(;[\d;]+)?m")


@pytest.fixture
def server():
    with ScriptedServer() as server:
        yield server


@pytest.fixture
def start():
    terminals = []

    def start(*arguments, **environment):
        terminals.append(Terminal(*arguments, **environment))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.child.close(force=True)


@pytest.fixture
def script(tmp_path):
    """Makes the options for a model that gives some replies in turn, and keeps its prompts."""

    def script(*replies):
        for number, reply in enumerate(replies):
            (tmp_path / f"reply{number}").write_text(reply)
        steps = f"cd {tmp_path}; n=$(ls | grep -c ^prompt); cat > prompt$n; cat reply$n"
        return "--model", f"cmd:sh -c '{steps}'"

    return script


@pytest.fixture
def path(chat):
    chat.say(ADD_EGGS)
    chat.say('todos.append("call O\'Neil at home")', request="remind me \x1b[2J")
    return chat.path


def test_a_first_conversation(start, server, home):
    server.replies.extend(
        [
            'groceries.append("apples")',
            'only_at = {"yogurt": "Aldi"}',
            'only_at = {"yogurt": "IGA"}\n# HEY USER: Noted.',
            "def count():\n    print(len(groceries), 'to buy')\n# TOOL_CALL: count",
        ]
    )
    terminal = start(ANTHROPIC_BASE_URL=server.url)
    repository = home / "runs" / "assistant"
    for line in ("~/runs/assistant/program.py", "~/runs/assistant", "claude-sonnet-5-6"):
        terminal.expect(line)
    terminal.type("add apples\r")
    terminal.expect("groceries: apples")
    terminal.type("d\r")
    terminal.expect('+groceries: list[str] = ["apples"]')
    terminal.type("\r")
    terminal.expect("Saved as")
    terminal.type("yogurt is only at IGA\r")
    terminal.type("c\r")
    terminal.type("I said IGA\r")
    terminal.expect("Noted.")
    terminal.type("y\r")
    terminal.type("how many?\r")
    terminal.expect("1 to buy")
    terminal.type("n\r")
    terminal.type("/help\r")
    terminal.expect("/context")
    assert COLOUR.search(terminal.end())
    subjects = git(repository, "log", "--format=%s").splitlines()
    assert subjects == ["I said IGA", "add apples", "Start from the assistant seed"]
    assert load((repository / "program.py").read_text())["only_at"] == {"yogurt": "IGA"}


def test_the_reply_streams_and_ctrl_c_ends_only_the_turn(start, server, program):
    server.replies.extend([Reply("Let me think about it", hang=True), ADD_EGGS])
    terminal = start("chat", program, "--yes", ANTHROPIC_BASE_URL=server.url)
    terminal.type("first\r")
    terminal.expect("Let me think")
    terminal.child.sendintr()
    terminal.expect("Stopped.")
    terminal.type("second\r")
    terminal.end()
    assert server.hung_up.is_set()
    assert program.read_text() == WITH_EGGS


def test_enter_does_not_approve_a_risky_change_or_one_not_yet_shown(
    start, script, program, tmp_path
):
    model = script("", "groceries.clear()")
    (first_reply := tmp_path / "reply0").unlink()
    os.mkfifo(first_reply)
    terminal = start("chat", program, *model)
    terminal.type("add eggs\r")
    terminal.expect("Waiting for the model")
    with first_reply.open("w") as reply:  # once the model waits for it
        terminal.child.send("\r")
        reply.write(ADD_EGGS)
    terminal.type("n\r")
    terminal.type("clear it\r")
    terminal.expect("Needs approval for: loss")
    terminal.type("\r")
    terminal.type("\x03")
    terminal.end()
    assert program.read_text() == BASE


def test_editing_a_proposal(start, script, program, tmp_path):
    editor = tmp_path / "editor.py"
    editor.write_text(
        "import pathlib, sys\nfile = pathlib.Path(sys.argv[1])\n"
        "file.write_text(file.read_text().replace('eggs', 'duck eggs'))"
    )
    terminal = start("chat", program, *script(ADD_EGGS), EDITOR=f"{sys.executable} {editor}")
    terminal.type("add eggs\r")
    terminal.type("e\r")
    terminal.expect("groceries: duck eggs")
    terminal.type("\r")
    terminal.end()
    assert program.read_text() == WITH_EGGS.replace("eggs", "duck eggs")


def test_an_edit_that_has_no_room_on_the_disk_keeps_the_proposal(start, script, program, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    terminal = start("chat", program, *script(ADD_EGGS), TMPDIR=str(temporary))
    terminal.type("add eggs\r")
    terminal.expect("groceries: eggs")
    shutil.rmtree(temporary)
    terminal.type("e\r")
    terminal.expect("No such file")
    temporary.mkdir()
    terminal.type("y\r")
    terminal.expect("Saved as")
    terminal.end()
    assert program.read_text() == WITH_EGGS


def test_a_paste_is_one_request_and_history_outlives_the_chat(start, script, program, tmp_path):
    model = script("Fine.", "Fine.")
    first = start("chat", program, *model)
    first.type("\x1b[200~add these:\r\ntea\r\nrice\x1b[201~\r")
    first.end()
    second = start("chat", program, *model)
    second.expect("\x1b[?2004h")
    second.expect(">")
    second.child.send("\x1b[A")
    second.expect("rice")
    second.child.send("\r")
    assert "things to try" in first.seen.getvalue() and "things to try" not in second.end()
    prompts = [file.read_text() for file in tmp_path.glob("prompt*")]
    assert ["Request: add these:\ntea\nrice" in prompt for prompt in prompts] == [True, True]


def test_text_stays_text_and_no_color_is_obeyed(start, script, program):
    words = "[/etc/hosts] :smile: list[int] <b>"
    long_line = "x" * 300
    reply = (
        f'todos.append("{words} \\x1b[31m \\u202e")\nprint("\\x1b]0;title\\x07")\n'
        f'def wide():\n    return "{long_line}"\n# HEY USER: {words} \x1b[2J \u202e'
    )
    terminal = start("chat", program, "--yes", *script(reply, "Done."), NO_COLOR="1")
    terminal.type("remember\r")
    seen = terminal.end()
    assert f'+ todos: "{words} \\x1b[31m \\u202e"' in seen
    assert f"{words} \\x1b[2J \\u202e" in seen
    assert long_line in seen
    assert not COLOUR.search(seen)
    assert not any(active in seen for active in ("\u202e", "\x1b[2J", "\x1b]0;"))


def test_long_output_is_shortened_and_steps_shows_all_of_it(start, script, program):
    code = 'for n in range(1, 19):\n    print("row", n * 101)'
    terminal = start("chat", program, *script(code, "That is **all** of them."), PAGER="cat")
    terminal.type("list them\r")
    terminal.expect("Nothing saved")
    before = terminal.seen.getvalue()
    assert "row 101" in before and "row 909" not in before and "/steps" in before
    terminal.type("/steps\r")
    terminal.expect("row 909")
    assert "**" not in terminal.end().rpartition("That is")[2]


def test_a_grant_is_offered_for_new_code_and_the_slash_command_shows_it(
    start, script, program, tmp_path
):
    (tmp_path / "papers").mkdir()
    (paper := tmp_path / "papers" / "a.txt").write_text("seventeen")
    code = f"def paper():\n    print(open({str(paper)!r}).read())\n# TOOL_CALL: paper"
    terminal = start("chat", program, *script(code, "It is a number."))
    terminal.type("read my paper\r")
    terminal.type("y\r")
    terminal.expect("Grant it")
    terminal.child.send("y\r")
    terminal.expect("seventeen")
    terminal.expect("It is a number.")
    terminal.type("/grant\r")
    terminal.expect("papers")
    terminal.end()


def test_a_first_chat_has_tips_and_edit_opens_the_file(start, program, tmp_path):
    editor = tmp_path / "editor.sh"
    editor.write_text(
        """grep -q 'tea"' "$1" && sed -i 's/"tea"$/"tea"]/' "$1" || sed -i 's/"milk"]/"tea"/' "$1" """
    )
    terminal = start("chat", program, "--model", "cmd:false", EDITOR=f"sh {editor}")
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


def test_the_editor_and_the_pager_get_the_users_umask(start, program, tmp_path):
    (script := tmp_path / "tool.sh").write_text(f'umask >> {tmp_path}/masks; echo "tool $#"')
    previous = os.umask(0o027)
    try:
        tools = {"EDITOR": f"sh {script}", "PAGER": f"sh {script}"}
        terminal = start("chat", program, "--model", "cmd:false", **tools)
    finally:
        os.umask(previous)
    terminal.type("/edit\r")
    terminal.expect("tool 1")
    terminal.type("/data groceries\r")
    terminal.expect("tool 0")
    terminal.end()
    assert (tmp_path / "masks").read_text().split() == ["0027", "0027"]


def test_completion_approval_and_forgetting_in_a_chat(start, path, tmp_path, home):
    prompts = tmp_path / "prompts"
    terminal = start("chat", path, "--model", f"cmd:sh -c 'cat > {prompts}; echo Fine.'")
    terminal.type("/und\t")
    terminal.expect("o")
    terminal.child.send(" \t")
    terminal.expect("add eggs")
    terminal.child.send("\x1b[B\x1b[B\r")
    terminal.expect("groceries: eggs")
    terminal.type("y\r")
    terminal.expect("Saved as")
    terminal.type("who is O'Neil?\r")
    terminal.expect("Nothing saved")
    for answer, result in (("", "Nothing was erased"), ("y", "Forgotten")):
        terminal.type("/forget O'Neil\r")
        terminal.expect("1 line that you typed")
        terminal.type(f"{answer}\r")
        terminal.expect(result)
    terminal.type("\x1b[A\x1b[A\x1b[A\x15hello\r")
    terminal.expect("Nothing saved")
    assert "Neil" not in terminal.end().rpartition("Forgotten")[2]
    assert "Neil" not in prompts.read_text()
    assert not [file for file in home.rglob("*.txt") if "Neil" in file.read_text()]


def test_replay_steps_back_and_forth(start, path):
    terminal = start("replay", path)
    terminal.expect("1 of 3")
    for key, seen in (("\x1b[C", '"eggs"]'), ("\x1b[F", "\\x1b[2J"), ("\x1b[H", "Start")):
        terminal.child.send(key)
        terminal.expect(seen)
    terminal.child.send("q")
    assert "remind me \x1b[2J" not in terminal.wait()


@pytest.mark.parametrize(
    ("pager", "seen"), [("sed s/^/paged:/", "paged:"), ("true", ""), ("no-such-pager", "add eggs")]
)
def test_log_is_paged(start, path, pager, seen):
    shown = start("log", path, PAGER=pager).wait()
    assert seen in shown and "\x1b[2J" not in shown


def test_a_workspaces_instruction_is_tested_approved_checked_and_undone(start, tmp_path):
    spec = "operations/morning-brief/README.md"
    workspace = tmp_path / "workspace"
    cli("new", workspace, "--seed", "workspace")
    before = (workspace / spec).read_text()
    terminal = start("chat", workspace, "--model", says(f'append("{spec}", "Keep it short.")'))
    terminal.type("shorter briefs\r")
    terminal.expect("Needs approval for: instructions")
    terminal.type("t\r")
    terminal.expect("of 2 scenario runs")
    terminal.type("y\r")
    terminal.type("/check\r")
    terminal.expect("No findings.")
    assert (workspace / spec).read_text() == f"{before}Keep it short.\n"
    terminal.type("/undo\r")
    terminal.type("y\r")
    terminal.end()
    assert (workspace / spec).read_text() == before
    assert len(git(workspace, "log", "--format=%s").splitlines()) == 3
