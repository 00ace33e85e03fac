"""The chat, through a pseudo-terminal and the real SDK."""

import re
import sys

import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, git, load
from messages_server import MessagesServer, Reply
from terminal import Terminal

COLOUR = re.compile(r"\x1b\[[\d;]*(3|9)\d(;[\d;]+)?m")


@pytest.fixture
def server():
    with MessagesServer() as server:
        yield server


@pytest.fixture
def start(server):
    terminals = []

    def start(*arguments, replies=(), **environment):
        server.replies.extend(replies)
        terminals.append(Terminal(*arguments, ANTHROPIC_BASE_URL=server.url, **environment))
        return terminals[-1]

    yield start
    for terminal in terminals:
        terminal.child.close(force=True)


def test_a_first_conversation(start, home):
    terminal = start(
        replies=[
            'groceries.append("apples")',
            'only_at = {"yogurt": "Aldi"}',
            'only_at = {"yogurt": "IGA"}\n# HEY USER: Noted.',
            "def count():\n    print(len(groceries), 'to buy')\n# TOOL_CALL: count",
        ]
    )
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
    terminal = start(
        "chat", program, "--yes", replies=[Reply("Let me think about it", hang=True), ADD_EGGS]
    )
    terminal.type("first\r")
    terminal.expect("Let me think")
    terminal.child.sendintr()
    terminal.expect("Stopped.")
    terminal.type("second\r")
    terminal.end()
    assert server.hung_up.is_set()
    assert program.read_text() == WITH_EGGS


def test_enter_does_not_approve_a_risky_change_or_one_not_yet_shown(start, program):
    terminal = start("chat", program, replies=[Reply(ADD_EGGS, delay=0.5), "groceries.clear()"])
    terminal.type("add eggs\r")
    terminal.expect("Replying")
    terminal.child.send("\r")
    terminal.type("n\r")
    terminal.type("clear it\r")
    terminal.expect("Needs approval for: loss")
    terminal.type("\r")
    terminal.type("\x03")
    terminal.end()
    assert program.read_text() == BASE


def test_editing_a_proposal(start, program, tmp_path):
    editor = tmp_path / "editor.py"
    editor.write_text(
        "import pathlib, sys\nfile = pathlib.Path(sys.argv[1])\n"
        "file.write_text(file.read_text().replace('eggs', 'duck eggs'))"
    )
    terminal = start("chat", program, replies=[ADD_EGGS], EDITOR=f"{sys.executable} {editor}")
    terminal.type("add eggs\r")
    terminal.type("e\r")
    terminal.expect("groceries: duck eggs")
    terminal.type("\r")
    terminal.end()
    assert program.read_text() == WITH_EGGS.replace("eggs", "duck eggs")


def test_a_paste_is_one_request_and_history_outlives_the_chat(start, server, program):
    first = start("chat", program, replies=["Fine.", "Fine."])
    first.type("\x1b[200~add these:\r\ntea\r\nrice\x1b[201~\r")
    first.end()
    second = start("chat", program)
    second.expect("\x1b[?2004h")
    second.expect(">")
    second.child.send("\x1b[A")
    second.expect("rice")
    second.child.send("\r")
    second.end()
    for request in server.requests:
        assert request.texts[-1].endswith("Request: add these:\ntea\nrice")
    assert len(server.requests) == 2


def test_text_stays_text_and_no_color_is_obeyed(start, program):
    words = "[/etc/hosts] :smile: list[int] <b>"
    long_line = "x" * 300
    reply = (
        f'todos.append("{words} \\x1b[31m \\u202e")\nprint("\\x1b]0;title\\x07")\n'
        f'def wide():\n    return "{long_line}"\n# HEY USER: {words} \x1b[2J \u202e'
    )
    terminal = start("chat", program, "--yes", replies=[reply, "Done."], NO_COLOR="1")
    terminal.type("remember\r")
    seen = terminal.end()
    assert f'+ todos: "{words} \\x1b[31m \\u202e"' in seen
    assert f"{words} \\x1b[2J \\u202e" in seen
    assert long_line in seen
    assert not COLOUR.search(seen)
    assert not any(active in seen for active in ("\u202e", "\x1b[2J", "\x1b]0;"))


def test_long_output_is_shortened_and_steps_shows_all_of_it(start, program):
    code = 'for n in range(1, 19):\n    print("row", n * 101)'
    terminal = start("chat", program, replies=[code, "That is **all** of them."], PAGER="cat")
    terminal.type("list them\r")
    terminal.expect("Nothing saved")
    before = terminal.seen.getvalue()
    assert "row 101" in before and "row 909" not in before and "/steps" in before
    terminal.type("/steps\r")
    terminal.expect("row 909")
    assert "**" not in terminal.end().rpartition("That is")[2]


def test_a_grant_is_offered_for_new_code_and_the_slash_command_shows_it(start, program, tmp_path):
    (tmp_path / "papers").mkdir()
    (paper := tmp_path / "papers" / "a.txt").write_text("seventeen")
    code = f"def paper():\n    print(open({str(paper)!r}).read())\n# TOOL_CALL: paper"
    terminal = start("chat", program, replies=[code, "It is a number."])
    terminal.type("read my paper\r")
    terminal.type("y\r")
    terminal.expect("Grant it")
    terminal.child.send("y\r")
    terminal.expect("seventeen")
    terminal.expect("It is a number.")
    terminal.type("/grant\r")
    terminal.expect("papers")
    terminal.end()
