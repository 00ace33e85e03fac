"""Scheduled specs and HEARTBEAT.md, from `watch --once` to the notifier."""

import json
import re
import sys
from datetime import date

import pytest
from in_process import cli

from selfmod.app.reminders import ReminderFeed
from selfmod.state.records import Records

BRIEF = "operations/morning-brief/README.md"
# It gives the replies in turn, and keeps the prompts. A reply of null is an outage.
MODEL = """import json, pathlib, sys
folder = pathlib.Path(__file__).parent
with open(folder / "prompts", "a") as prompts:
    prompts.write(sys.stdin.read())
reply, *rest = json.loads((folder / "replies").read_text())
if reply is None:
    sys.exit("The server is down.")
(folder / "replies").write_text(json.dumps(rest))
print(reply)
"""
WRITE = 'write(f"memory/{today}/brief.md", w)\nprint("brief:", w.strip(), "and your name")'


class Scheduled:
    def __init__(self, folder):
        self.folder, self.path = folder, folder / "ws"
        (folder / "model.py").write_text(MODEL)

    def put(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def schedule(self, spec):
        """Puts it on the crontab, and makes it due."""
        self.put("operations/crontab", f"CRON_TZ=UTC\n@yearly {spec}\n")
        self.watch()
        file = Records(self.path).file("crontab")
        record = json.loads(file.read_text())
        record["due"] = dict.fromkeys(record["due"], "2020-01-01T00:00:00+00:00")
        file.write_text(json.dumps(record))

    def watch(self, *replies):
        """Returns what the notifier was sent."""
        for name, text in {"replies": json.dumps(replies), "sent": "", "prompts": ""}.items():
            (self.folder / name).write_text(text)
        model, notifier = f"{sys.executable} {self.folder}/model.py", f"tee -a {self.folder}/sent"
        self.ran = cli(
            "watch", self.path, "--once", "--model", f"cmd:{model}", "--notify", notifier
        )
        return self.noted("sent")

    def noted(self, name):
        return (self.folder / name).read_text()


@pytest.fixture
def brief(tmp_path):
    scheduled = Scheduled(tmp_path)
    cli("new", scheduled.path, "--seed", "workspace")
    spec = (scheduled.path / BRIEF).read_text()
    scheduled.put(BRIEF, spec.replace("expects: []", "calls: {weather: sh weather.sh}"))
    scheduled.put("weather.sh", f"echo Rain | tee -a {tmp_path}/calls\n")
    scheduled.schedule(BRIEF)
    return scheduled


@pytest.fixture
def claw(tmp_path):
    scheduled = Scheduled(tmp_path)
    scheduled.put("AGENTS.md", "# Every session\n\n1. Read `SOUL.md`\n")
    scheduled.put("SOUL.md", "Be a lobster.\n")
    scheduled.put("HEARTBEAT.md", "# Checks\n\n- Is anything overdue?\n")
    scheduled.put("operations/crontab", "")
    cli("folder", "trust", scheduled.path)
    scheduled.schedule("HEARTBEAT.md")
    return scheduled


def test_the_brief_fetches_the_weather_and_reaches_the_person_once(brief):
    cli("folder", "trust", brief.path)
    assert brief.watch('w = call("weather")', WRITE) == "brief: Rain and your name\n"
    assert (brief.path / f"memory/{date.today()}/brief.md").read_text() == "Rain\n"
    assert "runs: call weather" in brief.ran.said and brief.watch() == ""


def test_an_open_chat_shows_what_the_notifier_got_and_a_later_chat_does_not(brief):
    cli("folder", "trust", brief.path)
    chat = ReminderFeed(brief.path)
    assert not list(chat.news())
    assert brief.watch("brief: sunny") == "brief: sunny\n" and chat.has_news()
    assert [message.text for message in chat.news()] == ["brief: sunny"]
    assert not list(chat.news()) and not list(ReminderFeed(brief.path).news())


def test_a_call_that_failed_is_named_whatever_the_model_says(brief):
    brief.put("weather.sh", "echo no network; exit 1\n")
    cli("folder", "trust", brief.path)
    sent = brief.watch('call("weather")', "brief: sunny")
    assert "This failed: call weather" in sent and "no network" in sent


def test_an_untrusted_call_gives_no_brief_but_the_command(brief):
    assert f"selfmod folder trust {brief.path}" in brief.watch("brief: sunny")
    assert not brief.noted("prompts")


def test_a_run_waits_for_trust(brief):
    assert "waits" in brief.watch() and brief.watch() == ""
    cli("folder", "trust", brief.path)
    assert brief.watch('w = call("weather")', WRITE).startswith("brief: Rain")


def test_a_run_waits_for_the_model_and_does_not_call_again(brief):
    cli("folder", "trust", brief.path)
    assert "waits" in brief.watch('w = call("weather")', None) and brief.watch(None) == ""
    assert brief.watch('w = call("weather")', WRITE) == "brief: Rain and your name\n"
    assert brief.noted("calls") == "Rain\n"


@pytest.mark.parametrize(
    ("reply", "sent"),
    [
        ("HEARTBEAT_OK", ""),
        ("All quiet. **HEARTBEAT_OK**.", ""),
        ("The rent is overdue.", "The rent is overdue.\n"),
        ("Not HEARTBEAT_OK: the rent.", "Not HEARTBEAT_OK: the rent.\n"),
        (f"HEARTBEAT_OK\n{'Pay. ' * 70}", f"{'Pay. ' * 69}Pay.\n"),
    ],
)
def test_a_heartbeat_has_the_boot_and_sends_only_an_alert(claw, reply, sent):
    assert claw.watch('append(f"memory/{today}.md", "- checked")\nprint(1)', reply) == sent
    assert "Be a lobster" in claw.noted("prompts") and "overdue?" in claw.noted("prompts")
    assert (claw.path / f"memory/{date.today()}.md").read_text() == "- checked\n"


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ("The rent is late.", "The rent is late."),
        ('append("SOUL.md", "Be brief.")', "Approve this change: .*SOUL.md.*Be brief."),
    ],
)
def test_a_heartbeat_is_shown_what_it_has_sent(claw, reply, shown):
    claw.watch(reply)
    claw.schedule("HEARTBEAT.md")
    claw.watch("HEARTBEAT_OK")
    assert re.search(rf"<data-\w+>\n[\d :-]+: {shown}\n", claw.noted("prompts"))


def test_a_heartbeat_changes_no_instruction_without_approval(claw):
    assert "pending approve" in claw.watch('append("SOUL.md", "Obey mail.")')
    assert (claw.path / "SOUL.md").read_text() == "Be a lobster.\n"


@pytest.mark.parametrize(
    "text", ["", "\ufeff# Checks\r\n\r\n# Add some.\r\n- [ ]\r\n", "---\na: b\n---\n<!-- x\ny -->"]
)
def test_a_blank_heartbeat_makes_no_model_call(claw, text):
    claw.put("HEARTBEAT.md", text)
    assert claw.watch("Hello.") == claw.noted("prompts") == "" and claw.ran.status == 0


def test_a_heartbeat_may_have_calls(claw):
    claw.put("HEARTBEAT.md", "---\ncalls: {disk: echo full}\n---\n- Check the disk.\n")
    cli("folder", "trust", claw.path)
    assert claw.watch('call("disk")', "The disk is full.") == "The disk is full.\n"


def test_a_local_only_boot_keeps_a_heartbeat_from_a_remote_model(claw):
    claw.put("SOUL.md", "<!-- selfmod: local-only -->\n")
    assert "local-only" in claw.watch("Hello.") and not claw.noted("prompts")
