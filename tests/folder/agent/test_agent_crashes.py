"""The daemon dies at each step that matters. benchmarks/watch.py kills it at random."""

import subprocess
import sys
from contextlib import closing

import pytest
from harness import says
from watched_folder import DYING, WatchedFolder

from selfmod.folder.agent.ledger import Ledger

ON_FILE = """entries = []

def on_file(name):
    entries.append(name)
    print('ask("../books", "a.txt"); call("tell"); move(FILE, "../out/")')
"""
LEDGER = "selfmod.folder.agent.ledger:Ledger"


def unfinished(agent):
    """How many versions are unconfirmed, and the effects that are owed. `*` marks a started one."""
    with closing(Ledger()) as ledger:
        owed = (effect.verb + "*" * effect.is_started for effect in ledger.queued_effects(agent))
        return len(ledger.unconfirmed()), " ".join(owed)


@pytest.mark.parametrize(
    ("point", "left", "calls"),
    [
        (f"{LEDGER} begin after", (1, ""), 1),
        ("selfmod.folder.files move after", (1, ""), 1),
        (f"{LEDGER} end before", (1, ""), 1),
        (f"{LEDGER} end after", (0, "ask call run"), 1),
        (f"{LEDGER} update_effect after", (0, "ask* call run"), 1),
        (f"{LEDGER} end_effect before", (0, "ask* call run"), 1),
        ("selfmod.folder.agent.effects call before", (0, "call* run"), 0),
        ("selfmod.folder.agent.effects call after", (0, "call* run"), 1),
    ],
)
def test_nothing_is_lost_or_done_twice(tmp_path, point, left, calls):
    watched = WatchedFolder(tmp_path / "watched")
    watched.books()
    watched.put("inbox/tell.sh", "echo told >> ../told.log\n")
    watched.agent("out")
    front = "send_to: [../out]\nask: [../books]\ncalls: {tell: sh tell.sh}"
    watched.agent("inbox", front=front, program=ON_FILE)
    watched.put("inbox/a.txt", "precious")
    watched.put("told.log", "")
    model = says('entries.append("a.txt")')
    watch = ["watch", watched.path, "--once", "--settle", "0", "--model", model]

    killed = subprocess.run([sys.executable, "-c", DYING, *point.split(), *watch])
    assert killed.returncode == -9
    assert unfinished(watched.path / "inbox") == left

    watched.once()
    assert unfinished(watched.path / "inbox") == (0, "")
    assert watched.files() == {"out/a.txt", "inbox/tell.sh", "told.log"}
    assert (watched.path / "out/a.txt").read_text() == "precious"
    assert watched.entries() == watched.entries("inbox") == ["a.txt"]
    assert (watched.path / "told.log").read_text() == "told\n" * calls
    assert ("may have happened" in watched.said) == ("call*" in left[1])
    assert watched.once() == 0
