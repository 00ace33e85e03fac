"""Which files are handled, when, and what happens when that fails."""

import os
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from desks import AgentsModel, WatchedFolder, until
from harness import SELFMOD, says
from in_process import cli

from selfmod.app.watch import watch
from selfmod.daemon.budget import DailyLimits
from selfmod.models.interface import ModelError
from selfmod.turn.approval import Policy
from selfmod.ui.cli.parser import parse

FILE_IT = 'move(FILE, "done/")'


@pytest.fixture
def desk(tmp_path):
    return WatchedFolder(tmp_path / "desk")


def test_only_new_content_sets_an_agent_off(desk):
    desk.agent("inbox", 'append("index.md", FILE)')
    file = desk.put("inbox/sub/a.txt")
    assert (desk.once(), desk.once()) == (1, 0)
    file.touch()
    assert desk.once() == 0
    file = file.rename(desk.path / "inbox/b.txt")
    assert desk.once() == 0
    file.write_text("other text")
    assert desk.once() == 1


def test_temporaries_links_pipes_and_empty_files_are_left(desk):
    desk.agent("inbox", FILE_IT)
    for name in "4913 .a.swp a.swp a~ ~$a.docx ._a a.part a.crdownload a.download/a".split():  # noqa: SIM905
        desk.put(f"inbox/{name}")
    (desk.path / "inbox/link").symlink_to(desk.put("outside.txt"))
    os.mkfifo(desk.path / "inbox/pipe")
    desk.put("inbox/a.pdf", "")
    assert desk.once() == 0
    (desk.path / "inbox/a.part").replace(desk.path / "inbox/a.pdf")
    assert desk.once() == 1


class Waits(threading.Event):
    """A daemon's stop flag. In place of the daemon's first wait, `meanwhile` happens."""

    def __init__(self, meanwhile):
        super().__init__()
        self._meanwhile = meanwhile

    def wait(self, timeout=None):
        meanwhile, self._meanwhile = self._meanwhile, None
        return meanwhile() if meanwhile else super().wait(timeout)


def test_a_file_is_not_read_while_it_is_open_for_writing(desk):
    desk.agent("inbox")
    with desk.put("inbox/scan.txt", "first page, ").open("a") as scanner:
        assert desk.once(stop=Waits(lambda: (scanner.write("last page"), scanner.close()))) == 1
    assert "first page, last page" in desk.model.prompts[0].messages[-1].full_text


def test_a_scanners_pause_is_outlasted(desk):
    desk.agent("inbox", "append('seen.md', read(FILE))")
    desk.put("inbox/scan.txt", "first page")

    def finish_and_settle():
        desk.put("inbox/scan.txt", "both pages")
        daemon._scanner._settle = 0

    (daemon := desk.daemon(settle=3_600, stop=Waits(finish_and_settle))).once()
    assert (desk.path / "inbox/seen.md").read_text() == "both pages\n"
    assert parse(["watch", "."]).settle == 5  # seconds, where a scanner may pause for four


@pytest.mark.parametrize("meanwhile", ["changed", "vanished"])
def test_a_reply_about_a_file_that_has_since_changed_is_dropped(desk, meanwhile):
    file = desk.put("inbox/a.txt", "old")

    def reply(text):
        if "\nold\n" not in text:
            return "pass"
        file.write_text("new") if meanwhile == "changed" else file.unlink()
        return 'append("index.md", "old")'

    desk.agent("inbox", reply)
    assert desk.once() == 1 + (meanwhile == "changed")
    assert f"It {meanwhile} meanwhile" in desk.said and "inbox/index.md" not in desk.files()


def test_two_folders_stop_passing_a_file_back_and_forth(desk):
    desk.agent("a", 'move(FILE, "../b/")', "send_to: ../b")
    desk.agent("b", 'move(FILE, "../a/")', "send_to: ../a")
    desk.put("a/ball.txt")
    assert desk.once() == 8 and desk.files() == {"a/ball.txt"}
    assert desk.once() == 0 and "Parked. It has made 8 hops" in desk.said


