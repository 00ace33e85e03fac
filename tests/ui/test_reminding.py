"""Reminders as a person meets them: in a chat, after `ask`, and through `watch`."""

import shlex
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from harness import SELFMOD, says, selfmod
from in_process import cli
from terminal import Terminal

from selfmod.app import service
from selfmod.daemon.presence import Presence
from selfmod.paths import config_file
from selfmod.ui.cli.parser import parse

IMPORTS = "from datetime import date, datetime\n\n"
SET = says('todos.append({"what": "call", "remind": when("in 2 hours")})')


@pytest.fixture(autouse=True)
def in_utc(monkeypatch):
    monkeypatch.setenv("TZ", "UTC")


def just_due(what):
    moment = datetime.now(UTC) - timedelta(seconds=5)
    return f'{IMPORTS}todos = [{{"what": "{what}", "remind": "{moment:%Y-%m-%d %H:%M:%S}"}}]\n'


def test_a_reminder_that_is_also_due_today_is_shown_once(chat_with):
    chat = chat_with(
        just_due("rent").replace('"remind"', f'"due": "{datetime.now():%F}", "remind"')
    )
    assert cli("chat", chat.path, "--model", "cmd:false", input="").err.count("  rent") == 1


def test_a_chat_opens_with_what_is_overdue_and_due_today(chat_with, monkeypatch):
    monkeypatch.setattr(
        "selfmod.ui.chat.reminders.real_clock", lambda: datetime(2020, 1, 8, 12, tzinfo=UTC)
    )
    bills = ", ".join(
        f'"bill {day}": {{"due": date(2019, 1, {max(day, 2)})}}' for day in range(1, 5)
    )
    chat = chat_with(f"""{IMPORTS}bills = {{{bills}}}
todos = [
    {{"what": "tax", "due": date(2020, 1, 6), "done": None}},
    {{"what": "paid", "due": date(2020, 1, 6), "done": True}},
    {{"what": "rang", "remind": datetime(2020, 1, 8, 9), "done": False}},
    {{"what": "told", "remind": datetime(2020, 1, 8, 9)}},
    {{"what": "warned", "due": date(2020, 2, 1), "remind": datetime(2020, 1, 1), "done": False}},
    {{"what": "rent", "due": date(2020, 1, 8)}},
    {{"what": "pill", "remind": "every day at 6pm"}},
    {{"what": "vague", "remind": "tomorrow"}},
]
""")
    shown = cli("chat", chat.path, "--model", "cmd:false", input="").err
    assert shown[shown.index("overdue  ") :].splitlines() == [
        "overdue     rang (09:00)",
        "            tax (Monday 6 January)",
        "            bills: bill 4 (Friday 4 January 2019)",
        "            bills: bill 3 (Thursday 3 January 2019)",
        "            and 2 more",
        "today       pill (18:00)",
        "            rent",
        '`tomorrow` is no date or repeat, so "vague" will not remind you. Say when it should.',
    ]


def test_a_reminder_arrives_above_what_is_being_typed(chat_with):
    chat = chat_with(f"{IMPORTS}todos = []\n")
    terminal = Terminal("chat", chat.path, "--model", "cmd:false")
    terminal.type("/he")
    chat.path.write_text(just_due("tea \\x1b[2J"))
    terminal.expect("reminder    tea \\x1b[2J")
    terminal.type("lp\r")
    terminal.expect("Anything else is a request")
    assert terminal.end().count("reminder    tea") == 1


def test_the_person_is_told_once_that_no_daemon_is_running(chat_with):
    path = chat_with(f"{IMPORTS}todos = []\n").path

    def is_told(*options):
        return "selfmod watch --install" in cli("ask", path, "hi", "--model", SET, *options).err

    with Presence("any") as running:
        running.show()
        assert not is_told("--yes")
    assert [is_told(), is_told("--yes"), is_told("--yes")] == [False, True, False]


def test_watch_needs_no_folder_and_takes_its_notifier_from_the_config(chat_with, tmp_path):
    chat_with(just_due("tea")).program.current()
    config_file().parent.mkdir(parents=True)
    config_file().write_text("notify = 'no-such-notifier'")
    assert "for `notify` in " in cli("watch", "--once").err
    config_file().write_text(f"notify = 'tee -a {tmp_path / 'sent'}'")
    assert cli("watch", "--once").status == cli("watch", "--once").status == 0
    assert (tmp_path / "sent").read_text() == "tea\n"


def test_a_single_pass_fails_if_the_notifier_does(chat_with):
    chat_with(just_due("tea")).program.current()
    assert cli("watch", "--once", "--notify", "false").status == 1


def test_a_running_daemon_is_known_and_names_no_secret(chat_with):
    chat_with(just_due("tea")).program.current()
    command = [*SELFMOD, "watch", "--notify", "true s3cret"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as daemon:
        try:
            said = "".join(daemon.stdout.readline() for _ in range(3))
            assert "a daemon is running\n" in selfmod("doctor", "--model", "cmd:true").stdout
        finally:
            daemon.terminate()
    assert said.endswith(": tea\n") and "s3cret" not in said and daemon.returncode == 0


def test_install_passes_on_what_was_given(monkeypatch, tmp_path):
    given = []
    monkeypatch.setattr(service, "install", lambda words: given.extend(words) or ["Installed."])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "desk").mkdir()
    (tmp_path / "tell").touch(0o700)
    options = "--poll", "--allow", "code,loss", "--daily-cap", "0.5", "--model", "cmd:my model"
    ran = cli("watch", "desk", "--install", "--notify", "./tell 'a b' {}", *options)
    assert ran.out == "Installed.\n"
    notify = shlex.join([str(tmp_path / "tell"), "a b", "{}"])
    meant = parse(["watch", str(tmp_path / "desk"), "--notify", notify, *options])
    assert parse(["watch", *given]) == meant
    assert cli("watch", "--install", "--notify", "no-such-notifier").status == 2
    assert cli("watch", "desk", "--uninstall").status == 2
    assert "No service is installed" in cli("watch", "--uninstall").out
