"""The listed prices, and those that the user states."""

import json

import pytest
from harness import says
from in_process import cli

from selfmod.config import Config, StatedPrice
from selfmod.models.choose import choose_model
from selfmod.models.prices import BilledTokens
from selfmod.paths import config_file

URL = "http://127.0.0.1:9"
TOKENS = BilledTokens(fresh=1_000_000, read=2_000_000, output=3_000_000)


def cost(name, url=None, **prices):
    return choose_model(name, url, Config(prices=prices)).info.cost(TOKENS)


@pytest.mark.parametrize(
    ("name", "dollars", "window"),
    [
        ("claude-sonnet-5-5", 2 + 0.2 + 30, 1_000_000),
        ("claude-opus-5-5", 4 + 0.4 + 60, 1_000_000),
        ("claude-sonnet-4-6", 3 + 0.6 + 45, 1_000_000),
        ("claude-opus-4-5-20251101", 5 + 1 + 75, 200_000),
    ],
)
def test_a_listed_price_and_window(name, dollars, window):
    info = choose_model(name, None, Config()).info
    assert (info.cost(TOKENS), info.context_tokens) == (pytest.approx(dollars), window)


@pytest.mark.parametrize(
    ("name", "url"),
    [("qwen3", URL), ("openai:gpt-x", URL), ("claude-sonnet-5-6", None), ("cmd:llm -m a", None)],
)
def test_a_stated_price_is_used(name, url):
    assert cost(name, url, **{name: StatedPrice(4, 7, 1)}) == 4 + 2 + 21
    assert cost(name, url, **{name: StatedPrice(0, 0, 0)}) == 0


def test_a_stated_price_is_for_no_other_model():
    prices = dict.fromkeys(["qwen3", "cmd:llm", "cmd:llm -m a"], StatedPrice(0, 0, 0))
    assert cost("qwen3:cloud", URL, **prices) is cost("cmd:llm -m b", **prices) is None


def test_a_command_is_refused_by_a_cap_until_its_price_is_stated(tmp_path):
    program, model = tmp_path / "notes/program.py", says("# HEY USER: sesame")
    program.parent.mkdir()
    program.write_text("notes = []\n")
    asking = "ask", program, "hello", "--model", model, "--json", "--spending-cap"
    refusal = json.loads(cli(*asking, "1").out)["error"]
    assert "selfmod/config.toml" in refusal and "sesame" not in refusal
    line = refusal.splitlines()[-1].replace('"cmd:COMMAND"', json.dumps(model))
    config_file().parent.mkdir(parents=True, exist_ok=True)
    config_file().write_text(line.replace("DOLLARS", "2", 1).replace("DOLLARS", "10"))
    usage = json.loads(cli(*asking, "1").out)["usage"]
    dollars = (usage["input_tokens"] * 2 + usage["output_tokens"] * 10) / 1e6
    assert usage["cost"] == pytest.approx(dollars) and usage["output_tokens"]
    assert "could pass the spending cap" in cli(*asking, "0.0001").said