def test_a_file_that_keeps_failing_is_parked_until_it_is_touched(desk):
    desk.agent("inbox", "print(1 / 0)")
    file = desk.put("inbox/a.txt")
    assert [desk.once() for _ in range(4)] == [1, 1, 1, 0]
    assert "Parked" in desk.said and "ZeroDivisionError" in desk.said
    file.touch()
    assert desk.once() == 1


@pytest.mark.parametrize(
    ("limit", "cause"),
    [({"rate": 2}, "--rate of 2"), ({"daily_cap": 0.025}, "$0.025 in 24 hours")],
)
def test_the_rate_and_the_daily_cap_outlast_a_restart(desk, limit, cause):
    desk.agent("inbox")
    for name in "abc":
        desk.put(f"inbox/{name}.txt")
    assert (desk.once(**limit), desk.once(**limit)) == (2, 0) and cause in desk.said
    assert desk.once() == 1


def test_while_the_model_is_down_files_wait_and_code_goes_on(desk):
    def down(text):
        raise ModelError("The connection failed.")

    desk.agent("inbox", down)
    desk.agent("coded", program=f"def on_file(name):\n    print({FILE_IT!r})\n")
    for name in ("coded/a", *(f"inbox/{letter}" for letter in "abcde")):
        desk.put(name)
    assert [desk.once() for _ in range(4)] == [3] * 4
    assert "connection failed" in desk.said and "coded/done/a" in desk.files()
    desk.model.rules["inbox"] = "pass"
    assert desk.once() == 5


@pytest.mark.parametrize(
    ("front", "reply", "cause"),
    [
        ("send_to: [../gone]", 'move(FILE, "../gone/")', "gone is missing"),
        ("ask: [nobody]", f'{FILE_IT}\nask("nobody", "x")', "program.py is missing"),
    ],
)
def test_a_missing_target_is_reported(desk, front, reply, cause):
    desk.agent("inbox", reply, front)
    desk.put("inbox/a.txt")
    desk.once()
    assert cause in desk.said and desk.files() == {"inbox/a.txt"}


def test_broken_agents_and_bad_files_stop_nothing_else(desk, monkeypatch):
    broken = {
        "---\nsend_to: [a\n---\n": "in its front matter",
        "---\nsend-to: [a]\n---\n": "`send-to` should be `send_to`",
        "---\nask: {a: b}\n---\n": "`ask` must be a list",
        "---\ncalls: {tag: }\n---\n": "`tag` needs a command",
        "---\ninclude: [../x]\n---\n": "not a file in the folder",
        "\0\1\2": "it is not text",
    }
    for number, text in enumerate(broken):
        desk.put(f"broken{number}/AGENT.md", text)
    desk.agent("inbox", FILE_IT)
    os.truncate(desk.put("inbox/huge.mov"), 10**10)
    desk.put("inbox/long.txt", "word " * 200_000)
    desk.put("inbox/fine.txt")
    assert desk.once() == 1
    assert [cause for cause in broken.values() if cause not in desk.said] == []
    assert desk.said.count("Parked. It is too large") == 2
    assert desk.files() == {"inbox/huge.mov", "inbox/long.txt", "inbox/done/fine.txt"}


def test_an_unreadable_file_is_reported(desk, monkeypatch):
    def denied(path):  # the tests may run as root, who can read anything
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr("selfmod.daemon.worker.mark_of", denied)
    desk.agent("inbox", FILE_IT)
    desk.put("inbox/a.txt")
    assert desk.once() == 0 and "Permission denied" in desk.said


def test_a_local_only_file_stays_on_this_machine(desk):
    desk.agent("inbox")
    desk.put("inbox/a.txt", "selfmod: local-only\n")
    assert desk.once() == 0 and "marked local-only" in desk.said
    desk.model = AgentsModel(stays_local=True)
    desk.model.rules["inbox"] = "pass"
    assert desk.once() == 1


def test_a_workspaces_schedules_run_only_where_it_is_known(desk, monkeypatch):
    ran = []
    monkeypatch.setattr(
        "selfmod.daemon.crontab.Crontab.run_due",
        lambda _, run, report: ran.append(run("operations/morning-brief/README.md", "Go.")),
    )
    cli("new", desk.path / "made", "--seed", "workspace")
    (desk.path / "made").rename(desk.path / "received")
    desk.model.rules["books"] = 'append(f"memory/{today}/brief.md", "Calm.")\nprint("brief: calm")'
    assert desk.once() == 0 and "selfmod folder trust" in desk.said
    desk.trust("received")
    assert desk.once() == 1, ran[0].error
    assert ran[0].status == "saved"


