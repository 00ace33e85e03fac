"""The history commands where a person is present, and as slash commands."""

import pexpect
import pytest
from harness import ADD_EGGS, BASE, WITH_EGGS, git, says, selfmod
from terminal import Terminal


@pytest.fixture
def path(chat):
    chat.say(ADD_EGGS)
    chat.say('todos.append("call O\'Neil at home")', request="remind me \x1b[2J")
    return chat.path


def test_every_one_is_a_slash_command(path, tmp_path, home):
    git(tmp_path, "init", "--bare", "remote.git")
    typed = {
        "/log --fact O'Neil at": '+ todos: "call O\'Neil at home"',
        "/show 2": '+groceries = ["apples", "milk", "eggs"]',
        "/replay 3": " bytes\n",
        "/run --at 1 count": "2\n",
        "/new copy --from @2": "Made ",
        "/test": "Nothing to test",
        "/undo 2 --yes": '- groceries: "eggs"',
        "/forget O'Neil at home --allow loss": "Forgotten.",
        f"/sync {tmp_path}/remote.git": "Sent 5 versions",
        "/undo --bogus": "",
        "/help": "/forget TEXT",
    }
    done = selfmod("chat", path, "--model", says("x"), input="\n".join(typed))
    answers = f"\n{done.stdout}".split("\n> /")[1:]
    for answer, expected in zip(answers, typed.values(), strict=True):
        assert expected in answer.partition("\n")[2] + "\n"
    assert done.returncode == 2 and "--bogus" in done.stderr
    assert (path.read_text(), (home / "runs/copy/program.py").read_text()) == (BASE, WITH_EGGS)


def test_completion_approval_and_forgetting_in_a_chat(path, tmp_path, home):
    prompts = tmp_path / "prompts"
    terminal = Terminal("chat", path, "--model", f"cmd:sh -c 'cat > {prompts}; echo Fine.'")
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
    assert not [each for each in home.rglob("*.txt") if "Neil" in each.read_text()]


def test_replay_steps_back_and_forth(path):
    terminal = Terminal("replay", path)
    terminal.expect("1 of 3")
    for key, seen in (("\x1b[C", '"eggs"]'), ("\x1b[F", "\\x1b[2J"), ("\x1b[H", "Start")):
        terminal.child.send(key)
        terminal.expect(seen)
    terminal.child.send("q")
    terminal.child.expect(pexpect.EOF)
    terminal.child.close()
    assert terminal.child.exitstatus == 0


@pytest.mark.parametrize(
    ("pager", "seen"), [("sed s/^/paged:/", "paged:"), ("true", ""), ("no-such-pager", "add eggs")]
)
def test_log_is_paged(path, pager, seen):
    terminal = Terminal("log", path, PAGER=pager)
    terminal.child.expect(pexpect.EOF)
    terminal.child.close()
    assert terminal.child.exitstatus == 0 and seen in terminal.seen.getvalue()
    assert "\x1b[2J" not in terminal.seen.getvalue()
