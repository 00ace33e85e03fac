"""A workspace's chat, through a pseudo-terminal."""

from harness import git, says
from in_process import cli
from terminal import Terminal

SPEC = "operations/morning-brief/README.md"


def test_an_instruction_is_tested_approved_checked_and_undone(tmp_path):
    desk = tmp_path / "desk"
    cli("new", desk, "--seed", "workspace")
    before = (desk / SPEC).read_text()
    terminal = Terminal("chat", desk, "--model", says(f'append("{SPEC}", "Keep it short.")'))
    terminal.type("shorter briefs\r")
    terminal.expect("Needs approval for: instructions")
    terminal.type("t\r")
    terminal.expect("of 2 scenario runs")
    terminal.type("y\r")
    terminal.type("/check\r")
    terminal.expect("No findings.")
    assert (desk / SPEC).read_text() == f"{before}Keep it short.\n"
    terminal.type("/undo\r")
    terminal.type("y\r")
    terminal.end()
    assert (desk / SPEC).read_text() == before
    assert len(git(desk, "log", "--format=%s").splitlines()) == 3
