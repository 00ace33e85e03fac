"""A granted variable's value is in nothing that is stored or sent."""

import pytest
from harness import ANYTHING
from in_process import cli, copies_of

KEY = "k3y/0f\\+the-Shop"


@pytest.mark.parametrize(
    "work",
    [
        "print('key:', key)",
        "print(urllib.parse.urlencode({'key': key}))",
        "print(dict(os.environ))",
        "raise ValueError(key)",
        "raise KeyError(key)",
        "log.append(f'fetched with {key}')",
        "log.append({key: [key.encode()]})",
    ],
)
def test_its_value_is_masked(chat_with, home, monkeypatch, work):
    monkeypatch.setenv("SHOP_KEY", KEY)
    fetch = f"def fetch():\n    key = os.environ['SHOP_KEY']\n    {work}\n"
    chat = chat_with(f"import os, urllib.parse\nlog = []\n{fetch}")
    cli("grant", chat.path, "--variable", "SHOP_KEY")
    outcome = chat.say("# TOOL_CALL: fetch", policy=ANYTHING)
    assert "[SHOP_KEY]" in f"{outcome.output} {outcome.error} {chat.text}"
    chat.say("print(1)")
    assert "the-Shop" not in f"{outcome} {chat.model.prompts[-1]}"
    assert copies_of("the-Shop", home, chat.path.parent) == []


def granted(chat_with, monkeypatch, value, work, data=""):
    monkeypatch.setenv("KEY", value)
    chat = chat_with(f"import os\n{data}\ndef use():\n    key = os.environ['KEY']\n    {work}\n")
    cli("grant", chat.path, "--variable", "KEY")
    return chat, cli("run", chat.path, "use")


def test_an_error_that_is_cut_short_keeps_no_start_of_it(chat_with, monkeypatch):
    _, ran = granted(
        chat_with, monkeypatch, "sk-abcdefghijklmnop", "raise OSError('x' * 1985 + key)"
    )
    assert ran.status == 1 and "abcdef" not in ran.said


def test_it_is_not_stored_as_a_number(chat_with, monkeypatch):
    chat, _ = granted(chat_with, monkeypatch, "482177", "log.append(int(key))", "log = []")
    assert chat.value("log") == ["[KEY]"]


def test_facts_that_were_stored_before_stay_as_they_are(chat_with, monkeypatch):
    work = "trips[0] += '!'; print('Parisian')"
    chat, ran = granted(chat_with, monkeypatch, "Paris", work, "trips = ['in Paris']")
    assert (ran.out, chat.value("trips")) == ("Parisian\n", ["in Paris!"])
