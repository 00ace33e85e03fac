"""Schedules of a real program, from typing one to its notification."""

import json
import re
import shlex
from datetime import UTC, datetime

import pytest
from clocked_daemon import ClockedDaemon, Killed, killed
from harness import git, load
from in_process import ALLOW_ALL, cli, copies_of

from selfmod.daemon import reminders
from selfmod.git.lock import claimed
from selfmod.history.local_copies import erase_local_copies
from selfmod.paths import data_folder
from selfmod.program.locate import create
from selfmod.program.schedules import Agenda, add, cancel
from selfmod.program.subject import StoredProgram
from selfmod.source.syntax.commands import ToolCall
from selfmod.state import notifier
from selfmod.state.jobs import Backoff
from selfmod.state.notifier import Notifier
from selfmod.state.records import Records
from selfmod.subprocesses import Unanswered

SOURCE = """todos = ["a", "b"]


def say(text):
    print(text)


def take():
    print(todos.pop(0))


def clear():
    todos.clear()


def repeat(times: int):
    print("x" * times)


def post(path):
    with open(path, "a") as file:
        file.write("posted\\n")
    print("sent")
"""


@pytest.fixture(autouse=True)
def no_desktop(monkeypatch):
    which = notifier.shutil.which
    hidden = "notify-send", "osascript"
    monkeypatch.setattr(notifier.shutil, "which", lambda n: None if n in hidden else which(n))
    monkeypatch.setenv("TZ", "UTC")


@pytest.fixture
def program(chat_with):
    return chat_with(SOURCE).path.resolve()


@pytest.fixture
def daemon():
    return ClockedDaemon()


@pytest.fixture
def plan(program, daemon):
    def plan(when, *words, notify=None):
        to = Notifier.of(notify) if notify else Notifier()
        return add(StoredProgram(program), when, ToolCall(words[0], words[1:]), to, daemon.now)[0]

    return plan


def script(folder, body):
    (folder / "notify").write_text(f"#!/bin/sh\ncd {shlex.quote(str(folder))}\n{body}\n")
    (folder / "notify").chmod(0o755)
    return shlex.quote(str(folder / "notify"))


def todos(program):
    return load(program.read_text())["todos"]


def test_add_list_and_cancel(program):
    added = cli("schedule", program, "2099-01-03 09:00 Europe/Paris", "say", "call", "XYZ").out
    assert "Sat 2099-01-03 09:00 Europe/Paris" in added and "`selfmod watch --install`" in added
    identifier = re.match(r"Schedule (\w+)", added)[1]
    assert re.search(rf"{identifier} .* say call XYZ", cli("schedule", program).out)
    program.unlink()
    assert cli("schedule", program, "--cancel", "nope").status == 2
    assert cli("schedule", program, "--cancel", identifier).status == 0
    assert not Agenda.read(program).entries


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["nope"], "There is no command `nope`"),
        (["say"], "`say` takes TEXT"),
        (["take", "two"], "takes no arguments"),
        (["repeat", "often"], "TIMES takes a whole number"),
        (["take", "--notify", "no-such-notifier"], "no command `no-such-notifier`"),
        (["take", "--notify", "cat > file"], "no shell"),
        (["take", "--notify", "sh -c 'echo {}'"], "an argument of its own"),
    ],
)
def test_mistakes_are_refused_at_once(program, words, said):
    ran = cli("schedule", program, "every hour", *words)
    assert ran.status == 2 and said in ran.err
    assert not Agenda.read(program).entries


def test_a_reminder_comes_once_and_stays_text(program, plan, daemon, tmp_path):
    notify = script(tmp_path, 'cat >> input; printf "%s|" "$@" >> words')
    plan("tomorrow at 9", "say", "--help $(id); {}", notify=f"{notify} {{}} last")
    assert daemon.after(hours=19, minutes=59) == []
    assert daemon.after(minutes=1) == ["plain: --help $(id); {}"]
    assert daemon.after(days=1) == []
    assert (tmp_path / "input").read_text() == "--help $(id); {}\n"
    assert (tmp_path / "words").read_text() == " --help $(id); {}|last|"
    assert not Agenda.read(program).entries


