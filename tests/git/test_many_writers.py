"""Several processes at one program."""

import shlex
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import FULL, SELFMOD, git
from history_checks import assert_agrees

from selfmod.errors import SetupError
from selfmod.program import locate

WRITERS, FACTS = (8, 25) if FULL else (3, 2)
# The reply adds the last fact that the prompt mentions, which is the one just asked for.
MODEL = r"""grep -o 'fact-[0-9]*-[0-9]*' | tail -n 1 | sed 's/.*/groceries.append("&")/'"""


def test_no_fact_is_lost_and_each_has_one_commit(chat):
    def write(facts):
        model = "cmd:" + shlex.join(["sh", "-c", MODEL])
        command = [*SELFMOD, "chat", chat.path, "--yes", "--model", model]
        return subprocess.run(
            command, input="\n".join(facts), capture_output=True, text=True, timeout=1800
        )

    shares = [[f"fact-{writer}-{number}" for number in range(FACTS)] for writer in range(WRITERS)]
    with ThreadPoolExecutor(WRITERS) as pool:
        for done in pool.map(write, shares):
            assert done.returncode == 0, done.stderr
    facts = chat.value("groceries")[2:]
    assert sorted(facts) == sorted(fact for share in shares for fact in share)
    assert chat.subjects() == [*reversed(facts), "Start keeping program.py"]
    assert_agrees(chat.path)
    assert {path.name for path in chat.path.parent.iterdir()} == {".git", "program.py"}
    git(chat.path.parent, "fsck", "--strict")


def at_once(function):
    start = threading.Barrier(WRITERS)

    def run():
        start.wait()
        return function()

    with ThreadPoolExecutor(WRITERS) as pool:
        return [pool.submit(run) for _ in range(WRITERS)]


def test_the_default_program_is_made_once():
    (path,) = {each.result() for each in at_once(lambda: locate.existing("assistant"))}
    assert git(path.parent, "log", "--format=%s") == "Start from the assistant seed\n"


def test_only_one_of_several_can_make_a_new_program():
    attempts = at_once(lambda: locate.create("mine", "blank"))
    (winner,) = [each for each in attempts if not each.exception()]
    assert_agrees(winner.result())
    for loser in set(attempts) - {winner}:
        with pytest.raises(SetupError, match="already exists"):
            loser.result()
