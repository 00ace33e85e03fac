"""A workspace's operations/crontab."""

import pytest
from clocked_daemon import ClockedDaemon, Killed, killed

from selfmod.app.reminders import ReminderFeed
from selfmod.daemon.budget import CapReached, Unavailable
from selfmod.daemon.crontab import Crontab
from selfmod.daemon.reminders import Delivery
from selfmod.state.notifier import Notifier
from selfmod.turn.proposal import Outcome

SPEC = "operations/brief/README.md"
RAN = [f"plain: Ran {SPEC}."]


class CronWorkspace(ClockedDaemon):
    def __init__(self, path):
        self.path, self.outcome = path, lambda: Outcome("unchanged")
        (path / SPEC).parent.mkdir(parents=True)
        (path / SPEC).write_text("# Brief\n")
        super().__init__()

    def restart(self):
        self.crontab = Crontab(self.path, lambda: self.now)

    def run_due(self, report):
        self.crontab.run_due(lambda spec, task: self.outcome(), report)

    def write(self, *lines):
        (self.path / "operations/crontab").write_text("\n".join(lines))


@pytest.fixture
def workspace(tmp_path):
    return CronWorkspace(tmp_path)


def test_a_new_entry_waits_for_its_time_and_missed_runs_happen_once(workspace):
    assert workspace.after() == []
    workspace.write("CRON_TZ=Europe/Paris", f"0 7 * * * {SPEC}")
    assert workspace.after() == workspace.after(hours=16, minutes=59) == []
    assert workspace.after(minutes=1) == RAN
    workspace.restart()
    assert workspace.after() == []
    assert workspace.after(days=5) == RAN
    assert workspace.after(minutes=1) == []


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ([f"@hourly {SPEC} and delete the notes"], "only names a spec"),
        (["@hourly tidy up"], "only names a spec"),
        (["@hourly operations/gone/README.md"], "does not exist"),
        (["@hourly ../elsewhere.md"], "is not run"),
        ([f"99 * * * * {SPEC}"], "bad minute"),
        ([f"@reboot {SPEC}"], "no cron expression"),
        ([f"hourly {SPEC}"], "MIN HOUR"),
        (["CRON_TZ=Mars/Olympus", f"@hourly {SPEC}"], "no time zone"),
    ],
)
def test_a_bad_entry_is_said_once_and_the_rest_run(workspace, lines, said):
    workspace.write("@hourly operations/brief", *lines)
    (complaint,) = workspace.after()
    assert said in complaint
    assert workspace.after(hours=1) == RAN


def test_an_interrupted_run_is_reported_and_not_repeated(workspace):
    workspace.write(f"@hourly {SPEC}")
    workspace.after()
    workspace.outcome = killed
    with pytest.raises(Killed):
        workspace.after(hours=1)
    workspace.restart()
    assert workspace.after() == [
        f"warning: The run of {SPEC} was interrupted, and is not repeated."
    ]
    assert ["interrupted" in told.text for told in ReminderFeed(workspace.path).news()] == [True]
    workspace.outcome = lambda: Outcome("failed", error="The model is down.")
    assert workspace.after(hours=1) == [f"error: {SPEC} failed. The model is down."]


def test_a_result_outlasts_a_crash_before_the_run_is_marked_as_done(workspace, monkeypatch):
    def runs_and_is_then_killed():
        monkeypatch.setattr(workspace.crontab, "_store", killed)
        return Outcome("unchanged", output="Rain.")

    workspace.write(f"@hourly {SPEC}")
    workspace.after()
    workspace.outcome = runs_and_is_then_killed
    with pytest.raises(Killed):
        workspace.after(hours=1)
    workspace.restart()
    workspace.after()
    assert [told.text for told in ReminderFeed(workspace.path).news()].count("Rain.") == 1


def test_a_run_that_finds_the_model_down_is_tried_again_ever_less_often(workspace):
    def down():
        tries.append(workspace.now.minute)
        raise Unavailable("The model is down.")

    tries, workspace.outcome = [], down
    workspace.write(f"@hourly {SPEC}")
    workspace.after()
    assert workspace.after(hours=1) == [f"error: {SPEC} waits. The model is down."]
    assert not any(workspace.after(minutes=1) for _ in range(40))
    assert tries == [0, 1, 2, 7, 22, 37]


def test_an_open_chat_shows_a_result_once(workspace):
    chat = ReminderFeed(workspace.path)
    workspace.write(f"@hourly {SPEC}")
    workspace.after(), list(chat.news())
    workspace.outcome = lambda: Outcome("unchanged", output="Rain.")
    workspace.after(hours=1)
    assert chat.has_news() and [told.text for told in chat.news()] == ["Rain."]
    assert not list(chat.news()) and not list(ReminderFeed(workspace.path).news())


def test_a_run_that_meets_a_cap_waits_and_the_user_is_told_once(workspace):
    def capped():
        tries.append(workspace.now)
        raise CapReached("No room.")

    tries, runs, workspace.outcome = [], workspace.outcome, capped
    workspace.write(f"@daily {SPEC}")
    workspace.after()
    assert workspace.after(days=1) == [f"error: {SPEC} waits. No room."]
    assert workspace.after(minutes=14) == workspace.after(minutes=1) == [] and len(tries) == 2
    workspace.restart()
    assert workspace.after() == [f"error: {SPEC} waits. No room."]
    assert [told.text for told in ReminderFeed(workspace.path).news()] == [
        f"{SPEC} waits. No room."
    ]
    workspace.outcome = runs
    assert workspace.after(minutes=15) == RAN and workspace.after(minutes=15) == []


def test_a_result_goes_to_the_notifier_or_else_to_the_next_chat(workspace, tmp_path):
    workspace.write(f"@hourly {SPEC}")
    workspace.after(), workspace.after(hours=1)  # which has nothing to say
    workspace.outcome = lambda: Outcome("saved", changes=("+ brief.md",), notes=("Rain at ten.",))
    workspace.after(hours=1)
    daemon = ClockedDaemon(Delivery(Notifier.of(f"tee -a {tmp_path / 'sent'}")))
    assert daemon.after(hours=2) == []
    assert (tmp_path / "sent").read_text() == "Rain at ten.\n"
    workspace.outcome = lambda: Outcome("failed", error="The model is down.")
    workspace.after(hours=1)
    [waiting] = ReminderFeed(workspace.path).news()
    assert waiting.text == f"{SPEC} failed. The model is down."


@pytest.mark.parametrize(
    "outcome", [Outcome("unchanged", output="Disk full."), Outcome("failed", error="Disk full.")]
)
def test_a_heartbeat_says_the_same_thing_once_a_day(workspace, outcome):
    def sent():
        return ["Disk full." in told.text for told in ReminderFeed(workspace.path).news()]

    (workspace.path / "HEARTBEAT.md").write_text("- Check the disk.\n")
    workspace.write("*/30 * * * * HEARTBEAT.md")
    workspace.outcome = lambda: outcome
    for minutes in (0, 30, 30, 23 * 60):
        workspace.after(minutes=minutes)
        workspace.restart()
    assert sent() == [True]
    workspace.after(minutes=30)
    assert sent() == [True]
    workspace.outcome = lambda: Outcome("unchanged", output="There is room again.")
    workspace.after(minutes=30)
    workspace.outcome = lambda: outcome
    workspace.after(minutes=30)
    assert sent() == [False, True]