def test_missed_runs_happen_once_as_a_commit(program, plan, daemon):
    plan("every 15 minutes", "take")
    assert daemon.after(days=3, minutes=5) == ["plain: a"]
    assert daemon.after(minutes=9) == []
    assert git(program.parent, "log", "-1", "--format=%s") == "run take\n"
    assert todos(program) == ["b"]


def test_one_daemon_at_a_time(program, plan, daemon):
    plan("in 1 minute", "say", "hi")
    with claimed(Records(program).folder / "schedules.lock"):
        assert daemon.after(minutes=1) == []
    assert daemon.after(seconds=1) == ["plain: hi"]


@pytest.mark.parametrize("point", [(reminders, "settle"), (reminders.ScheduledRun, "_finish")])
def test_a_kill_on_either_side_of_the_commit(program, plan, daemon, monkeypatch, point):
    plan("in 1 minute", "take")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(*point, killed)
        daemon.after(minutes=1)
    daemon.restart()
    assert daemon.after() == ["plain: a"]
    assert todos(program) == ["b"]


def test_an_interrupted_notification_is_kept_and_not_repeated(program, plan, daemon, monkeypatch):
    plan("in 1 minute", "say", "hi")
    monkeypatch.setattr(Notifier, "send", killed)
    with pytest.raises(Killed):
        daemon.after(minutes=1)
    daemon.restart()
    assert "may not have arrived" in daemon.after()[0]
    assert daemon.after(days=1) == []
    assert "    hi" in cli("schedule", program).out


def test_a_failing_notifier_is_tried_again(program, plan, daemon, tmp_path):
    plan("in 1 minute", "say", "hi", notify=script(tmp_path, "echo offline; exit 3"))
    assert "status 3. offline" in daemon.after(minutes=1)[1]
    assert daemon.after(minutes=1) == []
    script(tmp_path, "cat >> input")
    assert daemon.after(minutes=5) == []
    assert (tmp_path / "input").read_text() == "hi\n"
    assert not Agenda.read(program).entries


def test_a_notifier_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(notifier, "PATIENCE_SECONDS", 0)
    with pytest.raises(Unanswered):
        Notifier.of("tail -f /dev/null").send("hi")


def test_a_broken_program_is_said_once_and_its_run_waits(program, plan, daemon):
    plan("in 1 minute", "say", "hi")
    program.write_text(SOURCE + "def (")
    assert "is held" in daemon.after(minutes=1)[0]
    assert daemon.after(minutes=1) == []
    program.write_text(SOURCE)
    assert daemon.after(minutes=1) == ["plain: hi"]


@pytest.mark.parametrize("content", ["{", json.dumps({"format": 3}), json.dumps({"format": 1})])
def test_a_bad_record_is_said_once(daemon, content):
    file = data_folder() / "programs" / "other" / "schedules.json"
    file.parent.mkdir(parents=True)
    file.write_text(content)
    assert str(file) in daemon.after()[0]
    assert daemon.after(minutes=2) == []


def test_changed_code_may_not_remove_much_until_it_is_scheduled_again(program, plan, daemon):
    first = plan("every hour", "clear")
    program.write_text(SOURCE.replace("todos.clear()", "del todos[:]"))
    assert "Its code has changed" in daemon.after(hours=1)[0]
    assert todos(program) == ["a", "b"]
    assert plan("every hour", "clear").id == first.id
    program.write_text(program.read_text() + "\n\ndef unrelated():\n    pass\n")
    assert daemon.after() == []
    assert todos(program) == []


def test_an_outside_call_needs_its_grant_first_and_is_never_repeated(
    program, plan, daemon, tmp_path, monkeypatch
):
    (tmp_path / "out").mkdir()
    posted = tmp_path / "out" / "posted"
    plan("every hour", "post", str(posted))
    cli("grant", program, "--folder", posted.parent)
    assert "granted more since" in daemon.after(hours=1)[0]
    plan("every hour", "post", str(posted))
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(reminders.ScheduledRun, "_finish", killed)
        daemon.after()
    daemon.restart()
    complaint, reminder = daemon.after()
    assert "not repeated" in complaint and reminder == "plain: sent"
    assert posted.read_text() == "posted\n"
    assert daemon.after(hours=1) == ["plain: sent"]


