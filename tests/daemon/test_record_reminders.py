"""Reminders in a real program's data, from a save to the notifier or the chat."""

import shlex
from datetime import UTC, datetime

import pytest
from clocked_daemon import ClockedDaemon, Killed, killed
from harness import Chat, git
from in_process import ALLOW_ALL, cli, copies_of, tell

from selfmod.app.reminders import ReminderFeed
from selfmod.daemon import record_reminders
from selfmod.daemon.log import Log
from selfmod.daemon.presence import Presence
from selfmod.daemon.reminders import Delivery
from selfmod.history.local_copies import erase_local_copies
from selfmod.paths import data_folder
from selfmod.program.runner import Runner
from selfmod.program.subject import StoredProgram
from selfmod.state import notifier
from selfmod.state.notifier import Notifier
from selfmod.state.records import Records

NINE = "datetime(2099, 1, 7, 9, 0)"  # a Wednesday
DAILY = '"every day at 9"'


def source(**reminds):
    rows = (f'    {{"what": "{what}", "remind": {remind}}},\n' for what, remind in reminds.items())
    return f"from datetime import datetime\n\ntodos = [\n{''.join(rows)}]\n"


class Phone:
    """A notifier that writes to a file."""

    def __init__(self, file):
        self.file = file
        self.command = shlex.join(["tee", "-a", str(file)])

    @property
    def got(self):
        return self.file.read_text().splitlines() if self.file.exists() else []


@pytest.fixture
def phone(tmp_path):
    return Phone(tmp_path / "phone")


@pytest.fixture(autouse=True)
def daemon(monkeypatch, phone):
    """At 08:00 in Paris on that Wednesday, by the clock of whatever saves too."""
    which = notifier.shutil.which
    hidden = "notify-send", "osascript"
    monkeypatch.setattr(notifier.shutil, "which", lambda n: None if n in hidden else which(n))
    monkeypatch.setenv("TZ", "Europe/Paris")
    daemon = ClockedDaemon(Delivery(Notifier.of(phone.command)))
    daemon.now = datetime(2099, 1, 7, 7, 0, tzinfo=UTC)
    for module in ("program.subject", "program.locate", "history.fork"):
        monkeypatch.setattr(f"selfmod.{module}.real_clock", lambda: daemon.now)
    return daemon


@pytest.fixture
def opened(chat_with):
    def start(**reminds):
        chat = chat_with(source(**reminds))
        chat.program.current()
        return chat

    return start


@pytest.fixture
def open_chat(daemon):
    """Gives a function that returns what a chat on the program shows next."""

    def start(chat):
        feed = ReminderFeed(StoredProgram(chat.program.path), lambda: daemon.now)
        return lambda: [news.said(daemon.now) for news in feed.news()] if feed.has_news() else []

    return start


def test_each_comes_once_at_its_time(opened, daemon, phone):
    opened(dentist=NINE, rent=NINE, later="datetime(2099, 3, 1)", never=None)
    assert daemon.after(minutes=59) == []
    daemon.after(minutes=1)
    daemon.restart()
    assert daemon.after() == daemon.after(days=9) == []
    assert phone.got == ["dentist", "rent"]


def test_an_idle_daemon_loads_nothing_and_never_runs_a_command(opened, daemon, monkeypatch):
    opened(dentist=NINE)
    daemon.after(), daemon.after()
    monkeypatch.setattr(Runner, "_execute", killed)
    assert daemon.after(hours=1) == ["plain: dentist"]


def test_done_stops_it(opened, daemon, phone):
    chat = opened(dentist=NINE, pill=DAILY, rent=NINE)
    tell(chat, 'todos[0]["done"] = True\ntodos[1]["done"] = datetime(2099, 1, 7).date()')
    daemon.after(hours=1)
    assert phone.got == ["rent"]


def test_a_sleeping_laptop_gets_each_once_with_its_time(opened, daemon, phone):
    opened(dentist=NINE, pill=DAILY)
    daemon.after(days=10, hours=3), daemon.after(hours=1)
    assert phone.got == [
        "dentist (was due on Wednesday 7 January at 09:00)",
        "pill (was due today, Saturday 17 January, at 09:00)",
    ]


def test_a_new_repeat_waits_for_its_next_time(opened, daemon):
    chat = opened(pill=DAILY)
    daemon.now = daemon.now.replace(hour=10)
    tell(chat, f'todos.append({{"what": "plants", "remind": {DAILY}}})')
    assert [line.split()[1] for line in daemon.after()] == ["pill"]
    assert daemon.after(hours=22) == ["plain: pill", "plain: plants"]


