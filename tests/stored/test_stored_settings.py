"""The config, scenarios, baseline and typed requests of the first release are still read."""

import pytest
from harness import says
from in_process import cli
from scenes import Scene, assert_shows, ok
from terminal import Terminal

from selfmod.config import read_config

LISTS = "lists/program.py"


@pytest.fixture
def scene(tmp_path):
    return Scene("settings", tmp_path)


@pytest.fixture
def unconfigured(scene):
    """The config's spending cap would refuse a model whose price is not known."""
    (scene / "CONFIG/config.toml").unlink()
    return scene


def test_the_config(scene):
    config = read_config()
    assert (config.model, config.base_url) == ("qwen3", "http://127.0.0.1:9")
    assert (config.context_tokens, config.spending_cap) == (16384, 0.5)


@pytest.mark.parametrize(
    ("subject", "right", "also"),
    [
        (LISTS, 'groceries.append("eggs")', "steps.append(9)"),
        ("desk", 'append("docs/todo.md", "- dentist")', 'append("memory/2025-01-06/a.md", "A.")'),
    ],
)
def test_scenarios(unconfigured, subject, right, also):
    def status(reply):
        return cli("test", unconfigured / subject, "--runs", "1", "--model", says(reply)).status

    assert (status(right), status("# HEY USER: No."), status(f"{right}\n{also}")) == (0, 1, 1)


def test_the_baseline_accepts_only_its_finding(scene):
    ok("check", scene / "tree")
    with (scene / "tree/AGENTS.md").open("a") as file:
        file.write("Then read [the style](docs/style.md).\n")
    ran = cli("check", scene / "tree")
    assert ran.status == 1 and "docs/style.md" in ran.said and "docs/guide.md" not in ran.said


def test_the_up_key_brings_back_what_was_typed(unconfigured):
    model = says('groceries.append("more")')
    terminal = Terminal("chat", unconfigured / LISTS, "--yes", "--model", model)
    terminal.type("\x1b[A")
    terminal.expect("/data")
    terminal.child.send("\x1b[A\r")
    terminal.expect("Saved")
    terminal.end()
    requests = [each["request"] for each in unconfigured.versions(LISTS)]
    assert requests[1:] == ["add crème fraîche"] * 2


def test_recent_exchanges_reach_the_model(unconfigured):
    prompt = unconfigured / "prompt.txt"
    model = f"cmd:sh -c 'cat > \"$0\"; echo Hello.' {prompt}"
    ok("ask", unconfigured / LISTS, "and again", "--model", model)
    assert_shows(prompt.read_text(), "add crème fraîche")
