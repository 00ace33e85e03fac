"""The reminders seed, with the `due` schedule that a user may still set."""

from datetime import UTC, datetime

from clocked_daemon import ClockedDaemon
from harness import load

from selfmod.paths import seeds_folder
from selfmod.program.schedules import add
from selfmod.source.syntax.commands import ToolCall
from selfmod.state.notifier import Notifier


def seed_with(*times):
    entries = ", ".join(f'{{"what": "number {at}", "remind": {t}}}' for at, t in enumerate(times))
    return (seeds_folder() / "reminders.py").read_text().replace("= []  #", f"= [{entries}]  #")


def test_due_clears_only_what_is_long_past(capsys):
    times = "datetime(2001, 1, 2)", "datetime.now()", "datetime(2099, 1, 2)", '"every day at 9"'
    program = load(seed_with(*times))
    program["due"]()
    assert [kept["what"][-1] for kept in program["reminders"]] == ["1", "2", "3"]
    program["upcoming"]()
    assert [line[-1] for line in capsys.readouterr().out.splitlines()] == ["2", "3"]


def test_a_schedule_of_due_brings_no_reminder_twice(chat_with, monkeypatch):
    monkeypatch.setenv("TZ", "UTC")
    daemon, program = ClockedDaemon(), chat_with(seed_with("datetime(2099, 1, 2, 9, 1)")).program
    daemon.now = datetime(2099, 1, 2, 9, 0, tzinfo=UTC)
    add(program, "every minute", ToolCall("due", ()), Notifier(), daemon.now)
    assert daemon.after(minutes=1) + daemon.after(minutes=1) == ["plain: number 0"]
