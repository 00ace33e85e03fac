"""Which files are handled, when, and what happens when that fails."""

import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import SELFMOD, says
from in_process import cli
from watched_folder import AgentsModel, WatchedFolder, until

from selfmod.app.watch import watch
from selfmod.daemon.budget import DailyLimits
from selfmod.models.interface import ModelError
from selfmod.turn.approval import Policy
from selfmod.ui.cli.parser import parse

FILE_IT = 'move(FILE, "done/")'


@pytest.fixture
def watched(tmp_path):
    return WatchedFolder(tmp_path / "watched")


def test_only_new_content_sets_an_agent_off(watched):
    watched.agent("inbox", 'append("index.md", FILE)')
    file = watched.put("inbox/sub/a.txt")
    assert (watched.once(), watched.once()) == (1, 0)
    file.touch()
    assert watched.once() == 0
    file = file.rename(watched.path / "inbox/b.txt")
    assert watched.once() == 0
    file.write_text("other text")
    assert watched.once() == 1


def test_temporaries_links_pipes_and_empty_files_are_left(watched):
    watched.agent("inbox", FILE_IT)
    for name in "4913 .a.swp a.swp a~ ~$a.docx ._a a.part a.crdownload a.download/a".split():  # noqa: SIM905
        watched.put(f"inbox/{name}")
    (watched.path / "inbox/link").symlink_to(watched.put("outside.txt"))
    os.mkfifo(watched.path / "inbox/pipe")
    watched.put("inbox/a.pdf", "")
    assert watched.once() == 0
    (watched.path / "inbox/a.part").replace(watched.path / "inbox/a.pdf")
    assert watched.once() == 1


class Waits(threading.Event):
    """A daemon's stop flag. In place of the daemon's first wait, `meanwhile` happens."""

    def __init__(self, meanwhile):
        super().__init__()
        self._meanwhile = meanwhile

    def wait(self, timeout=None):
        meanwhile, self._meanwhile = self._meanwhile, None
        return meanwhile() if meanwhile else super().wait(timeout)


def test_a_file_is_not_read_while_it_is_open_for_writing(watched):
    watched.agent("inbox")
    with watched.put("inbox/scan.txt", "first page, ").open("a") as scanner:
        assert watched.once(stop=Waits(lambda: (scanner.write("last page"), scanner.close()))) == 1
    assert "first page, last page" in watched.model.prompts[0].messages[-1].full_text


def test_a_scanners_pause_is_outlasted(watched):
    watched.agent("inbox", "append('seen.md', read(FILE))")
    watched.put("inbox/scan.txt", "first page")

    def finish_and_settle():
        watched.put("inbox/scan.txt", "both pages")
        daemon._scanner._settle = 0

    (daemon := watched.daemon(settle=3_600, stop=Waits(finish_and_settle))).once()
    assert (watched.path / "inbox/seen.md").read_text() == "both pages\n"
    assert parse(["watch", "."]).settle == 5  # seconds, where a scanner may pause for four


@pytest.mark.parametrize("meanwhile", ["changed", "vanished"])
def test_a_reply_about_a_file_that_has_since_changed_is_dropped(watched, meanwhile):
    file = watched.put("inbox/a.txt", "old")

    def reply(text):
        if "\nold\n" not in text:
            return "pass"
        file.write_text("new") if meanwhile == "changed" else file.unlink()
        return 'append("index.md", "old")'

    watched.agent("inbox", reply)
    assert watched.once() == 1 + (meanwhile == "changed")
    assert f"It {meanwhile} meanwhile" in watched.said and "inbox/index.md" not in watched.files()


def test_two_folders_stop_passing_a_file_back_and_forth(watched):
    watched.agent("a", 'move(FILE, "../b/")', "send_to: ../b")
    watched.agent("b", 'move(FILE, "../a/")', "send_to: ../a")
    watched.put("a/ball.txt")
    assert watched.once() == 8 and watched.files() == {"a/ball.txt"}
    assert watched.once() == 0 and "Parked. It has made 8 hops" in watched.said


