"""The daemon dies at each step that matters. benchmarks/watch.py kills it at random."""

import subprocess
import sys

import pytest
from desks import Desk
from harness import says, slow

DYING = """
import os, pkgutil, sys
owner, name, when = pkgutil.resolve_name(sys.argv.pop(1)), sys.argv.pop(1), sys.argv.pop(1)
real = getattr(owner, name)
def dying(*arguments, **named):
    if when == "after":
        real(*arguments, **named)
    os.kill(os.getpid(), 9)
setattr(owner, name, dying)
from selfmod.ui.cli.main import main
main()
"""
ON_FILE = """entries = []

def on_file(name):
    entries.append(name)
    print('ask("../books", "a.txt"); call("tell"); move(FILE, "../out/")')
"""
LEDGER = "selfmod.folder.agent.ledger:Ledger"


@pytest.mark.parametrize(
    ("point", "is_call_cut"),
    [
        pytest.param(f"{LEDGER} begin after", False, marks=slow),
        ("selfmod.folder.files move after", False),
        (f"{LEDGER} end before", False),
        pytest.param(f"{LEDGER} end after", False, marks=slow),
        pytest.param(f"{LEDGER} update after", False, marks=slow),
        (f"{LEDGER} strike before", False),
        ("selfmod.folder.agent.effects call after", True),
    ],
)
def test_nothing_is_lost_or_done_twice(tmp_path, point, is_call_cut):
    desk = Desk(tmp_path / "desk")
    desk.books()
    desk.put("inbox/tell.sh", "echo told >> ../told.log\n")
    desk.agent("out")
    front = "send_to: [../out]\nask: [../books]\ncalls: {tell: sh tell.sh}"
    desk.agent("inbox", front=front, program=ON_FILE)
    desk.put("inbox/a.txt", "precious")
    watch = [
        "watch",
        desk.path,
        "--once",
        "--settle",
        "0",
        "--model",
        says('entries.append("a.txt")'),
    ]
    assert subprocess.run([sys.executable, "-c", DYING, *point.split(), *watch]).returncode == -9
    desk.once()
    assert desk.files() == {"out/a.txt", "inbox/tell.sh", "told.log"}
    assert (desk.path / "out/a.txt").read_text() == "precious"
    assert desk.entries() == desk.entries("inbox") == ["a.txt"]
    assert (desk.path / "told.log").read_text() == "told\n"
    assert ("may have happened" in desk.said) == is_call_cut
    assert desk.once() == 0