def test_a_one_off_that_fails_stays_listed(program, plan, daemon):
    program.write_text(SOURCE.replace('"a", "b"', ""))
    plan("in 1 minute", "take")
    assert "IndexError" in daemon.after(minutes=1)[0]
    assert daemon.after(days=1) == []
    assert "IndexError" in cli("schedule", program).out


def test_forget_and_new_erase_schedules(program, plan, daemon):
    kept = plan("every hour", "take")
    plan("every hour", "say", "meet Zelda")
    assert cli("forget", program, "Zelda", *ALLOW_ALL).status == 0
    assert not copies_of("Zelda", data_folder())
    plan("every hour", "say", "meet Zelda")
    erase_local_copies(program)
    assert not copies_of("Zelda", data_folder())
    assert Agenda.read(program).schedules == [kept]
    program.unlink()
    create(str(program))
    assert not Agenda.read(program).entries


def test_a_schedule_typed_again_keeps_its_notifier_or_names_the_one_it_replaces(program):
    words = program, "every day at 9", "say", "hi"
    cli("schedule", *words, "--notify", "echo ann")
    cli("schedule", *words)
    assert [kept.notifier.words[1:] for kept in Agenda.read(program).schedules] == [("ann",)]
    assert "echo ann` is no longer notified" in cli("schedule", *words, "--notify", "echo bo").out


def test_a_repeat_that_counts_from_a_day_is_not_doubled_when_typed_later(program):
    for day in (4, 5):
        now = datetime(2027, 1, day, 12, tzinfo=UTC)
        add(StoredProgram(program), "every 2 weeks at 9", ToolCall("take"), Notifier(), now)
    assert len(Agenda.read(program).schedules) == 1


def test_no_undelivered_reminder_is_dropped(program, plan, daemon, monkeypatch):
    monkeypatch.setattr(reminders, "_MOST_KEPT", 2)
    monkeypatch.setattr(reminders, "_SENDING_AGAIN", Backoff(gives_up=True))
    for text in "abcd":
        plan("in 1 minute", "say", text, notify="false")
    daemon.after(minutes=1)
    assert [kept.text for kept in Agenda.read(program).reminders] == ["a\nb\nc", "d"]


def test_equal_reminders_are_each_delivered(program, plan, daemon):
    plan("in 1 minute", "say", "pill"), plan("in 2 minutes", "say", "pill")
    assert daemon.after(minutes=2) == ["plain: pill"] * 2


def test_a_run_that_is_cancelled_while_its_command_runs_saves_nothing(
    program, plan, daemon, monkeypatch
):
    identifier, run = plan("in 1 minute", "take").id, StoredProgram.run
    monkeypatch.setattr(
        StoredProgram, "run", lambda *given: cancel(program, identifier) or run(*given)
    )
    assert daemon.after(minutes=1) == []
    assert todos(program) == ["a", "b"] and not Agenda.read(program).entries


def test_a_notifier_that_keeps_failing_is_given_up_after_five_tries(program, plan, daemon):
    plan("in 1 minute", "say", "hi", notify="false")
    said = [daemon.after(minutes=pause) for pause in (1, 1, 5, 15, 59, 1)]
    assert [len(lines) for lines in said] == [2, 0, 0, 0, 0, 1]
    assert "It is not tried again" in said[-1][0]
    assert [(kept.tries, kept.due) for kept in Agenda.read(program).reminders] == [(5, None)]


def test_a_schedule_is_stored_in_its_documented_form(program, plan):
    made = plan("every day at 9 Europe/Paris", "say", "caf\udce9")
    assert Agenda.read(program).schedules == [made]
    record = json.loads((Records(program).folder / "schedules.json").read_text())
    [stored] = record.pop("schedules")
    assert record == {"format": 2, "program": str(program), "reminders": []}
    assert stored.pop("approval").keys() == {"command_code", "program_code", "access"}
    assert stored == {
        "id": made.id,
        "when": "every day at 9 Europe/Paris",
        "timing": {
            "zone": "Europe/Paris",
            "cron": "0 9 * * *",
            "seconds": 0,
            "start": None,
            "every": 1,
            "unit": "day",
        },
        "due": "2027-01-07T08:00:00+00:00",
        "call": {"name": "say", "arguments": ["caf\udce9"]},
        "notifier": {"words": [], "folder": ""},
        "started": None,
        "problem": "",
    }