def test_a_file_that_keeps_failing_is_parked_until_it_is_touched(watched):
    watched.agent("inbox", "print(1 / 0)")
    file = watched.put("inbox/a.txt")
    assert [watched.once() for _ in range(4)] == [1, 1, 1, 0]
    assert "Parked" in watched.said and "ZeroDivisionError" in watched.said
    file.touch()
    assert watched.once() == 1


@pytest.mark.parametrize(
    ("limit", "cause"),
    [({"rate": 2}, "--rate of 2"), ({"daily_cap": 0.025}, "$0.025 in 24 hours")],
)
def test_the_rate_and_the_daily_cap_outlast_a_restart(watched, limit, cause):
    watched.agent("inbox")
    for name in "abc":
        watched.put(f"inbox/{name}.txt")
    assert (watched.once(**limit), watched.once(**limit)) == (2, 0) and cause in watched.said
    assert watched.once() == 1


def test_while_the_model_is_down_files_wait_and_code_goes_on(watched):
    def down(text):
        raise ModelError("The connection failed.")

    watched.agent("inbox", down)
    watched.agent("coded", program=f"def on_file(name):\n    print({FILE_IT!r})\n")
    for name in ("coded/a", *(f"inbox/{letter}" for letter in "abcde")):
        watched.put(name)
    assert [watched.once() for _ in range(4)] == [3] * 4
    assert "connection failed" in watched.said and "coded/done/a" in watched.files()
    watched.model.rules["inbox"] = "pass"
    assert watched.once() == 5


@pytest.mark.parametrize(
    ("front", "reply", "cause"),
    [
        ("send_to: [../gone]", 'move(FILE, "../gone/")', "gone is missing"),
        ("ask: [nobody]", f'{FILE_IT}\nask("nobody", "x")', "program.py is missing"),
    ],
)
def test_a_missing_target_is_reported(watched, front, reply, cause):
    watched.agent("inbox", reply, front)
    watched.put("inbox/a.txt")
    watched.once()
    assert cause in watched.said and watched.files() == {"inbox/a.txt"}


def test_broken_agents_and_bad_files_stop_nothing_else(watched, monkeypatch):
    broken = {
        "---\nsend_to: [a\n---\n": "in its front matter",
        "---\nsend-to: [a]\n---\n": "`send-to` should be `send_to`",
        "---\nask: {a: b}\n---\n": "`ask` must be a list",
        "---\ncalls: {tag: }\n---\n": "`tag` needs a command",
        "---\ninclude: [../x]\n---\n": "not a file in the folder",
        "\0\1\2": "it is not text",
    }
    for number, text in enumerate(broken):
        watched.put(f"broken{number}/AGENT.md", text)
    watched.agent("inbox", FILE_IT)
    os.truncate(watched.put("inbox/huge.mov"), 10**10)
    watched.put("inbox/long.txt", "word " * 200_000)
    watched.put("inbox/fine.txt")
    assert watched.once() == 2
    assert [cause for cause in broken.values() if cause not in watched.said] == []
    assert watched.said.count("Parked. It is too large") == 1
    assert watched.files() == {"inbox/done/huge.mov", "inbox/long.txt", "inbox/done/fine.txt"}


def test_an_unreadable_file_is_reported(watched, monkeypatch):
    def denied(path):  # the tests may run as root, who can read anything
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr("selfmod.daemon.worker.mark_of", denied)
    watched.agent("inbox", FILE_IT)
    watched.put("inbox/a.txt")
    assert watched.once() == 0 and "Permission denied" in watched.said


def test_a_local_only_file_stays_on_this_machine(watched):
    watched.agent("inbox")
    watched.put("inbox/a.txt", "selfmod: local-only\n")
    assert watched.once() == 0 and "marked local-only" in watched.said
    watched.model = AgentsModel(stays_local=True)
    watched.model.rules["inbox"] = "pass"
    assert watched.once() == 1


def test_a_workspaces_schedules_run_only_where_it_is_known(watched, monkeypatch):
    ran = []
    monkeypatch.setattr(
        "selfmod.daemon.crontab.Crontab.run_due",
        lambda _, run, report: ran.append(run("operations/morning-brief/README.md", "Go.")),
    )
    cli("new", watched.path / "made", "--seed", "workspace")
    (watched.path / "made").rename(watched.path / "received")
    watched.model.rules["books"] = (
        'append(f"memory/{today}/brief.md", "Calm.")\nprint("brief: calm")'
    )
    assert watched.once() == 0 and "selfmod folder trust" in watched.said
    watched.trust("received")
    assert watched.once() == 1, ran[0].error
    assert ran[0].status == "saved"


