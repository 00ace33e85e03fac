"""Forked children are as separate as ones started afresh, and no process outlives selfmod."""

import re
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from shared_program import is_running, wait_until

from selfmod.errors import BadReply
from selfmod.program.runner import WORKER, Runner
from selfmod.sandbox.access import Access
from selfmod.sandbox.fork_server import server_for
from selfmod.sandbox.run import Child

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks them")
OPEN_FILES = """
import os, stat
def kind(descriptor):
    try:
        return stat.filemode(os.fstat(descriptor).st_mode)[0]
    except OSError:
        return ""
print("".join(map(kind, range(1024))))
"""


@pytest.fixture
def look(tmp_path):
    runner = Runner(tmp_path / "program.py")
    version = runner.load(b"notes = []\n")
    return lambda code: runner.look(version, code).strip()


def children_of(pid):
    return Path(f"/proc/{pid}/task/{pid}/children").read_text().split()


def test_a_child_holds_only_its_own_pipes(look):
    with closing(Child(WORKER, Access())):  # the server has a socket for this one too
        assert look(OPEN_FILES) == "pppp"  # input, output, errors and the report


def test_nothing_passes_from_one_child_to_the_next(look):
    code = "import json, random\nprint(hasattr(json, 'seen'), random.random())\njson.seen = 1"
    first, second = look(code).split(), look(code).split()
    assert first[0] == second[0] == "False"
    assert first[1] != second[1]


def test_a_child_has_the_present_time_zone(look, monkeypatch):
    for zone in ("AAA+3", "BBB-4"):
        monkeypatch.setenv("TZ", zone)
        assert look("import time\nprint(time.tzname[0])") == zone[:3]


def test_a_crash_is_told_from_an_ending(look):
    with pytest.raises(BadReply, match="crashed"):
        look("import ctypes\nctypes.string_at(0)")
    assert look("print(1)") == "1"


def test_children_are_reaped(look):
    server = server_for(WORKER).process.pid
    before = children_of(server)
    look("print(1)")
    assert set(children_of(server)) <= set(before)


def test_a_server_that_was_killed_is_replaced(tmp_path):
    runner = Runner(tmp_path / "program.py")
    runner.get_ready()
    server = server_for(WORKER).process
    server.kill()
    server.wait()
    assert list(runner.load(b"notes = []\n").data) == ["notes"]
    runner.stop_waiting()


def test_one_server_serves_a_command_and_all_ends_when_that_is_killed(program):
    program.write_text("import time\ntime.sleep(600)\n")

    def filters(process):
        return re.findall(r"Seccomp_filters:.*", Path(f"/proc/{process}/status").read_text())

    def is_confined(process):
        return filters(process) != filters("self")

    with subprocess.Popen([sys.executable, "-m", "selfmod", "run", program, "count"]) as run:
        wait_until(lambda: children_of(run.pid))
        server = children_of(run.pid)[0]
        wait_until(lambda: any(map(is_confined, children_of(server))))
        assert children_of(run.pid) == [server]
        processes = [server, *children_of(server)]
        run.kill()
    wait_until(lambda: not any(map(is_running, processes)))
