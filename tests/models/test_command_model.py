"""The back end that runs a command."""

import shlex
import sys

import pytest
from model_events import alive, chat, eventually, finish, first_text, streamed

from selfmod.errors import SetupError
from selfmod.models import command
from selfmod.models.command import CommandModel
from selfmod.models.interface import MAX_REPLY_CHARACTERS, ModelError


def shell(script):
    return CommandModel(shlex.join(["sh", "-c", script]), None)


def test_prompt_in_and_reply_out():
    events, done = finish(CommandModel("cat", None), chat("café", "ok", "lone \ud800"))
    assert done.text == (
        "[system]\nYou keep lists.\n\n[user]\ncafé\n\n[assistant]\nok\n\n[user]\nlone \\ud800\n"
    )
    assert streamed(events) == done.text
    assert (done.ending, done.usage.cost, done.usage.estimated) == ("complete", None, True)


def test_a_later_prompt_starts_with_the_earlier():
    model = CommandModel("cat", None)
    earlier, later = finish(model, chat("a"))[1], finish(model, chat("a", "b", "c"))[1]
    assert later.text.startswith(earlier.text)


def test_there_is_no_shell():
    assert finish(CommandModel("echo $HOME '; a  b' *", None))[1].text == "$HOME ; a  b *\n"


def test_arguments_stay_out_of_the_name():
    info = CommandModel("/bin/ask --key secret", None).info
    assert (info.name, info.destination) == ("cmd:ask", "the command ask")
    assert not info.stays_local


def test_large_prompts_do_not_deadlock():
    large = chat("€" * 500_000)
    assert finish(CommandModel("cat", None), large)[1].text.count("€") == 500_000
    assert finish(CommandModel("echo unread", None), large)[1].text == "unread\n"
    assert finish(shell("head -c 900000 /dev/zero >&2; echo late"), large)[1].text == "late\n"


def test_failure_shows_status_and_the_end_of_stderr():
    with pytest.raises(ModelError, match=r"status 7: .*9999 10000$") as failure:
        finish(shell("seq 10000 >&2; exit 7"))
    assert len(str(failure.value)) < 1000


@pytest.mark.parametrize(
    ("script", "message"),
    [("kill -9 $$", "signal 9"), (r"printf '\377'", "not UTF-8"), (r"printf 'a\303'", "not UTF-8")],
)
def test_other_failures(script, message):
    with pytest.raises(ModelError, match=message):
        finish(shell(script))


def test_missing_command():
    with pytest.raises(SetupError, match="Cannot run the model command"):
        finish(CommandModel("./no-such-command", None))


@pytest.mark.parametrize("script", ["sleep 600", "exec >&- 2>&- <&-; sleep 600"])
def test_time_is_bounded(monkeypatch, script):
    monkeypatch.setattr(command, "TIME_LIMIT", 0.2)
    with pytest.raises(ModelError, match="was stopped after"):
        finish(shell(script))


def test_an_endless_reply_is_stopped():
    events, done = finish(CommandModel("yes", None))
    assert done.ending == "limit"
    assert len(done.text) == len(streamed(events)) == MAX_REPLY_CHARACTERS


def test_closing_kills_the_command_and_its_children():
    reply = shell("sleep 600 & echo $$ $!; wait").complete(chat("hello"))
    pids = first_text(reply).split()
    assert [alive(pid) for pid in pids] == [True, True]
    reply.close()
    assert eventually(lambda: not any(map(alive, pids)))


def test_a_background_process_does_not_hold_up_the_reply(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "TIME_LIMIT", 30)
    flag = tmp_path / "wait"
    flag.touch()
    linger = f"import os, time\nwhile os.path.exists({str(flag)!r}): time.sleep(0.05)"
    try:
        script = f"{shlex.join([sys.executable, '-c', linger])} & echo done"
        assert finish(shell(script))[1].text == "done\n"
    finally:
        flag.unlink()