@pytest.mark.parametrize("polls", [False, True])
def test_the_daemon_notices_an_agent_its_trust_and_its_files(watched, monkeypatch, polls):
    monkeypatch.setattr("selfmod.daemon.scanner._POLL_MILLISECONDS", 100)
    watched.path.mkdir()
    said, stop = [], threading.Event()
    limits = DailyLimits(
        settle=0.1, rate=100, daily_cap=5, daily_tokens=10**6, run_cap=None, retries=0
    )
    options = {"model_name": says(FILE_IT), "polls": polls, "stop": stop}
    with ThreadPoolExecutor() as pool:
        daemon = pool.submit(
            watch, watched.path, limits, Policy(), lambda line, _: said.append(line), **options
        )
        try:
            until(lambda: "AGENT.md yet" in "".join(said))
            watched.agent("new/inbox", trust=False)
            watched.put("new/inbox/early.txt")
            until(lambda: "not trusted yet" in "".join(said))
            watched.trust("new")
            until(lambda: watched.files() == {"new/inbox/done/early.txt"})
            watched.put("new/inbox/late.txt")
            until(lambda: "new/inbox/done/late.txt" in watched.files())
        finally:
            stop.set()
    assert daemon.result() is None and "Stopped." in said[-1]
    assert ("Polling." in said[0]) == polls and "".join(said).count("Handling.") == 2


def test_a_folder_has_one_daemon_and_sigterm_ends_it_quietly(watched):
    (watched.path / "below").mkdir(parents=True)
    said = watched.path.parent / "said.txt"
    command = [*SELFMOD, "watch", watched.path, "--model", says("pass")]
    with said.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as daemon:
        try:
            until(lambda: "AGENT.md yet" in said.read_text())
            for folder in (watched.path, watched.path / "below", watched.path.parent):
                second = cli("watch", folder, "--once")
                assert second.status == 2 and "already watching" in second.err
            daemon.send_signal(signal.SIGTERM)
            assert daemon.wait(60) == 0
        finally:
            daemon.kill()
    assert said.read_text().endswith("Stopped.\n") and "Traceback" not in said.read_text()


def test_an_agent_cannot_make_itself_a_workspace(watched, monkeypatch):
    monkeypatch.setattr("selfmod.daemon.crontab.Crontab.run_due", lambda *_: pytest.fail("It ran."))
    watched.agent("inbox")
    watched.put("inbox/operations/crontab", "* * * * * operations/README.md")
    watched.once()
    assert "Its crontab is not run" in watched.said


def test_ignored_files_set_nothing_off(watched):
    watched.agent("inbox", front="ignore: [done/, '*.xmp']")
    for name in ("done/a.txt", "a.xmp", "a.txt"):
        watched.put(f"inbox/{name}")
    assert watched.once() == 1


def test_events_in_any_order_tell_a_move_from_a_second_drop(watched):
    watched.agent("inbox")
    moved, dropped = watched.put("inbox/sub/a.txt"), watched.put("inbox/b.txt")
    (daemon := watched.daemon()).once()
    moved.rename(watched.path / "inbox/a.txt")
    dropped.rename(watched.path / "b.txt")
    for event in (moved.parent, moved, dropped, watched.path / "inbox/a.txt"):
        daemon._scanner.look_at(event)
    daemon._scanner.look_at(watched.put("inbox/b.txt"))
    assert [left.job.key for left in daemon._scanner.jobs.waiting()] == [str(dropped)]


def test_files_that_wait_for_trust_are_pending_and_a_broken_sibling_stops_no_trust(watched):
    watched.agent("inbox", trust=False)
    watched.put("inbox/a.txt")
    assert cli("watch", watched.path, "--once").status == 3
    watched.put("bad/AGENT.md", "---\nask: [a\n---\n")
    assert cli("folder", "trust", watched.path).status == 1
    assert watched.once() == 1