@pytest.mark.parametrize("polls", [False, True])
def test_the_daemon_notices_an_agent_its_trust_and_its_files(desk, monkeypatch, polls):
    monkeypatch.setattr("selfmod.daemon.scanner._POLL_MILLISECONDS", 100)
    desk.path.mkdir()
    said, stop = [], threading.Event()
    limits = DailyLimits(settle=0.1, rate=100, daily_cap=5, run_cap=None, retries=0)
    options = {"model_name": says(FILE_IT), "polls": polls, "stop": stop}
    with ThreadPoolExecutor() as pool:
        daemon = pool.submit(
            watch, desk.path, limits, Policy(), lambda line, _: said.append(line), **options
        )
        try:
            until(lambda: "AGENT.md yet" in "".join(said))
            desk.agent("new/inbox", trust=False)
            desk.put("new/inbox/early.txt")
            until(lambda: "not trusted yet" in "".join(said))
            desk.trust("new")
            until(lambda: desk.files() == {"new/inbox/done/early.txt"})
            desk.put("new/inbox/late.txt")
            until(lambda: "new/inbox/done/late.txt" in desk.files())
        finally:
            stop.set()
    assert daemon.result() is None and "Stopped." in said[-1]
    assert ("Polling." in said[0]) == polls and "".join(said).count("Handling.") == 2


def test_a_folder_has_one_daemon_and_sigterm_ends_it_quietly(desk):
    (desk.path / "below").mkdir(parents=True)
    said = desk.path.parent / "said.txt"
    command = [*SELFMOD, "watch", desk.path, "--model", says("pass")]
    with said.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as daemon:
        try:
            until(lambda: "AGENT.md yet" in said.read_text())
            for folder in (desk.path, desk.path / "below", desk.path.parent):
                second = cli("watch", folder, "--once")
                assert second.status == 2 and "already watching" in second.err
            daemon.send_signal(signal.SIGTERM)
            assert daemon.wait(60) == 0
        finally:
            daemon.kill()
    assert said.read_text().endswith("Stopped.\n") and "Traceback" not in said.read_text()


def test_an_agent_cannot_make_itself_a_workspace(desk, monkeypatch):
    monkeypatch.setattr("selfmod.daemon.crontab.Crontab.run_due", lambda *_: pytest.fail("It ran."))
    desk.agent("inbox")
    desk.put("inbox/operations/crontab", "* * * * * operations/README.md")
    desk.once()
    assert "Its crontab is not run" in desk.said


def test_ignored_files_set_nothing_off(desk):
    desk.agent("inbox", front="ignore: [done/, '*.xmp']")
    for name in ("done/a.txt", "a.xmp", "a.txt"):
        desk.put(f"inbox/{name}")
    assert desk.once() == 1


def test_events_in_any_order_tell_a_move_from_a_second_drop(desk):
    desk.agent("inbox")
    moved, dropped = desk.put("inbox/sub/a.txt"), desk.put("inbox/b.txt")
    (daemon := desk.daemon()).once()
    moved.rename(desk.path / "inbox/a.txt")
    dropped.rename(desk.path / "b.txt")
    for event in (moved.parent, moved, dropped, desk.path / "inbox/a.txt"):
        daemon._scanner.look_at(event)
    daemon._scanner.look_at(desk.put("inbox/b.txt"))
    assert [left.job.key for left in daemon._scanner.jobs.waiting()] == [str(dropped)]


def test_files_that_wait_for_trust_are_pending_and_a_broken_sibling_stops_no_trust(desk):
    desk.agent("inbox", trust=False)
    desk.put("inbox/a.txt")
    assert cli("watch", desk.path, "--once").status == 3
    desk.put("bad/AGENT.md", "---\nask: [a\n---\n")
    assert cli("folder", "trust", desk.path).status == 1
    assert desk.once() == 1
