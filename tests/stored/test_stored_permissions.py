"""Grants, trust, schedules and the ledger of the first release still count."""

import shutil
from contextlib import closing
from datetime import UTC, datetime

import pytest
from harness import says
from in_process import cli
from scenes import Scene, assert_shows, ok

from selfmod.daemon.reminders import ProgramSchedules
from selfmod.folder.agent.ledger import Ledger

LISTS = "lists/program.py"


def watch(folder, reply):
    return cli("watch", folder, "--once", "--settle", "0", "--retries", "0", "--model", says(reply))


def test_grants_hold_for_code_with_dotted_imports(tmp_path):
    scene = Scene("pending-effect", tmp_path)
    assert_shows(ok("grant", scene / LISTS), "may use", "network", str(scene / "out"), "SHOP_KEY")
    ok("run", scene / LISTS, "send", scene / "out", "a b")
    assert scene.text("out/sent.txt") == "helloa%20b"


def test_grants_are_still_suspended_by_a_change_of_code(tmp_path):
    scene = Scene("pending-effect", tmp_path)
    (scene / LISTS).write_text(scene.text(LISTS).replace("quote(text)", "quote(text * 2)"))
    assert cli("run", scene / LISTS, "send", scene / "out", "a b").status == 1
    assert scene.text("out/sent.txt") == "hello"


def test_an_agent_is_still_trusted_and_knows_its_finished_files(tmp_path):
    scene = Scene("agent", tmp_path)
    (scene / "desk/inbox/new.txt").write_text("New.\n")
    (scene / "desk/revoked/new.txt").write_text("New.\n")
    watch(scene / "desk", "remove(FILE)")
    assert not (scene / "desk/inbox/new.txt").exists() and (scene / "desk/revoked/new.txt").exists()
    assert scene.text("desk/inbox/index.txt") == "note.txt\n"
    assert scene.value("desk/inbox/program.py", "seen") == ["note.txt"]


def test_trust_is_still_withdrawn_by_a_change_to_what_it_pins(tmp_path):
    scene = Scene("agent", tmp_path)
    (scene / "desk/inbox/people.md").write_text("Kim and Bob\n")
    assert "has changed since it was trusted" in watch(scene / "desk", "pass").said


def test_an_agent_that_moves_takes_its_finished_files_along(tmp_path):
    scene = Scene("agent", tmp_path)
    shutil.move(scene / "desk", scene / "moved")
    ok("folder", "trust", scene / "moved/inbox")
    (scene / "moved/inbox/new.txt").write_text("New.\n")
    watch(scene / "moved", "remove(FILE)")
    assert not (scene / "moved/inbox/new.txt").exists()
    assert scene.value("moved/inbox/program.py", "seen") == ["note.txt"]


def test_the_daemons_log_is_added_to(tmp_path):
    scene = Scene("agent", tmp_path)
    [log] = (scene / "DATA").glob("programs/*/watch-1.log")
    before = log.read_text()
    watch(scene / "desk", "pass")
    assert log.read_text().startswith(before) and "Watching" in log.read_text()[len(before) :]


def test_unconfirmed_work_is_confirmed_and_what_it_owes_is_done_once(tmp_path):
    scene = Scene("agent-crash", tmp_path)
    (scene / "desk/inbox/odd.txt").unlink()
    for _ in range(2):
        watch(scene / "desk", 'entries.append("7.40")')
        assert scene.value("desk/books/program.py", "entries") == ["7.40"]
        assert scene.text("desk/told.log") == "bill\n"
    assert scene.text("desk/out/bill.txt") == "7.40 for lunch\n"


def test_a_call_that_was_started_is_not_repeated_and_the_next_is_made(tmp_path):
    scene = Scene("agent-errands", tmp_path)
    assert "may have happened" in watch(scene / "desk", "pass").said
    assert scene.text("desk/told.log") == "first\nsecond\n"


def test_the_ledger_keeps_failures_and_uses(tmp_path):
    """Not through `watch`, to which a file that was put back has been touched."""
    scene = Scene("agent-crash", tmp_path)
    with closing(Ledger()) as ledger:
        entry = ledger.entry(scene / "desk/inbox/odd.txt")
        assert ledger.uses(scene / "desk/inbox", seconds=10**10) == 3
    assert (entry.state, entry.failures) == ("parked", 3) and "out of reach" in entry.reason


@pytest.fixture
def schedules(tmp_path):
    scene = Scene("schedules", tmp_path)
    (scene / "later").mkdir()
    return scene


def run_due(hour):
    """On the day on which they were typed. Returns what is reported."""
    said = []
    now = datetime(2026, 12, 30, hour, tzinfo=UTC)
    ProgramSchedules(lambda: now).run_due(lambda _, text, level: said.append(text))
    return said


def test_schedules_are_listed_and_cancelled(schedules):
    daily, failed = schedules / "daily/program.py", schedules / "failed/program.py"
    assert_shows(ok("schedule", daily), "039af5", "Europe/Paris", "water the plants", "2 hours")
    assert_shows(ok("schedule", failed), "no luck", "not delivered", "pay the rent")
    ok("schedule", daily, "--cancel", "039af5")
    assert "water the plants" not in ok("schedule", daily)


def test_schedules_run_at_their_time_with_what_was_approved(schedules):
    run_due(7)
    assert schedules.value("daily/program.py", "said") == []
    assert not [each for each in run_due(9) if "held" in each]
    assert schedules.value("daily/program.py", "said") == ["water the plants"]
    assert schedules.text("out/notified.txt").strip() == "water the plants"
    assert schedules.text("out/sent.txt") == "good%20day"
    listed = ok("schedule", schedules / "daily/program.py")
    assert_shows(listed, "2026-12-31 09:00", "2026-12-30 10:12")


def test_a_schedule_does_not_approve_a_later_grant(schedules):
    ok("grant", schedules / "daily/program.py", "--variable", "SHOP_KEY")
    assert "granted more" in "\n".join(run_due(9))
    assert schedules.text("out/sent.txt") == ""


def test_a_killed_run_and_a_failed_notification_are_finished_once(schedules):
    run_due(7)
    run_due(8)
    assert schedules.value("killed/program.py", "said") == ["call Kim"]
    assert schedules.text("out/killed.txt").strip() == "call Kim"
    assert schedules.text("later/notified.txt").strip() == "pay the rent"


def test_a_trusted_workspaces_crontab_goes_on(tmp_path):
    scene = Scene("crontab", tmp_path)
    ran = watch(scene / "desk", 'append("memory/2025-01-10/runs.md", "ran")')
    assert_shows(ran.said, "brief/README.md was interrupted", "Ran operations/review/README.md")
    assert scene.text("desk/memory/2025-01-10/runs.md") == "ran\nran\n"
