"""The setting, and the worker that syncs for a chat."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from harness import ADD_EGGS, git
from in_process import ALLOW_ALL, assert_sound, cli, commit_by_hand, copies_of, head, tell
from shared_program import URL, SharedProgram, is_running, wait_until

from selfmod.history import auto_sync
from selfmod.paths import data_folder
from selfmod.state.records import Records
from selfmod.turn import pending

ADD_TEA = 'groceries.append("tea")'
SECRET = 'todos.append("pin zq4921")'


@pytest.fixture
def shared(tmp_path, monkeypatch):
    with closing(SharedProgram(tmp_path, monkeypatch)) as shared:
        shared.records.set_auto_sync(True)
        yield shared


def start(shared):
    return auto_sync.start_worker(shared.ada.path)


def finish(shared, worker):
    """The problem that the worker ends with."""
    assert worker.wait(60) == 0
    return auto_sync.last_problem(shared.records)


def run_worker(shared):
    return finish(shared, start(shared))


def test_the_setting_is_off_until_chosen_and_keeps_the_others(chat, tmp_path):
    records = Records(chat.path)
    records.folder.mkdir(parents=True)
    records.file("settings").write_text(json.dumps({"format": 1, "approve_additions": True}))
    refused = cli("sync", chat.path, "--auto", "on")
    assert refused.status == 2 and "Say where to sync" in refused.err
    assert "not applied" in cli("sync", chat.path, tmp_path / "remote.git", "--auto", "on").err
    git(tmp_path, "init", "--bare", "remote.git")
    assert "Turn that on" not in cli("sync", chat.path, tmp_path / "remote.git").said
    assert records.auto_sync is None
    assert cli("sync", chat.path, "--auto", "on").status == 0
    assert records.auto_sync and records.approves_additions
    records.approve_additions(False)
    assert records.auto_sync

    copy = tmp_path / "copy" / "program.py"
    assert cli("sync", copy, tmp_path / "remote.git", "--auto", "off", *ALLOW_ALL).status == 0
    assert Records(copy).auto_sync is False and records.auto_sync


def test_data_is_merged_sent_and_told_once(shared):
    shared.ben_sends(ADD_TEA, ADD_EGGS)
    tell(shared.ada, ADD_EGGS)
    assert run_worker(shared) is None
    assert sorted(shared.ada.value("groceries")) == ["apples", "eggs", "eggs", "milk", "tea"]
    assert shared.at_remote() == shared.ada.text
    assert not auto_sync.has_unsent(shared.ada.program)
    (arrival,) = auto_sync.take_arrivals(shared.ada.program)
    assert arrival.authors == "Ben" and '+ groceries: "tea"' in arrival.changes
    assert "twice" in arrival.notes[0]
    assert auto_sync.take_arrivals(shared.ada.program) == []
    assert_sound(shared.ada.path)


def new_instruction(shared):
    commit_by_hand(shared.ben.path, shared.ben.text.replace("Never forget", "Forget"))
    shared.ben_sends()


def large_loss(shared):
    shared.ben_sends("todos += [f'job {n}' for n in range(30)]")
    cli("sync", shared.ada.path)
    shared.ben_sends("todos.clear()")


def conflict(shared):
    tell(shared.ada, 'phones["Bob"] = "555-0001"')
    shared.ben_sends('phones["Bob"] = "555-0002"')


def forgotten_there(shared):
    assert cli("forget", shared.ben.path, "555-1234", *ALLOW_ALL).status == 0
    shared.ben_sends()


def forgotten_here(shared):
    assert cli("forget", shared.ada.path, "555-1234", *ALLOW_ALL).status == 0


def set_back(shared):
    git(shared.remote, "update-ref", "refs/heads/main", "main~")


@pytest.mark.parametrize(
    ("problem", "cause"),
    [
        ("code", lambda shared: shared.ben_sends("def hello():\n    print('zq4921')")),
        ("instructions", new_instruction),
        ("loss", large_loss),
        ("conflict", conflict),
        ("forgotten there", forgotten_there),
        ("forgotten here", forgotten_here),
        ("rewritten", set_back),
    ],
)
def test_what_needs_a_person_changes_neither_side(shared, problem, cause):
    cause(shared)
    tell(shared.ada, ADD_EGGS)
    here, there = head(shared.ada.path), git(shared.remote, "rev-parse", "main")
    objects = git(shared.ada.path.parent, "count-objects", "-v")
    assert run_worker(shared) == problem
    assert (head(shared.ada.path), git(shared.remote, "rev-parse", "main")) == (here, there)
    assert git(shared.ada.path.parent, "count-objects", "-v") == objects
    assert not (shared.ada.path.parent / ".git" / "selfmod-incoming").exists()
    assert pending.identifiers() == []


def test_a_push_that_loses_a_race_merges_and_sends_again(shared):
    tell(shared.ada, ADD_EGGS)
    shared.set_network("hang-push")
    worker = start(shared)
    shared.hung_transport()
    shared.ben_sends(ADD_TEA)
    shared.set_network()
    assert finish(shared, worker) is None
    assert shared.remote_has("eggs", "tea")


def test_a_save_is_not_held_up_by_a_busy_worker_which_sends_it_too(shared):
    tell(shared.ada, ADD_EGGS)
    shared.set_network("hang-push")
    worker = start(shared)
    shared.hung_transport()
    tell(shared.ada, ADD_TEA)
    assert start(shared).wait(60) == 0 and worker.poll() is None
    shared.set_network()
    assert finish(shared, worker) is None
    assert shared.remote_has("eggs", "tea")


def test_a_program_marked_local_only_meanwhile_is_not_sent(shared):
    shared.set_network("hang-fetch")
    worker = start(shared)
    shared.hung_transport()
    commit_by_hand(shared.ada.path, "# selfmod: local-only\n" + shared.ada.text)
    shared.set_network()
    assert finish(shared, worker) == "failed"
    assert "local-only" not in shared.at_remote()
    assert f"not sent to {URL}" in cli("sync", shared.ada.path, "--auto", "on").err


def test_forget_stops_a_push_that_is_under_way(shared):
    tell(shared.ada, SECRET)
    shared.set_network("hang-push")
    worker, transport = start(shared), shared.hung_transport()
    assert cli("forget", shared.ada.path, "zq4921", *ALLOW_ALL).status == 0
    assert finish(shared, worker) is None
    wait_until(lambda: not is_running(transport))
    shared.set_network()
    assert run_worker(shared) is None  # the remote never had it, so nothing is replaced
    assert not auto_sync.has_unsent(shared.ada.program)
    assert copies_of("zq4921", shared.folder, data_folder()) == []


def test_an_arrival_that_is_forgotten_before_it_is_shown_is_gone(shared):
    shared.ben_sends(SECRET)
    shared.ben.program.records.clear()
    assert run_worker(shared) is None
    assert cli("forget", shared.ada.path, "zq4921", *ALLOW_ALL).status == 0
    assert copies_of("zq4921", shared.ada.path.parent, data_folder()) == []
    assert auto_sync.take_arrivals(shared.ada.program) == []


def test_sync_and_turning_it_off_stop_a_worker_that_hangs(shared):
    tell(shared.ada, ADD_EGGS)
    for arguments in ([shared.remote], ["--auto", "off"]):
        shared.set_network("hang-fetch")
        worker = start(shared)
        shared.hung_transport()
        assert cli("sync", shared.ada.path, *arguments).status == 0
        assert finish(shared, worker) is None
    assert "eggs" in shared.at_remote()
    assert run_worker(shared) is None  # at once, though the network still hangs


def test_a_worker_gives_up_in_the_end_and_leaves_no_process(shared):
    tell(shared.ada, ADD_EGGS)
    shared.set_network("hang-push")
    impatient = (
        "import sys, time, types; from selfmod.history import sync_worker as worker\n"
        "path, waiting = map(worker.Path, sys.argv[1:])\n"
        "worker.time = types.SimpleNamespace(monotonic=lambda: 1e6 * waiting.exists())\n"
        "worker.work(worker.StoredProgram(path))"
    )
    command = [sys.executable, "-c", impatient, shared.ada.path, shared.folder / "waiting"]
    assert finish(shared, subprocess.Popen(command, start_new_session=True)) == "unreachable"
    wait_until(lambda: not is_running(shared.hung_transport()))


def test_the_next_worker_does_the_work_of_one_that_was_killed(shared):
    shared.ben_sends(ADD_TEA)
    tell(shared.ada, ADD_EGGS)
    shared.set_network("hang-push")
    worker = start(shared)
    shared.hung_transport()
    os.killpg(worker.pid, signal.SIGKILL)
    worker.wait()
    scratch = f"selfmod-sync-{shared.records.folder.name}-*"
    (left,) = Path(tempfile.gettempdir()).glob(scratch)
    shared.set_network()
    assert run_worker(shared) is None
    assert not list(left.parent.glob(scratch))
    assert shared.remote_has("eggs", "tea")
    assert len(auto_sync.take_arrivals(shared.ada.program)) == 1
    assert_sound(shared.ada.path)
