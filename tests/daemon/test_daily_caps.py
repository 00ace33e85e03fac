"""The daily caps of `watch`, in tokens and in dollars, with a real command as the model."""

import json
import shlex
import subprocess

import pytest
from harness import SELFMOD
from in_process import cli
from watched_folder import WatchedFolder

from selfmod.paths import config_file, data_folder
from selfmod.state.records import Records
from selfmod.state.spending import HourlyWindow

LONG = "# " + "x" * 50_000  # a reply of 20,000 tokens, beside which a prompt is small


class CommandFolder(WatchedFolder):
    """Its model gives `reply`, and keeps a tally of its calls."""

    def answers(self, reply, status=0):
        self._reply, self._tally = self.path.parent / "reply", self.path.parent / "tally"
        self._reply.write_text(reply)
        self._tally.write_text("")
        script = f'echo >> "$0"; cat "$1"; exit {status}'
        self.name = f"cmd:{shlex.join(['sh', '-c', script, str(self._tally), str(self._reply)])}"

    def costs(self, parts):
        config_file().parent.mkdir(parents=True, exist_ok=True)
        config_file().write_text(f"prices.{json.dumps(self.name)} = {{ {parts} }}")

    def watch(self, *options):
        """Handle all that is waiting, and return how many calls the model had."""
        self._tally.write_text("")
        fixed = "--once", "--settle", "0", "--yes", "--model", self.name
        self.said = " ".join(cli("watch", self.path, *fixed, *options).said.split())
        return len(self._tally.read_text())


@pytest.fixture
def folder(tmp_path):
    folder = CommandFolder(tmp_path / "top")
    folder.answers(f'{LONG}\nmove(FILE, "done/")')
    return folder


@pytest.fixture
def inbox(folder):
    folder.agent("inbox")
    for name in "abc":
        folder.put(f"inbox/{name}.txt")
    return folder


def test_files_wait_at_the_cap_in_tokens_across_restarts_and_are_never_parked(inbox):
    assert [inbox.watch("--daily-tokens", "40000") for _ in range(5)] == [2, 0, 0, 0, 0]
    assert "Files wait" in inbox.said and "raise --daily-tokens" in inbox.said
    assert 'prices."cmd:COMMAND" = { input' in inbox.said and "tally" not in inbox.said
    assert inbox.watch() == 1 and "held to 2,000,000 tokens in 24 hours" in inbox.said
    assert inbox.files() == {f"inbox/done/{name}.txt" for name in "abc"}


def test_a_cap_in_tokens_may_be_of_any_size(inbox):
    assert inbox.watch("--daily-tokens", "9" * 400) == 3


def test_a_price_of_nothing_lifts_every_cap(inbox):
    inbox.costs("input = 0, output = 0")
    assert inbox.watch("--daily-tokens", "1", "--daily-cap", "0.01") == 3
    assert "--daily-tokens" not in inbox.said


@pytest.mark.parametrize("input_price", [0, 0.01])
def test_the_cap_in_dollars_counts_a_stated_price_of_output(inbox, input_price):
    inbox.costs(f"input = {input_price}, output = 150")  # $3 a reply
    assert (inbox.watch("--daily-tokens", "1"), inbox.watch()) == (2, 0)
    assert "$5 in 24 hours" in inbox.said


@pytest.mark.parametrize(("ending", "status"), [("1 / 0", 0), ("pass", 1)])
def test_retries_and_failed_calls_count(inbox, ending, status):
    inbox.answers(f"{LONG}\n{ending}", status)
    assert [inbox.watch("--daily-tokens", "20000") for _ in range(2)] == [1, 0]


def test_a_call_counts_though_the_daemon_is_killed_in_it(inbox):
    options = "--once", "--settle", "0", "--model", "cmd:sh -c 'kill -9 $PPID'"
    assert subprocess.run([*SELFMOD, "watch", inbox.path, *options], check=False).returncode == -9
    assert HourlyWindow(Records(data_folder()), "tokens").total() > 100


def test_a_request_to_a_program_counts_and_waits(folder):
    folder.books()
    folder.agent("inbox", front="ask: [../books]")
    folder.put("inbox/a.txt")
    folder.answers(f'{LONG}\nask("../books", "add it")')
    assert folder.watch("--daily-tokens", "20000") == 1
    assert "Files wait. The price" in folder.said and "Failure" not in folder.said


def test_a_crontabs_spec_counts_and_waits(folder):
    cli("new", folder.path / "desk", "--seed", "workspace")
    entry = "@daily UTC operations/morning-brief/README.md"
    folder.put("desk/operations/crontab", f"CRON_TZ=UTC\n{entry.replace(' UTC', '')}")
    records = Records((folder.path / "desk").resolve())
    records.folder.mkdir(parents=True, exist_ok=True)
    due = {"format": 1, "due": {entry: "2026-01-01T00:00:00+00:00"}}
    records.file("crontab").write_text(json.dumps(due))
    folder.answers('append(f"memory/{today}/brief.md", "Calm.")\nprint("brief: calm")')
    assert folder.watch("--daily-tokens", "1") == 0 and "README.md waits." in folder.said
    assert folder.watch() == 1 and "Ran operations" in folder.said
    assert HourlyWindow(Records(data_folder()), "tokens").total() > 100
