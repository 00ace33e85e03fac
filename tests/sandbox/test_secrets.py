"""A granted variable's value is in nothing that is stored or sent."""

import pytest
from harness import ANYTHING
from in_process import cli, copies_of

KEY = "k3y/0f+the-Shop"


@pytest.mark.parametrize(
    "work",
    [
        "print('key:', key)",
        "print(urllib.parse.urlencode({'key': key}))",
        "print(dict(os.environ))",
        "raise ValueError(key)",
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


def test_facts_that_were_stored_before_stay_as_they_are(chat_with, monkeypatch):
    monkeypatch.setenv("CITY", "Paris")
    visit = "def visit():\n    trips.append(len(os.environ['CITY']))\n    print('Parisian')\n"
    chat = chat_with(f"import os\ntrips = ['Paris']\n{visit}")
    cli("grant", chat.path, "--variable", "CITY")
    assert cli("run", chat.path, "visit").out == "Parisian\n"
    assert chat.value("trips") == ["Paris", 5]