@pytest.mark.parametrize(
    ("day", "hours"),
    [((3, 29), [1, 1, 24]), ((10, 25), [0, 0, 25])],  # in UTC, of 02:30 as the clocks change
)
def test_daylight_saving(opened, daemon, day, hours):
    daemon.now = datetime(2099, *day, tzinfo=UTC)
    opened(once=f"datetime(2099, {day[0]}, {day[1]}, 2, 30)", daily='"every day at 02:30"')
    assert [step // 2 for step in range(1, 56) for _ in daemon.after(minutes=30)] == hours


def test_a_time_that_has_come_does_not_come_again_in_another_zone(opened, daemon, monkeypatch):
    opened(dentist=NINE)
    assert daemon.after(hours=1)
    monkeypatch.setenv("TZ", "America/New_York")
    assert daemon.after(hours=6) == []


def test_a_running_daemon_follows_the_computer_to_another_zone(
    opened, daemon, monkeypatch, tmp_path
):
    opened(dentist=NINE)
    daemon.after(), daemon.after()
    monkeypatch.delenv("TZ")
    monkeypatch.setattr(record_reminders, "_ZONE_FILE", tmp_path)  # so it seems to have changed
    monkeypatch.setattr(
        "tzlocal.reload_localzone", lambda: monkeypatch.setenv("TZ", "Europe/Athens")
    )
    assert daemon.after(minutes=1) == ["plain: dentist"]


def test_rewording_reordering_undo_and_redo_bring_nothing_again(opened, daemon, phone):
    chat = opened(pill=DAILY)
    tell(chat, f'todos.append({{"what": "dentist", "remind": {NINE}}})')
    daemon.after(hours=1)
    for reply in ("undo()", "undo(3)", 'for t in todos: t["what"] += " now"', "todos.reverse()"):
        tell(chat, reply)
        assert daemon.after(minutes=1) == []
    assert cli("undo", chat.path, "--to", "2", "--yes", *ALLOW_ALL).status == 0
    assert daemon.after(minutes=1) == [] and phone.got == ["pill", "dentist"]


def test_another_record_at_a_time_that_has_come_still_comes(opened, daemon, phone):
    chat = opened(dentist=NINE)
    daemon.after(hours=1)
    for reminds in ({"dentist": NINE, "rent": NINE}, {}, {"bins": NINE}):
        chat.path.write_text(source(**reminds))
        daemon.after(minutes=1)
    assert phone.got == ["dentist", "rent", "bins"]


def test_a_new_program_that_is_only_edited_by_hand(daemon, tmp_path):
    path = tmp_path / "new" / "program.py"
    cli("new", path, "--seed", "blank")
    daemon.after()
    path.write_text(source(dentist=NINE))
    daemon.after()
    path.write_text("def ( remind")
    assert "cannot be read" in daemon.after()[0]
    assert daemon.after(hours=1) == ["plain: dentist"]
    assert git(path.parent, "rev-list", "--count", "HEAD") == "1\n"
    path.unlink()
    assert daemon.after(days=1) == []


def test_with_no_confinement_new_code_is_not_loaded(opened, daemon, monkeypatch):
    chat = opened()
    monkeypatch.setattr(record_reminders, "why_unconfined", lambda _: "no Landlock")
    chat.path.write_text(source(dentist=NINE))
    assert daemon.after(hours=1) == ["plain: dentist"]
    chat.path.write_text(source(rent=NINE, bins=NINE) + "print()\n")
    [said] = daemon.after(minutes=1)
    assert "would run unconfined" in said


def test_each_computer_is_reminded_and_a_clone_gets_no_old_ones(
    opened, daemon, phone, tmp_path, monkeypatch
):
    chat, remote = opened(old="datetime(2098, 1, 1)", pill='"every friday at 9"'), tmp_path / "r"
    git(tmp_path, "init", "--bare", remote)
    assert cli("sync", chat.path, remote).status == 0
    with monkeypatch.context() as there:
        there.setenv("XDG_DATA_HOME", str(tmp_path / "there"))
        copy = tmp_path / "copy" / "program.py"
        assert cli("sync", copy, remote, *ALLOW_ALL).status == 0
        assert daemon.after() == []
        tell(Chat(copy), f'todos.append({{"what": "dentist", "remind": {NINE}}})')
        cli("sync", copy)
        assert daemon.after(hours=1) == ["plain: dentist"]
    assert daemon.after() == []
    for _ in range(2):
        assert cli("sync", chat.path, "--yes").status == 0
        daemon.after(minutes=1)
    assert phone.got == ["dentist", "dentist"]


def test_a_fork_reminds_without_being_opened(opened, daemon, tmp_path):
    chat = opened(dentist=NINE)
    cli("new", tmp_path / "fork" / "program.py", "--from", chat.path)
    chat.path.unlink()
    assert daemon.after(hours=1) == ["plain: dentist"]


def test_many_at_once_are_one_notification(opened, daemon, phone):
    opened(**{f"task{number}": NINE for number in range(60)})
    assert len(daemon.after(hours=1)) == 1
    assert (phone.got[0], len(phone.got), phone.got[-1]) == ("60 reminders", 52, "and 10 more")


def test_a_kill_between_the_agenda_and_the_marks(opened, daemon, phone, monkeypatch):
    opened(dentist=NINE)
    save = Records.save
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(
            Records, "save", lambda *given: (killed if given[1] == "reminders" else save)(*given)
        )
        daemon.after(hours=1)
    daemon.restart()
    daemon.after()
    assert phone.got == ["dentist"]


def test_with_no_daemon_a_chat_shows_it_once(opened, daemon, open_chat):
    chat = opened(dentist=NINE, rent="datetime(2099, 1, 7, 12, 0)")
    shows = open_chat(chat)
    assert shows() == []
    daemon.now = daemon.now.replace(hour=8)
    assert (shows(), shows()) == (["dentist"], [])
    daemon.now = daemon.now.replace(hour=15)
    assert open_chat(chat)() == ["rent (was due today, Wednesday 7 January, at 12:00)"]
    assert open_chat(chat)() == daemon.after() == []


@pytest.mark.parametrize("is_chat_first", [True, False])
def test_a_chat_left_open_takes_nothing_from_the_phone(
    opened, daemon, phone, open_chat, is_chat_first
):
    chat = opened(dentist=NINE)
    shows = open_chat(chat)
    with Presence("any") as running:
        running.show()
        shows()
        daemon.now = daemon.now.replace(hour=8)
        shown = shows() if is_chat_first else []
        daemon.after()
        assert shown + shows() == phone.got == ["dentist"]
        assert open_chat(chat)() == []


@pytest.mark.parametrize("command", [None, "false"])
def test_what_a_service_cannot_send_waits_for_the_next_chat(opened, daemon, open_chat, command):
    chat = opened(pill=DAILY)
    daemon.delivery = Delivery(Notifier.of(command) if command else Notifier())
    daemon.restart()
    with Presence("any") as running:
        running.show()
        daemon.after(hours=1), daemon.after(days=1)
        assert open_chat(chat)() == ["pill"]
        assert daemon.after(hours=1) == open_chat(chat)() == []


def test_one_that_is_done_before_it_is_delivered_does_not_come(opened, daemon, open_chat):
    chat = opened(dentist=NINE, rent=NINE)
    daemon.delivery = Delivery(Notifier.of("false"))
    daemon.restart()
    daemon.after(hours=1)
    tell(chat, 'todos[0]["done"] = True')
    assert open_chat(chat)() == ["rent"]


def test_a_daemon_with_no_notifier_leaves_it_to_one_that_has(opened, daemon, phone):
    opened(dentist=NINE)
    other = ClockedDaemon()
    other.now = daemon.now
    with Presence("with-notifier") as notifying:
        notifying.show()
        assert other.after(hours=1) == []
        daemon.after(hours=1)
    assert phone.got == ["dentist"]


@pytest.mark.parametrize("is_elsewhere", [False, True])
def test_forget_leaves_none_of_the_text(opened, daemon, is_elsewhere):
    chat = opened(Zelda=NINE, Zelda_daily=DAILY)
    daemon.delivery, daemon.now = Delivery(), daemon.now.replace(hour=8)
    daemon.restart()
    daemon.run_due(Log(data_folder(), lambda *_: None).report)
    assert len(copies_of("Zelda", data_folder())) == 2  # the agenda and the log
    if is_elsewhere:
        erase_local_copies(chat.program.path)
    else:
        assert cli("forget", chat.path, "Zelda_daily", *ALLOW_ALL).status == 0
        assert cli("forget", chat.path, "Zelda", *ALLOW_ALL).status == 0
    daemon.after(minutes=1)
    assert not copies_of("Zelda", data_folder())
